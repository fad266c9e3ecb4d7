"""Checks that come before any ranking: is an explainer constant, and does it heed the model?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from xbench.leaderboard.board import Board, MeanScore
from xbench.leaderboard.names import CHECK

# An explanation hardly changes if it correlates this well with that of a model with random weights.
UNCHANGED = 0.8
RandomisationResult = Literal["pass", "fail", "undecided"]


@dataclass(frozen=True)
class ExplainerChecks:
    """The outcome for the explainers of one board."""

    # Of those that are constant on most examples: on how many, and of how many.
    constant: dict[str, tuple[int, int]]
    randomisation: dict[str, RandomisationResult]

    @classmethod
    def of(cls, board: Board) -> ExplainerChecks:
        randomisation = {
            name: _randomisation(cell)
            for column in board.columns.values()
            if column.role == CHECK
            for name, cell in column.cells.items()
        }
        return cls(_constant(board), randomisation)

    def with_result(self, result: RandomisationResult) -> list[str]:
        return [name for name, own in self.randomisation.items() if own == result]


def _constant(board: Board) -> dict[str, tuple[int, int]]:
    rows = board.scores
    if not rows["constant"].eq(True).any():
        return {}
    known = rows[["explainer", "example_id", "constant"]].dropna().astype({"constant": bool})
    per_example = known.groupby(["explainer", "example_id"])["constant"].all()
    counts = per_example.groupby("explainer").agg(["sum", "size"])
    return {name: (int(k), int(n)) for name, k, n in counts.itertuples() if 2 * k > n}


def _randomisation(cell: MeanScore) -> RandomisationResult:
    if cell.interval and cell.interval[0] > UNCHANGED:
        return "fail"
    return "pass" if cell.interval and cell.interval[1] < UNCHANGED else "undecided"
