"""One explainer's scores on one metric, held against the baseline's."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from xbench.leaderboard.check.rules import CheckRules
from xbench.leaderboard.check.verdict import CheckStatus, ScoreChange
from xbench.leaderboard.frames import distinct
from xbench.leaderboard.names import APART, CEILING, FAULTS, FLOOR, opaque_ids
from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE, estimate, p_greater
from xbench.leaderboard.statistics.panel import Panel
from xbench.store.schema import METRIC_FAILED

EXAMPLES_NAMED = 3
CELL = ["explainer", "metric"]  # What one finding is about, on one board.
# Scores are comparable only where these keys are equal.
_MUST_MATCH = {
    "data_key": "data",
    "protocol_key": "protocol or the scoring",
    "metric_key": "metric",
}


@dataclass(frozen=True)
class Judgement:
    """One reason to fail a check.

    If it has a p-value, it counts only if that is significant among all the gate's tests.
    """

    status: CheckStatus
    message: str
    moved_most: list[ScoreChange] = field(default_factory=list)
    p_value: float | None = None


def changed_cells(old: pd.DataFrame, new: pd.DataFrame, rules: CheckRules) -> set[tuple[str, str]]:
    """On one board, each explainer and metric that `compare` or `broken` could object to.

    Most of a large store is as it was, and whole columns show that far faster than cells do.
    """
    row, same = [*CELL, "seed", "match"], [*_MUST_MATCH, "model_key", "sample", "explainer_version"]
    columns = [*row, *same, "value"]
    both = old[columns].merge(new[columns], "left", row, suffixes=("_old", ""), indicator=True)
    is_changed = (both["_merge"] == "left_only") | bool(rules.paired)
    for name in [*same, "value"]:
        before, after = both[f"{name}_old"], both[name]
        is_near = before == after
        if name == "value":
            least = min([rules.tolerance_for(""), *rules.tolerances.values()])
            is_near = (before - after).abs() <= least
        is_changed |= ~(is_near | (before.isna() & after.isna()))
    failed = new[new["reason"].str.startswith(FAULTS, na=False)]
    return {
        (*one,) for rows in (both[is_changed], failed) for one in distinct(rows, CELL).to_numpy()
    }


def compare(old: pd.DataFrame, new: pd.DataFrame, rules: CheckRules) -> list[Judgement]:
    """The reasons why the `new` scores may be worse than the `old` ones, if there are any.

    Rows are matched on `seed` and `match`, the example id as an export would write it.
    """
    if new.empty:
        return [Judgement("missing", "the baseline has it, and these results do not.")]
    before, after = old.iloc[0], new.iloc[0]
    retrained = differ(old, new, "model_key")
    # After either of these changes every score moves a little, so only means can be compared.
    all_moved = retrained or differ(old, new, "explainer_version")
    for key, what in _MUST_MATCH.items():
        if differ(old, new, key):
            return [Judgement("not comparable", f"the {what} changed. Renew the baseline.")]
    # A retrained model chooses other SeqPG pairs, and the paired test allows for that noise.
    if not retrained and differ(old, new, "sample"):
        message = "it depends on which examples were run, and they changed. Use the same --limit."
        return [Judgement("not comparable", message)]

    both = old.merge(new, "left", ["seed", "match"], suffixes=("_old", ""), indicator=True)
    if len(absent := both[both["_merge"] == "left_only"]):
        named = _some(absent["example_id_old"] + " with seed " + absent["seed"].astype(str))
        return [Judgement("missing", f"{len(absent)} of {len(both)} scores are absent: {named}.")]

    outcomes = _newly_undefined(both, all_moved)
    defined = both.dropna(subset=["value_old", "value"])
    if defined.empty or pd.isna(before["higher_is_better"]):
        return outcomes
    tolerance = rules.tolerance_for(after["metric"])
    sign = 1 if before["higher_is_better"] else -1
    defined = defined.assign(worse_by=sign * (defined["value_old"] - defined["value"]))
    if not (all_moved or rules.paired):
        return outcomes + _by_example(defined, tolerance, rules.outliers)
    # The floor and the ceiling move with the model, but are nobody's explanation.
    if after["explainer_role"] in (FLOOR, CEILING) and after["metric_role"] not in APART:
        return outcomes
    return [*outcomes, _by_paired_test(defined, tolerance, sign)]


def broken(rows: pd.DataFrame) -> list[Judgement]:
    """The failures that no baseline excuses, since it may well hold the same ones.

    An explainer may fail on a few odd examples. A metric may not, and nor may all scores be lost.
    """
    reasons = rows["reason"].dropna()
    fatal = reasons[
        reasons.str.startswith(METRIC_FAILED if rows["value"].notna().any() else FAULTS)
    ]
    if fatal.empty:
        return []
    message = f"{len(fatal)} of {len(rows)} scores are undefined ({_some(fatal)})."
    return [Judgement("undefined", message)]


def differ(old: pd.DataFrame, new: pd.DataFrame, column: str) -> bool:
    return set(old[column].dropna().unique()) != set(new[column].dropna().unique())


def compare_claim(
    claimed: pd.DataFrame, recomputed: pd.DataFrame, rules: CheckRules
) -> tuple[CheckStatus, str, list[ScoreChange]]:
    """Whether claimed scores equal those of the examples that were computed again."""
    if differ(claimed, recomputed, "metric_key"):
        return "not comparable", "the metric changed between the claim and the recomputation.", []
    for key, what in (("data_key", "data"), ("model_key", "weights"), ("protocol_key", "rules")):
        if differ(claimed, recomputed, key):
            return "not comparable", f"it was computed with other {what}.", []
    both = recomputed.merge(claimed, "left", ["seed", "match"], suffixes=("", "_old"))
    if len(absent := both[both["example_id_old"].isna()]):
        return "missing", f"the claim leaves out examples: {_some(absent['example_id'])}.", []
    if len(lost := both[both["value"].isna() != both["value_old"].isna()]):
        return "undefined", f"only one side has a value for: {_some(lost['example_id'])}.", []
    if failures := broken(recomputed):
        return failures[0].status, failures[0].message, []
    both = both.assign(**{name: opaque_ids(both[name]) for name in ("group", "group_old")})
    for column in ("higher_is_better", "reducer", "group", "selected_on"):
        if not both[column].astype("str").equals(both[f"{column}_old"].astype("str")):
            return "differs", f"the claim has another `{column}`.", []
    distance = (both["value"] - both["value_old"]).abs()
    pooled = both[both["parts"].notna() | both["parts_old"].notna()]
    of_parts = pd.Series(map(_distance, pooled["parts_old"], pooled["parts"]), pooled.index, float)
    both = both.assign(worse_by=np.maximum(distance, of_parts.reindex(both.index, fill_value=0)))
    tolerance = rules.tolerance_for(both["metric"].iloc[0])
    differing = both[both["worse_by"] > tolerance + NEGLIGIBLE]
    if len(differing) / len(both) > rules.outliers:
        message = f"{len(differing)} of {len(both)} scores differ by more than {tolerance:g}."
        return "differs", message, _moved_most(differing)
    return "passed", f"{len(both) - len(differing)} of {len(both)} recomputed scores agree.", []


def _distance(claimed: np.ndarray | None, found: np.ndarray | None) -> float:
    """The largest difference between the parts that two pooled scores are made from."""
    if claimed is None or found is None or len(claimed) != len(found):
        return np.inf
    return float(np.abs(claimed - found).max(initial=0))


def _newly_undefined(both: pd.DataFrame, all_moved: bool) -> list[Judgement]:
    had, has = both["value_old"].notna(), both["value"].notna()
    lost = both[had & ~has]
    if lost.empty:
        return []
    message = (
        f"{len(lost)} of {had.sum()} scores are newly undefined ({_some(lost['reason'])}): "
        f"{_some(lost['example_id'])}."
    )
    if not all_moved or not has.any() or lost["reason"].str.startswith(FAULTS).any():
        return [Judgement("undefined", message)]
    # A flipped prediction makes plausibility undefined, so only a clear loss of coverage fails.
    flags = np.array([had, has], dtype=float)
    examples, _ = pd.factorize(both["match"], sort=True)
    before, after = estimate(flags[..., None], np.ones_like(flags), examples)
    return [Judgement("undefined", message, p_value=p_greater(before, after, alarm=True))]


def _by_example(rows: pd.DataFrame, tolerance: float, outliers: float) -> list[Judgement]:
    limit = tolerance + NEGLIGIBLE
    worse = rows[rows["worse_by"] > limit]
    if len(worse) / len(rows) <= outliers and rows["worse_by"].mean() <= limit:
        return []
    message = (
        f"{len(worse)} of {len(rows)} scores are worse by more than {tolerance:g}; "
        f"the mean went from {rows['value_old'].mean():.4f} to {rows['value'].mean():.4f}."
    )
    return [Judgement("regressed", message, _moved_most(worse))]


def _by_paired_test(rows: pd.DataFrame, tolerance: float, sign: int) -> Judgement:
    old = rows.assign(explainer="old", value=rows["value_old"], parts=rows["parts_old"])
    panel = Panel.of(pd.concat([old, rows.assign(explainer="new")]))
    before, after = panel.paired(["old", "new"], panel.shared)
    larger_if_worse, smaller = (before, after) if sign > 0 else (after, before)
    p_value = p_greater(larger_if_worse, smaller, margin=tolerance, alarm=True)
    # The t test gives 0 where all examples drop alike, but no sample is that sure.
    test = "paired test" + f", p = {p_value:.2g}" * bool(p_value)
    message = (
        f"it went from {before.value:.4f} to {after.value:.4f} on the same "
        f"{len(panel.examples)} examples ({test})."
    )
    # A pooled score is the same in every row, so no example stands out.
    moves = _moved_most(rows[(rows["worse_by"] > NEGLIGIBLE) & (rows["reducer"] == "mean")])
    return Judgement("regressed", message, moves, p_value)


def _moved_most(rows: pd.DataFrame) -> list[ScoreChange]:
    worst = rows.nlargest(EXAMPLES_NAMED, "worse_by")[["example_id", "seed", "value_old", "value"]]
    return [ScoreChange(*row) for row in worst.itertuples(index=False)]


def _some(names: pd.Series) -> str:
    distinct = names.unique()
    return ", ".join(distinct[:EXAMPLES_NAMED]) + " and more" * (len(distinct) > EXAMPLES_NAMED)
