"""Simulatability on a bench: students learn the model's predictions, helped by explanations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xbench.console import note, progress
from xbench.errors import UsageError
from xbench.explainers.ivra.student import Student
from xbench.identity.cache import cache_folder
from xbench.identity.hashing import content_key, derive_seed
from xbench.metrics.case import Score
from xbench.metrics.simulatability import agreement, taught_map
from xbench.runner.bench import CHUNK_EXAMPLES, Bench
from xbench.runner.entry import Entry, Failure
from xbench.runner.school import Maps, School
from xbench.runner.scoring import missing_metrics, score_row
from xbench.store.schema import FAILED
from xbench.store.series import Record, Store
from xbench.tasks import FitData, fitting_data

_TAUGHT, _NONE, _RANDOM = "simulatability", "simulatability_none", "simulatability_random"
# The interval is at most the range of the students, which covers 94% with this many.
_ENOUGH_RUNS = 5


def check(bench: Bench) -> None:
    """Refuse, before any work, a student that cannot learn from this model."""
    Student(bench.protocol.simulatability.student, bench.model, 0)


def score_students(bench: Bench, store: Store, entries: Sequence[Entry], data: FitData) -> str:
    """Store the metric and its two controls for every entry, and return their `sample`."""
    data, rules = _own_data(bench, data), bench.protocol.simulatability
    school = School(bench, data)
    note(f"{rules.runs} students of {rules.student} per explainer learn from {data.description}.")
    if rules.runs < _ENOUGH_RUNS:
        note(f"With fewer than {_ENOUGH_RUNS} students, simulatability's interval is too narrow.")
    for entry in entries:
        stored = {row["example_id"]: row for row in entry.attributions.get(bench.lengths)}
        lacking = missing_metrics(
            entry.scores, bench.sample, (_NONE, _RANDOM, _TAUGHT), school.key, stored.values()
        )
        for metric in dict.fromkeys(name for names in lacking.values() for name in names):
            entry.scores.add(
                [
                    score_row(example, metric, score, entry, stored.get(example.id))
                    | {"sample": school.key}
                    for example, score in zip(
                        bench.sample, _scores(bench, school, entry, metric), strict=True
                    )
                ]
            )
    return school.key


def _own_data(bench: Bench, data: FitData) -> FitData:
    """--fit-task moves an explainer's fit. Students stay with the task, if it has data for them."""
    if bench.options.fit_task is None or bench.task.fit is None:
        return data
    try:
        own = fitting_data(bench.task)
    except UsageError:  # Its training split is not to be had, which is a use of --fit-task.
        return data
    return own if own.evaluated is bench.task else data


def _scores(bench: Bench, school: School, entry: Entry, metric: str) -> list[Score]:
    """Run r has the same head, order of rows and dropout for every explainer and control."""
    maps = _explained(bench, school, entry) if metric == _TAUGHT else None
    if isinstance(maps, Failure):
        return [Score(None, f"{FAILED} on a text that the students learn from")] * len(bench.sample)
    name = {_NONE: "no explanations", _RANDOM: "random explanations"}.get(metric)
    agrees = []
    for run in range(bench.protocol.simulatability.runs):
        seed = derive_seed(entry.seed, "student", run)
        if metric == _RANDOM:
            draw = np.random.default_rng(seed).random
            maps = [taught_map(item, draw(len(item)), bench.protocol) for item in school.rows]
        description = f"Student {run + 1}, with {name or entry.explainer.name}"
        agrees.append(school.agreement(maps, seed, description))
    return agreement(np.array(agrees), [example.group or example.id for example in bench.sample])


def _explained(bench: Bench, school: School, entry: Entry) -> Maps | Failure:
    """These explanations are kept in the cache, since the results hold only evaluated texts."""
    key = content_key(entry.key, school.rows_key)
    cache = Store(cache_folder("students", "explanations"), bench.options.force)
    series = cache.series("attributions", key, bench.names)
    inputs = bench.model.engine.with_predictions(school.rows)
    rows: dict[str, Record | Failure] = {}
    with progress(
        f"Explaining for the students of {entry.explainer.name}", len(inputs), "example"
    ) as bar:
        for start in range(0, len(inputs), CHUNK_EXAMPLES):
            rows |= entry.attribute(inputs[start : start + CHUNK_EXAMPLES], series, bar.update)
            bench.model.engine.forget()
    maps = []
    for item in inputs:
        if isinstance(row := rows[item.example.id], Failure):
            return row
        maps.append(taught_map(item, np.asarray(row["scores"]), bench.protocol))
    return maps
