"""How good could any ranking have been? A search for one, made separately for each metric."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from xbench.metrics.case import Case, Score
from xbench.metrics.catalogue import METRICS
from xbench.metrics.erasure import Eraser, aggregate, evaluate, steps, watched_class, watched_values
from xbench.metrics.protocol import Protocol
from xbench.metrics.search import best_ordering
from xbench.models import Model

# Each metric's curve in the protocol, and whether it keeps the top set or removes it.
SEARCHABLE = {
    "comprehensiveness": ("point", False),
    "sufficiency": ("point", True),
    "aopc_comprehensiveness": ("aopc", False),
    "aopc_sufficiency": ("aopc", True),
    "log_odds": ("log_odds", False),
}


def ceiling(model: Model, case: Case, protocol: Protocol, metric: str) -> Score:
    """The metric's value for the best ranking found. Past the exact search, one may be better."""
    curve_name, keeps = SEARCHABLE[metric]
    curve, removal = getattr(protocol, curve_name), protocol.removal
    if curve_name == "log_odds":
        removal = removal.model_copy(update={"method": "replace"})
    eraser = Eraser(model, case.item, protocol.ranking, removal)
    n, watched = len(eraser.units), watched_class(model, case, protocol)

    # Every aggregate is linear in its steps, so a one-hot curve reads off each size's weight.
    chosen = steps(np.arange(n), n, curve)
    weights = np.zeros(1 + max((len(step.units) for step in chosen), default=0))
    for step, one_hot in zip(chosen, np.eye(len(chosen)), strict=True):
        weights[len(step.units)] += aggregate(chosen, one_hot, curve, worst=0.0).value or 0.0

    def gains(sets: list[np.ndarray]) -> np.ndarray:
        rows = [eraser.only(units) if keeps else eraser.without(units) for units in sets]
        if curve_name == "log_odds":
            return -model.engine.log_probs(rows)[:, watched]
        values = watched_values(model, case, protocol, [eraser.intact, *rows])[1:]
        return values if keeps else -values

    found = best_ordering(n, weights[1:].tolist(), gains, protocol.search).units
    # Scored by the ordinary path, so that the ceiling is a value that a ranking really attains.
    ranked = replace(case, scores=_scores_for(found, eraser, protocol))
    return evaluate(model, [(METRICS[metric].function, ranked)], protocol)[0]


def _scores_for(order: tuple[int, ...], eraser: Eraser, protocol: Protocol) -> np.ndarray:
    """Positive token scores that rank `order` first."""
    unit_scores = np.ones(len(eraser.units))
    unit_scores[list(order)] += np.arange(len(order), 0, -1)
    return eraser.units.spread(unit_scores, protocol.ranking.pooling)
