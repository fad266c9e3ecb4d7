"""Copying scores without the user's text, to publish them or to commit them as a baseline."""

from __future__ import annotations

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from filelock import FileLock

from xbench.console import note
from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.leaderboard.current import attributions_behind, examples_behind
from xbench.leaderboard.frames import distinct, grouped, renamed
from xbench.leaderboard.names import FAULTS, with_opaque_ids
from xbench.leaderboard.spellings import short_name, without_folders
from xbench.store.plans import FOLDER as PLANS
from xbench.store.plans import Planned, read_plans, write_plan
from xbench.store.schema import SCHEMAS, metric_id, sample_id
from xbench.store.shards import read_table, write_shard

WITHHELD = "the reason was not exported"
WITHHELD_WARNINGS = "There were warnings, which only an export with --public-data keeps."

# Lets a later export replace this one, and nothing else.
_MARKER = "EXPORT.txt"
_NAMES = ["task", "split", "model", "explainer"]
# What file managers leave in any folder that they show.
_CLUTTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*", re.IGNORECASE)
_SCRATCH = ".export-"


def export(
    scores: pd.DataFrame,
    folders: Sequence[Path],
    output: Path,
    public_data: bool = False,
    with_text: bool = False,
) -> None:
    """Write `scores` and the records of their runs. `with_text` adds texts and attributions.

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
        scores = with_opaque_ids(scores).assign(reason=renamed(scores["reason"], _withheld))
    series, writers = set(scores["series"].unique()), set(scores["run"].unique())
    samples = distinct(scores, ["series", "metric", "sample"]).dropna()
    series.update(sample_id(*one) for one in samples.to_numpy())
    versions = distinct(scores, ["series", "metric", "metric_key"])
    series.update(
        map(metric_id, versions["series"], versions["metric_key"].fillna(versions["metric"]))
    )
    tables = set(scores["examples_key"].unique())
    runs = {
        # The settings hold class names and whatever was typed on the command line.
        run["run"]: run
        | {"settings": _public(run["settings"]) if public_data else None, "series": sorted(used)}
        | {"warnings": _exported_warnings(run["warnings"], tables, public_data)}
        for run in read_table(folders, "runs").to_pylist()
        if (used := series.intersection(run["series"] or ())) or run["run"] in writers
    }
    try:
        _refuse_to_overwrite(output)
        with _replacing(output.resolve()) as new:
            _write(new, scores, list(runs.values()), texts)
            for suite, plan in plans.items():
                write_plan(new, suite, [Planned(**_shortened(asdict(one))) for one in plan])
    except OSError as error:
        raise UsageError(
            f"Cannot write {output}: {error.strerror}. Choose another --output."
        ) from error


@contextmanager
def _replacing(output: Path) -> Iterator[Path]:
    """Yield a new folder that takes the place of `output` once it is complete."""
    output.parent.mkdir(parents=True, exist_ok=True)
    for abandoned in output.parent.glob(f"{_SCRATCH}*"):
        _clean_up(abandoned, output)
    scratch = output.with_name(_scratch_prefix(output) + uuid.uuid4().hex[:8])
    try:
        with FileLock(scratch / "lock"):
            yield scratch / "new"
            if output.exists():
                output.rename(scratch / "old")
            (scratch / "new").rename(output)
    finally:
        _clean_up(scratch, output)


def _scratch_prefix(output: Path) -> str:
    return f"{_SCRATCH}{content_key(output.name)[:8]}-"


def _clean_up(scratch: Path, output: Path) -> None:
    """Remove an export's scratch folder, unless that export still runs and holds its lock."""
    with suppress(OSError):  # Includes the lock's timeout.
        if not {*os.listdir(scratch)} <= {"lock", "new", "old"}:
            return
        with FileLock(scratch / "lock", timeout=0):
            # Between the two renames, `old` is the only copy of the earlier export.
            if (scratch / "old").exists() and (scratch / "new").exists():
                if not scratch.name.startswith(_scratch_prefix(output)):
                    note(
                        f"An interrupted export left {scratch / 'old'}. Move it back or delete it."
                    )
                    return
                if not output.exists():
                    (scratch / "old").rename(output)
        shutil.rmtree(scratch)


def _withheld(reason: str) -> str:
    """A fault must still read as one, as the gate never excuses it."""
    return next((fault for fault in FAULTS if reason.startswith(fault)), WITHHELD)


def _public(settings: str | None) -> str | None:
    """A run's settings without the folders of the machine that it ran on."""
    kept = {name: value for name, value in json.loads(settings or "{}").items() if name != "files"}
    return settings and json.dumps(_shortened(kept))


def _exported_warnings(warnings: str | None, tables: set[str], public_data: bool) -> str | None:
    """Those about the exported tables. A warning may name the user's files, classes or rows."""

    def exported(messages: list[str]) -> list[str]:
        if messages and not public_data:
            return [WITHHELD_WARNINGS]
        return [" ".join(map(short_name, message.split(" "))) for message in messages]

    own = (one for one in json.loads(warnings or "[]") if one["examples_key"] in tables)
    return warnings and json.dumps([one | {"messages": exported(one["messages"])} for one in own])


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
        write_shard(folder / table / f"{name}-export.parquet", shard, small=True)

    # Few files read quickly, and one for each task lets a task be added without changing the rest.
    for (task,), rows in grouped(scores, ["task"]):
        write("scores", content_key(task), rows.sort_values(["series", "metric", "example_id"]))
    for table, stored in texts.items():
        for key, rows in stored.groupby("key"):
            short = {name: rows[name].map(short_name) for name in _NAMES if name in rows}
            write(table, str(key), rows.assign(**short))
    write_shard(folder / "runs" / "export.parquet", pa.Table.from_pylist(runs, SCHEMAS["runs"]))
    content = "with" if texts else "without"
    (folder / _MARKER).write_text(f"Scores written by `xbench export results`, {content} text.\n")


def _refuse_to_overwrite(output: Path) -> None:
    found = [Path(folder, name) for folder, _, names in os.walk(output) for name in names]
    files = sorted(path for path in found if not _CLUTTER.fullmatch(path.name))
    is_export = (output / _MARKER).exists()
    strangers = [
        path
        for path in ([output] if output.is_file() else files)
        if not (is_export and _is_exported(path, output))
    ]
    if strangers:
        raise UsageError(
            f"{output} holds something other than an earlier export: {strangers[0]}"
            f"{' and more' * (len(strangers) > 1)}. Move that, or choose a new --output folder."
        )


def _is_exported(path: Path, output: Path) -> bool:
    is_plan = (path.parent, path.suffix) == (output / PLANS, ".json")
    return is_plan or path.name == _MARKER or path.name.endswith("export.parquet")
