"""Normalised AOPC (Edin et al. 2024): where an ordering lies between the worst and the best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.erasure import Eraser, Plan, watched_values
from xbench.metrics.protocol import Protocol
from xbench.metrics.search import best_ordering
from xbench.models import Model

# Float32 logits put about this much noise on a probability, so a smaller range means nothing.
_NARROWEST_RANGE = 1e-7


class Limits(NamedTuple):
    lower: float
    upper: float
    exact: bool


def limits(model: Model, case: Case, protocol: Protocol) -> Limits:
    """The least and greatest AOPC of any ordering. They do not depend on the explainer."""
    eraser = _eraser(model, case, protocol)
    n = len(eraser.units)

    def drops(sets: list[np.ndarray]) -> np.ndarray:
        rows = [eraser.intact, *map(eraser.without, sets)]
        p = watched_values(model, case, protocol, rows)
        return p[0] - p[1:]

    upper = best_ordering(n, [1 / n] * n, drops, protocol.search).total
    lower = -best_ordering(n, [1 / n] * n, lambda sets: -drops(sets), protocol.search).total
    return Limits(lower, upper, exact=n <= protocol.search.exact_up_to)


def naopc_comprehensiveness(model: Model, case: Case, protocol: Protocol) -> Plan:
    return _plan(model, case, protocol, highest_first=True)


def naopc_sufficiency(model: Model, case: Case, protocol: Protocol) -> Plan:
    return _plan(model, case, protocol, highest_first=False)


def _eraser(model: Model, case: Case, protocol: Protocol) -> Eraser:
    return Eraser(model, case.item, protocol.naopc.ranking, protocol.naopc.removal)


def _plan(model: Model, case: Case, protocol: Protocol, highest_first: bool) -> Plan:
    if isinstance(case.limits, str):
        raise Undefined(case.limits)
    lower, upper = case.limits
    if upper - lower < _NARROWEST_RANGE:
        raise Undefined("every ordering has the same AOPC")
    eraser = _eraser(model, case, protocol)
    order = eraser.units.order(case.scores)[:: 1 if highest_first else -1]

    def score(p: np.ndarray) -> Score:
        aopc = np.mean(p[0] - p[1:])
        return Score(float((aopc - lower) / (upper - lower)))

    prefixes = (eraser.without(order[:size]) for size in range(1, len(order) + 1))
    return Plan([eraser.intact, *prefixes], score, log_scale=False)
