"""The sequence pointing game (Wang et al. 2025).

Two texts of different classes are joined. Each class is explained in turn, and its positive scores
should fall in its own text.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xbench.identity.hashing import derive_seed
from xbench.metrics.case import Case, Score, Undefined
from xbench.metrics.protocol import SeqPG
from xbench.models import Model
from xbench.models.tokenising import Tokens
from xbench.tasks.example import Example


@dataclass(frozen=True)
class Place:
    """An example's place in a pair, or the reason why it has none."""

    example_id: str
    pair: int | None = None
    segment: int | None = None
    first: str | None = None
    second: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class _Segment:
    example_id: str
    text: str
    confidence: float


def choose_pairs(
    judge: Model, labelled: Sequence[tuple[Example, int | None]], length: int, rules: SeqPG
) -> list[Place]:
    """Pair the texts that `judge` classifies correctly, most confident first, each at most once."""
    cutter = Tokens(judge.tokenizer, length)
    cut = cutter.encode([example for example, _ in labelled])
    reasons = {item.example.id: f"the text has fewer than {length} tokens" for item in cut}
    long_enough = [
        (i, gold) for i, (_, gold) in zip(cut, labelled, strict=True) if len(i) == length
    ]
    probabilities = np.exp(judge.engine.log_probs([item.row for item, _ in long_enough]))

    queues: dict[int, list[_Segment]] = defaultdict(list)
    for (item, gold), p in zip(long_enough, probabilities, strict=True):
        if gold != p.argmax() or p[gold] <= rules.confidence:
            reasons[item.example.id] = "its segment is not classified correctly and confidently"
            continue
        reasons[item.example.id] = "no text of another class was left to pair it with"
        text = item.example.text[slice(item.offsets[item.eligible][0, 0], item.offsets.max())]
        if rules.retokenise:
            text = judge.tokenizer.decode(item.row.ids[item.eligible].tolist())
        queues[int(p.argmax())].append(_Segment(item.example.id, text, float(p.max())))

    places = {}
    for number, (first, second) in enumerate(_draw(queues, rules.pairs)):
        for side, segment in enumerate((first, second)):
            one = segment.example_id
            places[one] = Place(one, number, side, first.text, second.text)
    return [places.get(one) or Place(one, reason=reason) for one, reason in reasons.items()]


def _draw(queues: dict[int, list[_Segment]], most: int) -> list[tuple[_Segment, _Segment]]:
    rng = np.random.default_rng(derive_seed("seqpg"))
    for queue in queues.values():
        queue.sort(key=lambda segment: segment.confidence)
    pairs: list[tuple[_Segment, _Segment]] = []
    while len(pairs) < most and len(classes := sorted(c for c in queues if queues[c])) > 1:
        first, second = rng.choice(classes, 2, replace=False)
        pairs.append((queues[first].pop(), queues[second].pop()))
    return pairs


def share(case: Case, segment: int, rules: SeqPG) -> Score:
    """The share of positive score in `segment`. A pair's two shares average to its SeqPG."""
    positive = case.scores[case.item.eligible].clip(min=0)
    segments = case.item.segments[case.item.eligible]
    if rules.retokenise:
        segments = np.arange(len(positive)) >= len(positive) // 2
    if not positive.any():
        if rules.no_positive_mass == "zero":
            return Score(0.0)
        raise Undefined("no score is positive")
    return Score(float(positive[segments == segment].sum() / positive.sum()))
