"""How good a language model is, whatever explains it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xbench.metrics.case import Case, Score
from xbench.models import Model
from xbench.models.targets.next_token import NextToken


def probability_gap(model: Model, cases: Sequence[Case]) -> list[Score]:
    """P(target) - P(foil), among the whole vocabulary."""
    gaps = model.engine.target_probabilities([case.item.row for case in cases], 0)

    def score(case: Case, gap: float) -> Score:
        reason = case.flaw if case.item.example.foil else "the example has no foil"
        return Score(None, reason) if reason else Score(gap)

    return list(map(score, cases, gaps.tolist()))


def loss(model: Model, cases: Sequence[Case]) -> list[Score]:
    """The mean of -ln P over each text's tokens after its first. Pooled by token, not by text."""
    assert isinstance(model.target, NextToken)
    totals = map(
        float, model.engine.read([case.item.row for case in cases], model.target.text_loss)
    )
    counts = [len(case.item) - 1 for case in cases]
    return [
        Score(total / count, reducer="ratio", parts=(total, count))
        if count
        else Score(None, "the text has only one token")
        for total, count in zip(totals, counts, strict=True)
    ]


def perplexity(model: Model, cases: Sequence[Case]) -> list[Score]:
    return [
        one if one.value is None else Score(np.exp(one.value), reducer="exp_ratio", parts=one.parts)
        for one in loss(model, cases)
    ]
