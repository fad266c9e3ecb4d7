"""Choosing the current rows of an append-only store, so that keys are never mixed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from xbench.errors import UsageError, unknown
from xbench.leaderboard.names import BOARD, HASHED_ID, NOT_FINITE, board_title, with_opaque_ids
from xbench.store.schema import FORCED, sample_id
from xbench.store.shards import read_table, shard_paths

# Within each scope, only the most recent version counts.
_VERSIONS = (
    (BOARD, ["data_key", "model_key", "protocol_key"], "other data, weights or scoring rules"),
    ([*BOARD, "explainer"], ["explainer_key"], "another version of the explainer"),
    ([*BOARD, "explainer", "seed"], ["key"], "another fit"),
)
_ROW = [*BOARD, "explainer", "seed", "metric", "example_id"]


def read_scores(folders: Sequence[Path], keys: Collection[str] | None = None) -> pd.DataFrame:
    """Every stored score, or those under `keys`, outdated ones included."""
    for folder in folders:
        if not shard_paths(folder, "scores"):
            problem = "holds no scores" if folder.is_dir() else "is not a folder"
            raise UsageError(f"{folder} {problem}. Name a folder that `xbench run --out` wrote.")
    scores = read_table(folders, "scores", keys=keys).combine_chunks().to_pandas(use_threads=False)
    # An infinity would turn every mean and comparison that it enters into nonsense.
    broken = ~np.isfinite(scores["value"])
    scores.loc[broken & scores["reason"].isna(), "reason"] = NOT_FINITE
    scores.loc[broken, "value"] = np.nan
    # pandas drops null keys from groups and joins without a word.
    return _with_matching_ids(scores.fillna(dict.fromkeys(BOARD, "")))


def _with_matching_ids(scores: pd.DataFrame) -> pd.DataFrame:
    """Beside an export with hashed ids, an example would otherwise count under both of its ids."""
    hashed = scores.loc[scores["example_id"].str.fullmatch(HASHED_ID), "task"]
    if hashed.empty:
        return scores
    mixed = scores["task"].isin(hashed.unique())
    return pd.concat([scores[~mixed], with_opaque_ids(scores[mixed])]).sort_index()


def asked_for(scores: pd.DataFrame, only: Mapping[str, Collection[str]]) -> pd.DataFrame:
    """The rows of the given examples of each series."""
    wanted = [(series, example) for series, examples in only.items() for example in examples]
    return scores[pd.MultiIndex.from_frame(scores[["series", "example_id"]]).isin(wanted)]


def current(scores: pd.DataFrame, folders: Sequence[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The rows that count, and a note on each thing that was left out."""
    # Whole rows are slow to move, so the choice is made on as few rows and columns as will do.
    written = scores.loc[scores[["series", "run"]].drop_duplicates().index]
    series = written.sort_values("run").drop_duplicates("series", keep="last")
    asked = _last_asked_for(folders)
    series = _as_of(series, series["series"], asked)
    notes = []
    for scope, version, cause in _VERSIONS:
        latest = _is_latest(series, scope, version)
        notes += _left_out(series[~latest], f"earlier scores from {cause}")
        series = series[latest]
    counted = scores["series"].isin(series["series"])
    replaced = counted & _from_replaced_attributions(scores)
    rows = scores.loc[counted & ~replaced, [*_ROW, "series", "sample", "run"]]
    if replaced.any():
        gone = scores.loc[replaced, _ROW].merge(rows[_ROW], how="left", indicator=True)
        notes += _left_out(
            gone[gone["_merge"] == "left_only"], "scores of attributions that --force replaced"
        )

    sampled = rows[rows["sample"].notna()]
    sampled = _as_of(
        sampled, map(sample_id, *(sampled[c] for c in ("series", "metric", "sample"))), asked
    )
    outdated = sampled[~_is_latest(sampled, [*BOARD, "metric"], ["sample"])]
    for metric, own in outdated.groupby("metric"):
        notes += _left_out(own, f"{metric} computed on an earlier sample of examples")
    rows = rows.drop(outdated.index).sort_values("run", kind="stable")
    kept = rows.index[~rows.duplicated(_ROW, keep="last")]
    return scores[scores.index.isin(kept)].reset_index(drop=True), notes


def select(scores: pd.DataFrame, names: Mapping[str, Collection[str] | None]) -> pd.DataFrame:
    """The rows that have one of the given names in each column."""
    for column, wanted in names.items():
        for name in wanted or ():
            if not is_named(scores, column, [name]).any():
                raise unknown(column, name, set(scores[column].unique()))
        if wanted:
            scores = scores[is_named(scores, column, wanted)]
    return scores


def is_named(scores: pd.DataFrame, column: str, wanted: Collection[str]) -> pd.Series:
    """A group's name stands for its subsets."""
    named = scores[column].isin(list(wanted))
    if column != "task":
        return named
    groups = scores["task"].str.replace("/[^/]*$", "", regex=True)
    return named | (scores["subsets"].notna() & groups.isin(list(wanted)))


def attributions_behind(scores: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """The attributions that the scores were computed from, under the scores' names."""
    return _behind(scores, folders, "attributions", "attribution_key", ["explainer", "seed"])


def examples_behind(scores: pd.DataFrame, folders: Sequence[Path]) -> pd.DataFrame:
    """The texts and tokens that the scores were computed on."""
    return _behind(scores, folders, "examples", "examples_key", [])


def _behind(
    scores: pd.DataFrame, folders: Sequence[Path], table: str, link: str, extra_names: list[str]
) -> pd.DataFrame:
    names = ["task", "split", "model", *extra_names]
    wanted = scores[[*names, link, "example_id"]].dropna(subset=link).drop_duplicates()
    stored = read_table(folders, table, keys=wanted[link].unique()).to_pandas()
    # One key can be filed under several names, and any of its copies will do.
    latest = stored.sort_values("run").drop_duplicates(["key", "example_id"], keep="last")
    rows = wanted.rename(columns={link: "key"}).merge(
        latest.drop(columns=names), on=["key", "example_id"]
    )
    return rows[stored.columns].sort_values([*names, "example_id"], ignore_index=True)


def _from_replaced_attributions(scores: pd.DataFrame) -> pd.Series:
    order = pd.Series(pd.factorize(scores["explained_in"], sort=True)[0], scores.index)
    forced = order.where(scores["explained_in"].str.endswith(FORCED, na=False), -1)
    latest = forced.groupby([scores["attribution_key"], scores["example_id"]]).transform("max")
    return (order >= 0) & (order < latest)


def _last_asked_for(folders: Sequence[Path]) -> dict[str, str]:
    """A run that finds everything in the store writes no score, yet makes its series current."""
    runs = read_table(folders, "runs", ["run", "series"]).sort_by("run").to_pylist()
    return {name: run["run"] for run in runs for name in run["series"] or ()}


def _as_of(rows: pd.DataFrame, names: Iterable[str], asked: Mapping[str, str]) -> pd.DataFrame:
    """The rows, dated by the last run that wrote them or asked for them."""
    dated = zip(rows["run"], names, strict=True)
    return rows.assign(run=[max(run, asked.get(name, "")) for run, name in dated])


def _is_latest(rows: pd.DataFrame, scope: list[str], version: list[str]) -> np.ndarray:
    latest = rows.sort_values(["run", *version]).drop_duplicates(scope, keep="last")
    columns = scope + version
    matched = rows[columns].merge(latest[columns], how="left", indicator=True)
    return (matched["_merge"] == "both").to_numpy()


def _left_out(rows: pd.DataFrame, what: str) -> list[str]:
    return [
        f"{board_title(*board)}: left out {what} ({', '.join(sorted(set(group['explainer'])))})."
        for board, group in rows.groupby(BOARD)
    ]
