"""What several tables support together, for each kind of model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from xbench.catalogue import bundled_task
from xbench.kinds import KINDS
from xbench.leaderboard.board import Board
from xbench.leaderboard.costs import ExplainerCost, cheapest, is_far_quicker, undercuts
from xbench.leaderboard.names import covers, first_value
from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE
from xbench.leaderboard.verdicts.contest import Contest
from xbench.leaderboard.verdicts.margins import CandidateStatus
from xbench.leaderboard.verdicts.recommend import Recommendation, recommend
from xbench.metrics.catalogue import METRICS


@dataclass(frozen=True, eq=False)
class Overview:
    """The tables of one kind of model. Each is judged by itself, and no scores are pooled.

    Attributes:
        kind: None where the results do not show it. The tables are then one model's.
        tables: Those that count, which may speak for an explainer.
        repeats: Their subsets, and other tables of the same texts. These can only speak against.
    """

    kind: str | None
    tables: Sequence[Recommendation]
    repeats: Sequence[Recommendation]

    @cached_property
    def decided(self) -> list[Recommendation]:
        """Those that support a recommendation. A flagged one, too, can only speak against."""
        return [table for table in self.tables if table.best]

    @cached_property
    def metrics(self) -> list[str]:
        """Those that the advice goes by."""
        return [*dict.fromkeys(table.metric or "" for table in self.decided or self.tables)]

    @cached_property
    def sound(self) -> list[str]:
        """The candidates of most decided tables that beat the floors and controls of each."""

        def is_sound(name: str) -> bool:
            tables = self.judged_on(name)
            return (
                self.is_widely_judged(name)
                and any(table.candidates[1:] for table in tables)
                and all(clears(one, name) and not self.mostly_fails(one, name) for one in tables)
            )

        names = dict.fromkeys(one.explainer for table in self.decided for one in table.candidates)
        return [*filter(is_sound, names)]

    @cached_property
    def contenders(self) -> list[str]:
        """Those that could be advised, best first. Each holds on at least half of the tables."""

        def standing(name: str) -> tuple[int, int, int, float, str]:
            return (
                self._lapses(name),
                len(self.missed(name)),
                -len(self.where(name, "as good")),
                -mean_share(self.decided, name),
                name,
            )

        holding = (one for one in self.sound if self._lapses(one) <= len(self.tables) / 2)
        return sorted(holding, key=standing)

    @cached_property
    def as_good(self) -> list[str]:
        """The contenders that are as good on every decided table, and fail on no table at all."""
        everywhere = (one for one in self.contenders if self.where(one, "as good") == self.decided)
        return [one for one in everywhere if not self.failures(one)]

    @cached_property
    def choice(self) -> str | None:
        return cheapest(self.as_good or self.contenders[:1], self._costs)

    @property
    def level_with_choice(self) -> list[str]:
        """Where the choice fails on a table, the contenders that hold on as many."""
        if (choice := self.choice) is None or not any(fails(one, choice) for one in self.tables):
            return []
        others = (one for one in self.contenders if one != choice)
        return [one for one in others if self._lapses(one) == self._lapses(choice)]

    @property
    def is_sure(self) -> bool:
        """Whether the choice is as good, on tables that lack neither a floor nor a rival."""
        return (
            self.choice in self.as_good
            and all(
                table.contest and table.contest.floor is not None and table.candidates[1:]
                for table in self.decided
            )
            and not self.is_partial
        )

    @property
    def is_partial(self) -> bool:
        return any(table.filtered_out or table.not_run for table in self.decided)

    @cached_property
    def cheaper(self) -> str | None:
        """The cheapest contender that fails nowhere, if it costs less than the choice."""
        choice, unbeaten = self.choice, (one for one in self.contenders if not self.failures(one))
        below = [one for one in unbeaten if choice and undercuts(one, choice, self._costs)]
        return cheapest(below, self._costs)

    @cached_property
    def best_quick(self) -> str | None:
        """The best by mean share of those that need no fit, and a tenth of the choice's time."""
        if (choice := self.choice) is None:
            return None
        quick = (
            one
            for one in self.sound
            if not self.needs_fit(one) and is_far_quicker(one, choice, self._costs)
        )
        return max(quick, key=lambda one: mean_share(self.judged_on(choice), one), default=None)

    @property
    def cheapest_unfitted(self) -> str | None:
        return cheapest([one for one in self.as_good if not self.needs_fit(one)], self._costs)

    def judged_on(self, name: str) -> list[Recommendation]:
        return [table for table in self.decided if status(table, name)]

    def is_widely_judged(self, name: str) -> bool:
        return len(self.judged_on(name)) > len(self.decided) / 2

    def missed(self, name: str) -> list[Recommendation]:
        return [table for table in self.decided if not status(table, name)]

    def where(self, name: str, wanted: CandidateStatus) -> list[Recommendation]:
        return [table for table in self.decided if status(table, name) == wanted]

    def failures(self, name: str) -> list[Recommendation]:
        tables = (*self.tables, *self.repeats, *self._rejudged)
        return [table for table in tables if fails(table, name)]

    def subsets(self, group: Recommendation) -> list[Recommendation]:
        return [one for one in self.repeats if group_of(one.audit.board, [group.audit.board])]

    def failed_subsets(self, group: Recommendation, name: str) -> list[Recommendation]:
        return [one for one in self.subsets(group) if fails(one, name)]

    def mostly_fails(self, group: Recommendation, name: str) -> bool:
        """Whether it fails on most of a group's subsets, which their mean can hide."""
        return len(self.failed_subsets(group, name)) > len(self.subsets(group)) / 2

    def needs_fit(self, name: str) -> bool:
        return any(costs[name].fit_seconds for costs in self._costs if name in costs)

    def _lapses(self, name: str) -> int:
        """An explainer must not gain by missing a table, so that counts as a failure."""
        return len(self.missed(name)) + sum(fails(table, name) for table in self.tables)

    @cached_property
    def _rejudged(self) -> list[Recommendation]:
        """The other tables by the advice's metrics, so that a first metric hides no failure."""
        return [
            recommend(table.audit, metric)
            for table in (*self.tables, *self.repeats)
            if table not in self.decided
            for metric in self.metrics
            if metric != table.metric and metric in table.audit.contests
        ]

    @property
    def _costs(self) -> list[dict[str, ExplainerCost]]:
        return [table.audit.board.costs for table in self.decided]


def status(table: Recommendation, name: str) -> CandidateStatus | None:
    """None for what is no candidate. An undecided one is behind if the ranks show a rival ahead."""
    statuses = {one.explainer: one.status for one in table.candidates}
    column = table.audit.board.columns[table.metric or ""]
    if column.fault:
        return "undecided" if name in statuses else None
    wins = column.ranking.wins if column.ranking else set()
    is_outranked = any((rival, name) in wins for rival in statuses)
    return "behind" if statuses.get(name) == "undecided" and is_outranked else statuses.get(name)


def fails(table: Recommendation, name: str) -> bool:
    """Whether it is clearly behind a rival there, or does not clearly beat a floor or a control."""
    found = status(table, name)
    if found is None or table.audit.board.columns[table.metric or ""].fault:
        return False
    return found == "behind" or not clears(table, name)


def clears(table: Recommendation, name: str) -> bool:
    """Whether it clearly beats the floor and the controls."""
    contest = table.contest
    return contest is not None and name in contest.candidates and not contest.unbeaten_by(name)


def overviews(recommendations: Sequence[Recommendation]) -> list[Overview]:
    """One for each kind of model, from the kind with most tables."""
    by_kind: dict[tuple[str | None, str], dict[Board, Recommendation]] = defaultdict(dict)
    for one in recommendations:
        if one.is_comparison and one.candidates and _texts_of(board := one.audit.board):
            kind = _kind_of(board)
            by_kind[kind, "" if kind else board.model][board] = one
    found = []
    for (kind, _), own in by_kind.items():
        tables = [own.pop(board) for board in independent(list(own))]
        found.append(Overview(kind, tables, list(own.values())))
    return sorted(found, key=lambda one: -len(one.tables))


def independent(boards: Sequence[Board]) -> list[Board]:
    """Those that are evidence of their own: for each model and set of texts, the fullest."""
    fullest: dict[tuple[str, str], Board] = {}
    for board in fullest_first(boards):
        if (texts := _texts_of(board)) and not group_of(board, boards):
            fullest.setdefault((texts, board.model), board)
    return list(fullest.values())


def _texts_of(board: Board) -> str | None:
    """The task that the texts are from. None for an illustration, or a changed or planted model."""
    name, definition = bundled_task(board.task) or (board.task, {})
    is_planted = board.unplanted_task != board.task
    is_aside = board.is_changed or is_planted or definition.get("illustration")
    return None if is_aside else definition.get("same_texts_as", name)


def fullest_first(boards: Sequence[Board]) -> list[Board]:
    """By the number of explanations. A group has that of a mean subset, and not of them all."""

    def size(board: Board) -> tuple[float, int]:
        subsets = board.scores["subsets"].iloc[0] if board.is_macro else 1
        return sum(board.coverage.values()) / subsets, len(board.rankings)

    return sorted(boards, key=size, reverse=True)


def group_of(board: Board, boards: Sequence[Board]) -> Board | None:
    """The table of the group that this one is a subset of."""
    names = board.split, board.model, board.protocol
    groups = (one for one in boards if one.is_macro and one is not board)
    alike = (one for one in groups if (one.split, one.model, one.protocol) == names)
    return next((one for one in alike if covers(one.task, board.task)), None)


def share(contest: Contest | None, name: str) -> float | None:
    """How much of the way from the floor to the best candidate an explainer goes."""
    if contest is None or contest.floor is None or name not in contest.estimates:
        return None
    way = contest.estimates[contest.candidates[0]].value - contest.floor
    return (contest.estimates[name].value - contest.floor) / way if way > NEGLIGIBLE else None


def mean_share(tables: Sequence[Recommendation], name: str) -> float:
    """Only for putting explainers in order. It is 0 where no table has a floor."""
    shares = (share(table.contest, name) for table in tables)
    return fmean([one for one in shares if one is not None] or [0])


def _kind_of(board: Board) -> str | None:
    """Formats before version 4 do not store it. There the model's own scores show most kinds."""
    if (stored := first_value(board.scores["model_kind"])) in KINDS:
        return stored
    own = [METRICS[name] for name in board.columns if name in METRICS and METRICS[name].always]
    return next((one.kinds[0] for one in own if one.kinds), "classifier" if own else None)
