"""One explainer, with one seed, in one job: its keys, and its attributions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xbench.console import note
from xbench.errors import RunError, UsageError, counted, first_line
from xbench.explainers.calling import Explained, Method, call, example_seed
from xbench.explainers.resolve import ExplainerSpec
from xbench.identity import keys
from xbench.identity.hashing import content_key
from xbench.metrics.case import Case
from xbench.models import Encoded
from xbench.models.machine import hardware
from xbench.models.units import Units
from xbench.runner.fits import Fits
from xbench.runner.job import Job
from xbench.runner.predictions import excluded
from xbench.runner.stored_scores import StoredScores, input_of
from xbench.store.schema import FAILED, hardware_name
from xbench.store.series import Record, Series, Store
from xbench.tasks import Example

# A method that fails this often before its first success is broken, not unlucky.
_HOPELESS = 8


@dataclass(frozen=True)
class Failure:
    reason: str


@dataclass
class Tally:
    """How an explainer has fared in this run, in inputs."""

    successes: int = 0
    constant: int = 0
    failures: int = 0
    first_failure: str | None = None

    def add(self, other: Tally) -> None:
        self.successes += other.successes
        self.constant += other.constant
        self.failures += other.failures
        self.first_failure = self.first_failure or other.first_failure


class Entry:
    """One row of a table in the making. It explains only the inputs that the store lacks."""

    def __init__(
        self, job: Job, store: Store, explainer: ExplainerSpec, seed: int, fits: Fits | None
    ) -> None:
        self.explainer, self.seed = explainer, seed
        self._experiment, self._store = job.experiment, store
        experiment, protocol = job.experiment, job.experiment.protocol
        self.protocol = protocol.pooling_by(explainer.pooling) if explainer.pooling else protocol
        # Unreadable code gets a key that no other run has.
        self._identity = explainer.key or content_key(store.run, explainer.name)
        self._fits = fits if explainer.fits else None
        first_fit = self._fits.key(explainer, self._identity, 0) if self._fits else None
        explainer_key = keys.explainer(self._identity, first_fit)
        own_seed = seed if explainer.preset.seeded else None
        self._key_parts = experiment.model.key, explainer_key, own_seed
        self.key = self.key_on(experiment.task.key)
        other_target = "gold" if protocol.target == "predicted" else "predicted"
        self._for_other_targets = store.peek(
            "attributions", self.key_on(experiment.task.key, other_target)
        )
        self.attributions = self.series("attributions", self.key)
        self.scores = StoredScores(job, store, explainer, seed, explainer_key, self.key)
        self.tally, self.gives_up = Tally(), True
        self._last_error: Exception | None = None
        # The method, and the seconds that its fit took.
        self.fitted: tuple[Method, float | None] | None = None

    def key_on(self, data_key: str, target: str | None = None) -> str:
        """The key of its attributions on some data, by default for the protocol's target."""
        is_gold = (target or self.protocol.target) == "gold"
        classes = self._experiment.target.classes if is_gold else None
        return keys.attributions(data_key, *self._key_parts, classes)

    def series(self, table: str, key: str) -> Series:
        names = {"explainer": self.explainer.name, "seed": self.seed, **self._experiment.names}
        return self._store.series(
            table, key, names | {"examples_key": self._experiment.examples_key}
        )

    def stored(self, examples: Sequence[Example]) -> dict[str, Record]:
        """The attributions that there are of these examples."""
        return {row["example_id"]: row for row in self.attributions.get(e.id for e in examples)}

    def unexplained(self, examples: Sequence[Example]) -> set[str]:
        """The ids of those that it has yet to explain."""
        lacking = [example for example in examples if example.id not in self.attributions]
        return {one.id for one in lacking} - excluded(self._experiment, lacking, self._store)

    def borrow(self, inputs: Sequence[Encoded]) -> None:
        """Take what another protocol stored, where the gold and the predicted class coincide."""
        targets = {i.example.id: i.target for i in inputs if i.example.id not in self.attributions}
        stored = self._for_other_targets.get(targets)
        self.attributions.add(
            [row for row in stored if row["target"] == targets[row["example_id"]]]
        )

    def prepare(self) -> Method:
        """The method, fitted first if it needs to be."""
        if self.fitted is None:
            if self._fits:
                key = self._fits.key(self.explainer, self._identity, self.seed)
                self.fitted = self._fits.fit(self.explainer, key, self.seed)
            else:
                self.fitted = self.explainer.unfitted, None
        return self.fitted[0]

    def attribute(
        self, inputs: Sequence[Encoded], series: Series, advance: Callable[[int], Any]
    ) -> dict[str, Record | Failure]:
        """Each input's stored row, computed and stored first where it is missing."""
        rows: dict[str, Any] = {
            row["example_id"]: row for row in series.get(item.example.id for item in inputs)
        }
        advance(len(rows))
        self.tally.successes += len(rows)
        missing = [item for item in inputs if item.example.id not in rows]
        missing = [replace(item, seed=example_seed(self.seed, item)) for item in missing]
        new = []
        try:
            for group in self._batches(missing):
                results = self._explain(group)
                for item, result, agrees in zip(
                    group, results, self._agreement(group), strict=True
                ):
                    if isinstance(result, Explained):
                        new.append(row := self._row(item, result) | {"twin_agrees": agrees})
                    rows[item.example.id] = result if isinstance(result, Failure) else row
                advance(len(group))
        finally:
            series.add(new)  # On Ctrl-C too: what is finished is kept.
        if self.gives_up:
            self.give_up_if_hopeless()
        return rows

    def give_up_if_hopeless(self) -> None:
        tally = self.tally
        if not tally.successes and tally.failures >= min(_HOPELESS, len(self._experiment.sample)):
            raise RunError(
                f"{self.explainer.name} failed on each of its first {tally.failures} inputs, "
                f"with {tally.first_failure} (XBENCH_DEBUG=1 shows the traceback)"
            ) from self._last_error

    def report(self) -> None:
        """Say what went wrong in this run that a table of means would hide."""
        name, tally = self.explainer.name, self.tally
        if tally.failures:
            note(
                f"{name} failed on {counted(tally.failures, 'input')}, first with "
                f"{tally.first_failure}. Their scores are undefined, and the next run tries them "
                "again."
            )
        if tally.constant:
            note(f"{name} gave every token the same score in {counted(tally.constant, 'input')}.")

    def _batches(self, inputs: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        """Repeats of a text come last, and in batches of their own.

        The engine runs a text only once, and a batch's cost is shared out evenly. Beside its
        repeats, a text would therefore seem to cost a fraction of what it does.
        """
        firsts: dict[Hashable, Encoded] = {}
        repeats = [i for i in inputs if firsts.setdefault(input_of(i.example), i) is not i]
        for part in filter(None, [list(firsts.values()), repeats]):
            for indices in self.explainer.batches(self._experiment.model, part):
                yield [part[index] for index in indices]

    @cached_property
    def _hardware(self) -> str:
        return hardware_name(hardware(self._experiment.model.device))

    def _explain(self, inputs: list[Encoded]) -> Sequence[Explained | Failure]:
        """An error costs only the example that caused it."""
        method = self.prepare()
        try:
            explained = call(method, self._experiment.model, inputs)
        except UsageError as error:
            raise UsageError(f"{self.explainer.name}: {error}") from error
        except Exception as error:
            if len(inputs) > 1:
                return [result for item in inputs for result in self._explain([item])]
            cause = f"{type(error).__name__}: {first_line(error)}"
            self.tally.add(Tally(failures=1, first_failure=cause))
            # Kept only while it may be reported: a traceback holds on to every tensor in it.
            self._last_error = None if self.tally.successes else error
            # Only the kind of error is stored, since its message may quote the user's text.
            return [Failure(f"{FAILED} with {type(error).__name__}")]
        self.tally.successes += len(inputs)
        return explained

    def _agreement(self, inputs: Sequence[Encoded]) -> Sequence[bool | None]:
        """For a method that explains a twin of the model: whether the two give the same answer."""
        agrees = getattr(self.prepare(), "agrees", None) if self.explainer.preset_name else None
        return agrees(self._experiment.model, inputs) if agrees else [None] * len(inputs)

    def _row(self, item: Encoded, result: Explained) -> Record:
        measured, own = self.explainer.measured, result.scores[item.eligible]
        sources = self._source_scores(item, result)
        can_vary = len(own) > 1 and not Case(item, result.scores, 0).flaw
        is_constant = bool(own.min() == own.max()) if can_vary else None
        self.tally.constant += bool(is_constant)
        return {
            "example_id": item.example.id,
            "explained_in": self._store.run,
            "input_ids": item.row.ids,
            "scores": result.scores,
            "layer_scores": None if result.layers is None else result.layers.tolist(),
            "target": item.target,
            "signed": self.explainer.preset.signed,
            "seconds": result.seconds if measured else None,
            "forward_rows": result.forward_rows if measured else None,
            "fit_seconds": self.fitted[1] if self.fitted else None,
            "hardware": self._hardware if measured else None,
            "constant": is_constant,
            "truncated": bool(item.truncated),
            "completeness_error": result.completeness_error,
            "source_scores": sources and [one.tolist() for one in sources],
        }

    def _source_scores(self, item: Encoded, result: Explained) -> list[np.ndarray] | None:
        """For a generated answer: the score of each sentence, for the whole and for each part."""
        if not self._experiment.model.generates:
            return None
        units, pooling = Units(item, "sentence"), self.explainer.pooling or "sum"
        return [units.pooled(scores, pooling) for scores in (result.scores, *result.parts)]


def with_scores(case: Case, attribution: Record) -> Case:
    layers = attribution["layer_scores"]
    layers = None if layers is None else np.asarray(layers)
    return replace(case, scores=np.asarray(attribution["scores"]), layers=layers)
