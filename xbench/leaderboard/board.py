"""A board: the explainers of one task, split, model and protocol, with every figure shown."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xbench.leaderboard.groups import group_rows
from xbench.leaderboard.names import (
    BOARD,
    BOARD_METRICS,
    CEILING,
    board_title,
    in_reading_order,
    unchanged,
)
from xbench.leaderboard.panel import COLUMNS, Panel
from xbench.leaderboard.ranking import Ranking, rank


@dataclass(frozen=True)
class Cell:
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
class Column:
    """One metric's scores."""

    higher_is_better: bool | None
    cells: dict[str, Cell]
    ranking: Ranking | None
    n: int  # Examples that have a value for every explainer.

    @property
    def tuned(self) -> set[str]:
        """The explainers that were selected or trained on this metric."""
        return {name for name, cell in self.cells.items() if cell.selected_on}

    @property
    def tuned_on_test(self) -> set[str]:
        """The explainers that were tuned on the very examples that they are scored on."""
        return {name for name, cell in self.cells.items() if cell.selected_on == "test"}


@dataclass(frozen=True)
class Cost:
    """Means per example, apart from the fit. None where the attributions came from elsewhere."""

    seconds: float | None
    forward_rows: float | None
    fit_seconds: float | None


@dataclass(frozen=True, eq=False)
class Board:
    task: str
    split: str
    model: str
    protocol: str
    is_slice: bool
    columns: dict[str, Column]
    costs: dict[str, Cost]
    coverage: dict[str, int]  # How many examples each explainer has in the store.
    scores: pd.DataFrame
    # Whether the task is a group, and each score the mean of its subsets' scores.
    is_macro: bool = False
    # Where an explainer changed the model: the board of the model that it started from.
    original: Board | None = None

    @property
    def title(self) -> str:
        split = f"a slice of {self.split or 'the data'}" if self.is_slice else self.split
        if self.is_macro:
            split += f", mean of {self.scores['subsets'].iloc[0]:.0f} subsets"
        return board_title(self.task, split, self.model, self.protocol)

    @property
    def is_changed(self) -> bool:
        return unchanged(self.model) != self.model

    @property
    def rankings(self) -> dict[str, Ranking]:
        return {name: column.ranking for name, column in self.columns.items() if column.ranking}

    @property
    def explainers(self) -> list[str]:
        """The ceiling, then the best first on the first metric that ranks them."""
        leading = [CEILING, *(name for one in self.rankings.values() for name in one.scores)]
        ordered = dict.fromkeys([*leading, *sorted(self.costs)])
        return [name for name in ordered if name in self.costs]


def build_boards(scores: pd.DataFrame, metric_order: Sequence[str] = ()) -> list[Board]:
    """A group's board follows those of its subsets."""
    boards = [_board(names, rows, metric_order) for names, rows in scores.groupby(BOARD)]
    for names, rows in group_rows(scores).groupby(BOARD):
        boards.append(replace(_board(names, rows, metric_order), is_macro=True))
    named = {(board.task, board.split, board.protocol, board.model): board for board in boards}
    # The originals stay the objects that they are.
    boards = [
        replace(board, original=named.get((task, split, protocol, unchanged(model))))
        if board.is_changed
        else board
        for (task, split, protocol, model), board in named.items()
    ]
    return sorted(boards, key=lambda board: board.task + "/\U0010ffff" * board.is_macro)


def _board(names: tuple[str, ...], rows: pd.DataFrame, metric_order: Sequence[str]) -> Board:
    by_metric = dict(list(rows[[*COLUMNS, "reason", "selected_on"]].groupby("metric")))
    order = dict.fromkeys([*metric_order, *in_reading_order(by_metric)])
    columns = {name: _column(name, by_metric[name]) for name in order if name in by_metric}
    coverage = rows.groupby("explainer")["example_id"].nunique().to_dict()
    task, split, model, protocol = names
    is_slice = bool(rows["is_slice"].any())
    return Board(task, split, model, protocol, is_slice, columns, _costs(rows), coverage, rows)


def _column(metric: str, rows: pd.DataFrame) -> Column:
    panel = Panel.of(rows)
    shared = panel.shared
    with_values = [name for name in panel.competitors if panel.seeds(name)[shared].any()]
    compared = shared & panel.defined_for_all(with_values or panel.competitors)
    # With no example in common each explainer keeps its own, unranked and marked.
    shown = shared if shared.any() else np.ones_like(shared)

    scores = panel.pooled(shown)
    reasons = _reasons(rows, set(panel.examples[shown]))
    tuned = rows.loc[rows["explainer"] != CEILING, ["explainer", "selected_on"]].dropna()
    selected_on = dict(zip(tuned["explainer"], tuned["selected_on"], strict=True))

    def cell(name: str) -> Cell:
        seeds, covered, score = panel.seeds(name), panel.covered(name), scores.get(name)
        used = shown & (seeds > 0)
        by_seed = panel.by_seed(name, used) if score else np.empty(0)
        return Cell(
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
    ranking = None if metric in BOARD_METRICS else rank(panel)
    return Column(panel.higher_is_better, cells, ranking, int(compared.sum()))


def _reasons(rows: pd.DataFrame, examples: set[str]) -> dict[str, Counter[str]]:
    """For each explainer, how many examples are undefined for each reason."""
    undefined = rows.loc[rows["value"].isna(), ["explainer", "example_id", "reason"]]
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for explainer, example, reason in set(map(tuple, undefined.to_numpy())):
        if example in examples:
            reasons[explainer][reason] += 1
    return reasons


def _costs(rows: pd.DataFrame) -> dict[str, Cost]:
    # Every metric's row repeats the cost of its example, which must count once.
    columns = ["seconds", "forward_rows", "fit_seconds"]
    per_example = rows.groupby(["explainer", "seed", "example_id"], dropna=False)[columns].max()
    means = per_example.groupby("explainer").mean()
    return {
        name: Cost(*(None if np.isnan(value) else float(value) for value in values))
        for name, *values in means.itertuples()
    }
