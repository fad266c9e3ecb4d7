"""The verdict on a paper's claim, from differences that vary over training seeds and examples."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from xbench.leaderboard.statistics.panel import Panel
from xbench.reproduction.evidence import BySeed, Evidence, score
from xbench.reproduction.study import Cell, Claim

Outcome = Literal["holds", "does not hold", "inconclusive at this scale"]
THE_TEST = (
    "Each comparison is a difference on the same examples, averaged over training seeds. Its "
    "variance is that of the mean over seeds, plus the bootstrap's over examples, and its interval "
    "is Student's with Satterthwaite's degrees of freedom. That is approximate, and somewhat too "
    "narrow where a few seeds differ much. The error over n examples is at least the range of "
    "their scores divided by n. Where one side has a single seed, the variance over seeds is taken "
    "as twice that of the other side's scores. A claim holds if the 95% interval of every "
    "comparison lies within what it asserts. It does not hold if one interval lies wholly outside, "
    "after Bonferroni's correction for their number. Anything else is inconclusive at this scale."
)
# With fewer independent examples, or groups of them, a bootstrap says too little.
_LEAST_CLUSTERS = 6


@dataclass(frozen=True)
class SeededDifference:
    value: float
    seeds: int
    examples: int
    # Its standard error and degrees of freedom. None where they cannot be told.
    spread: tuple[float, float] | None

    def interval(self, alpha: float = 0.05) -> tuple[float, float]:
        if self.spread is None:
            return -inf, inf
        error, freedom = self.spread
        reach = float(stdtrit(freedom, 1 - alpha / 2) * error)
        return self.value - reach, self.value + reach


@dataclass(frozen=True)
class Trial:
    """One of a claim's comparisons. It has no difference if a side has no scores."""

    first: Cell
    second: Cell
    difference: SeededDifference | None
    outcome: Outcome


def trials(claim: Claim, evidence: Evidence) -> list[Trial]:
    comparisons, found = list(claim.comparisons()), []
    for cells in comparisons:
        first, second = (evidence.of([claim.run], cell) for cell in cells)
        outcome: Outcome = "inconclusive at this scale"
        if difference := seeded_difference(first, second):
            higher_is_better = Panel.of(next(iter(first.values()))).higher_is_better
            outcome = judged(difference, asserted(claim, higher_is_better), len(comparisons))
        found.append(Trial(*cells, difference, outcome))
    return found


def verdict(own: list[Trial]) -> Outcome:
    outcomes = {trial.outcome for trial in own}
    if "does not hold" in outcomes:
        return "does not hold"
    return "holds" if outcomes == {"holds"} else "inconclusive at this scale"


def asserted(claim: Claim, higher_is_better: bool | None) -> tuple[float, float]:
    """The range in which the claim puts the first score less the second."""
    if claim.says == "same":
        return -claim.margin, claim.margin
    if claim.says in ("higher", "lower"):
        is_above = claim.says == "higher"
    else:
        assert higher_is_better is not None, f"{claim.metrics} has no better direction"
        is_above = higher_is_better != (claim.says == "worse")
    return (-claim.margin, inf) if is_above else (-inf, claim.margin)


def judged(difference: SeededDifference, bounds: tuple[float, float], count: int) -> Outcome:
    """`count` is the number of the claim's comparisons, any one of which could refute it."""
    (low, high), (lowest, highest) = difference.interval(), difference.interval(0.05 / count)
    if bounds[0] < low and high < bounds[1]:
        return "holds"
    is_outside = highest < bounds[0] or lowest > bounds[1]
    return "does not hold" if is_outside else "inconclusive at this scale"


def seeded_difference(first: BySeed, second: BySeed) -> SeededDifference | None:
    paired = (_on_one_seed(first[seed], second[seed]) for seed in first if seed in second)
    if not (per_seed := [one for one in paired if one]):
        return None
    values, variances, clusters, examples = np.array(per_seed).T
    seeds, spread = len(values), None
    # Every seed meets the same examples, so more seeds do not lessen the examples' share.
    of_examples, of_seeds = variances.mean(), values.var(ddof=min(1, seeds - 1)) / seeds
    if seeds == 1:
        scores = [*map(score, max(first, second, key=len).values())]
        seeds, of_seeds = len(scores), 2 * np.var(scores, ddof=min(1, len(scores) - 1))
    if seeds > 1 and clusters.min() >= _LEAST_CLUSTERS:
        total = of_seeds + of_examples
        freedom = total**2 / (of_seeds**2 / (seeds - 1) + of_examples**2 / (clusters.min() - 1))
        spread = float(np.sqrt(total)), float(freedom)
    return SeededDifference(float(values.mean()), len(values), int(examples.min()), spread)


def _on_one_seed(first: pd.DataFrame, second: pd.DataFrame) -> tuple[float, float, int, int] | None:
    """The difference, its variance over examples, and the numbers of clusters and of examples."""
    sides = ["first", "second"]
    scores = pd.concat([first.assign(explainer="first"), second.assign(explainer="second")])
    panel = Panel.of(scores)
    if not (shared := panel.defined_for_all(sides)).any():
        return None
    one, other = panel.paired(sides, shared)
    clusters, examples = len(one.totals), int(shared.sum())
    variance = np.var(one.resamples - other.resamples) * clusters / max(clusters - 1, 1)
    # Two models that agree on all n examples may still differ on about one in n.
    least = (_range_of(scores) / examples) ** 2
    return one.value - other.value, max(float(variance), least), clusters, examples


def _range_of(scores: pd.DataFrame) -> float:
    """How far one example's score can move. It is 1 where the rows do not show that."""
    is_mean = (scores["reducer"] == "mean").all()
    observed = float(scores["value"].max() - scores["value"].min())
    return observed if is_mean and observed else 1.0
