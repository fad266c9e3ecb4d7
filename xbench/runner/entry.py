"""One explainer, with one seed, on one bench: its keys, and its attributions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from xbench.console import note
from xbench.errors import RunError, UsageError, first_line
from xbench.explainers.calling import Explained, Method, call, example_seed
from xbench.explainers.resolve import Explainer
from xbench.identity.hashing import content_key
from xbench.metrics.case import Case
from xbench.metrics.catalogue import SCORING_VERSION
from xbench.models import Encoded
from xbench.models.batch import by_length
from xbench.runner.bench import Bench
from xbench.runner.fit_stage import FitStages
from xbench.store.schema import FAILED
from xbench.store.series import Record, Series, Store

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


def score_series(bench: Bench, store: Store, name: str, seed: int, attribution_key: str) -> Series:
    key = content_key(attribution_key, bench.examples_key, bench.protocol_key, SCORING_VERSION)
    names = {**bench.names, "explainer": name, "seed": seed, "protocol": bench.protocol.name}
    names |= {
        "is_slice": bench.task.is_slice,
        **({"subsets": bench.task.subsets} if bench.task.subsets else {}),
        "data_key": bench.task.key,
        "model_key": content_key(bench.model.key, bench.classes.names),
        "protocol_key": bench.protocol_key,
        "attribution_key": attribution_key,
        "examples_key": bench.examples_key,
    }
    return store.series("scores", key, names)


class Entry:
    def __init__(
        self, bench: Bench, store: Store, explainer: Explainer, seed: int, fits: FitStages | None
    ) -> None:
        self.explainer, self.seed, self.run = explainer, seed, store.run
        self._bench, self._store, self._fits = bench, store, fits
        # Unreadable code gets a key that no other run has.
        identity = explainer.key or content_key(store.run, explainer.name)
        self._fit_key = fits.key(explainer, identity, seed) if fits and explainer.fits else None
        fitted_on = fits.key(explainer, identity, 0) if fits and explainer.fits else None
        self.explainer_key = content_key(identity, fitted_on)
        own_seed = seed if explainer.preset.seeded else None
        common = bench.task.key, bench.model.key, self.explainer_key, own_seed
        # The gold class depends on how labels are matched; the predicted one does not.
        keys = {
            "predicted": content_key(*common, "predicted"),
            "gold": content_key(*common, bench.classes.names),
        }
        self.key = keys.pop(bench.protocol.target)
        self._for_other_targets = store.peek("attributions", *keys.values())
        self.attributions = self.series("attributions", self.key)
        self.scores = score_series(bench, store, explainer.name, seed, self.key)
        self.tally, self.gives_up = Tally(), True
        self._last_error: Exception | None = None
        # The method, and the seconds that its fit took.
        self.fitted: tuple[Method, float | None] | None = None

    def series(self, table: str, key: str) -> Series:
        names = {"explainer": self.explainer.name, "seed": self.seed}
        return self._store.series(
            table, key, {**self._bench.names, **names, "examples_key": self._bench.examples_key}
        )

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
            if self._fits and self._fit_key:
                self.fitted = self._fits.fit(self.explainer, self._fit_key, self.seed)
            else:
                self.fitted = partial(self.explainer.method, **self.explainer.settings), None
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
        model = self._bench.model
        batched = model.takes_padding and not self.explainer.preset.one_at_a_time
        new = []
        try:
            for indices in by_length([*map(len, missing)], model.token_budget if batched else 0):
                group = [missing[index] for index in indices]
                for item, result in zip(group, self._explain(group), strict=True):
                    if isinstance(result, Explained):
                        new.append(row := self._row(item, result))
                    rows[item.example.id] = result if isinstance(result, Failure) else row
                advance(len(group))
        finally:
            series.add(new)  # On Ctrl-C too: what is finished is kept.
        if self.gives_up:
            self.give_up_if_hopeless()
        return rows

    def give_up_if_hopeless(self) -> None:
        tally = self.tally
        if not tally.successes and tally.failures >= min(_HOPELESS, len(self._bench.sample)):
            raise RunError(
                f"{self.explainer.name} failed on each of its first {tally.failures} inputs, "
                f"with {tally.first_failure} (XBENCH_DEBUG=1 shows the traceback)"
            ) from self._last_error

    def report(self) -> None:
        """Say what went wrong in this run that a table of means would hide."""
        name, tally = self.explainer.name, self.tally
        if tally.failures:
            note(
                f"{name} failed on {tally.failures:,} inputs, first with {tally.first_failure}. "
                "Their scores are undefined, and the next run tries them again."
            )
        if tally.constant:
            note(f"{name} gave every token the same score in {tally.constant:,} inputs.")

    def _explain(self, inputs: list[Encoded]) -> Sequence[Explained | Failure]:
        """An error costs only the example that caused it."""
        method = self.prepare()
        try:
            explained = call(method, self._bench.model, inputs)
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

    def _row(self, item: Encoded, result: Explained) -> Record:
        measured, own = self.explainer.measured, result.scores[item.eligible]
        is_constant = len(own) > 1 and own.min() == own.max()
        self.tally.constant += is_constant and not Case(item, result.scores, 0).flaw
        return {
            "example_id": item.example.id,
            "explained_in": self.run,
            "input_ids": item.row.ids,
            "scores": result.scores,
            "layer_scores": None if result.layers is None else result.layers.tolist(),
            "target": item.target,
            "signed": self.explainer.preset.signed,
            "seconds": result.seconds if measured else None,
            "forward_rows": result.forward_rows if measured else None,
            "fit_seconds": self.fitted[1] if self.fitted else None,
            "completeness_error": result.completeness_error,
        }


def arrays(row: Record) -> tuple[np.ndarray, np.ndarray | None]:
    """An attribution row's scores, and its per-layer scores if it has any."""
    layers = row["layer_scores"]
    return np.asarray(row["scores"]), None if layers is None else np.asarray(layers)
