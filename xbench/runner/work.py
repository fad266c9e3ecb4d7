"""A job as steps, each made of units that any process can do, alone or together, in any order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from xbench.errors import UsageError
from xbench.explainers.resolve import Explainer
from xbench.identity.hashing import content_key
from xbench.metrics.catalogue import METRICS
from xbench.models import Model
from xbench.runner import pairs, pooled, scoring, simulation
from xbench.runner.bench import Bench
from xbench.runner.entry import Entry, score_series
from xbench.runner.fit_stage import FitStages
from xbench.store.schema import CEILING
from xbench.store.series import Store
from xbench.tasks import Example

T = TypeVar("T")
# A shard's share of these metrics is not its share of the examples.
_ACROSS_SHARDS = ("counts", "pair", "students")


@dataclass(frozen=True)
class Job:
    bench: Bench
    explainers: Sequence[Explainer]
    metrics: Sequence[str]
    # Chooses SeqPG's pairs.
    judge: Model
    fits: FitStages | None = None

    @contextmanager
    def session(self) -> Iterator[None]:
        with self.bench.model.session(), self.judge.session():
            yield


@dataclass
class Asked:
    """Which stored scores answer a run: the store may hold many more."""

    examples: dict[str, list[str]] = field(default_factory=dict)  # By series.
    metrics: dict[str, None] = field(default_factory=dict)  # An ordered set.
    samples: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Step:
    name: str
    unit: str
    # This run's units, as plain values, in the groups that are best done together.
    pieces: Callable[[], Sequence[Sequence[Any]]]
    do: Callable[[Sequence[Any]], None]
    # False where workers would repeat each other's training.
    spreads: bool = True

    def do_here(self) -> None:
        if units := [unit for piece in self.pieces() for unit in piece]:
            self.do(units)


class Work:
    """One job on one store. A step may read what earlier steps stored."""

    def __init__(self, job: Job, store: Store) -> None:
        self.job, self.store = job, store
        self._bench, self._share = job.bench, job.bench.options.share
        self.entries = [
            Entry(job.bench, store, explainer, seed, job.fits)
            for explainer in job.explainers
            for seed in dict.fromkeys(job.bench.options.seeds)
        ]
        self._series = [entry.scores for entry in self.entries]
        if job.bench.options.ceiling:
            self._series.append(score_series(job.bench, store, CEILING, 0, CEILING))
        # What each metric that depends on the whole sample was computed on.
        self.samples: dict[str, str] = {}
        self._examples = {example.id: example for example in job.bench.sample}
        # A consistency batch stays in one shard, which then has all its attributions.
        size = job.bench.protocol.consistency.batch if self._measured_by("batch") else 1
        self._blocks = _groups(job.bench.sample, size)
        self.own = [example for block in self._share.of(self._blocks) for example in block]

    @property
    def key(self) -> str:
        """Equal in two processes only if they would compute the same rows."""
        return content_key([one.id for one in self._series], self._bench.sample_key)

    def steps(self) -> list[Step]:
        def dealt(count: int, together: int = 1) -> Callable[[], list[Sequence[int]]]:
            return lambda: _groups(self._share.of(range(count)), together)

        title = f"Explaining and scoring {self._bench.task.name}"
        steps = [Step(title, "example", self._chunks, self._score)]
        if counts := self._measured_by("counts"):
            steps.append(Step("Counting", "metric", dealt(len(counts)), self._count))
        if self._measured_by("batch"):
            steps.append(Step("Consistency", "batch", dealt(len(self._blocks), 2), self._compare))
        if self._measured_by("pair"):
            steps.append(Step("SeqPG", "pair", self._pair_numbers, self._point))
        if self._measured_by("students"):
            entries, spreads = dealt(len(self.entries)), not self._bench.options.force
            steps.append(Step("Simulatability", "explainer", entries, self._teach, spreads))
        if self._bench.options.ceiling:
            steps.append(Step("Searching for the ceiling", "example", self._chunks, self._search))
        return steps

    def fit(self) -> None:
        """Run every fit stage that a step may need."""
        explains_more = self._measured_by("pair", "students")
        for entry in self.entries:
            if explains_more or any(example.id not in entry.attributions for example in self.own):
                entry.prepare()

    def answer(self, asked: Asked) -> None:
        """Add what the steps stored, or found, to the run's answer."""
        partial = self._measured_by(*_ACROSS_SHARDS) if self._share.count > 1 else []
        asked.examples |= {one.id: [example.id for example in self.own] for one in self._series}
        asked.metrics |= dict.fromkeys(name for name in self.job.metrics if name not in partial)
        asked.samples.update(self.samples.values())
        asked.keys.update(one.key for one in self._series)
        if not self.own:  # More shards than examples. The folder must still open, and merge.
            self.store.write("scores", self._series[0].key, [])
        for entry in self.entries:
            for metric, sample in self.samples.items():
                self.store.asked_for(entry.scores, metric, sample)
            entry.report()

    def _measured_by(self, *units: str) -> list[str]:
        return [name for name in self.job.metrics if METRICS[name].unit in units]

    def _chunks(self) -> list[list[str]]:
        return [[example.id for example in chunk] for chunk in self._bench.chunks(self.own)]

    def _named(self, ids: Sequence[str]) -> list[Example]:
        return [self._examples[one] for one in ids]

    def _score(self, ids: Sequence[str]) -> None:
        metrics = self._measured_by("perturbation", "example", "model")
        scoring.score_examples(self._bench, self.store, self.entries, metrics, self._named(ids))

    def _search(self, ids: Sequence[str]) -> None:
        series, metrics = self._series[-1], self.job.metrics
        scoring.score_ceiling(self._bench, self.store, series, metrics, self._named(ids))

    def _count(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            metric = self._measured_by("counts")[number]
            pooled.score_counts(self._bench, self.store, self.entries, metric)
            self.samples[metric] = self._bench.sample_key

    def _compare(self, numbers: Sequence[int]) -> None:
        metrics, batches = self._measured_by("batch"), {n: self._blocks[n] for n in numbers}
        pooled.score_batches(self._bench, self.store, self.entries, metrics, batches)
        self.samples |= dict.fromkeys(metrics, self._bench.sample_key)

    @cached_property
    def _pairs(self) -> pairs.Pairs:
        return pairs.Pairs(self._bench, self.job.judge, self.store)

    def _pair_numbers(self) -> list[Sequence[int | None]]:
        return _groups(self._share.of(self._pairs.numbers), pairs.PAIRS_PER_SHARD)

    def _point(self, numbers: Sequence[int | None]) -> None:
        pairs.score_pairs(self._bench, self.entries, self._pairs, set(numbers))
        self.samples["seqpg"] = self._pairs.key

    def _teach(self, numbers: Sequence[int]) -> None:
        if self.job.fits is None:
            raise UsageError(
                "simulatability explains training texts too, so it needs `xbench run`."
            )
        entries = [self.entries[number] for number in numbers]
        key = simulation.score_students(self._bench, self.store, entries, self.job.fits.data)
        self.samples |= dict.fromkeys(self._measured_by("students"), key)


def _groups(things: Sequence[T], size: int) -> list[Sequence[T]]:
    return [things[start : start + size] for start in range(0, len(things), size)]
