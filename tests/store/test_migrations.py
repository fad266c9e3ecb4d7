"""Shards of format 1 read as shards of today's format."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import xbench
from xbench.store.schema import SCHEMAS, VERSION_KEY
from xbench.store.series import Store
from xbench.store.shards import read_shard, read_table, shard_paths, write_shard

RELEASED = Path(__file__).parents[1] / "release" / "results"
ADDED = {
    "metric_key": None,
    "metric_role": None,
    "explainer_role": None,
    "explainer_version": 1,
    "model_change": None,
    "model_kind": None,
    "x_axis": None,
    "y_axis": None,
    **dict.fromkeys(["hardware", "constant", "truncated", "twin_agrees", "same_text"]),
}
REMOVED, KEPT = "share of the input removed", "share of the input kept"
DROP = "drop in probability"
FORMAT_1 = pa.schema(
    [field for field in SCHEMAS["scores"] if field.name not in ADDED], {VERSION_KEY: "1"}
)


def test_the_release_wrote_every_column_but_the_added_ones():
    assert pq.read_schema(shard_paths(RELEASED, "scores")[0]).equals(FORMAT_1)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({}, {}),
        ({"explainer": "random"}, {"explainer_role": "floor"}),
        ({"explainer": "Random"}, {"explainer_role": "floor"}),
        ({"explainer": "my.py:random"}, {}),
        ({"explainer": "random:mine"}, {}),
        ({"explainer": "best-of-random:candidates=3"}, {"explainer_role": "control"}),
        ({"explainer": "predicted-span"}, {"explainer_role": "control"}),
        ({"explainer": "ceiling"}, {"explainer_role": "ceiling"}),
        ({"model": "bert+bcos"}, {"model_change": "+bcos"}),
        ({"model": "bert+sst+bcos:b=2"}, {"model_change": "+bcos:b=2"}),
        ({"model": "./bcos"}, {}),
        ({"metric": "accuracy"}, {"metric_role": "model"}),
        ({"metric": "perplexity"}, {"metric_role": "model"}),
        ({"metric": "mrr_random"}, {"metric_role": "control"}),
        ({"metric": "comprehensiveness"}, {"x_axis": REMOVED, "y_axis": DROP}),
        ({"metric": "aopc_sufficiency"}, {"x_axis": KEPT, "y_axis": DROP}),
        ({"metric": "log_odds"}, {"x_axis": REMOVED, "y_axis": "change in log-probability"}),
        (
            {"metric": "plausibility_auc"},
            {"x_axis": "layer", "y_axis": "AUC against the rationale"},
        ),
    ],
)
def test_each_added_column_follows_from_the_old_names(tmp_path, stored, expected):
    plain, path = {"explainer": "ig", "model": "bert", "metric": "mrr"}, tmp_path / "old.parquet"
    write_shard(path, pa.Table.from_pylist([plain | stored, plain], FORMAT_1))
    assert read_shard(path, "scores").schema.equals(SCHEMAS["scores"])
    assert read_shard(path, "scores", list(ADDED)).to_pylist() == [ADDED | expected, ADDED]


def test_a_folder_of_both_formats_opens_and_its_files_stay_as_they_are(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "results")
    row = read_table([folder], "scores").to_pylist()[0]
    mine = {"explainer": "random", "explainer_role": None, "task": "new", "series": "new"}
    Store(folder).write("scores", "key", [row | mine | {"data_key": "new"}])
    before = {path: path.read_bytes() for path in folder.rglob("*.parquet")}

    roles = {
        (row["task"], row["explainer_role"])
        for row in xbench.load(folder).rows()
        if row["explainer"] == "random"
    }
    assert roles >= {("new", None), ("reviews.csv", "floor")}
    for table in SCHEMAS:
        assert read_table([folder], table).schema.equals(SCHEMAS[table])
    assert {path: path.read_bytes() for path in folder.rglob("*.parquet")} == before
