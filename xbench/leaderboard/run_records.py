"""What the records of runs add to their scores: the hardware, and the warnings that were given."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from xbench.leaderboard.frames import renamed, replaced
from xbench.store.schema import hardware_name
from xbench.store.shards import read_table


@dataclass(frozen=True)
class RunWarnings:
    """What one run said about one table, of which it had `n` examples."""

    run: str
    examples_key: str
    protocol_key: str
    n: int
    messages: list[str]


def read_settings(folders: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """What each run was asked to do, from the earliest on. An export may have withheld it."""
    runs = read_table(folders, "runs", ["run", "settings"]).sort_by("run").to_pylist()
    return {run["run"]: json.loads(run["settings"] or "{}") for run in runs}


def read_warnings(folders: Sequence[Path]) -> list[RunWarnings]:
    runs = read_table(folders, "runs", ["run", "warnings"]).sort_by("run").to_pylist()
    return [
        RunWarnings(run["run"], **table)
        for run in runs
        for table in json.loads(run["warnings"] or "[]")
    ]


def warnings_about(rows: pd.DataFrame, warnings: Sequence[RunWarnings]) -> list[str]:
    """Those of the runs that wrote a board's rows.

    Warnings count examples, so only the runs with the smallest sample that covers the rows are
    heard, or else those with the largest. A larger run may have been stopped early.
    """
    if not warnings:
        return []
    links = rows[["run", "examples_key", "protocol_key"]].drop_duplicates().to_numpy()
    writers = set(map(tuple, links))
    own = [one for one in warnings if (one.run, one.examples_key, one.protocol_key) in writers]
    sizes, stored = {one.n for one in own}, rows["example_id"].nunique()
    size = min((n for n in sizes if n >= stored), default=max(sizes, default=0))
    return list(dict.fromkeys(text for one in own if one.n == size for text in one.messages))


def with_hardware(scores: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """Format 1 stored the hardware only with the run, so take it from there."""
    if "hardware" not in scores:
        return scores
    lacking = scores["hardware"].isna() & scores["seconds"].notna()
    if not lacking.any():
        return scores
    names = {}
    for run in read_table(folders, "runs", ["run", "hardware"]).to_pylist():
        if machine := json.loads(run["hardware"] or "{}"):
            used = set(map(hardware_name, machine.get("workers") or [machine]))
            names[run["run"]] = " or ".join(sorted(used))
    of_run = renamed(scores["explained_in"], names.get)
    return scores.assign(hardware=replaced(scores["hardware"], lacking, of_run))
