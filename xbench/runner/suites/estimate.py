"""What the rest of a suite will cost. Nothing is trained, fitted or stored to find out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from xbench.console import withheld
from xbench.errors import UsageError
from xbench.models import Model
from xbench.runner.entry import Entry
from xbench.runner.execute import Execution
from xbench.runner.job import Job
from xbench.runner.model_source import ModelSource
from xbench.runner.plan import Planner
from xbench.runner.stages.base import metrics_in
from xbench.runner.stages.pairs import PairStage
from xbench.runner.stored_scores import Missing
from xbench.runner.suites.definition import SuiteStep
from xbench.runner.suites.timing import Timer
from xbench.store.series import Store
from xbench.tasks import members


@dataclass
class PartCost:
    cells: int = 0  # A cell is an explainer with one seed, on one task, model and protocol.
    pending: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # By explainer.
    answering: float = 0  # The seconds of the models' own answers, which all explainers share.
    uncounted: dict[str, None] = field(default_factory=dict)  # Work that cannot be timed.


def estimate(steps: Sequence[SuiteStep]) -> dict[str, PartCost]:
    """By part. It plans every step as a run would, and so refuses whatever a run would refuse."""
    options = steps[0].options
    estimator = _Estimator(Store(options.out, options.force, read_only=True))
    parts = defaultdict[str, PartCost](PartCost)
    with withheld():  # The run itself will give the notes.
        for step in steps:
            estimator.add(step, parts[step.part])
    return parts


class _Estimator:
    def __init__(self, store: Store) -> None:
        self._store = store
        # What earlier steps will have stored: (key, example id), and for a score its metric too.
        self._planned: set[tuple[str, ...]] = set()
        self._rates: dict[tuple[str, ...], float | None] = {}
        # The previous step's models, and the options that they were loaded with.
        self._loaded: dict[Any, dict[Any, Model]] = {}

    def add(self, step: SuiteStep, cost: PartCost) -> None:
        options = step.options
        same_models = options.model, options.max_length, options.head, options.special_tokens
        self._loaded = {same_models: self._loaded.get(same_models, {})}
        models = ModelSource(options, self._loaded[same_models])
        tasks = [*map(options.task, members(step.task))]
        pending = set()
        for job in Planner(step.explainers, options, models).jobs(tasks):
            execution, timer = Execution(job, self._store), cache(partial(Timer, job.experiment))
            is_untrained = models.is_stand_in(job.experiment.model)
            if answers := self._new_answers(job, is_untrained):
                cost.answering += answers * timer().answering()
            for entry in execution.entries:
                if self._add_entry(execution, entry, is_untrained, timer, cost):
                    pending.add((job.experiment.task.name, entry.explainer.name, entry.seed))
        cost.cells += len(tasks) * len(step.explainers) * len(options.seeds)
        cost.pending += sum(name in step.explainers for _, name, _ in pending)
        cost.uncounted |= dict.fromkeys(f"training {one.name}" for one in models.pending.values())

    def _new_answers(self, job: Job, is_untrained: bool) -> int:
        """How many the model has yet to give. Written ones cannot be timed, and are not counted."""
        experiment, ids = job.experiment, {example.id for example in job.own}
        if experiment.model.generates:
            return 0
        if not is_untrained:
            series = self._store.series("examples", experiment.examples_key, experiment.names)
            ids -= {row["example_id"] for row in series.get(ids)}
        scope = experiment.model.name * is_untrained
        return sum(self._is_new(scope, experiment.examples_key, one) for one in ids)

    def _add_entry(
        self, execution: Execution, entry: Entry, is_untrained: bool, timer: Any, cost: PartCost
    ) -> bool:
        """Whether it has work left. What is stored under a stand-in's keys is another model's."""
        job, name, seconds, uncounted = execution.job, entry.explainer.name, 0.0, []
        ids = [example.id for example in job.own]
        scope = job.experiment.model.name * is_untrained
        unexplained = ids if is_untrained else entry.unexplained(job.own)
        explanations = sum(self._is_new(scope, entry.key, one) for one in unexplained)
        is_pending = bool(explanations)
        can_time = not job.experiment.model.generates
        for stage in execution.stages:
            absent = dict.fromkeys(ids, stage.metrics) if is_untrained else stage.missing(entry)
            key = scope, entry.scores.series.key, stage.sample or ""
            missing: Missing = {
                one: new
                for one, own in absent.items()
                if (new := [metric for metric in own if self._is_new(*key, one, metric.name)])
            }
            if metrics := metrics_in(missing):
                is_pending = True
                is_timed = stage.can_be_timed
                uncounted += [m.name for m in metrics if m.needs == "limits" or not is_timed]
                seconds += len(missing) * timer().scoring(metrics) if can_time else 0
                if isinstance(stage, PairStage):
                    # A pair is twice as long as a text. About half of a sample's texts are in
                    # one, and all of those that `--pairs` chose.
                    explanations += len(missing) * (2 if stage.leaves_the_sample else 1)
        if explanations:
            rate = self._rate(execution, entry, is_untrained, timer) if can_time else None
            seconds += explanations * (rate or 0)
            uncounted += [f"explaining with {name}"] * (rate is None)
            uncounted += [f"training {name}, unless it is cached"] * entry.explainer.fits
        if not can_time:
            uncounted = ["all work on generated answers, whose cost depends on what is written"]
        if is_pending:
            cost.seconds[name] += seconds
            cost.uncounted |= dict.fromkeys(uncounted + ["the ceiling"] * job.options.ceiling)
        return is_pending

    def _is_new(self, *names: str) -> bool:
        is_new = names not in self._planned
        self._planned.add(names)
        return is_new

    def _rate(
        self, execution: Execution, entry: Entry, is_untrained: bool, timer: Any
    ) -> float | None:
        """Seconds per explanation, if it can be timed. The subsets of a group are timed once."""
        experiment, explainer = execution.job.experiment, entry.explainer
        task = experiment.task
        group = task.name.rpartition("/")[0] if task.subsets else task.name
        key = group, experiment.model.name, explainer.key or explainer.name
        if key not in self._rates:
            self._rates[key] = None
            if not explainer.fits and not (is_untrained and experiment.model_change):
                try:
                    self._rates[key] = timer().explaining(explainer)
                except UsageError as error:
                    raise UsageError(f"{explainer.name}: {error}") from error
                except Exception:  # The run itself reports an explainer's failures.
                    return None
        return self._rates[key]
