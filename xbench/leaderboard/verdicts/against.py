"""`--against`: every explainer's paired difference from a named one."""

from __future__ import annotations

from xbench.leaderboard.board import Board
from xbench.leaderboard.statistics.bootstrap import PairedDifference, difference

# By metric and explainer: the difference, and the number of examples behind it.
Differences = dict[str, dict[str, tuple[PairedDifference, int]]]


def differences_from(board: Board, against: str) -> Differences:
    """Each explainer's score less that of `against`, on the table's examples that both have."""
    found: Differences = {}
    for metric, column in board.columns.items():
        if column.is_apart or against not in column.cells:
            continue
        panel, found[metric] = column.panel, {}
        shown = panel.shared if panel.shared.any() else panel.covered(against)
        for name in panel.explainers:
            examples = shown & panel.defined_for_all([name, against])
            if examples.any():
                own = difference(*panel.paired([name, against], examples))
                found[metric][name] = own, int(examples.sum())
    return found
