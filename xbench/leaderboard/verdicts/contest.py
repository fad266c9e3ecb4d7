"""One metric's explainers on identical examples, sorted into candidates and what they must beat."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from xbench.leaderboard.board import Board
from xbench.leaderboard.frames import distinct, plain
from xbench.leaderboard.names import CEILING, CONTROL, FLOOR, first_value
from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE, Estimate, p_greater
from xbench.leaderboard.statistics.panel import Panel
from xbench.leaderboard.statistics.ranking import ALPHA
from xbench.leaderboard.verdicts.checks import ExplainerChecks
from xbench.plugins import split_settings

# Two values are practically the same within this share of the way from the floor to the best,
_PRACTICALLY = 0.02
# and this share of the examples is nearly all of them.
_NEARLY_ALL = 0.9
# Fewer independent examples than this cannot show that a metric is saturated.
_FEWEST = 10
# Ends the name of a control metric that is another metric's exact floor.
_FLOOR_METRIC = "random"


@dataclass(frozen=True, eq=False)
class Contest:
    """Scores and values are turned so that higher is better, whichever way the metric runs."""

    estimates: dict[str, Estimate]  # Best first.
    values: dict[str, np.ndarray]  # [example]
    # Why an entrant is no candidate: it is a floor or a control, or else a reason in words.
    set_aside: Mapping[str, str]
    panel: Panel
    examples: np.ndarray  # Which of the panel's are compared.

    @classmethod
    def of(cls, panel: Panel, set_aside: Mapping[str, str]) -> Contest | None:
        """None where no example has a value for all, or the metric has no better direction."""
        names, examples = panel.entrants, panel.compared
        if panel.higher_is_better is None or not examples.any():
            return None
        sign = 1 if panel.higher_is_better else -1
        estimates = {
            name: Estimate(sign * one.value, sign * one.resamples, one.totals)
            for name, one in zip(names, panel.paired(names, examples), strict=True)
        }
        order = sorted(names, key=lambda name: (-round(estimates[name].value, 10), name))
        values = dict(zip(order, sign * panel.per_example(order, examples), strict=True))
        aside = {name: set_aside[name] for name in order if name in set_aside}
        return cls({name: estimates[name] for name in order}, values, aside, panel, examples)

    @property
    def n(self) -> int:
        return int(self.examples.sum())

    @property
    def clusters(self) -> int:
        """The independent groups that the examples form."""
        return len(next(iter(self.estimates.values())).totals)

    @cached_property
    def candidates(self) -> list[str]:
        """The explainers that could be recommended, best first."""
        return [name for name in self.estimates if name not in self.set_aside]

    def with_role(self, *roles: str) -> list[str]:
        return [name for name, why in self.set_aside.items() if why in roles]

    @property
    def floor(self) -> float | None:
        """The score of the best floor, if one was run."""
        return next((self.estimates[name].value for name in self.with_role(FLOOR)), None)

    @property
    def level(self) -> float:
        """The chance of error for each candidate, so that all together stay within 5%."""
        return ALPHA / max(len(self.candidates), 2)

    def beats(self, first: str, second: str, level: float) -> bool:
        return p_greater(self.estimates[first], self.estimates[second]) <= level

    def unbeaten_by(self, name: str) -> list[str]:
        """The floors and controls that the explainer does not clearly beat."""
        hurdles = self.with_role(FLOOR, CONTROL)
        return [other for other in hurdles if not self.beats(name, other, self.level)]

    @cached_property
    def unbeaten(self) -> list[str]:
        """The floors and controls that not even the leading candidate clearly beats."""
        return self.unbeaten_by(self.candidates[0]) if self.candidates else []

    @cached_property
    def saturating(self) -> list[str]:
        """The leading candidates, if they get practically the same value on nearly every example.

        Any other candidate counts, and not only the second. Otherwise a further explainer that
        happened to come between the two would make a winner of the first.
        """
        alike = self.twins_of(self.candidates[0]) if self.candidates else []
        return [self.candidates[0], *alike] if alike else []

    def twins_of(self, name: str) -> list[str]:
        """The other methods that the metric cannot tell from it on nearly any example.

        Each pair is judged by itself, so a further explainer never takes a twin away. Two settings
        of one method are expected to agree, which says nothing against the metric.
        """

        def is_twin(other: str) -> bool:
            better = max(name, other, key=lambda one: self.estimates[one].value)
            way = 0.0 if self.floor is None else self.estimates[better].value - self.floor
            way = way if way > NEGLIGIBLE else float(np.ptp(self.values[better]))
            distances = np.abs(self.values[name] - self.values[other])
            return bool(np.mean(distances <= _PRACTICALLY * way + NEGLIGIBLE) >= _NEARLY_ALL)

        method, _ = split_settings(name)
        others = [one for one in self.candidates if split_settings(one)[0] != method]
        return [*filter(is_twin, others)] if self.clusters >= _FEWEST else []


def contest_on(board: Board, metric: str, checks: ExplainerChecks) -> Contest | None:
    """None for a metric that ranks no explainers."""
    column = board.columns[metric]
    if column.is_apart or column.higher_is_better is None:
        return None
    set_aside = {
        # Choosing the best of several maps by the metric itself lifts even random ones.
        **dict.fromkeys(column.tuned_on_test, "tuned on it"),
        **{name: f"the same as {first}" for name, first in _copies(column.rows).items()},
        **dict.fromkeys(checks.with_result("fail"), "failing the randomisation check"),
        **dict.fromkeys(checks.constant, "constant"),
        **board.roles,
    }
    panel, controls = column.panel, list(_control_metrics(board, metric))
    if controls:
        panel = Panel.of(pd.concat(map(plain, [column.rows, *(rows for _, _, rows in controls)])))
    return Contest.of(panel, set_aside | {name: role for name, role, _ in controls})


def _copies(rows: pd.DataFrame) -> dict[str, str]:
    """For each further name of the very same attributions, the shortest name that they have.

    Spelling out a default setting gives such a name. Its equal scores would pass for saturation.
    """
    keys = (
        distinct(rows, ["explainer", "attribution_key"])
        .groupby("explainer")["attribution_key"]
        .unique()
    )
    first: dict[frozenset[str], str] = {}
    shortest = {
        name: first.setdefault(frozenset(keys[name]), name)
        for name in sorted(keys.index, key=len)
        if pd.notna(keys[name]).all()
    }
    return {name: other for name, other in shortest.items() if name != other}


def _control_metrics(board: Board, metric: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The metrics that this one is compared with, each with a role and the rows of an explainer.

    Such a metric has this one's name and one more word, as `mrr_random` has. A ranking by absolute
    score has the same floor as the signed one.
    """
    column = board.columns[metric]
    has_floor = any(board.roles.get(name) == FLOOR for name in column.cells)
    for name, control in board.columns.items():
        stem, _, word = name.rpartition("_")
        role = FLOOR if word == _FLOOR_METRIC else CONTROL
        is_its_own = control.role == CONTROL and stem in (metric, metric.removesuffix("_abs"))
        if not is_its_own or control.fault or (role == FLOOR and has_floor):
            continue
        rows = control.rows[control.rows["explainer_role"] != CEILING]
        rows = rows.sort_values("value").drop_duplicates(["seed", "example_id"])
        if _reducer(rows) == _reducer(column.rows):
            has_floor = has_floor or role == FLOOR
            yield name, role, rows.assign(explainer=name)


def _reducer(rows: pd.DataFrame) -> str | None:
    return first_value(rows["reducer"][rows["value"].notna()])
