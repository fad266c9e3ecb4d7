"""The units that a protocol ranks: sub-word tokens or whole words."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from xbench.identity.hashing import derive_seed
from xbench.metrics.case import Undefined
from xbench.metrics.protocol import Curve, Ranking
from xbench.models.batch import NOWHERE, Encoded

_POOLS: dict[str, Callable[[np.ndarray], float]] = {"sum": np.sum, "mean": np.mean, "max": np.max}


@dataclass(frozen=True, eq=False)
class Units:
    item: Encoded
    rules: Ranking

    @cached_property
    def of_token(self) -> np.ndarray:
        """Each token's unit, counted from 0, or NOWHERE if it is not a candidate."""
        positions = np.arange(len(self.item))
        candidates = {
            "eligible": self.item.eligible,
            "inner": (positions > 0) & (positions < len(positions) - 1),
            "all": positions >= 0,
        }[self.rules.candidates]
        starts = candidates.copy()
        if self.rules.unit == "word":
            words = self.item.words
            starts[1:] &= (words[1:] != words[:-1]) | (words[1:] == NOWHERE) | ~candidates[:-1]
        if not starts.any():
            raise Undefined("no token to rank")
        return np.where(candidates, starts.cumsum() - 1, NOWHERE)

    def __len__(self) -> int:
        return int(self.of_token.max()) + 1

    @property
    def removable(self) -> np.ndarray:
        """Which tokens a perturbation may take out."""
        return self.item.eligible if self.rules.candidates == "all" else self.of_token != NOWHERE

    def tokens(self, units: np.ndarray) -> np.ndarray:
        """The removable tokens of some units, as a mask."""
        chosen = np.zeros(len(self) + 1, dtype=bool)  # The extra entry answers for NOWHERE.
        chosen[units] = True
        return chosen[self.of_token] & self.removable

    def pool(self, token_scores: np.ndarray) -> np.ndarray:
        """One score per unit."""
        scores = token_scores[self.of_token != NOWHERE]
        if self.rules.unit == "word":
            (starts,) = np.nonzero(np.diff(self.of_token[self.of_token != NOWHERE]))
            pool = _POOLS[self.rules.pooling]
            scores = np.array([pool(word) for word in np.split(scores, starts + 1)])
        return np.abs(scores) if self.rules.sign == "absolute" else scores

    def marked(self, token_mask: np.ndarray) -> np.ndarray:
        """Which units hold a marked token."""
        return np.isin(np.arange(len(self)), self.of_token[token_mask])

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
