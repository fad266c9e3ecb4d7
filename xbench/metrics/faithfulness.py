"""Perturbation metrics. Each names the rows it needs, and is a pure function of their outputs.

Throughout, p is the watched class's probability on the intact input, which is always row 0.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.erasure import Eraser, Plan, aggregate, steps
from xbench.metrics.protocol import Curve, Protocol
from xbench.models import ZERO, Model, Row


def comprehensiveness(model: Model, case: Case, protocol: Protocol) -> Plan:
    """p - P(y | top set removed) (DeYoung et al. 2020, eq. 1)."""
    eraser = _eraser(model, case, protocol)
    return _drops(eraser, eraser.without, case, protocol.point, worst=0.0)


def sufficiency(model: Model, case: Case, protocol: Protocol) -> Plan:
    """p - P(y | only the top set kept) (DeYoung et al. 2020, eq. 2)."""
    eraser = _eraser(model, case, protocol)
    return _drops(eraser, eraser.only, case, protocol.point, worst=1.0)


def aopc_comprehensiveness(model: Model, case: Case, protocol: Protocol) -> Plan:
    eraser = _eraser(model, case, protocol)
    return _drops(eraser, eraser.without, case, protocol.aopc, worst=0.0)


def aopc_sufficiency(model: Model, case: Case, protocol: Protocol) -> Plan:
    eraser = _eraser(model, case, protocol)
    return _drops(eraser, eraser.only, case, protocol.aopc, worst=1.0)


def log_odds(model: Model, case: Case, protocol: Protocol) -> Plan:
    """ln P(y | top set replaced) - ln p. Despite its name, a ratio of probabilities."""
    replacing = protocol.removal.model_copy(update={"method": "replace"})
    eraser = Eraser(model, case.item, protocol.ranking, replacing)
    chosen = steps(eraser.units.ranked(case.scores), len(eraser.units), protocol.log_odds)
    return Plan(
        [eraser.intact, *(eraser.without(step.units) for step in chosen)],
        lambda log_p: aggregate(chosen, log_p[1:] - log_p[0], protocol.log_odds, worst=0.0),
    )


def normalised_comprehensiveness(model: Model, case: Case, protocol: Protocol) -> Plan:
    """max(0, p - P(removed)) / D, where D is the drop on an empty input (Carton et al. 2020)."""
    eraser, epsilon = _eraser(model, case, protocol), protocol.normalised.epsilon_comprehensiveness
    return _normalised(
        eraser, eraser.without, case, protocol, lambda drop, null: drop / (null + epsilon)
    )


def normalised_sufficiency(model: Model, case: Case, protocol: Protocol) -> Plan:
    """1 - max(0, p - P(kept)) / D. Unlike plain sufficiency, higher is better."""
    eraser, epsilon = _eraser(model, case, protocol), protocol.normalised.epsilon_sufficiency
    return _normalised(
        eraser, eraser.only, case, protocol, lambda drop, null: 1 - drop / (null + epsilon)
    )


def tau_loo(model: Model, case: Case, protocol: Protocol) -> Plan:
    """Kendall's tau-b between the scores and the drops from removing one unit at a time."""
    from scipy.stats import kendalltau

    eraser = _eraser(model, case, protocol)
    units = np.unique(eraser.units.of_token[eraser.units.removable])
    scores = eraser.units.pool(case.scores)[units]
    if np.ptp(scores) == 0:
        raise Undefined("the scores are constant")

    def score(watched: np.ndarray) -> Score:
        drops = _drop(watched)
        if np.ptp(drops) == 0:
            raise Undefined("every removal has the same effect")
        return Score(float(kendalltau(scores, drops).statistic))

    rows = [eraser.without(np.array([unit])) for unit in units]
    return Plan([eraser.intact, *rows], score, log_scale=False)


def _eraser(model: Model, case: Case, protocol: Protocol) -> Eraser:
    return Eraser(model, case.item, protocol.ranking, protocol.removal)


def _drop(watched: np.ndarray) -> np.ndarray:
    return watched[0] - watched[1:]


def _drops(
    eraser: Eraser, perturb: Callable[[np.ndarray], Row], case: Case, curve: Curve, worst: float
) -> Plan:
    chosen = steps(eraser.units.ranked(case.scores), len(eraser.units), curve)
    return Plan(
        [eraser.intact, *(perturb(step.units) for step in chosen)],
        lambda watched: aggregate(chosen, _drop(watched), curve, worst),
        log_scale=False,
    )


def _normalised(
    eraser: Eraser,
    perturb: Callable[[np.ndarray], Row],
    case: Case,
    protocol: Protocol,
    ratio: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Plan:
    rules = protocol.normalised
    chosen = steps(eraser.units.ranked(case.scores), len(eraser.units), rules.curve)

    def empty_input(units: np.ndarray) -> Row:
        if rules.empty_input == "special_tokens":
            return eraser.only(units[:0])
        kept = eraser.only(units)
        return kept.replacing(np.ones(len(kept), dtype=bool), ZERO)

    def score(watched: np.ndarray) -> Score:
        drop, null = np.split(np.maximum(0, _drop(watched)), 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = ratio(drop, null)
        if (null < rules.undefined_below).any() or not np.isfinite(values).all():
            raise Undefined("the empty input predicts the class as strongly as the text")
        return aggregate(chosen, values.clip(0, 1), rules.curve, worst=0.0)

    perturbed = [perturb(step.units) for step in chosen]
    empty = [empty_input(step.units) for step in chosen]
    return Plan([eraser.intact, *perturbed, *empty], score, log_scale=False)
