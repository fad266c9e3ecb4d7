"""Which candidates are shown to be within a margin of all the others, and what more it would take.

Each test below involves only two candidates and the floor, and a candidate must pass it against
every other one, at a level that falls as they get more. So on the same examples, a further
explainer can take "as good" away, and can never give it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE
from xbench.leaderboard.statistics.ranking import ALPHA
from xbench.leaderboard.verdicts.contest import Contest

# The default margin is this share of the way from the floor to the best.
MARGIN_SHARE = 0.1
# A sample is sized to settle a question four times in five, if the means stay as they are.
_POWER = float(ndtri(0.8))
# The multiples of the sample that are tried for that, up to a thousand.
_GROWTH = 1.1 ** np.arange(1, 74)

CandidateStatus = Literal["as good", "behind", "undecided"]


@dataclass(frozen=True, eq=False)
class Margins:
    """Arrays are [candidate, rival], in the order of the contest's candidates."""

    contest: Contest
    leads: np.ndarray  # How far the rival is ahead.
    errors: np.ndarray  # The standard error of that.
    spans: np.ndarray  # The most that one example could lose, going by the values seen.
    margins: np.ndarray

    @classmethod
    def of(cls, contest: Contest, margin: float | None = None) -> Margins:
        """With neither a margin nor a floor, only a candidate that is ahead of all can pass."""
        names, n = contest.candidates, contest.clusters
        scores = np.array([contest.estimates[name].value for name in names])
        covariance = np.atleast_2d(np.cov([contest.estimates[name].resamples for name in names]))
        variances = np.add.outer(*[covariance.diagonal()] * 2) - 2 * covariance
        errors = np.sqrt(variances.clip(0) * n / max(n - 1, 1))

        values = np.array([contest.values[name] for name in names])
        spans = values.max(1) - np.minimum.outer(*[values.min(1)] * 2)
        ways = np.zeros_like(spans)
        if contest.floor is not None:
            ways = (np.maximum.outer(scores, scores) - contest.floor).clip(0)
        margins = MARGIN_SHARE * ways if margin is None else np.full_like(ways, margin)
        return cls(contest, scores - scores[:, None], errors, np.maximum(spans, ways), margins)

    def bounds(self, growth: float = 1.0, power: float = 0.0) -> np.ndarray:
        """The most that each rival may be ahead, on `growth` times as many examples.

        A sample can miss the few examples on which a candidate fails badly, and then shows hardly
        any spread. The second term allows for those, as Wilson's interval does for a share.
        """
        n = self.contest.clusters * growth
        if n < -math.log2(self.contest.level):  # Not even a win on every one would be beyond luck.
            return np.full_like(self.leads, np.inf)
        quantile = stdtrit(n - 1, 1 - self.contest.level)
        errors = self.errors / math.sqrt(growth)
        unseen = quantile * self.spans / n
        return self.leads + quantile * np.hypot(errors, unseen) + power * errors

    def within(self, growth: float = 1.0, power: float = 0.0) -> np.ndarray:
        """Whether each candidate is within the margin of every other: [candidate]."""
        passed = self.bounds(growth, power) < self.margins - NEGLIGIBLE
        return np.all(passed | np.eye(len(passed), dtype=bool), axis=1)

    @property
    def _pair_level(self) -> float:
        """The data chose which candidate leads, so any ordered pair could have been tested."""
        count = len(self.leads)
        return ALPHA / max(count * (count - 1), 2)

    def is_behind(self, name: str) -> bool:
        """Whether the leader is clearly ahead of it, by however little."""
        return self.contest.beats(self.contest.candidates[0], name, self._pair_level)

    def statuses(self) -> dict[str, CandidateStatus]:
        def status(name: str, is_within: bool) -> CandidateStatus:
            contest = self.contest
            rivals = [one for one in contest.candidates if one != name]
            leads = rivals and all(contest.beats(name, one, self._pair_level) for one in rivals)
            if (is_within or leads) and not (contest.unbeaten_by(name) or contest.twins_of(name)):
                return "as good"
            return "behind" if self.is_behind(name) else "undecided"

        pairs = zip(self.contest.candidates, self.within(), strict=True)
        return {name: status(name, is_within) for name, is_within in pairs}

    def more_to_settle(self, names: list[str]) -> int | None:
        """About how many more examples would show each of them to be either as good or behind."""
        places = [self.contest.candidates.index(name) for name in names]
        leads, errors = self.leads[places, 0], self.errors[places, 0]
        for growth in _GROWTH:
            behind = _would_show(leads, errors, self.contest.clusters, growth, self._pair_level)
            if (behind | self.within(growth, _POWER)[places]).all():
                return _more(self.contest, growth)
        return None


def more_to_beat(contest: Contest, hurdles: list[str]) -> int | None:
    """About how many more examples would show the leader to be ahead of these, if it is."""
    best, others = contest.estimates[contest.candidates[0]], map(contest.estimates.get, hurdles)
    pairs = [(best.value - o.value, np.std(best.resamples - o.resamples)) for o in others if o]
    leads, errors = np.array(pairs).T
    errors = errors * math.sqrt(contest.clusters / max(contest.clusters - 1, 1))
    for growth in _GROWTH:
        if _would_show(leads, errors, contest.clusters, growth, contest.level).all():
            return _more(contest, growth)
    return None


def _would_show(
    leads: np.ndarray, errors: np.ndarray, clusters: int, growth: float, level: float
) -> np.ndarray:
    n = clusters * growth
    if n < -math.log2(level):
        return np.zeros(len(leads), dtype=bool)
    return leads > (stdtrit(n - 1, 1 - level) + _POWER) * errors / math.sqrt(growth) + NEGLIGIBLE


def _more(contest: Contest, growth: float) -> int:
    """Rounded up to tens, or to two digits, as it is a rough figure."""
    more = contest.n * (growth - 1)
    step = 10 ** max(1, math.floor(math.log10(max(more, 1))) - 1)
    return math.ceil(more / step) * step
