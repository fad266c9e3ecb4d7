"""Copying scores without the user's text, to publish them or to commit them as a baseline."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.leaderboard.current import attributions_behind, examples_behind
from xbench.leaderboard.names import FAULTS, with_opaque_ids
from xbench.store.plans import FOLDER as PLANS
from xbench.store.plans import Planned, read_plans, write_plan
from xbench.store.schema import SCHEMAS, sample_id
from xbench.store.shards import read_table, write_shard

NAMES = ["task", "split", "model", "protocol", "explainer"]
WITHHELD = "the reason was not exported"

# Lets a later export replace this one, and nothing else.
_MARKER = "EXPORT.txt"
# A path that leaves the project can start a name, or a setting's value.
_ROOT = r"(?:~|\.\.|[A-Za-z]:)?[/\\]"
_FOLDER_BEFORE_SETTINGS = r"(?![^/\\]*:[^/\\]*=)[^/\\]*[/\\]"
_FOLDERS = re.compile(
    rf"(?:^{_ROOT}(?:{_FOLDER_BEFORE_SETTINGS})*|(?<==){_ROOT}(?:[^=,]*[/\\])?)(?=[^/\\])"
)


def without_folders(scores: pd.DataFrame) -> pd.DataFrame:
    """Shorten /home/ann/model to model, which also lets a baseline move between machines."""

    def shortened(names: pd.Series) -> pd.Series:
        short = {name: short_name(name) for name in names.unique()}
        uses = Counter(short.values())
        clashes = {name for name in short if uses[short[name]] > 1 and short[name] != name}
        return names.map(short | {one: f"{short[one]}-{content_key(one)[:6]}" for one in clashes})

    return scores.assign(**{column: shortened(scores[column]) for column in NAMES})


def short_name(name: str) -> str:
    return _FOLDERS.sub("", name)


def export(
    scores: pd.DataFrame,
    folders: Sequence[Path],
    output: Path,
    public_data: bool = False,
    with_text: bool = False,
) -> None:
    """Write `scores` and their provenance, and only `with_text` the tables of text and tokens.

    `output` may be one of `folders`, which adds the others' scores to an earlier export.
    """
    texts = {
        table: read(scores, folders)
        for table, read in (("examples", examples_behind), ("attributions", attributions_behind))
        if with_text
    }
    scores, public_data = without_folders(scores), public_data or with_text
    # A plan names other tasks than those exported, and its reasons are free text.
    plans = read_plans(folders) if public_data else {}
    if not public_data:
        # An id can be the text itself, and a reason can quote it.
        reasons = scores["reason"].map(_withheld, na_action="ignore").astype("str")
        scores = with_opaque_ids(scores).assign(reason=reasons)
    series, writers = set(scores["series"].unique()), set(scores["run"].unique())
    samples = scores[["series", "metric", "sample"]].dropna().drop_duplicates()
    series.update(sample_id(*one) for one in samples.to_numpy())
    runs = {
        # The settings hold class names and whatever was typed on the command line.
        run["run"]: run
        | {"settings": _public(run["settings"]) if public_data else None, "series": sorted(used)}
        for run in read_table(folders, "runs").to_pylist()
        if (used := series.intersection(run["series"] or ())) or run["run"] in writers
    }
    try:
        _refuse_to_overwrite(output)
        output = output.resolve()
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=output.parent) as scratch:
            new = Path(scratch, "new")
            _write(new, scores, list(runs.values()), texts)
            for suite, plan in plans.items():
                write_plan(new, suite, [Planned(**_shortened(asdict(one))) for one in plan])
            if output.exists():
                output.rename(Path(scratch, "old"))
            new.rename(output)
    except OSError as error:
        raise UsageError(
            f"Cannot write {output}: {error.strerror}. Choose another --output."
        ) from error


def _withheld(reason: str) -> str:
    """A fault must still read as one, as the gate never excuses it."""
    return next((fault for fault in FAULTS if reason.startswith(fault)), WITHHELD)


def _public(settings: str | None) -> str | None:
    return settings and json.dumps(_shortened(json.loads(settings)))


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {short_name(key): _shortened(one) for key, one in value.items()}
    if isinstance(value, list):
        return [*map(_shortened, value)]
    return short_name(value) if isinstance(value, str) else value


def _write(
    folder: Path, scores: pd.DataFrame, runs: list[dict], texts: dict[str, pd.DataFrame]
) -> None:
    def write(table: str, name: str, rows: pd.DataFrame) -> None:
        shard = pa.Table.from_pandas(rows, SCHEMAS[table], preserve_index=False)
        shard = shard.replace_schema_metadata(SCHEMAS[table].metadata)
        write_shard(folder / table / f"{name}-export.parquet", shard)

    # Few files read quickly, and one for each task lets a task be added without changing the rest.
    for task, rows in scores.sort_values(["series", "metric", "example_id"]).groupby("task"):
        write("scores", content_key(task), rows)
    for table, stored in texts.items():
        for key, rows in stored.groupby("key"):
            short = {name: rows[name].map(short_name) for name in NAMES if name in rows}
            write(table, str(key), rows.assign(**short))
    write_shard(folder / "runs" / "export.parquet", pa.Table.from_pylist(runs, SCHEMAS["runs"]))
    content = "with" if texts else "without"
    (folder / _MARKER).write_text(f"Scores written by `xbench export results`, {content} text.\n")


def _refuse_to_overwrite(output: Path) -> None:
    files = [Path(folder, name) for folder, _, names in os.walk(output) for name in names]
    strangers = [
        path
        for path in files
        if path.name != _MARKER
        and not path.name.endswith("export.parquet")
        and (path.parent, path.suffix) != (output / PLANS, ".json")
    ]
    if output.is_file() or strangers or (files and not (output / _MARKER).exists()):
        raise UsageError(
            f"{output} holds something other than an earlier export. Choose a new --output folder."
        )
