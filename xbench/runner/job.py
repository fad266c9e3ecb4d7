"""What a plan asks for on one experiment."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from xbench.explainers.resolve import ExplainerSpec
from xbench.metrics.metric import Metric
from xbench.models import Model
from xbench.runner.experiment import Experiment
from xbench.runner.options import Options
from xbench.runner.planting import Planting
from xbench.tasks import Example, FitData

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Job:
    """Some explainers and metrics on one experiment. Its scores make one table."""

    experiment: Experiment
    explainers: Sequence[ExplainerSpec]
    metrics: Sequence[Metric]
    options: Options
    reference_model: Model  # Chooses SeqPG's pairs.
    fit_data: FitData | None = None  # Set if an explainer or a metric learns from data.
    planting: Planting | None = None  # Set if the task is a planted one.

    @cached_property
    def blocks(self) -> list[Sequence[Example]]:
        """The sample, in the groups that `--shard` deals out. A metric's batch stays together."""
        has_batches = any(metric.unit == "batch" for metric in self.metrics)
        size = self.experiment.protocol.consistency.batch if has_batches else 1
        return groups(self.experiment.sample, size)

    @cached_property
    def own(self) -> list[Example]:
        """This shard's examples, which without `--shard` are all of the sample."""
        return [example for block in self.options.share.of(self.blocks) for example in block]

    @contextmanager
    def session(self) -> Iterator[None]:
        with self.experiment.model.session(), self.reference_model.session():
            yield


def groups(things: Sequence[T], size: int) -> list[Sequence[T]]:
    return [things[start : start + size] for start in range(0, len(things), size)]
