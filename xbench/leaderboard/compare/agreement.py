"""`xbench agreement`: Kendall agreement between the attributions in results folders."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from xbench.errors import UsageError
from xbench.leaderboard.current import attributions_behind, examples_behind
from xbench.leaderboard.render.tables import Heading, Table, TableEntry, interval, number
from xbench.leaderboard.statistics.agreement import NAMES, Agreement, AgreementRule, agreements


def stored_agreements(
    scores: pd.DataFrame, folders: Sequence[Path], rule: AgreementRule
) -> list[Agreement]:
    """The agreements of the attributions behind `scores`, of which there must be some."""
    attributions = attributions_behind(scores, folders)
    if attributions.empty:
        raise UsageError(
            "These results hold no attributions; an export has scores only. "
            "Name a folder that `xbench run --out` wrote."
        )
    several = attributions.groupby(NAMES, dropna=False)["key"].nunique() > 1
    if several.any():
        raise UsageError(
            f"{several.idxmax()[NAMES.index('explainer')]} has different attributions under "
            "different protocols. Choose one with --protocol."
        )
    found = list(agreements(attributions, examples_behind(scores, folders), rule))
    if not found:
        same = ", ".join(name for name in NAMES if name != rule.column)
        raise UsageError(
            f"No two {rule.across} here have the same {same}. "
            "Run a second one, add its folder, or choose another --across."
        )
    return found


def agreement_tables(found: Sequence[Agreement]) -> list[Table]:
    return [_table(list(pairs)) for _, pairs in itertools.groupby(found, lambda one: one.common)]


def _table(pairs: list[Agreement]) -> Table:
    rows, notes = [], []
    for pair in pairs:
        name, tau = f"{pair.first} / {pair.second}", pair.tau
        score = (
            TableEntry(number(tau.value), interval(tau.interval))
            if tau
            else TableEntry("undefined")
        )
        counts = pair.n, sum(pair.reasons.values())
        rows.append([TableEntry(name), score, *(TableEntry(str(count)) for count in counts)])
        notes += [f"{name}: {count} undefined, as {why}." for why, count in pair.reasons.items()]
        if pair.n_other_target:
            notes.append(f"{name}: they explain different classes on {pair.n_other_target}.")
    rule, common = pairs[0].rule, pairs[0].common
    title = " · ".join(f"{name} {value}" for name, value in common.items())
    tau_heading = Heading("agreement", "95% interval", "agreement")
    headings = [Heading(rule.across), tau_heading, Heading("n"), Heading("undefined")]
    return Table(title, headings, rows, lead=[str(rule)], notes=notes)
