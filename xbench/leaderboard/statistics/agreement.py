"""Kendall agreement between two stored sets of attributions."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from xbench.errors import UsageError
from xbench.leaderboard.statistics.bootstrap import Estimate, estimate

NAMES = ["task", "split", "model", "explainer", "seed"]
# On a sentence scipy's tau takes twenty times as long as comparing all pairs, and a report needs
# one for every example and pair of explainers. scipy.stats also fails to import in a process that
# has blocked torch, and the tables must not.
_ALL_PAIRS_UP_TO = 256


@dataclass(frozen=True)
class AgreementRule:
    """What is compared, and how.

    Special tokens are left out unless asked for. Most explainers score them 0, which would make
    even random scores agree with them.
    """

    across: Literal["explainers", "models", "seeds"] = "explainers"
    tokens: Literal["all", "text"] = "text"
    sign: Literal["absolute", "signed"] = "absolute"

    @property
    def column(self) -> str:
        return self.across.removesuffix("s")

    def __str__(self) -> str:
        special = "included" if self.tokens == "all" else "left out"
        return f"Mean Kendall tau-b per example, on {self.sign} scores, special tokens {special}."


@dataclass(frozen=True, eq=False)
class _Map:
    """One example's attribution."""

    input_ids: tuple[int, ...]
    target: int | None
    scores: np.ndarray


@dataclass(frozen=True)
class Agreement:
    """The mean tau between two sets of attributions, such as those of two explainers."""

    rule: AgreementRule
    common: dict[str, Any]  # The names that both sets have.
    first: Any
    second: Any
    tau: Estimate | None
    n: int
    reasons: dict[str, int]
    n_other_target: int  # Of the n, those for which the two explain different classes.

    def row(self) -> dict[str, Any]:
        low, high = (self.tau and self.tau.interval) or (None, None)
        return {
            **self.common,
            "across": self.rule.across,
            "first": self.first,
            "second": self.second,
            "mean": self.tau.value if self.tau else None,
            "ci_low": low,
            "ci_high": high,
            "n": self.n,
            "n_undefined": sum(self.reasons.values()),
            "reasons": self.reasons,
            "n_other_target": self.n_other_target,
            "tokens": self.rule.tokens,
            "sign": self.rule.sign,
        }


def tau_b(first: np.ndarray, second: np.ndarray) -> float | None:
    """Kendall's tau-b, or None where either side is constant and so has no order."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    if len(first) <= _ALL_PAIRS_UP_TO:
        a, b = (np.sign(scores[:, None] - scores).ravel() for scores in (first, second))
        return float(a @ b / np.sqrt((a @ a) * (b @ b)))
    from scipy.stats import kendalltau

    return float(kendalltau(first, second).statistic)


def agreements(
    attributions: pd.DataFrame, examples: pd.DataFrame, rule: AgreementRule
) -> Iterator[Agreement]:
    """Compare every two sets of attributions whose names differ only in the rule's column."""
    segments = examples.set_index(["key", "example_id"])["segments"].to_dict()

    def read(row: Any) -> _Map:
        # The explanations of a generated answer are compared by the context's sentences.
        by_token = row.source_scores is None
        scores = row.scores if by_token else row.source_scores[0]
        scores = np.abs(scores) if rule.sign == "absolute" else scores
        if by_token and rule.tokens == "text":
            if (row.examples_key, row.example_id) not in segments:
                raise UsageError("The examples' tokens are not stored. Use --tokens all.")
            scores = scores[segments[row.examples_key, row.example_id] >= 0]
        return _Map(tuple(row.input_ids), None if pd.isna(row.target) else row.target, scores)

    same = [name for name in NAMES if name != rule.column]
    for _, rows in attributions.groupby(same, dropna=False):
        common = rows[same].head(1).to_dict("records")[0]
        sets: dict[Any, dict[str, _Map]] = defaultdict(dict)
        for row in rows.itertuples():
            sets[getattr(row, rule.column)][row.example_id] = read(row)
        for first, second in itertools.combinations(sorted(sets), 2):
            yield Agreement(rule, common, first, second, *_compare(sets[first], sets[second]))


def _compare(
    first: dict[str, _Map], second: dict[str, _Map]
) -> tuple[Estimate | None, int, dict[str, int], int]:
    taus, other_targets = [], 0
    reasons = Counter({"only one of the two has the example": len(first.keys() ^ second.keys())})
    for example in sorted(first.keys() & second.keys()):
        a, b = first[example], second[example]
        if a.input_ids != b.input_ids:
            reasons["the tokens differ"] += 1
        elif (tau := tau_b(a.scores, b.scores)) is None:
            reasons["the scores are constant"] += 1
        else:
            taus.append(tau)
            other_targets += a.target != b.target
    n = len(taus)
    mean = estimate(np.reshape(taus, (1, n, 1)), np.ones((1, n)), np.arange(n))[0] if n else None
    return mean, n, dict(+reasons), other_targets
