"""SQuAD's scores for a predicted answer (Rajpurkar et al. 2016), against the best gold one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.protocol import Protocol
from xbench.models.targets.span import answer_of, answer_words, matches


def exact_match(case: Case, protocol: Protocol) -> Score:
    return Score(float(matches(answer_of(case.item), _gold(case))))


def f1(case: Case, protocol: Protocol) -> Score:
    predicted = Counter(answer_words(answer_of(case.item)))

    def against(gold: Counter[str]) -> float:
        shared = (predicted & gold).total()
        return 2 * shared / (predicted.total() + gold.total()) if shared else 0.0

    return Score(max(against(Counter(answer_words(answer))) for answer in _gold(case)))


def _gold(case: Case) -> Sequence[str]:
    if not case.item.example.answers:
        raise Undefined("the question has no answer")
    return case.item.example.answers
