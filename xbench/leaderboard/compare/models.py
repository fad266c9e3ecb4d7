"""Models side by side: the mean and the spread of a score over training seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pandas as pd

from xbench.errors import UsageError
from xbench.leaderboard.compare.agreement import stored_agreements
from xbench.leaderboard.names import APART, CEILING, data_title, first_value, in_reading_order
from xbench.leaderboard.render.tables import (
    ABSENT,
    ARROWS,
    TUNED,
    Heading,
    Table,
    TableEntry,
    number,
    span,
)
from xbench.leaderboard.statistics.agreement import AgreementRule
from xbench.leaderboard.statistics.panel import Panel

_SETTING = ["task", "split", "protocol"]
_RUN = ["condition", "explainer", "model"]


@dataclass(frozen=True)
class PooledScore:
    """One cell of `xbench compare`. `values` has a score for each model, or each pair of them."""

    task: str
    split: str
    protocol: str | None
    metric: str
    condition: str
    explainer: str | None  # None for a score of the model itself.
    values: list[float]
    n: int
    higher_is_better: bool | None = None
    selected_on: str | None = None
    layer: int | None = None
    against: str | None = None  # The condition that an agreement is with.

    @property
    def mean(self) -> float | None:
        return fmean(self.values) if self.values else None

    @property
    def sd(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    def row(self) -> dict[str, Any]:
        names = {name: value for name, value in asdict(self).items() if name != "values"}
        return names | {"mean": self.mean, "sd": self.sd, "n_runs": len(self.values)}


def pooled_scores(scores: pd.DataFrame) -> Iterator[PooledScore]:
    """Each metric on the examples that have a value for every model and explainer."""
    scores = scores[scores["explainer_role"] != CEILING]
    for metric in in_reading_order(scores["metric"].unique()):
        rows = scores[scores["metric"] == metric]
        if rows["metric_role"].isin(APART).any():  # Every explainer's rows repeat this score.
            rows = rows.drop_duplicates([*_SETTING, "model", "example_id"])
            rows = rows.assign(explainer="", seed=0, selected_on=None)
        for (task, split, protocol), own in rows.groupby(_SETTING):
            run = own.groupby(_RUN).ngroup().astype(str)
            panel = Panel.of(own.assign(explainer=run))
            valued = [name for name in panel.explainers if panel.seeds(name).any()]
            shared = panel.defined_for_all(valued) if valued else np.zeros(0, dtype=bool)
            estimates = panel.paired(valued, shared) if shared.any() else []
            value_of = {name: one.value for name, one in zip(valued, estimates, strict=False)}
            for (condition, explainer), cell in own.groupby(_RUN[:2]):
                runs = run[cell.index].unique()
                names = task, split, protocol, metric, condition, explainer or None
                values = [value_of[name] for name in runs if name in value_of]
                tuned = first_value(cell["selected_on"])
                yield PooledScore(*names, values, int(shared.sum()), panel.higher_is_better, tuned)


def pooled_by_layer(scores: pd.DataFrame) -> Iterator[PooledScore]:
    """Plausibility AUC at each layer, on the examples that every model and explainer has."""
    rows = scores[scores["metric"] == "plausibility_auc"].dropna(subset="curve_y")
    rows = rows[rows["curve_y"].map(len) > 0]
    if rows.empty:
        raise UsageError(
            "These results have no AUC by layer. Run attention, rollout, alti or decompx with "
            "--metric plausibility_auc."
        )
    for (task, split, protocol), own in rows.groupby(_SETTING):
        shared = set.intersection(*(set(run["example_id"]) for _, run in own.groupby(_RUN)))
        for (condition, explainer), cell in own.groupby(_RUN[:2]):
            kept = cell[cell["example_id"].isin(shared)]
            curves = [
                run.groupby("example_id")["curve_y"].agg(_mean_curve).pipe(_mean_curve)
                for _, run in kept.groupby("model")
            ]
            names = task, split, protocol, "plausibility_auc", condition, explainer
            tuned = first_value(cell["selected_on"])
            for layer in range(len(cell["curve_y"].iloc[0])):
                values = [curve[layer] for curve in curves]
                yield PooledScore(*names, values, len(shared), True, tuned, layer + 1)


def _mean_curve(curves: pd.Series) -> list[float]:
    return np.mean(curves.tolist(), axis=0).tolist()


def pooled_agreements(
    scores: pd.DataFrame, folders: Sequence[Path], rule: AgreementRule
) -> Iterator[PooledScore]:
    """One explainer on every two models. Within a condition, this is what the seed alone does."""
    condition_of = scores.groupby(["task", "split", "model"])["condition"].first()
    taus: dict[tuple[str, ...], dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    counts = defaultdict(list)
    for one in stored_agreements(scores, folders, rule):
        task, split, explainer = (one.common[name] for name in ("task", "split", "explainer"))
        conditions = sorted(condition_of[task, split, model] for model in (one.first, one.second))
        cell = task, split, explainer, *conditions
        counts[cell].append(one.n)
        if one.tau:
            taus[cell][one.first, one.second].append(one.tau.value)
    for cell, n in sorted(counts.items()):
        task, split, explainer, first, second = cell
        values = [*map(fmean, taus[cell].values())]
        yield PooledScore(
            task, split, None, "agreement", first, explainer, values, min(n), against=second
        )


def pooled_tables(pooled: Sequence[PooledScore], rule: AgreementRule) -> list[Table]:
    by_title: dict[str, list[tuple[str, PooledScore]]] = defaultdict(list)
    for score in pooled:
        title, column = _place(score)
        by_title[title].append((column, score))
    return [_table(title, cells, rule) for title, cells in by_title.items()]


def _place(score: PooledScore) -> tuple[str, str]:
    """The title of a score's table, and its column there."""
    data = data_title(score.task, score.split)
    metric, protocol = score.metric + ARROWS[score.higher_is_better], score.protocol
    if score.against:
        return f"agreement of {score.explainer} · {data}", score.against
    if score.explainer is None:
        return f"{metric} · {protocol} protocol", data
    if score.layer:
        title = f"{metric} of {score.explainer} · {data} · {protocol} protocol"
        return title, f"layer {score.layer}"
    return f"{metric} · {data} · {protocol} protocol", score.explainer


def _table(title: str, cells: list[tuple[str, PooledScore]], rule: AgreementRule) -> Table:
    grid = {(score.condition, column): score for column, score in cells}
    counts = defaultdict(set)
    for column, score in cells:
        counts[column].add(score.n)
    headings = [Heading(column, f"n = {span(n)}", column) for column, n in counts.items()]
    rows = [
        [TableEntry(condition), *(_entry(grid.get((condition, column))) for column in counts)]
        for condition in sorted({condition for condition, _ in grid})
    ]
    is_agreement = bool(cells[0][1].against)
    notes = [str(rule)] if is_agreement else []
    if any(score.sd is not None for _, score in cells):
        unit = "pairs of models" if is_agreement else "training seeds"
        notes.append(f"Mean ± standard deviation over {unit}, with their number in brackets.")
    if any(score.selected_on for _, score in cells):
        notes.append(f"{TUNED} Training or tuning aimed at this very score.")
    if any(not score.n for _, score in cells):
        notes.append("Undefined where no example has a value throughout. Compare fewer at once.")
    return Table(title, [Heading("model"), *headings], rows, notes=notes)


def _entry(score: PooledScore | None) -> TableEntry:
    if score is None or score.mean is None:
        return TableEntry(ABSENT if score is None else "undefined")
    spread = "" if score.sd is None else f"± {number(score.sd)} ({len(score.values)})"
    marks = TUNED * bool(score.selected_on)
    return TableEntry(number(score.mean), spread, marks=marks, value=score.mean)
