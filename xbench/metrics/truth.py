"""Agreement with tokens that are known to decide the label, as opposed to what people marked."""

from __future__ import annotations

import numpy as np

from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.plausibility import Comparison
from xbench.metrics.protocol import Protocol
from xbench.metrics.ranking import RankedUnits


def shortcut_precision(case: Case, protocol: Protocol) -> Score:
    """The planted share of the top k units, with k the number planted (Bastings et al. 2022)."""
    return _precision(_planted_in_order(case, protocol))


def shortcut_precision_abs(case: Case, protocol: Protocol) -> Score:
    return _precision(_planted_in_order(case, protocol, absolute=True))


def shortcut_rank(case: Case, protocol: Protocol) -> Score:
    """The fewest top units that hold all k planted ones, so k is the best value."""
    return _worst_rank(_planted_in_order(case, protocol))


def shortcut_rank_abs(case: Case, protocol: Protocol) -> Score:
    return _worst_rank(_planted_in_order(case, protocol, absolute=True))


def random_precision(case: Case, protocol: Protocol) -> Score:
    """The exact mean over all rankings of n units, k / n."""
    return Score(float(_planted_in_order(case, protocol).mean()))


def random_rank(case: Case, protocol: Protocol) -> Score:
    """The exact mean of the largest of k ranks among n, k (n + 1) / (k + 1)."""
    planted = _planted_in_order(case, protocol)
    k = int(planted.sum())
    return Score(k * (len(planted) + 1) / (k + 1))


def planted_first(case: Case, protocol: Protocol) -> Score:
    """Whether the highest unit holds the invented answer, in a sentence that does answer."""
    return Score(float(_planted_in_order(case, protocol)[0]))


def mass_accuracy(case: Case, protocol: Protocol) -> Score:
    """The marked words' share of the absolute score (Wilming et al. 2024).

    A word's mass is that of its tokens, so no pooling lets opposite signs cancel.
    """
    marked, eligible = _marked_tokens(case, protocol), case.item.eligible
    mass = np.abs(case.scores) * eligible
    if not mass.any():
        raise Undefined("every score is zero")
    return Score(float(mass[marked].sum() / mass.sum()))


def random_mass(case: Case, protocol: Protocol) -> Score:
    """The exact mean over all shuffles of any scores, which is the marked share of the tokens."""
    return Score(float(_marked_tokens(case, protocol).sum() / case.item.eligible.sum()))


def _marked_tokens(case: Case, protocol: Protocol) -> np.ndarray:
    pair = Comparison(case, protocol)
    return pair.units.tokens(np.flatnonzero(pair.gold)) & case.item.eligible


def _planted_in_order(case: Case, protocol: Protocol, absolute: bool = False) -> np.ndarray:
    """Whether each unit is planted, from the best ranked to the worst."""
    if case.exclusion:  # So that the exact floor is over the same examples.
        raise Undefined(case.exclusion)
    if case.rationale is None or not case.rationale.any():
        raise Undefined("the example has no planted token")
    rules = protocol.ranking
    units = RankedUnits(
        case.item, rules.model_copy(update={"sign": "absolute"} if absolute else {})
    )
    return units.marked(case.rationale)[units.order(case.scores)]


def _precision(planted: np.ndarray) -> Score:
    return Score(float(planted[: planted.sum()].mean()))


def _worst_rank(planted: np.ndarray) -> Score:
    return Score(float(np.flatnonzero(planted).max(initial=0) + 1))
