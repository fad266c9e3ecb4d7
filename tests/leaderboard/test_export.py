"""`xbench export results`."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

from xbench.errors import UsageError
from xbench.leaderboard import export, load_results
from xbench.leaderboard.spellings import short_name
from xbench.store.plans import Planned, write_plan
from xbench.store.series import Store

PRIVATE = {"task": "/home/private/reviews.csv", "model": "~/private/tuned"}


@pytest.fixture
def private(folder):
    folder.attributions("ig", [[0.0, 1.0, 0.0]], [["[CLS]", "private", "[SEP]"]], **PRIVATE)
    folder.scores(
        "../private/my.py:saliency:table=/private/words.txt",
        [0.5, 0.25, None],
        "seqpg",
        ids=["a private id", "7", "private@example.org"],
        each={"group": ["private pair"] * 2 + [None], "reason": [None, None, "'private' is odd"]},
        **PRIVATE,
    )
    write_plan(folder.path, "study", [Planned("other", None, "standard", ["ig"], [], "private")])
    return folder.path


def test_nothing_private_is_left_and_the_scores_are_the_same(private, command, tmp_path):
    output = tmp_path / "export"
    assert command("export_results", private, "--output", output)[0] == 0
    for path in output.rglob("*.parquet"):
        assert "private" not in f"{path.name}{pq.read_table(path).to_pylist()}"
    assert sorted(path.name for path in output.iterdir()) == ["EXPORT.txt", "runs", "scores"]
    before, after = (load_results([path]).table().query("n > 0") for path in (private, output))
    for column in ("mean", "n", "n_undefined"):
        assert sorted(before[column]) == sorted(after[column])
    assert set(after["explainer"]) == {"ig", "my.py:saliency:table=words.txt"}
    assert pd.read_parquet(output / "scores")["group"].nunique() == 1


def test_an_export_that_is_read_in_parts_is_whole(private, command, tmp_path, monkeypatch):
    monkeypatch.setattr("xbench.leaderboard.frames._ROWS_AT_ONCE", 1)
    command("export_results", private, "--output", tmp_path / "export")
    assert len(load_results([tmp_path / "export"]).scores) == len(load_results([private]).scores)
    assert command("check", private, "--baseline", tmp_path / "export")[0] == 0


def test_an_export_is_a_baseline_for_the_results_it_came_from(private, folder, command, tmp_path):
    command("export_results", private, "--output", tmp_path / "export")
    assert command("check", private, "--baseline", tmp_path / "export")[0] == 0
    folder.scores(folder.last["explainer"], [0.0], "seqpg", ids=["a private id"], **PRIVATE)
    status, text = command("check", private, "--baseline", tmp_path / "export")
    assert status == 1 and "example a private id" in text


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("/home/ann/runs/lr=3e-5,batch=8/acme/best", "best"),
        ("/home/ann/2026-01-01T10:00/best+bcos:b=2", "best+bcos:b=2"),
        ("~/lr=3/my.py:f:student=org/model,table=/home/ann/t", "my.py:f:student=org/model,table=t"),
        (r"C:\Users\ann\model", "model"),
        ("org/model", "org/model"),
    ],
)
def test_folders_outside_the_project_leave_a_name(name, short):
    assert short_name(name) == short


def test_a_fault_still_fails_a_floor_after_an_export(folder, command, tmp_path):
    folder.scores("ig", [0.5, None], each={"reason": [None, "the explainer failed: 'private'"]})
    command("export_results", folder.path, "--output", tmp_path / "export")
    status, text = command("check", tmp_path / "export", "--floor", "comprehensiveness=0")
    assert status == 1 and "the explainer failed" in text and "private" not in text


def test_an_export_beside_its_source_counts_each_example_once(folder, command, tmp_path):
    folder.scores("ig", [0.5, 0.25], ids="ab")
    command("export_results", folder.path, "--output", tmp_path / "export")
    folder.scores("lime", [0.5, 0.75], ids="ab")
    rows = load_results([tmp_path / "export", folder.path]).rows()
    assert [(row["n"], row["n_ranked"]) for row in rows] == [(2, 2), (2, 2)]


def test_public_data_rebuild_the_same_table(folder, command, tmp_path, rng):
    folder.scores("ig", [None, *rng.random(9)], ids="abcdefghij", model="org/model")
    command("export_results", folder.path, "--output", tmp_path / "export", "--public-data")
    assert str(load_results([tmp_path / "export"])) == str(load_results([folder.path]))


def test_two_models_with_one_last_name_stay_apart(folder, command, tmp_path):
    folder.scores("ig", [0.5], model="/first/model")
    folder.scores("ig", [0.25], model="/second/model", model_key="other")
    command("export_results", folder.path, "--output", tmp_path / "export")
    assert sorted(load_results([tmp_path / "export"]).table()["mean"]) == [0.25, 0.5]


def test_an_export_replaces_an_earlier_one_and_nothing_else(folder, command, tmp_path):
    output = tmp_path / "export"
    folder.scores("ig", [0.5])
    folder.scores("lime", [0.5])
    command("export_results", folder.path, "--output", output)
    command("export_results", folder.path, "--output", output, "--explainer", "ig")
    assert list(load_results([output]).table()["explainer"]) == ["ig"]
    (output / "notes.txt").write_text("mine")
    command("export_results", folder.path, "--output", tmp_path / "exports" / "one")
    for occupied in (output, output / "notes.txt", folder.path, tmp_path / "exports"):
        with pytest.raises(UsageError, match="something other than an earlier export"):
            command("export_results", folder.path, "--output", occupied)


def test_clutter_is_ignored_and_any_other_stranger_is_named(folder, command, tmp_path):
    folder.scores("ig", [0.5])
    arguments = "export_results", folder.path, "--output", tmp_path / "export"
    command(*arguments)
    for name in (".DS_Store", "scores/Thumbs.db", "desktop.ini", "._EXPORT.txt"):
        (tmp_path / "export" / name).touch()
    command(*arguments)
    (tmp_path / "export/scores/notes.txt").touch()
    with pytest.raises(UsageError, match=r"scores.notes\.txt"):
        command(*arguments)


def test_the_files_that_a_run_read_are_not_exported(folder, command, tmp_path, monkeypatch):
    record = Store.record_run
    settings = {"settings": '{"files": ["/home/ann/reviews.csv"], "limit": 1}'}
    monkeypatch.setattr(Store, "record_run", lambda store, row: record(store, row | settings))
    folder.scores("ig", [0.5])
    command("export_results", folder.path, "--output", tmp_path / "export", "--public-data")
    assert list(pd.read_parquet(tmp_path / "export/runs")["settings"]) == ['{"limit": 1}']


def test_only_abandoned_scratch_folders_are_removed(folder, command, tmp_path):
    folder.scores("ig", [0.5])
    folders = ["killed/new", "done/old", "running/new", "only/new", "only/old", "mine/notes"]
    for name in folders:
        (tmp_path / f".export-{name}").mkdir(parents=True)
    with FileLock(tmp_path / ".export-running/lock"):
        command("export_results", folder.path, "--output", tmp_path / "export")
    left = sorted(path.name for path in tmp_path.glob(".export-*"))
    assert left == [".export-mine", ".export-only", ".export-running"]


@pytest.mark.parametrize("killed", [False, True])
def test_an_export_that_stops_between_its_renames_loses_no_baseline(
    folder, command, tmp_path, monkeypatch, killed
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    folder.scores("ig", [0.5])
    arguments = "export_results", folder.path, "--output", tmp_path / "export"
    command(*arguments)
    folder.scores("ig", [0.25])
    rename = Path.rename
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", lambda a, b: (interrupt if a.name == "new" else rename)(a, b))
        if killed:
            patch.setattr(export, "_clean_up", lambda *_: None)
        command(*arguments)
    if killed:  # The next export puts the baseline back, even if it then fails itself.
        monkeypatch.setattr(export, "write_shard", interrupt)
        with pytest.raises(KeyboardInterrupt):
            command(*arguments)
    assert list(load_results([tmp_path / "export"]).table()["mean"]) == [0.5]
    assert not list(tmp_path.glob(".export-*"))
