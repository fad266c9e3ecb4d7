"""What the rest of a suite will cost. Nothing is trained, fitted or stored to find out."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xbench.errors import UsageError
from xbench.explainers.resolve import Explainer, resolve
from xbench.identity.cache import cache_folder
from xbench.metrics.catalogue import METRICS
from xbench.metrics.protocol import load_protocol
from xbench.models import Model
from xbench.runner.bench import Bench, load
from xbench.runner.benchmark import choose_metrics
from xbench.runner.options import Options
from xbench.runner.probe import Probe
from xbench.runner.suite import Step
from xbench.runner.trained import converts
from xbench.store.shards import read_or_set_aside, shard_paths
from xbench.tasks import Task, members
from xbench.training.record import read_record

_NAMES = ["task", "split", "model", "protocol", "explainer", "seed"]


@dataclass
class Estimate:
    """One part's cost."""

    cells: int = 0  # An explainer with one seed, on one task, model and protocol.
    pending: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # By explainer.
    # Work that a probe cannot time.
    uncounted: dict[str, None] = field(default_factory=dict)


def estimate(steps: Sequence[Step]) -> dict[str, Estimate]:
    """By part. It also refuses whatever a later step would refuse before its work."""
    estimator, parts = _Estimator(steps[0].options), defaultdict[str, Estimate](Estimate)
    for step in steps:
        for source in members(step.task):
            estimator.add(step, step.options.task(source), parts[step.part])
    return parts


class _Estimator:
    """Stored scores are matched by name, so the renewal of outdated ones is not foreseen."""

    def __init__(self, options: Options) -> None:
        self._scored: dict[tuple, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._explained: dict[tuple, set[str]] = defaultdict(set)
        self._rates: dict[tuple, float | None] = {}
        self._loaded: tuple[Any, Model] | None = None
        if not options.force:
            self._read(options.out)

    def _read(self, folder: Path) -> None:
        columns = [*_NAMES, "metric", "example_id"]
        for path in shard_paths(folder, "scores"):
            if (shard := read_or_set_aside(path, "scores", columns)) is not None:
                for *names, metric, example in zip(*shard.to_pydict().values(), strict=True):
                    self._scored[tuple(names)][metric].add(example)

    def add(self, step: Step, task: Task, total: Estimate) -> None:
        options, protocol = step.options, load_protocol(step.options.protocol)
        total.cells += len(step.explainers) * len(options.seeds)
        if (model := self._model(task, options)) is None:
            for source in step.explainers:
                resolve(source, protocol.explainers)
            total.pending += len(step.explainers) * len(options.seeds)
            total.uncounted[f"all of {task.name}, whose model is yet to be trained"] = None
            return
        bench = Bench(task, task.sample(options.limit), model, protocol, options)
        metrics = choose_metrics(bench)
        explainers = [resolve(source, bench.protocol.explainers) for source in step.explainers]
        for explainer in explainers:
            explainer.check(bench.model)
        probe = None
        with bench.model.session():
            for explainer, seed in itertools.product(explainers, options.seeds):
                if lacking := self._lacking(bench, explainer, seed, metrics):
                    probe = probe or Probe(bench)
                    total.pending += 1
                    self._add_cell(bench, probe, explainer, seed, lacking, total)
                    total.uncounted |= dict.fromkeys(_uncounted(bench, explainer, lacking))

    def _lacking(
        self, bench: Bench, explainer: Explainer, seed: int, metrics: Sequence[str]
    ) -> dict[str, set[str]]:
        """The examples that lack each metric, which later steps then take as done."""
        task, split, model = bench.names.values()
        model += "+bcos" * converts(explainer, bench.model)
        scored = self._scored[task, split, model, bench.protocol.name, explainer.name, seed]
        self._explained[_attributions(bench, explainer, seed)].update(*scored.values())
        lacking = {name: bench.lengths.keys() - scored[name] for name in metrics}
        for name in metrics:
            scored[name].update(bench.lengths)
        return {name: examples for name, examples in lacking.items() if examples}

    def _add_cell(
        self,
        bench: Bench,
        probe: Probe,
        explainer: Explainer,
        seed: int,
        lacking: dict[str, set[str]],
        total: Estimate,
    ) -> None:
        examples = set().union(*lacking.values())
        explained = self._explained[_attributions(bench, explainer, seed)]
        # A SeqPG pair is twice as long as a text, and about half of the texts are in one.
        explanations = len(examples - explained) + len(lacking.get("seqpg", ()))
        explained |= examples
        seconds = len(examples) * probe.scoring(list(lacking))
        if explanations:
            rate = self._rate(bench, probe, explainer)
            seconds += explanations * (rate or 0)
            if rate is None:
                total.uncounted[f"explaining with {explainer.name}"] = None
        total.seconds[explainer.name] += seconds

    def _rate(self, bench: Bench, probe: Probe, explainer: Explainer) -> float | None:
        """The subsets of a group share one probe."""
        group = bench.task.name.rpartition("/")[0] if bench.task.subsets else bench.task.name
        key = group, bench.model.name, explainer.key or explainer.name
        if key not in self._rates:
            self._rates[key] = None
            if not explainer.fits and not converts(explainer, bench.model):
                try:
                    self._rates[key] = probe.explaining(explainer)
                except UsageError as error:
                    raise UsageError(f"{explainer.name}: {error}") from error
                except Exception:  # The run itself reports an explainer's failures.
                    return None
        return self._rates[key]

    def _model(self, task: Task, options: Options) -> Model | None:
        if task.recipe and task.model is None and options.model is None:
            name, folders = f"{task.recipe.start}+{task.name}", cache_folder("models").iterdir()
            source = next((str(f) for f in folders if read_record(f).get("name") == name), None)
        else:
            source = options.model_for(task)
        if source is None:
            return None
        if not self._loaded or self._loaded[0] != (source, options.max_length):
            self._loaded = (source, options.max_length), load(source, options)
        return self._loaded[1]


def _attributions(bench: Bench, explainer: Explainer, seed: int) -> tuple:
    """Protocols share attributions where this is equal."""
    own_seed = seed if explainer.preset.seeded else None
    return *bench.names.values(), bench.protocol.target, explainer.key or explainer.name, own_seed


def _uncounted(bench: Bench, explainer: Explainer, metrics: dict[str, set[str]]) -> list[str]:
    work = [n for n in metrics if METRICS[n].needs == "limits" or n == "simulatability"]
    if explainer.fits or converts(explainer, bench.model):
        work.append(f"training {explainer.name}, unless it is cached")
    return work + ["the ceiling"] * bench.options.ceiling
