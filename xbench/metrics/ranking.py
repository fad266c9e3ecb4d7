"""Ranking an input's units by their scores, as a protocol says."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from xbench.identity.hashing import derive_seed
from xbench.metrics.case import Undefined
from xbench.metrics.protocol import Curve, Ranking
from xbench.models.batch import Encoded
from xbench.models.units import Units


class RankedUnits(Units):
    def __init__(self, item: Encoded, rules: Ranking) -> None:
        super().__init__(item, rules.unit, rules.candidates)
        self.rules = rules
        if not len(self):
            raise Undefined("no token to rank")

    def pool(self, token_scores: np.ndarray) -> np.ndarray:
        """One score per unit."""
        scores = self.pooled(token_scores, self.rules.pooling)
        return np.abs(scores) if self.rules.sign == "absolute" else scores

    def order(self, token_scores: np.ndarray) -> np.ndarray:
        """Every unit, best first."""
        return np.lexsort((self._tie_order(), -self.pool(token_scores)))

    def ranked(self, token_scores: np.ndarray) -> np.ndarray:
        """The units that may be selected, best first."""
        order = self.order(token_scores)
        return order[self.pool(token_scores)[order] > 0] if self.rules.sign == "positive" else order

    def _tie_order(self) -> np.ndarray:
        if self.rules.ties == "shuffle":
            # Seeded by the input alone, so that every explainer meets the same shuffle.
            seed = derive_seed("ties", self.item.row.ids.tolist())
            return np.random.default_rng(seed).permutation(len(self))
        return np.arange(len(self)) * (1 if self.rules.ties == "earlier" else -1)


def set_size(fraction: float, n: int, curve: Curve) -> int:
    """How many of n units a fraction selects. Exact: in floats, 0.7 * 90 is below 63."""
    share = Fraction(str(fraction)) * n
    size = math.floor(share) if curve.rounding == "floor" else math.ceil(share)
    return min(n, max(curve.at_least, size))
