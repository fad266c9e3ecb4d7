"""Means, intervals, counts and costs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xbench.leaderboard import load_results
from xbench.leaderboard.statistics.bootstrap import estimate


def rows(folder):
    return {row["explainer"]: row for row in load_results([folder.path]).rows()}


@pytest.mark.parametrize("seed", range(3))
def test_rows_equal_a_plain_pandas_mean_whatever_is_undefined(folder, seed):
    rng = np.random.default_rng(seed)
    for explainer, seeds in (("ig", 1), ("lime", 3), ("random", 2)):
        for one in range(seeds):
            values = [None if rng.random() < 0.2 else rng.normal() for _ in range(30)]
            folder.scores(explainer, values, seed=one)
    stored = pd.read_parquet(folder.path / "scores")
    for explainer, row in rows(folder).items():
        own = stored[stored["explainer"] == explainer]
        assert row["mean"] == pytest.approx(own["value"].mean())
        assert row["n"] == own.dropna(subset="value")["example_id"].nunique()
        assert row["n"] + row["n_undefined"] == 30
        assert row["ci_low"] < row["mean"] < row["ci_high"]


@pytest.mark.parametrize("n", [12, 200, 5000])
def test_the_interval_matches_students_on_normal_data(folder, rng, n):
    values = rng.normal(size=n)
    folder.scores("ig", list(values))
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    row = rows(folder)["ig"]
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=0.08 * (high - low))


def test_intervals_cover_the_truth_on_a_small_skewed_sample(rng):
    samples = rng.beta(0.5, 1.5, (1000, 20, 1))  # The mean is 0.25.
    bounds = [one.interval for one in estimate(samples, np.ones((1000, 20)), np.arange(20))]
    assert np.mean([low <= 0.25 <= high for low, high in bounds]) > 0.92


def test_copies_within_a_group_do_not_narrow_the_interval(folder, rng):
    values = rng.normal(size=40)
    groups = [f"batch {i // 10}" for i in range(400)]
    folder.scores("ig", list(values.repeat(10)), "consistency", each={"group": groups})
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    row = rows(folder)["ig"]
    assert row["n"] == 400
    assert row["ci_high"] - row["ci_low"] == pytest.approx(high - low, rel=0.1)


def test_macro_f1_pools_counts_over_the_classes_that_occur(folder):
    one_hot, pairs = np.eye(4), [(0, 0), (0, 0), (0, 1), (1, 1), (1, 2)]
    parts = [[*one_hot[g] * one_hot[p], *one_hot[g], *one_hot[p]] for g, p in pairs]
    folder.scores("ig", [0.0] * 5, "macro_f1", each={"parts": parts}, reducer="macro_f1")
    assert rows(folder)["ig"]["mean"] == pytest.approx((4 / 5 + 2 / 4 + 0) / 3)


def test_f1_of_means(folder):
    parts = [[1.0, 0.0], [0.5, 0.5], None]
    folder.scores("ig", [0.0, 0.5, None], "iou_f1", each={"parts": parts}, reducer="f1_of_means")
    assert rows(folder)["ig"]["mean"] == pytest.approx(2 * 0.75 * 0.25 / (0.75 + 0.25))


def test_seeds_give_a_spread_and_do_not_count_as_examples(folder):
    for seed, shift in enumerate([0.0, 0.1, 0.2]):
        folder.scores("aml", [shift, 1 + shift], seed=seed)
    row = rows(folder)["aml"]
    assert (row["mean"], row["seed_sd"]) == pytest.approx((0.6, 0.1))
    assert (row["n"], row["n_seeds"]) == (2, 3)
    assert "between 3 seeds: comprehensiveness 0.100" in str(load_results([folder.path]))


def test_seeds_that_change_nothing_are_not_given_as_a_spread(folder):
    for seed in range(3):
        folder.scores("ixg", [0.1, 0.2, 0.7], seed=seed)
    said = " ".join(str(load_results([folder.path])).split())
    assert "ixg has the same scores with all 3 seeds" in said and "standard deviation" not in said


def test_explainers_are_shown_on_the_examples_that_all_of_them_have(folder):
    folder.scores("ig", [0.0, 0.0, 9.0, 9.0])
    folder.scores("lime", [1.0, 1.0])
    ig = rows(folder)["ig"]
    assert (ig["mean"], ig["n"], ig["n_stored"]) == (0.0, 2, 4)
    assert "run on different examples" in str(load_results([folder.path]))


def test_means_over_different_examples_are_marked_and_ranks_use_the_common_ones(folder):
    folder.scores("dodger", [0.4] * 20 + [None] * 20)
    folder.scores("honest", [0.5] * 20 + [0.0] * 20)
    found = rows(folder)
    assert (found["honest"]["mean"], found["honest"]["rank_best"]) == (0.25, 1)
    assert (found["dodger"]["rank_best"], found["dodger"]["n_ranked"]) == (2, 20)
    text = str(load_results([folder.path]))
    assert "honest (n = 40). Ranks use the 20 in common." in " ".join(text.split())
    assert "20 undefined for comprehensiveness of dodger: no rationale." in text


def test_explainers_without_a_common_example_are_not_ranked(folder):
    folder.scores("ig", [0.0, 0.5], ids="ab")
    folder.scores("lime", [1.0, 1.0], ids="cd")
    found = [(row["mean"], row["rank_best"], row["same_examples"]) for row in rows(folder).values()]
    assert found == [(0.25, None, False), (1.0, None, False)]
    assert "n differs" in str(load_results([folder.path]))


def test_the_ceiling_is_not_ranked_and_does_not_shrink_the_comparison(folder):
    folder.scores("ceiling", [1.0] * 3)
    folder.scores("ig", [0.5] * 10)
    folder.scores("random", [0.0] * 10)
    found = [(name, row["n"], row["rank_best"]) for name, row in rows(folder).items()]
    assert found == [("ceiling", 3, None), ("ig", 10, 1), ("random", 10, 2)]
    assert not rows(folder)["ceiling"]["same_examples"]


@pytest.mark.parametrize("metric", ["entropy", "accuracy"])
def test_metrics_that_do_not_judge_an_explainer_are_not_ranked(folder, metric):
    folder.scores("ig", [1.0] * 10, metric)
    folder.scores("lime", [0.0] * 10, metric)
    assert [row["rank_best"] for row in rows(folder).values()] == [None, None]


def test_undefined_and_infinite_values_give_strict_json(folder):
    folder.scores("nothing", [None, None], seconds=None)
    folder.scores("broken", [float("inf"), 0.5])
    results = load_results([folder.path])
    found = {row["explainer"]: row for row in json.loads(results.render("json"))}
    keys = ["mean", "ci_low", "n", "n_undefined"]
    assert [found["nothing"][key] for key in keys] == [None, None, 0, 2]
    assert [found["broken"][key] for key in keys] == [0.5, None, 1, 1]
    assert "not finite" in str(results)


def test_an_examples_cost_counts_once_however_many_metrics_it_has(folder):
    folder.scores("ig", [0.0, 0.0], each={"seconds": [1.0, 3.0]})
    folder.scores("ig", [0.0], "sufficiency", seconds=1.0)
    assert rows(folder)["ig"]["seconds"] == 2.0


def test_the_order_in_which_rows_were_stored_changes_nothing(folder, baseline, rng):
    values, order = rng.normal(size=30), list(rng.permutation(30))
    folder.scores("ig", list(values))
    baseline.scores("ig", list(values[order]), ids=order)
    assert rows(folder) == rows(baseline)
