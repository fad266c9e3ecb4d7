"""`xbench recommend`: the explainer that a table supports, or why it supports none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from xbench.leaderboard.costs import ExplainerCost, cheapest
from xbench.leaderboard.names import CONTROL, FLOOR
from xbench.leaderboard.statistics.bootstrap import PairedDifference, difference
from xbench.leaderboard.verdicts.audit import OLD_FORM, BoardAudit, PooledAudit
from xbench.leaderboard.verdicts.contest import Contest
from xbench.leaderboard.verdicts.margins import CandidateStatus, Margins, more_to_beat
from xbench.leaderboard.verdicts.truth import TruthAgreement


@dataclass(frozen=True)
class Candidate:
    explainer: str
    gap: PairedDifference  # The leader's lead, so that positive means behind.
    status: CandidateStatus
    is_behind: bool  # Clearly so, though it may be by less than the margin.


@dataclass(frozen=True, eq=False)
class Recommendation:
    """What one table supports on one metric. `render/sentences.py` puts it into words."""

    audit: BoardAudit
    metric: str | None
    contest: Contest | None = None
    margin: float | None = None
    candidates: Sequence[Candidate] = ()  # Best first.
    best: str | None = None
    cheapest: str | None = None
    cheapest_unfitted: str | None = None
    more_examples: int | None = None
    dissent: Mapping[str, str] = field(default_factory=dict)  # As `dissent_from` gives it.
    support: Mapping[str, TruthAgreement] = field(default_factory=dict)  # By metric.
    not_run: int = 0  # The explainers that a suite names for the table, and that lack this metric.
    # The stored explainers that a filter leaves out, each with its role.
    filtered_out: Mapping[str, str | None] = field(default_factory=dict)

    @property
    def is_comparison(self) -> bool:
        return self.contest is not None and len(self.contest.estimates) > 1

    @property
    def hidden_hurdles(self) -> list[str]:
        """The floors and controls that were run, and that a filter keeps it from meeting."""
        return [name for name, role in self.filtered_out.items() if role in (FLOOR, CONTROL)]

    def with_status(self, status: CandidateStatus) -> list[str]:
        return [one.explainer for one in self.candidates if one.status == status]


def default_metric(audit: BoardAudit) -> str | None:
    """The table's first metric that compares explainers. An old form is the last resort."""
    contests = audit.contests

    def drawbacks(name: str) -> tuple[bool, bool]:
        return OLD_FORM in audit.metrics[name].flags, len(contests[name].estimates) < 2

    return min(contests, key=drawbacks, default=None)


def recommend(
    audit: BoardAudit,
    metric: str | None,
    margin: float | None = None,
    pooled: Sequence[PooledAudit] = (),
) -> Recommendation:
    contest = audit.contests.get(metric or "")
    if metric is None or contest is None or not contest.candidates:
        return Recommendation(audit, metric, contest, margin)
    margins, leader = Margins.of(contest, margin), contest.candidates[0]
    if margin is None and contest.floor is not None:
        margin = float(margins.margins[0, 0])
    # Nothing is as good on a metric that cannot be believed, however close it comes.
    is_flagged = bool(audit.metrics[metric].flags)
    candidates = [
        Candidate(
            name,
            difference(contest.estimates[leader], contest.estimates[name]),
            "undecided" if is_flagged and status == "as good" else status,
            margins.is_behind(name),
        )
        for name, status in margins.statuses().items()
    ]
    found = Recommendation(audit, metric, contest, margin, candidates)
    if audit.board.columns[metric].fault or contest.saturating:
        return found
    if contest.unbeaten:
        return replace(found, more_examples=more_to_beat(contest, contest.unbeaten))
    if undecided := [name for name in found.with_status("undecided") if name != leader]:
        found = replace(found, more_examples=margins.more_to_settle(undecided))
    good, costs = found.with_status("as good"), audit.board.costs
    # Without a floor, the leader has met only the other candidates, and that must show something.
    has_finding = any(one.is_behind or one.explainer in good for one in candidates)
    if contest.floor is None and not (has_finding and candidates[1:]):
        return found
    return replace(
        found,
        best=leader,
        cheapest=_cheapest_timed_alike(good, costs),
        cheapest_unfitted=_cheapest_timed_alike(
            [name for name in good if not costs[name].fit_seconds], costs
        ),
        dissent=dissent_from(audit, metric, leader),
        support=_support(audit, pooled),
    )


def _cheapest_timed_alike(names: Sequence[str], costs: Mapping[str, ExplainerCost]) -> str | None:
    """Among those that were timed like the first."""
    alike = [name for name in names if costs[name].compares_with(costs[names[0]])] or names[:1]
    return cheapest(alike, [costs])


def dissent_from(audit: BoardAudit, metric: str, best: str) -> dict[str, str]:
    """For each other metric on which some candidate is clearly ahead of `best`: the foremost."""
    dissent = {}
    for other, contest in audit.contests.items():
        column = audit.board.columns[other]
        if other != metric and column.ranking and not column.fault:
            ahead = [name for name in contest.candidates if (name, best) in column.ranking.wins]
            if ahead and not (contest.unbeaten or contest.saturating):
                dissent[other] = ahead[0]
    return dissent


def _support(audit: BoardAudit, pooled: Sequence[PooledAudit]) -> dict[str, TruthAgreement]:
    """The table's own agreements, or else those of the shortcuts that were planted in its task."""
    own = {name: one.agreement for name, one in audit.metrics.items() if one.agreement}
    found = own or next((one.agreements for one in pooled if one.bears_on(audit.board)), {})
    # An order that a saturated metric gives is noise, whatever it agrees with.
    return {name: one for name, one in found.items() if not one.is_mostly_saturated}
