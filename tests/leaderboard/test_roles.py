"""Roles and versions come from the stored columns, and never from how a name is spelt."""

import json

import pytest

from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.leaderboard.render.plots import board_plots
from xbench.store.schema import metric_id
from xbench.store.series import Store
from xbench.testing import assert_no_regression

VALUES = [0.1, 0.2, 0.3, 0.4]


def prose(folder):
    return " ".join(str(load_results([folder.path])).split())


def means(*folders, **options):
    rows = load_results([folder.path for folder in folders], **options).rows()
    return {row["explainer"]: row["mean"] for row in rows}


def ask_again(folder, series, metric_key):
    """Record a run that found all of its scores in the store."""
    store = Store(folder.path)
    store._opened = dict.fromkeys([series, metric_id(series, metric_key)])
    store.record_run({"finished": True})


def test_the_best_explainer_must_beat_every_floor(folder):
    folder.scores("ig", [0.5] * 20)
    folder.scores("Random", [0.0] * 20, explainer_role="floor")
    assert "Random (floor)" in prose(folder) and "no floor" not in prose(folder)
    folder.scores("noise", [0.4, 0.6] * 10, explainer_role="floor")
    assert "(ig) is not clearly better than noise." in prose(folder)


def test_a_function_named_like_a_role_is_a_competitor(folder):
    folder.scores("random", [0.9] * 20, explainer_role=None)
    folder.scores("ceiling", [0.5] * 20, explainer_role=None)
    assert "best explainer is random" in prose(folder) and "no floor" in prose(folder)
    assert [row["rank_best"] for row in load_results([folder.path]).rows()] == [1, 2]


def test_a_control_is_labelled_and_ranked_but_never_recommended(folder):
    folder.scores("first", [0.9] * 20, explainer_role="control", seconds=0.001)
    folder.scores("ig", [0.5] * 20)
    folder.scores("ixg", [0.1] * 20)
    assert "first (control) 0.900 [0.900, 0.900] #1" in prose(folder)
    assert "nothing is recommended: the leading explainer (ig) is not clearly" in prose(folder)
    (plot,) = board_plots(load_results([folder.path]).review.audits[0], [])
    assert "Pareto front: ig. Kept off the front, as controls: first." in plot.caption


def test_a_new_metric_of_the_model_and_a_new_change_to_it(folder):
    for name in ("ig", "ixg"):
        folder.scores(name, [1.0, 0.0], "pearson", metric_role="model")
    folder.scores("ig", [0.5, 0.5], model="tiny+pruned", model_change="+pruned")
    assert "This is a changed model. The original has pearson 0.500" in prose(folder)
    assert {row["rank_best"] for row in load_results([folder.path]).rows()} == {None}


@pytest.mark.parametrize(
    ("axes", "caption"), [({}, "y by x"), ({"x_axis": "step", "y_axis": "loss"}, "loss by step")]
)
def test_curves_are_labelled_as_stored(folder, axes, caption):
    folder.scores("ig", [0.5], "mine", curve_x=[1, 2], curve_y=[0.0, 1.0], **axes)
    (plot,) = board_plots(load_results([folder.path]).review.audits[0], [])
    assert plot.caption == f"mine: {caption}, on 1 examples."


@pytest.mark.parametrize("first", [None, "v1"])
def test_only_the_latest_version_of_a_metric_counts(folder, first):
    series = folder.scores("ig", [1.0, 1.0], "mine", metric_key=first)
    folder.scores("lime", [0.5], "mine", metric_key=first)
    folder.scores("ig", [0.25], "mine", metric_key="v2")
    assert means(folder) == {"ig": 0.25}
    (note,) = load_results([folder.path]).notes
    assert note.endswith("left out earlier scores from another version of mine (ig, lime).")
    assert means(folder, samples=["v1"]) == {"ig": 1.0, "lime": 0.5}
    ask_again(folder, series, first or "mine")
    assert means(folder) == {"ig": 1.0, "lime": 0.5}


def test_an_export_keeps_which_version_was_asked_for_last(folder, baseline, command, tmp_path):
    series = folder.scores("ig", [1.0], "/home/ann/my.py:fn", metric_key="v1")
    baseline.scores("ig", [0.25], "my.py:fn", metric_key="v2")
    ask_again(folder, series, "v1")
    command("export_results", folder.path, "--output", tmp_path / "export")
    (row,) = load_results([tmp_path / "export", baseline.path]).rows()
    assert (row["metric"], row["mean"]) == ("my.py:fn", 1.0)


@pytest.mark.parametrize("option", ["--baseline", "--recomputed"])
@pytest.mark.parametrize("first", [None, "v1"])
def test_the_gate_does_not_compare_two_versions_of_a_metric(
    folder, baseline, command, option, first
):
    baseline.scores("ig", VALUES, metric_key=first)
    folder.scores("ig", VALUES, metric_key="v2")
    status, text = command("check", folder.path, option, baseline.path)
    assert status == 1 and "NOT COMPARABLE comprehensiveness of ig: the metric changed" in text


def test_no_average_mixes_two_versions_of_a_metric(folder, command):
    for task, key in (("group/a", None), ("group/b", "v2")):
        for name, value in (("ig", 0.5), ("ixg", 0.25)):
            folder.scores(name, [value] * 20, task=task, subsets=2, metric_key=key)
    assert "mean of 2 subsets" not in prose(folder) and "Mean rank" not in prose(folder)
    (row,) = json.loads(command("gain", folder.path, "--over", "ixg", "--json")[1])
    assert row["gain"] is None and "another version" in row["reason"]


def test_gain_and_compare_keep_two_versions_of_a_metric_apart(folder, baseline, command):
    baseline.scores("ixg", [0.25] * 20)
    folder.scores("ig", [0.5] * 20, model="other", metric_key="v2")
    options = "--over", "ixg", "--baseline", baseline.path, "--json"
    (row,) = json.loads(command("gain", folder.path, *options)[1])
    assert row["gain"] is None and "another version" in row["reason"]
    with pytest.raises(UsageError, match="different versions of a metric"):
        command("compare", folder.path, baseline.path)


def test_a_failed_metric_is_never_excused(folder, baseline, command, tmp_path):
    baseline.scores("ig", VALUES)
    folder.scores("ig", [*VALUES[:3], None], model_key="new", reason="the metric failed: oops")
    command("export_results", folder.path, "--output", tmp_path / "export")
    for results in (folder.path, tmp_path / "export"):
        assert command("check", results, "--baseline", baseline.path)[0] == 1
        assert command("check", results, "--floor", "comprehensiveness=0")[0] == 1


@pytest.mark.parametrize(
    ("stored", "floor", "checked"),
    [
        ("sub/my.py:fn", "sub/my.py:fn", ["ixg", "lib/e.py:f"]),
        ("my.py:fn", "./my.py:fn", ["ixg", "lib/e.py:f"]),
        ("my.py:fn", "ixg/my.py:fn", ["ixg"]),
        ("sub/my.py:Fn", "./lib/e.py:f/sub/my.py:Fn", ["lib/e.py:f"]),
        ("/home/ann/my.py:fn", "/home/ann/my.py:fn", ["ixg", "lib/e.py:f"]),
        ("/home/ann/my.py:fn", "ixg//home/ann/my.py:fn", ["ixg"]),
        ("my.py:fn", "misspelt/my.py:fn", []),
        ("my.py:fn", "/home/misspelt.py:f/my.py:fn", []),
    ],
)
def test_floors_on_a_users_metric(folder, command, stored, floor, checked):
    for name in ("ixg", "lib/e.py:f"):
        folder.scores(name, VALUES, stored, metric_key="code")
    status, text = command("check", folder.path, "--floor", f"{floor}=0.3", "--json")
    below = [one["explainer"] for one in json.loads(text) if one["status"] == "below floor"]
    assert (status, below) == (1, checked)


@pytest.mark.parametrize("typed", ["my.py:fn", "./my.py:fn", "/home/ann/my.py:fn"])
def test_a_tolerance_on_a_users_metric(folder, baseline, command, typed):
    baseline.scores("ig", [0.5], "my.py:fn", metric_key="code")
    folder.scores("ig", [0.45], "/home/ann/my.py:fn", metric_key="code")
    arguments = "check", folder.path, "--baseline", baseline.path
    assert [command(*arguments, "--tolerance", f"{typed}={x}")[0] for x in (0.1, 0.01)] == [0, 1]


def test_a_new_version_of_a_preset_fails_only_if_it_is_worse(folder, baseline):
    baseline.scores("lime", VALUES * 5)
    newer = {"explainer_key": "v2", "explainer_version": 2}
    folder.scores("lime", VALUES[::-1] * 5, **newer)
    assert_no_regression(folder.path, baseline.path)
    folder.scores("lime", [0.0] * 20, **newer)
    with pytest.raises(AssertionError, match="version 2 here and version 1 in the baseline"):
        assert_no_regression(folder.path, baseline.path)


@pytest.mark.parametrize(
    ("then", "now", "key", "status"),
    [
        ("lime", "lime@1", "v1", "regressed"),
        ("lime@1:samples=9", "lime:samples=9", "v1", "regressed"),
        ("lime", "shap@1", "v1", "missing"),
    ],
)
def test_a_pinned_preset_stands_in_for_its_plain_name(
    folder, baseline, command, then, now, key, status
):
    baseline.scores(then, VALUES)
    folder.scores(now, VALUES[::-1], explainer_key=key)
    _, text = command("check", folder.path, "--baseline", baseline.path, "--json")
    assert [(one["explainer"], one["status"]) for one in json.loads(text)] == [(then, status)]


@pytest.mark.parametrize(("then", "now"), [("lime@1", "lime"), ("lime", "lime@2")])
def test_a_pinned_baseline_checks_the_next_version(folder, baseline, then, now):
    baseline.scores(then, VALUES * 5)
    newer = {"explainer_key": "v2", "explainer_version": 2}
    folder.scores(now, VALUES[::-1] * 5, **newer)
    assert_no_regression(folder.path, baseline.path)
    folder.scores(now, [0.0] * 20, **newer)
    with pytest.raises(AssertionError, match=f"REGRESSED comprehensiveness of {then}:"):
        assert_no_regression(folder.path, baseline.path)


def test_of_two_versions_the_baselines_own_is_checked(folder, baseline):
    baseline.scores("lime@2", VALUES * 5, explainer_key="v2", explainer_version=2)
    folder.scores("lime@1", [0.0] * 20)
    folder.scores("lime@3", [0.0] * 20, explainer_key="v3", explainer_version=3)
    folder.scores("lime", VALUES * 5, explainer_key="v2", explainer_version=2)
    assert_no_regression(folder.path, baseline.path)


def test_a_drop_without_spread_claims_no_p_value(folder, baseline):
    baseline.scores("ig", [1.0] * 4)
    folder.scores("ig", [0.0] * 4, model_key="retrained")
    with pytest.raises(AssertionError, match=r"on the same 4 examples \(paired test\)"):
        assert_no_regression(folder.path, baseline.path)


def test_scores_of_an_earlier_version_say_so_wherever_they_are_advised(folder):
    for task in ("one", "two"):
        folder.scores("ig-fast:steps=3", [0.5 + x for x in VALUES * 5], task=task)
        folder.scores("ixg", VALUES * 5, task=task)
        folder.scores("random", [x / 9 for x in VALUES * 5], task=task)
    results = load_results([folder.path])
    said = "from an earlier version, which now runs as ig-fast@1:steps=3."
    overall, _, rest = results.render("md").replace("\\", "").partition(results.boards[0].title)
    first = rest.partition(results.boards[1].title)[0]
    assert (overall.count(said), first.count(said)) == (1, 2)  # Its advice, and its notes.
    assert "ig-fast:steps=3 (version 1)" in first


@pytest.mark.parametrize(
    ("name", "columns", "marked"),
    [
        ("LIME-fast", {}, True),
        ("lime-fast", {"explainer_version": 2}, False),
        ("lime-fast@1", {}, False),
        ("lime", {}, False),
        ("lime-fast", {"forward_rows": None, "seconds": None}, False),  # From another tool.
        ("bcos", {"model": "tiny+bcos"}, True),
        ("bcos", {}, False),  # The versions explain a given model alike.
    ],
)
def test_only_a_name_that_has_moved_on_is_marked(folder, name, columns, marked):
    folder.scores(name, VALUES, **columns)
    assert ("(version 1)" in load_results([folder.path]).render("md")) == marked


def test_a_pinned_preset_has_floors_under_both_names_until_the_plain_one_is_run(folder, baseline):
    baseline.scores("lime", VALUES * 5)
    folder.scores("lime@1", VALUES * 5)
    floors = {"lime/comprehensiveness": 0.2, "lime@1/comprehensiveness": 0.2}
    assert_no_regression(folder.path, baseline.path, floors=floors)
    folder.scores("lime", [0.0] * 20, explainer_key="v2", explainer_version=2)
    with pytest.raises(AssertionError, match="REGRESSED comprehensiveness of lime:"):
        assert_no_regression(folder.path, baseline.path)
