"""Do tokens that the model represents alike get alike scores? (IvRA's equation 12, by token)"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.stats import rankdata

from xbench.metrics.case import Case, Score

_FEWEST = 3


def consistency(cases: Sequence[Case], states: Sequence[np.ndarray]) -> list[Score]:
    """The mean, over a batch's pairs of texts, of a rank correlation over their positions.

    `states` holds [token, width] for each example. A pair is cut to its shorter text. At each
    position, the distance between the two states is set against the difference between the two
    shares of absolute score.

    The value is that less its mean under all shuffles of each text's scores, which is exactly
    zero: after a shuffle, any order of the differences is as likely as any other. So no shuffle is
    drawn, which would only add noise. This holds because special tokens are left out.
    """
    reasons = [*map(_why_undefined, cases)]
    usable = [number for number, reason in enumerate(reasons) if reason is None]
    if len(usable) < _FEWEST:
        return [Score(None, why or "its batch has fewer than three examples") for why in reasons]
    texts = [_shares_and_states(cases[number], states[number]) for number in usable]
    correlations = np.zeros((len(texts), len(texts)))
    for i, j in combinations(range(len(texts)), 2):
        correlations[i, j] = correlations[j, i] = _correlation(*texts[i], *texts[j])
    values = dict(zip(usable, _pseudo_values(correlations).tolist(), strict=True))
    return [Score(values.get(number), reason) for number, reason in enumerate(reasons)]


def _why_undefined(case: Case) -> str | None:
    if case.item.eligible.sum() < _FEWEST:
        return "the text has fewer than three tokens"
    return None if case.scores[case.item.eligible].any() else "every score is zero"


def _shares_and_states(case: Case, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mass = np.abs(case.scores[case.item.eligible])
    return mass / mass.sum(), states[case.item.eligible]


def _correlation(
    shares: np.ndarray, states: np.ndarray, other_shares: np.ndarray, other_states: np.ndarray
) -> float:
    """Spearman's. It is 0 where either side is constant, as it then says nothing."""
    n = min(len(shares), len(other_shares))
    distances = np.linalg.norm(states[:n] - other_states[:n], axis=1)
    differences = np.abs(shares[:n] - other_shares[:n])
    # Single precision keeps differences tied that are equal in exact arithmetic, however small.
    first, second = rankdata(np.array([distances, differences], np.float32), axis=1) - (n + 1) / 2
    spread = np.sqrt((first @ first) * (second @ second))
    return float(first @ second / spread) if spread else 0.0


def _pseudo_values(correlations: np.ndarray) -> np.ndarray:
    """The jackknife's value for each example. Their mean is the mean over all pairs.

    An example's plain mean over its own pairs would do for that too. But every pair would count in
    two of them, and an interval from resampling them would be half as wide as it should be.
    """
    n = len(correlations)
    own = correlations.sum(1) / (n - 1)
    return own.mean() + 2 * (n - 1) / (n - 2) * (own - own.mean())
