"""Average relative gain: 100 times the mean over tasks of (new - base) / |base|."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from xbench.errors import UsageError, unknown
from xbench.leaderboard.names import APART, CEILING, data_title, first_value, in_reading_order
from xbench.leaderboard.render.tables import ABSENT, Heading, Table, TableEntry
from xbench.leaderboard.spellings import common_spellings
from xbench.leaderboard.statistics.panel import Panel

# Scores are compared only where all of these agree. Their models may differ.
_SETTING = ["task", "split", "protocol", "metric"]
_VERSION = ["data_key", "protocol_key"]


@dataclass(frozen=True)
class Gain:
    """In per cent, and positive where the explainer is better, whichever way the metric runs."""

    explainer: str
    protocol: str
    metric: str
    gain: float | None
    reason: str | None  # Why there is none.
    by_task: dict[str, float | None]


def relative_gains(scores: pd.DataFrame, baseline: pd.DataFrame, over: str) -> list[Gain]:
    """Each explainer of `scores` against the explainer `over` of `baseline`, on shared examples."""
    spellings = common_spellings(scores, baseline)
    scores, baseline = spellings.applied(scores), spellings.applied(baseline)
    over = spellings.shown("explainer", over)
    if over not in (names := set(baseline["explainer"])):
        raise unknown("explainer", over, names)
    bases = dict(list(baseline[baseline["explainer"] == over].groupby(_SETTING)))
    ranked = scores["higher_is_better"].notna() & ~scores["metric_role"].isin(APART)
    found: dict[tuple[str, str, str], dict[str, float | str]] = defaultdict(dict)
    scores = scores[ranked & (scores["explainer_role"] != CEILING)]
    versions: dict[tuple[str, str, str], str | None] = {}
    for (task, split, protocol, metric, explainer), rows in scores.groupby(
        [*_SETTING, "explainer"]
    ):
        base = bases.get((task, split, protocol, metric))
        if base is None or set(rows["series"]) <= set(base["series"]):
            continue
        if rows["model"].nunique() > 1:
            raise UsageError(f"{explainer} has several models on {task}. Choose one with --model.")
        cell, version = (explainer, protocol, metric), first_value(rows["metric_key"])
        found[cell][data_title(task, split)] = (
            _gain(rows, _of_one_model(base, rows))
            if versions.setdefault(cell, version) == version
            else "the metric has another version than on the other tasks"
        )
    if not found:
        raise UsageError(
            f"No other scores share a task, protocol and ranked metric with those of {over}. "
            "Run both with the same --task, --protocol and --metric."
        )
    return [_averaged(*names, by_task) for names, by_task in found.items()]


def _of_one_model(base: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The baseline on the same model, or else on its only one."""
    same = base[base["model"].isin(rows["model"])]
    if same.empty and base["model"].nunique() > 1:
        raise UsageError(
            f"The baseline has several models on {base['task'].iloc[0]}, and none is "
            f"{rows['model'].iloc[0]}. Give --baseline a folder with one."
        )
    return base if same.empty else same


def _gain(new: pd.DataFrame, base: pd.DataFrame) -> float | str:
    """One task's gain, or why it has none."""
    both = pd.concat([new.assign(explainer="new"), base.assign(explainer="base")])
    if len(both.drop_duplicates(_VERSION)) > 1:
        return "the data or the protocol's settings differ"
    if both["metric_key"].nunique(dropna=False) > 1:
        return "the metric has another version than in the baseline"
    if both["sample"].notna().any() and set(new["example_id"]) != set(base["example_id"]):
        return "the metric depends on the sample, and the samples differ"
    panel = Panel.of(both)
    examples = panel.defined_for_all(["new", "base"])
    if not examples.any():
        return "no example has both scores"
    ours, theirs = panel.paired(["new", "base"], examples)
    low, high = theirs.interval or (theirs.value, theirs.value)
    if low <= 0 <= high:
        return "the baseline cannot be told from 0"
    gain = 100 * (ours.value - theirs.value) / abs(theirs.value)
    return gain if panel.higher_is_better else -gain


def _averaged(explainer: str, protocol: str, metric: str, found: dict[str, float | str]) -> Gain:
    """The mean is undefined if any task's gain is, so that it always covers every task named."""
    by_task = {task: None if isinstance(one, str) else one for task, one in found.items()}
    reasons = [f"on {task}, {one}" for task, one in found.items() if isinstance(one, str)]
    if reasons:
        return Gain(explainer, protocol, metric, None, reasons[0], by_task)
    mean = float(np.mean(np.array([*by_task.values()])))
    return Gain(explainer, protocol, metric, mean, None, by_task)


def gain_tables(gains: Sequence[Gain], over: str) -> Iterator[Table]:
    """One for each protocol and set of tasks, so that the rows of a table can be compared."""
    alike = defaultdict(list)
    for gain in gains:
        alike[gain.protocol, tuple(gain.by_task)].append(gain)
    for (protocol, tasks), own in alike.items():
        metrics = in_reading_order(gain.metric for gain in own)
        cells = {(g.explainer, g.metric): f"{g.gain:+.1f}%" for g in own if g.gain is not None}
        rows = [
            [
                TableEntry(name),
                *(TableEntry(cells.get((name, metric), ABSENT)) for metric in metrics),
            ]
            for name in sorted({gain.explainer for gain in own})
        ]
        notes = ["Positive is better on every metric. The leaderboard says what is beyond noise."]
        notes += dict.fromkeys(f"No {g.metric}: {g.reason}." for g in own if g.reason)
        title = f"Average relative gain over {over} · {', '.join(tasks)} · {protocol} protocol"
        yield Table(title, [Heading("explainer"), *map(Heading, metrics)], rows, notes=notes)
