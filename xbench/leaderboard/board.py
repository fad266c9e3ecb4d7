"""A board: the explainers of one task, split, model and protocol, with every figure shown."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xbench.leaderboard.names import (
    BOARD,
    CEILING,
    board_title,
    first_value,
    in_reading_order,
    original_models,
)
from xbench.leaderboard.statistics.groups import group_rows
from xbench.leaderboard.statistics.panel import COLUMNS, Panel
from xbench.leaderboard.statistics.ranking import Standings, rank


@dataclass(frozen=True)
class MeanScore:
    """One explainer's score on one metric."""

    mean: float | None
    interval: tuple[float, float] | None
    n: int  # Examples behind the mean.
    n_undefined: int
    n_stored: int  # Includes examples that were left out because another explainer lacks them.
    reasons: dict[str, int]
    n_seeds: int
    seed_sd: float | None
    same_examples: bool  # Whether the mean is over exactly the examples that all explainers share.
    selected_on: str | None


@dataclass(frozen=True)
class MetricColumn:
    """One metric's scores."""

    higher_is_better: bool | None
    cells: dict[str, MeanScore]
    ranking: Standings | None
    n: int  # Examples that have a value for every explainer.
    role: str | None  # "model" or "control" if the scores do not depend on the explainer.
    metric_key: str | None

    @property
    def tuned(self) -> set[str]:
        """The explainers that were selected or trained on this metric."""
        return {name for name, cell in self.cells.items() if cell.selected_on}

    @property
    def tuned_on_test(self) -> set[str]:
        """The explainers that were tuned on the very examples that they are scored on."""
        return {name for name, cell in self.cells.items() if cell.selected_on == "test"}


@dataclass(frozen=True)
class ExplainerCost:
    """Means per example, apart from the fit. None where the attributions came from elsewhere."""

    seconds: float | None
    forward_rows: float | None
    fit_seconds: float | None


@dataclass(frozen=True, eq=False)
class Board:
    """The scores that may be ranked together, and what each explainer cost."""

    task: str
    split: str
    model: str
    protocol: str
    is_slice: bool
    columns: dict[str, MetricColumn]
    costs: dict[str, ExplainerCost]
    coverage: dict[str, int]  # How many examples each explainer has in the store.
    roles: dict[str, str]  # Of the explainers that are a floor, a control or the ceiling.
    original_model: str  # Differs from `model` where an explainer changed the model.
    scores: pd.DataFrame
    # Whether the task is a group, and each score the mean of its subsets' scores.
    is_macro: bool = False
    # The board of `original_model`, if that is another model and has one.
    original: Board | None = None

    @property
    def title(self) -> str:
        split = f"a slice of {self.split or 'the data'}" if self.is_slice else self.split
        if self.is_macro:
            split += f", mean of {self.scores['subsets'].iloc[0]:.0f} subsets"
        return board_title(self.task, split, self.model, self.protocol)

    @property
    def is_changed(self) -> bool:
        return self.original_model != self.model

    def with_role(self, *roles: str) -> list[str]:
        return sorted(name for name, role in self.roles.items() if role in roles)

    @property
    def rankings(self) -> dict[str, Standings]:
        return {name: column.ranking for name, column in self.columns.items() if column.ranking}

    @property
    def explainers(self) -> list[str]:
        """The ceiling, then the best first on the first metric that ranks them."""
        ranked = [name for one in self.rankings.values() for name in one.scores]
        return list(dict.fromkeys([*self.with_role(CEILING), *ranked, *sorted(self.costs)]))


def build_boards(scores: pd.DataFrame, metric_order: Sequence[str] = ()) -> list[Board]:
    """One board for each task, split, model and protocol. A group's follows its subsets'."""
    boards = [_board(names, rows, metric_order) for names, rows in scores.groupby(BOARD)]
    for names, rows in group_rows(scores).groupby(BOARD):
        boards.append(replace(_board(names, rows, metric_order), is_macro=True))
    named = {(board.task, board.split, board.protocol, board.model): board for board in boards}
    boards = [
        replace(board, original=named.get((task, split, protocol, board.original_model)))
        if board.is_changed
        else board
        for (task, split, protocol, _), board in named.items()
    ]
    return sorted(boards, key=lambda board: board.task + "/\U0010ffff" * board.is_macro)


def _board(names: tuple[str, ...], rows: pd.DataFrame, metric_order: Sequence[str]) -> Board:
    needed = [*COLUMNS, "reason", "selected_on", "metric_role", "metric_key"]
    by_metric = dict(list(rows[needed].groupby("metric")))
    order = dict.fromkeys([*metric_order, *in_reading_order(by_metric)])
    columns = {name: _column(by_metric[name]) for name in order if name in by_metric}
    coverage = rows.groupby("explainer")["example_id"].nunique().to_dict()
    task, split, model, protocol = names
    roles = rows.groupby("explainer")["explainer_role"].last().dropna().to_dict()
    is_slice, original = bool(rows["is_slice"].any()), original_models(rows)[model]
    costs = _costs(rows)
    return Board(
        task, split, model, protocol, is_slice, columns, costs, coverage, roles, original, rows
    )


def _column(rows: pd.DataFrame) -> MetricColumn:
    panel = Panel.of(rows)
    shared = panel.shared
    with_values = [name for name in panel.competitors if panel.seeds(name)[shared].any()]
    compared = shared & panel.defined_for_all(with_values or panel.competitors)
    # With no example in common each explainer keeps its own, unranked and marked.
    shown = shared if shared.any() else np.ones_like(shared)

    scores = panel.pooled(shown)
    reasons = _reasons(rows, set(panel.examples[shown]))
    tuned = rows.loc[rows["explainer_role"] != CEILING, ["explainer", "selected_on"]].dropna()
    selected_on = dict(zip(tuned["explainer"], tuned["selected_on"], strict=True))

    def cell(name: str) -> MeanScore:
        seeds, covered, score = panel.seeds(name), panel.covered(name), scores.get(name)
        used = shown & (seeds > 0)
        by_seed = panel.by_seed(name, used) if score else np.empty(0)
        return MeanScore(
            mean=score.value if score else None,
            interval=score.interval if score else None,
            n=int(used.sum()),
            n_undefined=int((shown & covered & ~used).sum()),
            n_stored=int(covered.sum()),
            reasons=dict(sorted(reasons[name].items())),
            n_seeds=max(len(by_seed), int(seeds[used].max(initial=0))),
            seed_sd=float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
            same_examples=np.array_equal(used, compared) and len(np.unique(seeds[used])) <= 1,
            selected_on=selected_on.get(name),
        )

    cells = {name: cell(name) for name in panel.explainers}
    role, key = first_value(rows["metric_role"]), first_value(rows["metric_key"])
    ranking = None if role else rank(panel)
    return MetricColumn(panel.higher_is_better, cells, ranking, int(compared.sum()), role, key)


def _reasons(rows: pd.DataFrame, examples: set[str]) -> dict[str, Counter[str]]:
    """For each explainer, how many examples are undefined for each reason."""
    undefined = rows.loc[rows["value"].isna(), ["explainer", "example_id", "reason"]]
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for explainer, example, reason in set(map(tuple, undefined.to_numpy())):
        if example in examples:
            reasons[explainer][reason] += 1
    return reasons


def _costs(rows: pd.DataFrame) -> dict[str, ExplainerCost]:
    # Every metric's row repeats the cost of its example, which must count once.
    columns = ["seconds", "forward_rows", "fit_seconds"]
    per_example = rows.groupby(["explainer", "seed", "example_id"], dropna=False)[columns].max()
    means = per_example.groupby("explainer").mean()
    return {
        name: ExplainerCost(*(None if np.isnan(value) else float(value) for value in values))
        for name, *values in means.itertuples()
    }
