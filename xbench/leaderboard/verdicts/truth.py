"""How well a metric's order of the explainers agrees with their order by a known answer."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE, RESAMPLES
from xbench.leaderboard.statistics.panel import joined
from xbench.leaderboard.verdicts.contest import Contest

# Two explainers agree with any order by luck half of the time.
FEWEST_EXPLAINERS = 3


@dataclass(frozen=True, eq=False)
class TruthAgreement:
    """Kendall's tau-b between two orders of the candidates, on one table or the mean of several."""

    truth: str  # The metric that stands for the truth.
    taus: list[float]  # [table]
    resamples: np.ndarray | None  # [resample]. None where there is one example to draw.
    n_explainers: int  # The fewest on any of the tables.
    n_saturated: int = 0  # The tables on which the metric is saturated.

    @property
    def is_mostly_saturated(self) -> bool:
        return 2 * self.n_saturated > len(self.taus)

    @property
    def value(self) -> float:
        return float(np.mean(self.taus))

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.resamples is None:
            return None
        low, high = np.quantile(self.resamples, [0.025, 0.975]).round(10)
        return min(float(low), self.value), max(float(high), self.value)


def truth_agreement(contest: Contest, truth: Contest, truth_name: str) -> TruthAgreement | None:
    """Among the candidates of both, on the examples of both.

    Floors and controls stay out: every metric puts them last, which would pass for agreement.
    None where either of the two ties all the candidates, and so has no order.
    """
    names = sorted(set(contest.candidates) & set(truth.candidates))
    ids = np.intersect1d(*(one.panel.examples[one.examples] for one in (contest, truth)))
    if len(names) < FEWEST_EXPLAINERS or not len(ids):
        return None
    masks = [np.isin(one.panel.examples, ids) for one in (contest, truth)]
    # Both metrics must be drawn on the same resamples, and so need the same clusters.
    clusters = joined(contest.panel.clusters[masks[0]], truth.panel.clusters[masks[1]])
    first, second = (
        _pair_orders(one, names, mask, clusters)
        for one, mask in zip((contest, truth), masks, strict=True)
    )
    untied = np.sqrt((first**2).sum(0) * (second**2).sum(0))
    if not untied[0]:
        return None
    taus = (first * second).sum(0) / untied.clip(1)
    resamples = taus[1:] if len(np.unique(clusters)) > 1 else None
    return TruthAgreement(
        truth_name, [float(taus[0])], resamples, len(names), int(bool(contest.saturating))
    )


def _pair_orders(
    contest: Contest, names: list[str], examples: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """1, 0 or -1 for each pair of explainers, on the sample itself and then on each resample."""
    everywhere = contest.panel.clusters.copy()
    everywhere[examples] = clusters
    estimates = replace(contest.panel, clusters=everywhere).paired(names, examples)
    scores = np.array([np.append(one.value, one.resamples) for one in estimates])
    first, second = np.triu_indices(len(names), 1)
    leads = (scores[first] - scores[second]) * (1 if contest.panel.higher_is_better else -1)
    return np.sign(leads) * (np.abs(leads) > NEGLIGIBLE)


def pooled(by_shortcut: Collection[Sequence[TruthAgreement]]) -> TruthAgreement:
    """The mean over tables, of which each shortcut has one for each training seed.

    Tables with the same examples get the same draws, so a second training seed does not count as
    new examples. The luck of the training is added to each draw.
    """
    agreements = [one for seeds in by_shortcut for one in seeds]
    drawn = [one.resamples for one in agreements if one.resamples is not None]
    resamples = None
    if len(drawn) == len(agreements):
        luck = _luck_of_training([[one.value for one in seeds] for seeds in by_shortcut])
        resamples = (np.mean(drawn, axis=0) + luck).clip(-1, 1)
    return TruthAgreement(
        agreements[0].truth,
        [tau for one in agreements for tau in one.taus],
        resamples,
        min(one.n_explainers for one in agreements),
        sum(one.n_saturated for one in agreements),
    )


def _luck_of_training(taus: Sequence[Sequence[float]]) -> np.ndarray:
    """How far other seeds would move the mean of these [shortcut, seed] values: [resample].

    There are too few seeds to resample, so this is Student's t, with the spread within shortcuts.
    """
    count = sum(map(len, taus))
    freedom = count - len(taus)
    if not freedom:
        return np.zeros(RESAMPLES)
    variance = sum(len(own) * np.var(own) for own in taus) / freedom
    levels = (np.random.default_rng(0).permutation(RESAMPLES) + 0.5) / RESAMPLES
    return np.sqrt(variance / count) * stdtrit(freedom, levels)
