"""What each explainer cost, and when one may be called cheaper than another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

_COSTS = ["seconds", "forward_rows", "fit_seconds"]
# Two timings of one explainer on a busy machine differ by this factor, or by this many seconds.
_NOISE_FACTOR, _NOISE_SECONDS = 1.5, 0.001


@dataclass(frozen=True)
class ExplainerCost:
    """Means per example, apart from the fit. None where the attributions came from elsewhere."""

    seconds: float | None
    forward_rows: float | None
    fit_seconds: float | None
    median_seconds: float | None = None
    hardware: tuple[str, ...] = ()  # All that it was timed on. Empty where that is not stored.

    @property
    def timed_on(self) -> str | None:
        return " and ".join(self.hardware) or None

    def compares_with(self, other: ExplainerCost) -> bool:
        """Whether both were timed, and on one and the same hardware."""
        are_timed = self.seconds is not None and other.seconds is not None
        return are_timed and self.hardware == other.hardware and len(self.hardware) <= 1

    def is_clearly_below(self, other: ExplainerCost) -> bool:
        """The medians must differ too, since one slow first example can double a mean."""
        times = (self.seconds, other.seconds), (self.median_seconds, other.median_seconds)
        return self.compares_with(other) and all(
            (theirs or 0) >= max(_NOISE_FACTOR * (own or 0), (own or 0) + _NOISE_SECONDS)
            for own, theirs in times
        )


def undercuts(first: str, second: str, tables: Sequence[Mapping[str, ExplainerCost]]) -> bool:
    return all(one.is_clearly_below(other) for one, other in _side_by_side(first, second, tables))


def is_far_quicker(first: str, second: str, tables: Sequence[Mapping[str, ExplainerCost]]) -> bool:
    """Whether it takes at most a tenth of the time."""
    return all(
        one.compares_with(other) and 10 * (one.seconds or 0) <= (other.seconds or 0)
        for one, other in _side_by_side(first, second, tables)
    )


def _side_by_side(
    first: str, second: str, tables: Sequence[Mapping[str, ExplainerCost]]
) -> list[tuple[ExplainerCost, ExplainerCost]]:
    return [(costs[first], costs[second]) for costs in tables if {first, second} <= costs.keys()]


def cheapest(names: Sequence[str], tables: Sequence[Mapping[str, ExplainerCost]]) -> str | None:
    """The first of `names` that no other is clearly cheaper than on every table."""
    unmatched = (one for one in names if not any(undercuts(other, one, tables) for other in names))
    return next(unmatched, None)


def costs_of(rows: pd.DataFrame) -> dict[str, ExplainerCost]:
    """From the scores of one board."""
    # Every metric's row repeats the cost of its example, which must count once.
    per_example = rows.groupby(["explainer", "seed", "example_id"], dropna=False)[_COSTS].max()
    if rows["same_text"].notna().any():
        per_example = _without_repeats(per_example.reset_index(), rows)
    by_explainer = per_example.groupby("explainer")
    figures = by_explainer[_COSTS].mean().assign(median=by_explainer["seconds"].median())
    timed = rows[["explainer", "hardware"]].dropna().drop_duplicates().to_numpy()
    costs = {}
    for name, *values in figures.itertuples():
        # The last digits of a mean depend on the order of its sum.
        seconds, passes, fit, median = (None if np.isnan(v) else float(f"{v:.12g}") for v in values)
        hardware = sorted(machine for explainer, machine in timed if explainer == name)
        costs[name] = ExplainerCost(seconds, passes, fit, median, tuple(hardware))
    return costs


def _without_repeats(costs: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Of a repeated text, the example that took most passes. The rest may have reused them."""
    first = dict(rows[["example_id", "same_text"]].dropna().drop_duplicates().to_numpy())
    costs = costs.assign(text=[first.get(one, one) for one in costs["example_id"]])
    costs = costs.sort_values("forward_rows", ascending=False, kind="stable")
    return costs.drop_duplicates(["explainer", "seed", "text"])
