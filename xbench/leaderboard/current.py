"""Choosing the current rows of an append-only store, so that keys are never mixed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from xbench.errors import UsageError, unknown
from xbench.files import user_path
from xbench.leaderboard.frames import compact, distinct, kept, renamed, replaced
from xbench.leaderboard.names import (
    BOARD,
    HASHED_ID,
    ID_COLUMNS,
    NOT_FINITE,
    board_title,
    opaque_ids,
)
from xbench.leaderboard.run_records import read_settings
from xbench.leaderboard.spellings import KEY_COLUMNS, Spellings
from xbench.store.schema import FORCED, SCHEMAS, metric_id, sample_id
from xbench.store.shards import read_shards, read_table, shard_paths

# Within each scope, only the most recent version counts.
_VERSIONS = (
    (BOARD, ["data_key", "model_key", "protocol_key"], "other data, weights or scoring rules"),
    ([*BOARD, "explainer"], ["explainer_key"], "another version of the explainer"),
    ([*BOARD, "explainer", "seed"], ["key"], "another fit"),
)
_ROW = [*BOARD, "explainer", "seed", "metric", "example_id"]
# Rows that agree in these columns are kept, left out and renamed together.
_BLOCK = ["series", "run", *BOARD, "explainer", "metric", "metric_key", "sample"]
_OF_BLOCK = list(dict.fromkeys([*_BLOCK, *KEY_COLUMNS.values(), "key", "seed", "model_change"]))


def read_scores(
    folders: Sequence[Path], keys: Collection[str] | None, without: Collection[str] = ()
) -> pd.DataFrame:
    """Every stored score, or those under `keys`, outdated ones included, in compact form."""
    for folder in folders:
        if not shard_paths(folder, "scores"):
            problem = "holds no scores" if folder.is_dir() else "is not a folder"
            raise UsageError(f"{folder} {problem}. Name a folder that `xbench run --out` wrote.")
    columns = [name for name in SCHEMAS["scores"].names if name not in without]
    scores = compact(read_shards(folders, "scores", columns, keys), columns)
    # An infinity would turn every mean and comparison that it enters into nonsense.
    broken = ~np.isfinite(scores["value"])
    scores["reason"] = replaced(scores["reason"], broken & scores["reason"].isna(), NOT_FINITE)
    scores["value"] = scores["value"].mask(broken)
    for name in BOARD:  # pandas drops null keys from groups and joins without a word.
        scores[name] = replaced(scores[name], scores[name].isna(), "")
    return _with_matching_ids(scores)


def _with_matching_ids(scores: pd.DataFrame) -> pd.DataFrame:
    """Hash all ids of data that an export has hashed, or each example would count twice."""
    hashed = scores.loc[scores["example_id"].str.fullmatch(HASHED_ID, na=False), "data_key"]
    if hashed.empty:
        return scores
    mixed = scores["data_key"].isin(hashed.unique())
    return scores.assign(
        **{name: replaced(scores[name], mixed, opaque_ids(scores[name])) for name in ID_COLUMNS}
    )


def asked_for(
    scores: pd.DataFrame, only: Mapping[str, Collection[str]], whole: Collection[str]
) -> pd.DataFrame:
    """The rows of the given examples of each series, and all its rows of the `whole` samples."""
    wanted = [(series, example) for series, examples in only.items() for example in examples]
    is_wanted = pd.MultiIndex.from_frame(scores[["series", "example_id"]]).isin(wanted)
    return scores[is_wanted | (scores["series"].isin(list(only)) & scores["sample"].isin(whole))]


def current(
    scores: pd.DataFrame, folders: Sequence[Path], as_typed: bool = False
) -> tuple[pd.DataFrame, list[str], Spellings]:
    """The rows that count, a note on each thing that was left out, and the spellings shown.

    Each path gets its most recently used spelling, unless the names are to stay `as_typed`.
    """
    # Whole rows are slow to move, so the choice is made on one row from each block.
    block = scores.groupby(_BLOCK, dropna=False, sort=False).ngroup()
    blocks = distinct(scores[~block.duplicated()], _OF_BLOCK)
    blocks = _newest_first(blocks.set_index(block[blocks.index]), folders)
    spellings = Spellings(blocks[:0] if as_typed else blocks)
    blocks, notes = _latest_versions(spellings.applied(blocks))
    if not as_typed:
        spellings.join_by_content(blocks)
        blocks, more_notes = _latest_versions(spellings.applied(blocks))
        scores, notes = spellings.applied(scores), notes + more_notes

    counted = block.isin(blocks.index)
    retired = counted & _from_replaced_attributions(scores)
    if retired.any():
        rest = scores.loc[counted & ~retired, _ROW]
        gone = scores.loc[retired, _ROW].merge(rest, how="left", indicator=True)
        notes += _left_out(
            gone[gone["_merge"] == "left_only"], "scores of attributions that --force replaced"
        )

    sampled = blocks[
        blocks["sample"].notna() & blocks.index.isin(block[counted & ~retired].unique())
    ]
    outdated = sampled[~_is_latest(sampled, [*BOARD, "metric"], ["sample"], "sample_used")]
    for metric, own in outdated.groupby("metric"):
        notes += _left_out(own, f"{metric} computed on an earlier sample of examples")
    counted &= ~retired & ~block.isin(outdated.index)
    # Of several rows for one score, the one from the latest run counts.
    places = np.flatnonzero(counted)
    places = places[np.argsort(scores["run"].cat.codes.to_numpy()[places], kind="stable")]
    score = scores.groupby(_ROW, dropna=False, sort=False).ngroup().iloc[places]
    counted.iloc[places[score.duplicated(keep="last")]] = False
    return kept(scores, counted).reset_index(drop=True), notes, spellings


def _newest_first(blocks: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """Date each block's series, metric and sample by the last run that wrote or asked for it.

    A run that finds everything in the store writes no score, yet makes what it asked for current.
    """
    runs = read_table(folders, "runs", ["run", "series"]).sort_by("run").to_pylist()
    asked = {name: run["run"] for run in runs for name in run["series"] or ()}

    def last_use(ids: Iterable[str]) -> list[str]:
        return [max(run, asked.get(one, "")) for run, one in zip(blocks["run"], ids, strict=True)]

    series, metrics = blocks["series"], blocks["metric"]
    dated = blocks.assign(
        series_used=last_use(series),
        metric_used=last_use(map(metric_id, series, blocks["metric_key"].fillna(metrics))),
        sample_used=last_use(map(sample_id, series, metrics, blocks["sample"])),
    )
    return dated.sort_values(["series_used", "metric_used", "run"], ascending=False)


def _latest_versions(blocks: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    notes = []
    for scope, version, cause in _VERSIONS:
        if not (latest := _is_latest(blocks, scope, version, "series_used")).all():
            notes += _left_out(blocks[~latest], f"earlier scores from {cause}")
            blocks = blocks[latest]
    if (latest := _is_latest(blocks, [*BOARD, "metric"], ["metric_key"], "metric_used")).all():
        return blocks, notes
    for metric, own in blocks[~latest].groupby("metric"):
        notes += _left_out(own, f"earlier scores from another version of {metric}")
    return blocks[latest], notes


def select(scores: pd.DataFrame, names: Mapping[str, Collection[str] | None]) -> pd.DataFrame:
    """The rows that have one of the given names in each column."""
    for column, wanted in names.items():
        for name in wanted or ():
            if not is_named(scores, column, [name]).any():
                raise unknown(column, name, set(scores[column].unique()))
        if wanted:
            scores = kept(scores, is_named(scores, column, wanted))
    return scores


def is_named(scores: pd.DataFrame, column: str, wanted: Collection[str]) -> pd.Series:
    """Which rows have one of the names. The name of a group of tasks stands for its subsets."""
    named = scores[column].isin(list(wanted))
    if column != "task":
        return named
    groups = renamed(scores["task"], lambda task: task.rsplit("/", 1)[0])
    return named | (scores["subsets"].notna() & groups.isin(list(wanted)))


def attributions_behind(scores: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """The attributions that the scores were computed from, under the scores' names."""
    return _behind(scores, folders, "attributions", "attribution_key", ["explainer", "seed"])


def examples_behind(scores: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """The texts and tokens that the scores were computed on."""
    return _behind(scores, folders, "examples", "examples_key", [])


def data_files(folders: Sequence[Path], output_folder: Path) -> Iterator[Path]:
    """The files that results consist of or were computed from, which no output may replace.

    Exports and format-1 runs do not record their files. For them, a file in `output_folder` counts
    if it has the same base name as a task.
    """
    files = {run: settings.get("files") for run, settings in read_settings(folders).items()}
    yield from {Path(name) for names in files.values() for name in names or ()}
    stored = compact(read_shards(folders, "scores", ["task", "run"], None), ["task", "run"])
    for task, run in distinct(stored, ["task", "run"]).dropna().to_numpy():
        yield user_path(task)
        if files.get(run) is None:
            yield output_folder / PureWindowsPath(task).name
    for folder in folders:
        yield from (*folder.glob("*/*.parquet"), *folder.glob("plans/*.json"))


def _behind(
    scores: pd.DataFrame, folders: Sequence[Path], table: str, link: str, extra_names: list[str]
) -> pd.DataFrame:
    names = ["task", "split", "model", *extra_names]
    wanted = distinct(scores, [*names, link, "example_id"]).dropna(subset=link)
    stored = read_table(folders, table, keys=wanted[link].unique()).to_pandas()
    # One key can be filed under several names, and any of its copies will do.
    latest = stored.sort_values("run").drop_duplicates(["key", "example_id"], keep="last")
    rows = wanted.rename(columns={link: "key"}).merge(
        latest.drop(columns=names), on=["key", "example_id"]
    )
    return rows[stored.columns].sort_values([*names, "example_id"], ignore_index=True)


def _from_replaced_attributions(scores: pd.DataFrame) -> pd.Series:
    is_forced = scores["explained_in"].str.endswith(FORCED, na=False)
    if not is_forced.any():
        return is_forced
    order = scores["explained_in"].cat.codes
    forced = order.where(is_forced, -1)
    latest = forced.groupby([scores["attribution_key"], scores["example_id"]]).transform("max")
    return (order >= 0) & (order < latest)


def _is_latest(rows: pd.DataFrame, scope: list[str], version: list[str], date: str) -> np.ndarray:
    """There are few rows, on which plain lists are much faster than a join."""

    def cells(names: list[str]) -> list[tuple[Any, ...]]:
        columns = (rows[name].to_numpy(object, na_value="") for name in names)
        return list(zip(*columns, strict=True))

    scopes, versions = cells(scope), cells(version)
    by_date = sorted(zip(cells([date]), versions, scopes, strict=True), key=lambda one: one[:2])
    latest = {within: own for _, own, within in by_date}
    pairs = zip(scopes, versions, strict=True)
    return np.array([latest[within] == own for within, own in pairs], dtype=bool)


def _left_out(rows: pd.DataFrame, what: str) -> list[str]:
    return [
        f"{board_title(*board)}: left out {what} ({', '.join(sorted(set(group['explainer'])))})."
        for board, group in rows.groupby(BOARD)
    ]
