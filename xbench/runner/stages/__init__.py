"""The stages of a job. Each computes the metrics of some units, and knows none by name."""

from xbench.errors import unknown
from xbench.metrics.metric import Metric
from xbench.runner.stages.base import Stage
from xbench.runner.stages.examples import ExampleStage
from xbench.runner.stages.pairs import PairStage
from xbench.runner.stages.pooled import BatchStage, CountStage
from xbench.runner.stages.randomisation import RandomisationStage
from xbench.runner.stages.simulatability import StudentStage

# In the order in which they run.
STAGES: list[type[Stage]] = [
    ExampleStage,
    RandomisationStage,
    CountStage,
    BatchStage,
    PairStage,
    StudentStage,
]


def stage_of(metric: Metric) -> type[Stage]:
    stages = {unit: stage for stage in STAGES for unit in stage.units}
    if metric.unit not in stages:
        raise unknown(f"unit of {metric.name}", metric.unit, stages)
    return stages[metric.unit]
