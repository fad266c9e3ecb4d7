"""How well a metric's order of the explainers agrees with their order by a known answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE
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
    return TruthAgreement(truth_name, [float(taus[0])], resamples, len(names))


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


def pooled(agreements: Sequence[TruthAgreement]) -> TruthAgreement:
    """The mean over tables.

    Tables with the same examples get the same draws, so a second training seed does not count as
    new examples.
    """
    drawn = [one.resamples for one in agreements if one.resamples is not None]
    return TruthAgreement(
        agreements[0].truth,
        [tau for one in agreements for tau in one.taus],
        np.mean(drawn, axis=0) if len(drawn) == len(agreements) else None,
        min(one.n_explainers for one in agreements),
    )
