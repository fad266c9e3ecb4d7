"""All that is concluded from some boards, computed once for whichever format shows it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from xbench.errors import UsageError, unknown
from xbench.leaderboard.board import Board
from xbench.leaderboard.missing import MissingCell
from xbench.leaderboard.names import covers
from xbench.leaderboard.verdicts.against import Differences, differences_from
from xbench.leaderboard.verdicts.audit import BoardAudit, PooledAudit, audit_boards, pooled_audits
from xbench.leaderboard.verdicts.recommend import Recommendation, default_metric, recommend


class FilteredOut(NamedTuple):
    """A stored explainer of one table, which the user's filter leaves out."""

    task: str
    split: str
    model: str
    protocol: str
    explainer: str
    role: str | None


@dataclass(frozen=True, eq=False)
class Review:
    boards: Sequence[Board]
    missing: Sequence[MissingCell] = ()
    against: str | None = None  # The explainer that differences are taken from.
    truth: str | None = None  # The metric that stands for the truth, if not the default one.
    filtered_out: Sequence[FilteredOut] = ()

    @cached_property
    def audits(self) -> list[BoardAudit]:
        return audit_boards(self.boards, self.truth)

    @cached_property
    def pooled(self) -> list[PooledAudit]:
        return pooled_audits(self.audits)

    @cached_property
    def differences(self) -> dict[Board, Differences]:
        against = self.against
        return {board: differences_from(board, against) if against else {} for board in self.boards}

    def recommendations(
        self, metric: str | None = None, margin: float | None = None
    ) -> list[Recommendation]:
        if margin is not None and not (math.isfinite(margin) and margin > 0):
            raise UsageError(
                f"The margin is {margin}, and must be above zero. Give it in the metric's own "
                "units, as in --margin 0.05."
            )
        if metric is not None:
            self._check_ranks(metric)
        if (metric, margin) not in self._recommended:
            self._recommended[metric, margin] = [
                self._with_omissions(
                    recommend(one, metric or default_metric(one), margin, self.pooled)
                )
                for one in self.audits
            ]
        return list(self._recommended[metric, margin])

    @cached_property
    def _recommended(self) -> dict[tuple[str | None, float | None], list[Recommendation]]:
        """A report asks for those of one metric many times."""
        return {}

    def _check_ranks(self, metric: str) -> None:
        columns = [(name, one) for board in self.boards for name, one in board.columns.items()]
        ranked = {n for n, one in columns if not one.is_apart and one.higher_is_better is not None}
        if metric not in dict(columns):
            raise unknown("metric", metric, ranked)
        if metric not in ranked:
            choices = ", ".join(sorted(ranked))
            way_out = f"Choose one of: {choices}." if ranked else "Run a metric that does."
            raise UsageError(f"{metric} does not rank explainers. {way_out}")

    def _with_omissions(self, found: Recommendation) -> Recommendation:
        """With what a suite has yet to run, and what a filter hides."""
        own = (cell for cell in self.missing if cell.board is found.audit.board)
        lacking = {
            cell.explainer for cell in own if found.metric in (cell.metrics or [found.metric])
        }
        board = found.audit.board
        hidden = {
            one.explainer: one.role
            for one in self.filtered_out
            if covers(board.task, one.task)
            and one[1:4] == (board.split, board.model, board.protocol)
        }
        found = replace(found, not_run=len(lacking), filtered_out=hidden)
        if not found.hidden_hurdles:
            return found
        candidates = [
            replace(one, status="behind" if one.is_behind else "undecided")
            for one in found.candidates
        ]
        return replace(found, best=None, cheapest=None, more_examples=None, candidates=candidates)
