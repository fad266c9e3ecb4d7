"""Ranks that claim no more than the data show."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xbench.leaderboard.statistics.bootstrap import holm, p_greater
from xbench.leaderboard.statistics.panel import Panel

ALPHA = 0.05


class Rank(NamedTuple):
    """The places that an explainer may hold. Those that cannot be told apart share places.

    One number could not say this, as ties are not transitive: a chain of close neighbours can link
    the best explainer to the worst.
    """

    best: int
    worst: int

    def __str__(self) -> str:
        return str(self.best) if self.best == self.worst else f"{self.best}–{self.worst}"

    @property
    def middle(self) -> float:
        return (self.best + self.worst) / 2


@dataclass(frozen=True, eq=False)
class Standings:
    """Explainers compared on `n` identical examples."""

    scores: dict[str, float]  # Best first.
    wins: frozenset[tuple[str, str]]  # (better, worse), beyond noise.
    n: int
    clusters: int  # The independent groups that those examples form.

    @property
    def has_too_few_clusters(self) -> bool:
        """Whether not even a win in every cluster would be significant."""
        return 2 * 0.5**self.clusters > ALPHA / math.comb(len(self.scores), 2)

    def ranks(self, among: Collection[str] | None = None) -> dict[str, Rank]:
        """Each explainer comes after all that beat it, and before all that it beats."""
        names = [name for name in self.scores if among is None or name in among]
        return {
            name: Rank(
                1 + sum((other, name) in self.wins for other in names),
                len(names) - sum((name, other) in self.wins for other in names),
            )
            for name in names
        }


def rank(panel: Panel) -> Standings | None:
    """Test every pair, with Holm's correction. None where there is nothing to compare."""
    entrants, examples = panel.entrants, panel.compared
    if panel.higher_is_better is None or len(entrants) < 2 or not examples.any():
        return None
    estimates = dict(zip(entrants, panel.paired(entrants, examples), strict=True))
    sign = -1 if panel.higher_is_better else 1
    order = sorted(entrants, key=lambda name: (sign * round(estimates[name].value, 10), name))
    pairs = list(itertools.combinations(order, 2))
    larger_first = pairs if panel.higher_is_better else [(worse, better) for better, worse in pairs]
    # Two-sided, because the data chose which of each pair comes first.
    p_values = np.array([2 * p_greater(estimates[a], estimates[b]) for a, b in larger_first])
    wins = frozenset(itertools.compress(pairs, holm(p_values, ALPHA)))
    scores = {name: estimates[name].value for name in order}
    return Standings(scores, wins, int(examples.sum()), len(estimates[order[0]].totals))
