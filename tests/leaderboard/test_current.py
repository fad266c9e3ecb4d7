"""Which stored rows count."""

import json
import shutil

import pytest

from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.store.series import Store


def means(results):
    return {(row["explainer"], row["metric"]): row["mean"] for row in results.rows()}


@pytest.mark.parametrize("key", ["data_key", "model_key", "protocol_key"])
def test_new_weights_data_or_protocol_hide_every_earlier_explainer(folder, key):
    folder.scores("ig", [1.0, 1.0])
    folder.scores("lime", [1.0, 1.0])
    folder.scores("ig", [0.25], **{key: "new"})
    results = load_results([folder.path])
    assert means(results) == {("ig", "comprehensiveness"): 0.25}
    assert "left out" in results.notes[0] and "ig, lime" in results.notes[0]


def test_an_edited_explainer_hides_all_its_earlier_seeds_and_no_other_explainer(folder):
    folder.scores("mine", [1.0], seed=1)
    folder.scores("ig", [0.5])
    folder.scores("mine", [0.25], explainer_key="v2")
    found = means(load_results([folder.path]))
    assert found == {("ig", "comprehensiveness"): 0.5, ("mine", "comprehensiveness"): 0.25}


def test_a_run_served_from_the_store_makes_its_series_current_again(folder):
    first = folder.scores("mine", [1.0])
    folder.scores("mine", [0.25], explainer_key="v2")
    store = Store(folder.path)
    store._opened[first] = None
    store.record_run({"finished": True})
    assert means(load_results([folder.path])) == {("mine", "comprehensiveness"): 1.0}


def test_a_duplicated_row_counts_once_and_the_latest_wins(folder, tmp_path):
    folder.scores("ig", [1.0, 0.0])
    folder.scores("ig", [0.5])
    copy = shutil.copytree(folder.path, tmp_path / "copy")
    (row,) = load_results([folder.path, copy]).rows()
    assert (row["mean"], row["n"]) == (0.25, 2)


def test_samples_are_never_mixed(folder):
    series = folder.scores("ig", [1.0, 1.0, 1.0], "consistency", sample="three")
    folder.scores("ig", [0.5, 0.5], "consistency", sample="two")
    results = load_results([folder.path])
    assert [(row["mean"], row["n"]) for row in results.rows()] == [(0.5, 2)]
    assert "earlier sample" in results.notes[0]
    earlier = load_results([folder.path], {series: ["0", "1", "2"]}, samples=["three"])
    assert [(row["mean"], row["n"]) for row in earlier.rows()] == [(1.0, 3)]


def test_a_run_sees_what_it_asked_for_in_its_order(folder):
    for metric in ("comprehensiveness", "sufficiency", "log_odds"):
        weak = folder.scores("weak", [0.0, 0.5, 9.0], metric)
        strong = folder.scores("strong", [1.0, 1.0, 9.0], metric)
        folder.scores("other", [1.0], metric)
    only = {weak: ["0", "1"], strong: ["0", "1"]}
    results = load_results([folder.path], only, metrics=["log_odds", "comprehensiveness"])
    assert list(means(results).items()) == [
        (("weak", "log_odds"), 0.25),
        (("weak", "comprehensiveness"), 0.25),
        (("strong", "log_odds"), 1.0),
        (("strong", "comprehensiveness"), 1.0),
    ]
    assert results.notes == []


def test_attributions_are_those_behind_the_current_scores(folder):
    folder.attributions("mine", [[0.0, 1.0, 0.0]])
    folder.attributions("mine", [[0.0, 2.0, 0.0]], explainer_key="v2")
    (scores,) = load_results([folder.path]).attributions["scores"]
    assert list(scores) == [0, 2, 0]


def test_reading_changes_nothing_on_disk_even_when_a_shard_is_damaged(folder):
    folder.scores("ig", [1.0])
    (folder.path / "scores" / "broken.parquet").write_text("not Parquet")
    before = sorted(folder.path.rglob("*"))
    with pytest.raises(UsageError, match="damaged"):
        load_results([folder.path])
    assert sorted(folder.path.rglob("*")) == before


def test_bad_folders_and_names_say_what_to_do(folder, tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        load_results([tmp_path / "absent"])
    with pytest.raises(UsageError, match="holds no scores"):
        load_results([tmp_path])
    folder.scores("lime", [1.0])
    with pytest.raises(UsageError, match="Did you mean 'lime'"):
        load_results([folder.path], names={"explainer": ["lim"]})


def test_filters_take_a_groups_name_and_a_metrics_alias(folder, command):
    for task, subsets in (("group/a", 2), ("group/b", 2), ("group/file.csv", None), ("x", None)):
        folder.scores("ig", [0.5], task=task, subsets=subsets)
    folder.scores("ig", [0.5], "sufficiency", task="group/a", subsets=2)
    _, text = command("leaderboard", folder.path, "--task", "group", "--metric", "comp", "--json")
    assert [row["task"] for row in json.loads(text)] == ["group/a", "group/b", "group"]


def test_an_output_suffix_without_a_format_is_refused(folder, command, tmp_path):
    folder.scores("ig", [0.5])
    with pytest.raises(UsageError, match=r"No format ends in \.pdf"):
        command("leaderboard", folder.path, "--output", tmp_path / "report.pdf")
