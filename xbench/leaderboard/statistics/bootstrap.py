"""Seeded cluster bootstraps: the interval of one score, and paired tests between several."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtr, stdtr, stdtrit

RESAMPLES = 2000
# More clusters than this are merged at random. That keeps them independent, and bounds the cost.
MAX_CLUSTERS = 2000
# A smaller difference is floating-point noise.
NEGLIGIBLE = 1e-9

# From the means of an example's parts [..., part] to a score [...].
Reducer = Callable[[np.ndarray], np.ndarray]


def _mean(means: np.ndarray) -> np.ndarray:
    return means[..., 0]


def _macro_f1(means: np.ndarray) -> np.ndarray:
    hits, gold, predicted = np.split(means, 3, axis=-1)
    occurring = (gold + predicted > 0).sum(-1)
    return _ratio(2 * hits, gold + predicted).sum(-1) / occurring


def _f1_of_means(means: np.ndarray) -> np.ndarray:
    precision, recall = means[..., 0], means[..., 1]
    return _ratio(2 * precision * recall, precision + recall)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)


def _quotient(means: np.ndarray) -> np.ndarray:
    return _ratio(means[..., 0], means[..., 1])


REDUCERS: dict[str, Reducer] = {
    "mean": _mean,
    # The part is the value plus its group's student effect, so that intervals cover the seeds.
    "students": _mean,
    "macro_f1": _macro_f1,
    "f1_of_means": _f1_of_means,
    "ratio": _quotient,
    "exp_ratio": lambda means: np.exp(_quotient(means)),
}


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score and its resamples. Estimates over the same clusters are paired."""

    value: float
    resamples: np.ndarray  # [resample]
    totals: np.ndarray  # [cluster, part]

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% expanded percentile interval, which allows for a small sample."""
        n = len(self.totals)
        if n < 2:
            return None
        tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, 0.025))
        # The last digits of a matrix product depend on the processor.
        low, high = np.quantile(self.resamples, [tail, 1 - tail]).round(10)
        return min(float(low), self.value), max(float(high), self.value)


def estimate(
    totals: np.ndarray, counts: np.ndarray, clusters: np.ndarray, reducer: Reducer = _mean
) -> list[Estimate]:
    """Bootstrap several scores on the same examples, in one matrix product.

    `totals` [score, example, part] are sums over `counts` [score, example] stored rows.
    """
    names, cluster = np.unique(clusters, return_inverse=True)
    n = min(len(names), MAX_CLUSTERS)
    if len(names) > n:
        cluster = np.random.default_rng(0).permutation(len(names))[cluster] % n
    pooled = np.zeros((n, len(totals), totals.shape[-1] + 1))
    np.add.at(pooled, cluster, np.dstack([totals, counts]).swapaxes(0, 1))
    drawn = np.tensordot(_draws(n), pooled, axes=1)
    resamples = reducer(drawn[..., :-1] / drawn[..., -1:]).T.copy()
    return [
        Estimate(float(reducer(totals[i].sum(0) / counts[i].sum())), own, pooled[:, i, :-1])
        for i, own in enumerate(resamples)
    ]


def p_greater(
    first: Estimate, second: Estimate, margin: float = 0.0, *, alarm: bool = False
) -> float:
    """The one-sided p-value for `first` exceeding `second` by more than `margin`.

    With `alarm`, as in the gate, a collapse must be significant on a small sample too. The t
    approximation is then used as it is wherever most clusters differ.
    """
    n = len(first.totals)
    excess = first.value - second.value - margin
    if n < 2 or excess <= NEGLIGIBLE:
        return 1.0
    error = np.std(first.resamples - second.resamples) * np.sqrt(n / (n - 1))
    p = stdtr(n - 1, -excess / error) if error > 0 else 0.0
    # The t approximation is too sure when few clusters differ: k of them all point one way by
    # chance once in 2^k.
    differing = (np.abs(first.totals - second.totals) > NEGLIGIBLE).any(1).sum()
    return float(p if alarm and differing > n / 2 else max(p, 0.5**differing))


@dataclass(frozen=True)
class PairedDifference:
    """How much one score exceeds another on the same examples."""

    value: float
    interval: tuple[float, float] | None  # 95%. None with a single cluster.
    p_value: float  # Two-sided, and not corrected for other comparisons.


def difference(first: Estimate, second: Estimate) -> PairedDifference:
    """Student's interval around the difference, from its bootstrap standard error."""
    n, value = len(first.totals), first.value - second.value
    p_value = min(1.0, 2 * p_greater(first, second), 2 * p_greater(second, first))
    if n < 2:
        return PairedDifference(value, None, p_value)
    error = np.std(first.resamples - second.resamples) * np.sqrt(n / (n - 1))
    reach = round(float(stdtrit(n - 1, 0.975) * error), 10)
    return PairedDifference(value, (value - reach, value + reach), float(f"{p_value:.8g}"))


def exact_interval(share: float, n: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval for a share of `n` independent trials."""
    hits, misses = share * n, (1 - share) * n
    low = betaincinv(hits, misses + 1, 0.025) if hits > 0 else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if misses > 0 else 1.0
    return round(float(low), 10), round(float(high), 10)


def holm(p_values: np.ndarray, alpha: float) -> np.ndarray:
    """Which tests are significant, with at most `alpha` chance of any false one."""
    order = np.argsort(p_values, kind="stable")
    passed = p_values[order] <= alpha / np.arange(len(order), 0, -1)
    significant = np.zeros(len(order), dtype=bool)
    significant[order] = np.logical_and.accumulate(passed)
    return significant


@lru_cache(maxsize=4)
def _draws(n: int) -> np.ndarray:
    """How often each resample draws each of `n` clusters: [resample, cluster]."""
    picks = np.random.default_rng(n).integers(n, size=(RESAMPLES, n))
    picks += n * np.arange(RESAMPLES)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)
