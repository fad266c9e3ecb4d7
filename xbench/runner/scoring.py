"""Scoring a bench chunk by chunk, for the metrics that each example has of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from xbench.console import progress
from xbench.identity.hashing import content_key
from xbench.metrics import ceiling, naopc
from xbench.metrics.case import Case, Score, attempt
from xbench.metrics.catalogue import METRICS, SCORING_VERSION
from xbench.metrics.erasure import evaluate, watched_class
from xbench.runner.bench import Bench, Subject
from xbench.runner.entry import Entry, Failure, arrays
from xbench.store.schema import CEILING, FAILED, FORCED
from xbench.store.series import Record, Series, Store
from xbench.tasks import Example

# Examples whose stored rows are in memory together.
_READ_AT_ONCE = 512


def score_row(
    example: Example,
    metric: str,
    score: Score,
    entry: Entry | None,
    attribution: Record | None = None,
) -> Record:
    x, y = zip(*score.curve, strict=True) if score.curve else (None, None)
    row = {
        "example_id": example.id,
        "metric": metric,
        "value": score.value,
        "reason": score.reason,
        "group": score.group or example.group,
        "higher_is_better": METRICS[metric].higher_is_better,
        "reducer": score.reducer,
        "parts": score.parts,
        "curve_x": x,
        "curve_y": y,
        "explainer_key": entry.explainer_key if entry else CEILING,
        "selected_on": entry.explainer.selected_on(metric) if entry else "test",
    }
    # A shard may score an example that another explains. A later --force must retire that too.
    origin = attribution or {"explained_in": entry.run if entry else None}
    return row | {
        name: origin.get(name)
        for name in ("seconds", "forward_rows", "fit_seconds", "explained_in")
    }


def missing_metrics(
    series: Series,
    examples: Sequence[Example],
    metrics: Sequence[str],
    sample: str | None = None,
    attributions: Iterable[Record | Failure] = (),
) -> dict[str, list[str]]:
    """Which metrics each example still lacks. A failed explainer gets another try, and so does
    a score whose attribution --force has since replaced.
    """
    forced = {
        row["example_id"]: row["explained_in"]
        for row in attributions
        if isinstance(row, dict) and (row["explained_in"] or "").endswith(FORCED)
    }
    lacking: dict[str, list[str]] = {}
    for start in range(0, len(examples), _READ_AT_ONCE):
        ids = [example.id for example in examples[start : start + _READ_AT_ONCE]]
        done = {
            (row["example_id"], row["metric"])
            for row in series.get(ids)
            if row["sample"] == sample
            and not (row["reason"] or "").startswith(FAILED)
            and (row["explained_in"] or "") >= forced.get(row["example_id"], "")
        }
        lacking |= {one: [name for name in metrics if (one, name) not in done] for one in ids}
    return {one: names for one, names in lacking.items() if names}


def score_examples(
    bench: Bench,
    store: Store,
    entries: Sequence[Entry],
    metrics: Sequence[str],
    examples: Sequence[Example],
) -> None:
    for entry in entries:
        if any(example.id not in entry.attributions for example in examples):
            entry.prepare()  # Before the bar starts, so that a fit does not skew its estimate.
    total = len(examples) * len(entries)
    with progress(f"Explaining and scoring {bench.task.name}", total, "example") as bar:
        for chunk in bench.chunks(examples):
            _score_chunk(bench, store, entries, metrics, chunk, bar.update)
            bench.model.engine.forget()


def _score_chunk(
    bench: Bench,
    store: Store,
    entries: Sequence[Entry],
    metrics: Sequence[str],
    chunk: Sequence[Example],
    advance: Callable[[int], Any],
) -> None:
    subjects = bench.subjects(chunk, store)
    inputs, limits = [subject.item for subject in subjects], _Limits(bench, store)
    jobs: list[tuple[Entry, Subject, str, Record | Failure]] = []
    for entry in entries:
        entry.borrow(inputs)
        rows = entry.attribute(inputs, entry.attributions, advance)
        lacking = missing_metrics(entry.scores, chunk, metrics, attributions=rows.values())
        jobs += [(entry, s, name, rows[s.id]) for s in subjects for name in lacking.get(s.id, ())]

    # Every explainer's perturbed inputs go to the engine together, so that none runs twice.
    scores: dict[int, Score] = {}
    requests = {}
    of_model: dict[str, dict[int, Case]] = defaultdict(dict)
    for index, (entry, subject, name, row) in enumerate(jobs):
        metric = METRICS[name]
        if metric.expectation and entry.explainer.is_random:
            metric = METRICS[metric.expectation]
        case = subject.case() if isinstance(row, Failure) else subject.case(*arrays(row))
        reason = case.flaw or (row.reason if isinstance(row, Failure) else None)
        if reason and metric.of_explanations:
            scores[index] = Score(None, reason)
        elif metric.unit == "model":
            of_model[name][index] = case
        elif metric.unit == "perturbation":
            requests[index] = (
                metric.function,
                limits.onto(case) if metric.needs == "limits" else case,
            )
        else:
            scores[index] = attempt(metric.function, case, bench.protocol)
    results = evaluate(bench.model, list(requests.values()), bench.protocol)
    scores.update(zip(requests, results, strict=True))
    for name, cases in of_model.items():
        results = METRICS[name].function(bench.model, list(cases.values()))
        scores.update(zip(cases, results, strict=True))

    for entry in entries:
        entry.scores.add(
            [
                score_row(s.item.example, name, scores[index], entry, _stored(row))
                for index, (owner, s, name, row) in enumerate(jobs)
                if owner is entry
            ]
        )


def _stored(row: Record | Failure) -> Record | None:
    return None if isinstance(row, Failure) else row


class _Limits:
    """NAOPC's limits, searched for once per example and stored for every later explainer."""

    def __init__(self, bench: Bench, store: Store) -> None:
        self._bench, self._store = bench, store
        self._known: dict[str, tuple[float, float] | str] = {}

    def onto(self, case: Case) -> Case:
        one = case.item.example.id
        if one not in self._known:
            self._known[one] = self._find(case)
        return replace(case, limits=self._known[one])

    def _find(self, case: Case) -> tuple[float, float] | str:
        bench, one = self._bench, case.item.example.id
        rules = bench.protocol.model_dump(
            include={"naopc": {"removal": True, "ranking": {"unit", "candidates"}}, "search": True}
        )
        watched = watched_class(bench.model, case, bench.protocol)
        key = content_key(bench.task.key, bench.model.key, rules, watched, SCORING_VERSION)
        series = self._store.series("limits", key, bench.names)
        for row in series.get([one]):
            return row["lower"], row["upper"]
        found = attempt(naopc.limits, bench.model, case, bench.protocol)
        if isinstance(found, Score):
            return str(found.reason)
        series.add([{"example_id": one, **found._asdict()}])
        return found.lower, found.upper


def score_ceiling(
    bench: Bench, store: Store, series: Series, metrics: Sequence[str], examples: Sequence[Example]
) -> None:
    """Add to `series` the best value that a search finds for each metric."""
    searchable = [name for name in metrics if name in ceiling.SEARCHABLE]
    with progress("Searching for the ceiling", len(examples), "example") as bar:
        for chunk in bench.chunks(examples):
            lacking = missing_metrics(series, chunk, searchable)
            for subject in bench.subjects(chunk, store):
                rows = []
                for name in lacking.get(subject.id, ()):
                    case = subject.case()
                    best = Score(None, case.flaw)
                    if not case.flaw:
                        best = attempt(ceiling.ceiling, bench.model, case, bench.protocol, name)
                    rows.append(score_row(subject.item.example, name, best, None))
                series.add(rows)  # A search takes seconds, so each example is a shard.
                bench.model.engine.forget()
                bar.update()
