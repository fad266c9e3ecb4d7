"""Consistency with one state and one explanation for each whole text (Atanasova et al. 2020).

It mostly measures the lengths of the texts, so no table ranks by it. It was version 1 of the metric
`consistency`, and remains for `consistency_uniform`, which a released flag can ask for.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from xbench.metrics.case import Case, Score


def pooled_consistency(cases: Sequence[Case], states: np.ndarray) -> list[Score]:
    """Spearman's correlation, over a batch's pairs, of distances between states and explanations.

    `states` is [example, width]. Every example covered carries the batch's value.
    """
    usable = [bool(case.scores[case.item.eligible].any()) for case in cases]
    value = _correlation([c for c, ok in zip(cases, usable, strict=True) if ok], states[usable])
    return [value if ok else Score(None, "every score is zero") for ok in usable]


def uniform_control(cases: Sequence[Case], states: Sequence[np.ndarray]) -> list[Score]:
    """Its value for equal scores. `states` holds [token, width] for each example."""
    uniform = [replace(case, scores=np.ones(len(case.item))) for case in cases]
    pooled = np.array([own.mean(0, dtype=np.float64) for own in states])
    return [replace(score, group="batch") for score in pooled_consistency(uniform, pooled)]


def _correlation(cases: Sequence[Case], states: np.ndarray) -> Score:
    if len(cases) < 3:
        return Score(None, "its batch has fewer than three examples")
    # Rounding keeps distances that are equal in exact arithmetic tied, whatever the order of sums.
    distances = pdist(states), pdist(_by_vocabulary(cases)).round(12)
    if any(np.ptp(distance) == 0 for distance in distances):
        return Score(None, "the distances in its batch are constant")
    return Score(float(spearmanr(*distances).statistic))


def _by_vocabulary(cases: Sequence[Case]) -> np.ndarray:
    """Each example's share of absolute score on each token id, [example, id in the batch]."""
    ids = [case.item.row.ids[case.item.eligible] for case in cases]
    vocabulary = np.unique(np.concatenate(ids))
    shares = np.zeros((len(cases), len(vocabulary)))
    for row, case, own in zip(shares, cases, ids, strict=True):
        mass = np.abs(case.scores[case.item.eligible])
        np.add.at(row, np.searchsorted(vocabulary, own), mass / mass.sum())
    return shares
