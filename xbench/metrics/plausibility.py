"""Agreement with a rationale. A plausible explanation need not be a faithful one."""

from __future__ import annotations

from itertools import groupby

import numpy as np
from sklearn import metrics

from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.protocol import Protocol
from xbench.metrics.ranking import RankedUnits


class Comparison:
    """One example's scores and rationale, over the protocol's units."""

    def __init__(self, case: Case, protocol: Protocol, needs_unmarked: bool = False) -> None:
        self._case, self._rules = case, protocol.plausibility
        is_contrast = case.item.example.target is not None
        if case.rationale is None:
            raise Undefined(f"the example has no {'evidence' if is_contrast else 'rationale'}")
        if self._rules.examples == "correct" and case.gold not in (None, case.predicted):
            raise Undefined("the model misclassifies the example")
        self.units = RankedUnits(case.item, self._rules.ranking)
        self.gold = self.units.marked(case.rationale)
        if not self.gold.any():
            lost = case.item.truncated and case.item.example.rationale
            unmarked = "the evidence is not in the text" if is_contrast else "nothing is marked"
            raise Undefined("truncation cut off the rationale" if lost else unmarked)
        if self.gold.all() and (needs_unmarked or self._rules.fully_marked == "undefined"):
            raise Undefined("the whole text is marked")

    def soft(self, token_scores: np.ndarray | None = None) -> np.ndarray:
        scores = self.units.pool(self._case.scores if token_scores is None else token_scores)
        return scores.clip(min=0) if self._rules.ranking.sign == "positive" else scores

    def hard(self, k: int | None = None) -> np.ndarray:
        """Which units are in the top k, by default the protocol's."""
        size = self._rules.top_k
        if k is None and size == "rationale":
            k = int(self.gold.sum())
        elif k is None:
            k = size if isinstance(size, int) else self._rules.top_k_without_task
        return np.isin(np.arange(len(self.gold)), self.units.ranked(self._case.scores)[:k])

    def spans(self, chosen: np.ndarray) -> list[set[int]]:
        """Runs of chosen units. None crosses from a text into its pair."""
        segment_of = dict(zip(self.units.of_token, self._case.item.segments, strict=True))
        runs = groupby(range(len(chosen)), lambda unit: (chosen[unit], segment_of[unit]))
        return [set(run) for (is_chosen, _), run in runs if is_chosen]


def plausibility_auc(case: Case, protocol: Protocol) -> Score:
    """The chance that a marked unit outscores an unmarked one, with each layer's as a curve."""
    pair = Comparison(case, protocol, needs_unmarked=True)

    def auc(token_scores: np.ndarray) -> float:
        return float(metrics.roc_auc_score(pair.gold, pair.soft(token_scores)))

    layers = () if case.layers is None else enumerate(map(auc, case.layers), start=1)
    return Score(auc(case.scores), curve=tuple(layers))


def plausibility_ap(case: Case, protocol: Protocol) -> Score:
    pair = Comparison(case, protocol, needs_unmarked=True)
    return Score(float(metrics.average_precision_score(pair.gold, pair.soft())))


def plausibility_auprc(case: Case, protocol: Protocol) -> Score:
    """As in ERASER and ferret. Constant scores earn over one half, so prefer average precision."""
    pair = Comparison(case, protocol)
    precision, recall, _ = metrics.precision_recall_curve(pair.gold, pair.soft())
    return Score(float(metrics.auc(recall, precision)))


def recall_at_k(case: Case, protocol: Protocol) -> Score:
    pair = Comparison(case, protocol)
    k = int(pair.gold.sum())
    return Score(float((pair.hard(k) & pair.gold).sum() / k))


def token_f1(case: Case, protocol: Protocol) -> Score:
    pair = Comparison(case, protocol)
    hard = pair.hard()
    return Score(float(2 * (hard & pair.gold).sum() / (hard.sum() + pair.gold.sum())))


def token_iou(case: Case, protocol: Protocol) -> Score:
    pair = Comparison(case, protocol)
    hard = pair.hard()
    return Score(float((hard & pair.gold).sum() / (hard | pair.gold).sum()))


def iou_f1(case: Case, protocol: Protocol) -> Score:
    """A predicted span is a hit if it overlaps a marked span enough (DeYoung et al. 2020)."""
    pair, rules = Comparison(case, protocol), protocol.plausibility
    predicted, gold = pair.spans(pair.hard()), pair.spans(pair.gold)
    hits = sum(
        max(len(span & marked) / len(span | marked) for marked in gold) >= rules.iou_threshold
        for span in predicted
    )
    f1 = 2 * hits / (len(predicted) + len(gold))
    precision, recall = hits / max(1, len(predicted)), hits / len(gold)
    return Score(f1, reducer=rules.iou_f1, parts=(precision, recall))
