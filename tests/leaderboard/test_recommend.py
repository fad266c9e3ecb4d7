"""`xbench recommend`, and the sentence that the tables repeat."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.leaderboard.statistics.bootstrap import REDUCERS
from xbench.leaderboard.statistics.panel import Panel
from xbench.leaderboard.verdicts.contest import Contest
from xbench.leaderboard.verdicts.margins import Margins
from xbench.store.plans import Planned, write_plan

PUBLISHED = Path(__file__).parents[2] / "leaderboard" / "results"
# The manual's figures are from more trials than a quick test has time for.
TRIALS = int(os.environ.get("XBENCH_TRIALS", 200))


def advice(folder, **options):
    (row,) = load_results([folder.path]).recommend(**options)
    return row


def as_good(row):
    return [one["explainer"] for one in row["candidates"] if one["as_good"]]


def wavy(mean, phase=0, n=200, spread=0.05):
    """Exactly this mean, with another pattern for each phase."""
    return list(mean + spread * np.tile(np.roll([1, -1, 0, 0.5, -0.5], phase), n // 5))


def margins(values, margin=None):
    """From [explainer, example] values. The explainers are numbered, and a floor scores 0."""
    values = np.vstack([values, np.zeros(len(values[0]))])
    names = [*map(str, range(len(values) - 1)), "floor"]
    examples, ones = np.arange(values.shape[1]), np.ones((len(values), 1, values.shape[1]))
    totals = values[:, None, :, None]
    panel = Panel(names, examples, examples, ones[:, 0] > 0, ones, totals, REDUCERS["mean"], True)
    return Margins.of(Contest.of(panel, {"floor": "floor"}), margin)


def passing(values, margin=None):
    statuses = margins(values, margin).statuses()
    return {name for name, status in statuses.items() if status == "as good"}


# Explainer 0 has a mean of 0.5, and every other one is worse by the default margin of 0.05.
def normal(rng, count, n):
    return rng.normal(0.45, 0.1, (count, n)) + 0.05 * (np.arange(count) == 0)[:, None]


def zero_or_one(rng, count, n):
    return rng.random((count, n)) < 0.45 + 0.05 * (np.arange(count) == 0)[:, None]


def rare_failures(rng, count, n):
    """The others match it exactly, but score nothing on one example in ten."""
    fails = (rng.random((count, n)) < 0.1) & (np.arange(count) > 0)[:, None]
    return rng.uniform(0.4, 0.6, n) * ~fails


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize(
    ("draw", "n"), [(normal, 200), (zero_or_one, 100), (rare_failures, 20), (rare_failures, 150)]
)
@pytest.mark.slow
def test_one_that_is_worse_by_the_margin_is_called_as_good_at_most_one_time_in_twenty(
    rng, count, draw, n
):
    # Any of the nineteen counts as an error, since the cheapest of them would be recommended.
    errors = [bool(passing(draw(rng, count, n)) - {"0"}) for _ in range(TRIALS)]
    print(f"{draw.__name__}, {n} examples, {count} explainers: {np.mean(errors):.1%}")
    assert np.mean(errors) <= 0.05


def test_an_equal_is_called_as_good_given_enough_examples(rng):
    found = [passing(rng.normal(0.5, 0.1, (2, 300))) == {"0", "1"} for _ in range(50)]
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize("margin", [None, 0.05])
def test_a_further_explainer_never_makes_another_as_good(rng, margin):
    lost = 0
    for _ in range(40):
        means, spreads = rng.uniform(0.45, 0.52, (6, 1)), rng.uniform(0, 0.1, (6, 1))
        values = means + spreads * rng.normal(size=(6, 100))
        before, after = passing(values[:3], margin), passing(values, margin) & {"0", "1", "2"}
        assert after <= before
        lost += after < before
    assert lost


def test_as_many_more_examples_as_it_says_mostly_settle_it(rng):
    def draw(n):
        return rng.normal([[0.5], [0.49]], 0.15, (2, n))

    settled = []
    while len(settled) < 20:
        first = margins(values := draw(40))
        other = first.contest.candidates[1]
        if first.statuses()[other] == "undecided":
            later = margins(np.hstack([values, draw(first.more_to_settle([other]))]))
            settled.append(later.statuses()[later.contest.candidates[1]] != "undecided")
    assert np.mean(settled) >= 0.6


@pytest.mark.parametrize(("metric", "sign"), [("comprehensiveness", 1), ("sufficiency", -1)])
def test_gaps_match_a_paired_t_interval_and_the_margin_is_a_tenth(folder, rng, metric, sign):
    best, other = rng.normal([[0.6], [0.4]], 0.2, (2, 100))
    for name, values in (("a", best), ("b", other), ("random", np.full(100, 0.1))):
        folder.scores(name, list(sign * values), metric)
    row = advice(folder)
    assert row["margin"] == pytest.approx((best.mean() - 0.1) / 10)
    first, second = row["candidates"]
    assert (first["explainer"], first["gap"]) == ("a", 0)
    assert second["gap"] == pytest.approx(best.mean() - other.mean())
    expected = stats.ttest_rel(best, other).confidence_interval()
    assert (second["gap_low"], second["gap_high"]) == pytest.approx(tuple(expected), abs=0.003)
    assert (row["best"], row["cheapest"]) == ("a", "a")


@pytest.fixture
def close(folder):
    """`ig` is 0.01 behind `lime`, and the margin is 0.05."""
    folder.scores("faml", wavy(0.9), selected_on="test")
    folder.scores("lime", wavy(0.5), seconds=2.0)
    folder.scores("ig", wavy(0.49, 1), seconds=0.05)
    folder.scores("ixg", wavy(0.2), seconds=0.001)
    folder.scores("random", [0.0] * 200, seconds=0.0)
    return folder


def test_the_cheapest_that_is_as_good_and_the_table_repeats_the_sentence(close, command):
    (row,) = json.loads(command("recommend", close.path, "--json")[1])
    assert (row["best"], row["cheapest"], as_good(row)) == ("lime", "ig", ["lime", "ig"])
    assert row["reason"] == (
        "On comprehensiveness, leaving aside faml (tuned on it), lime (2.0 s per example) has the "
        "best mean of 3 candidates. As good, within a margin of 0.050: ig. The cheapest that is "
        "as good is ig (50 ms per example)."
    )
    for name in ("leaderboard", "recommend"):
        assert row["reason"] in " ".join(command(name, close.path)[1].split())
    results = load_results([close.path])
    assert "‡ Tuned on this metric, using these very examples: faml." in str(results)
    marked = {one["explainer"]: one["recommended"] for one in results.rows() if one["recommended"]}
    assert marked == {"lime": "best", "ig": "as good"}
    assert advice(close, margin=0.005)["cheapest"] != "ig"
    assert advice(close, margin=0.4)["cheapest"] == "ixg"


def test_where_the_cheapest_needs_a_fit_the_cheapest_without_one_is_named_too(close):
    close.scores("aml", wavy(0.485, 2), seconds=0.02, fit_seconds=600.0)
    assert advice(close)["reason"].endswith(
        "is aml (20 ms per example, after a fit of 10 min). "
        "Without a fit, the cheapest is ig (50 ms per example)."
    )


@pytest.mark.parametrize(
    ("slow", "fast"),
    [([0.1], [0.08]), ([0.0006], [0.0002]), ([9.0] + [0.01] * 199, [0.01])],
    ids=["a fifth", "under a millisecond", "a slow start"],
)
def test_cheapest_does_not_rest_on_timing_noise(folder, slow, fast):
    folder.scores("a", wavy(0.5), each={"seconds": slow * 200})
    folder.scores("b", wavy(0.49, 1), each={"seconds": fast * 200})
    folder.scores("random", [0.0] * 200)
    row = advice(folder)
    assert (as_good(row), row["cheapest"]) == (["a", "b"], "a")


def test_finding_no_difference_is_not_finding_equality(folder):
    folder.scores("lime", [0.72, 0.3] * 20, seconds=2.0)
    folder.scores("ig", [0.3, 0.7] * 20, seconds=0.05)
    folder.scores("random", [0.0] * 40)
    row = advice(folder)
    assert (row["best"], row["cheapest"], as_good(row)) == ("lime", None, [])
    # The differences have a deviation of 0.41, and 0.051 - 0.01 of the margin is left.
    assert row["more_examples"] == pytest.approx(((1.96 + 0.84) * 0.41 / 0.041) ** 2, rel=0.2)
    assert "too thin to tell whether ig is as good" in row["reason"]
    marks = {one["recommended"] for one in load_results([folder.path]).rows()}
    assert marks == {"best mean", None}


def test_an_undecided_explainer_that_fails_in_the_overall_answer_is_said_to(folder):
    # The leader is too noisy to be clearly ahead of ig, but shap is ahead on every example.
    folder.scores("lime", [1.0, 0.0] * 100)
    folder.scores("shap", [0.49] * 200)
    folder.scores("ig", [0.46, 0.44] * 100)
    folder.scores("ixg", [4.3, 4.3, -3.7, -3.7] * 50)  # 0.3, with a standard error of 0.28
    folder.scores("random", [0.0] * 200)
    reason = advice(folder)["reason"]
    assert "Clearly behind a rival, if perhaps within the margin: ig." in reason
    assert "Not clearly above every floor and control: ixg." in reason


def test_without_a_floor_there_is_no_default_margin(folder):
    folder.scores("lime", wavy(0.5), seconds=2.0)
    assert "neither a floor nor another" in advice(folder)["reason"]
    folder.scores("ig", wavy(0.499, 1), seconds=0.05)
    assert advice(folder)["best"] is None
    assert advice(folder, margin=0.05)["cheapest"] == "ig"  # As it is once a third one is there.
    folder.scores("ixg", wavy(0.1))
    row = advice(folder)
    assert (row["margin"], row["best"], row["cheapest"]) == (None, "lime", None)
    assert "No floor was run" in row["reason"]
    assert advice(folder, margin=0.05)["cheapest"] == "ig"


@pytest.mark.parametrize("metric", ["shortcut_precision", "shortcut_precision_abs"])
def test_an_exact_floor_stands_in_for_a_random_explainer(folder, metric):
    folder.scores("ig", wavy(0.6), metric, metric_role="truth")
    exact = {"metric_role": "control", "higher_is_better": None}
    folder.scores("ig", [0.1] * 200, "shortcut_precision_random", **exact)
    assert (advice(folder)["best"], advice(folder)["margin"]) == ("ig", pytest.approx(0.05))
    folder.scores("ig", [0.6] * 200, "shortcut_precision_random", **exact)
    assert advice(folder)["flags"] == ["floor not beaten"]


def test_no_winner_where_a_control_is_not_beaten_and_nothing_is_as_good(close):
    close.scores("first", wavy(0.499, 3), explainer_role="control")
    row = advice(close)
    assert (row["best"], row["cheapest"], as_good(row)) == (None, None, [])
    assert "(lime) is not clearly better than first" in row["reason"]


def test_a_wide_margin_does_not_admit_one_that_fails_to_beat_the_floor(close):
    close.scores("useless", wavy(0.0), seconds=0.00001)
    assert "useless" not in as_good(advice(close, margin=5))


def test_the_old_consistency_founds_no_recommendation(folder):
    for name, mean in (("ig", 0.9), ("ixg", 0.5), ("random", 0.1)):
        folder.scores(name, wavy(mean), "consistency")
    row = advice(folder)
    assert (row["best"], row["flags"]) == (None, ["old form"])
    assert "**" not in load_results([folder.path]).render("md")
    for name, mean in (("ig", 0.5), ("ixg", 0.9), ("random", 0.1)):
        folder.scores(name, wavy(mean), "seqpg")
    row = advice(folder)
    assert (row["metric"], row["best"], row["disagreeing"]) == ("seqpg", "ixg", {})
    for name, mean in (("ig", 0.3), ("random", 0.0)):
        folder.scores(name, wavy(mean), "consistency", metric_key="2")
    row = advice(folder, metric="consistency")
    assert (row["best"], row["flags"], len(row["candidates"])) == ("ig", [], 1)


def test_clearly_ahead_says_of_how_many_and_that_others_were_left_out(folder):
    for name, mean in (("ig", 0.9), ("ixg", 0.5), ("rollout", 0.4), ("random", 0.1)):
        folder.scores(name, wavy(mean))
    write_plan(folder.path, "s", [Planned("toy", None, "standard", ["lime", "shap"], [], "cost")])
    assert advice(folder)["reason"].endswith(
        "clearly ahead of the 2 other candidates. Not compared: 2 more that the suite names."
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--margin", "0"], "must be above zero"),
        (["--margin", "nan"], "must be above zero"),
        (["--metric", "comprehensivenes"], "comprehensiveness"),
        (["--metric", "accuracy"], "does not rank explainers. Choose one of: comprehensiveness"),
        (["--metric", "comp", "--metric", "suff"], "only once"),
    ],
)
def test_bad_options(folder, command, options, message):
    folder.scores("ig", [0.5])
    folder.scores("ig", [1.0], "accuracy")
    with pytest.raises(UsageError, match=message):
        command("recommend", folder.path, *options)


@pytest.mark.parametrize("values", [[0.5], [0.5, 0.6], [None, None], [0.0] * 12])
@pytest.mark.parametrize("name", ["recommend", "audit"])
def test_hardly_any_evidence_gives_an_answer_and_no_winner(folder, command, name, values):
    for explainer in ("ig", "ixg", "lime", "random"):
        folder.scores(explainer, values)
        folder.scores(explainer, values, "shortcut_precision", metric_role="truth")
    assert command(name, folder.path)[0] == 0
    assert json.loads(command(name, folder.path, "--json")[1])[0].get("best") is None


def test_the_published_results():
    names = {"task": ["sst2", "demo", "squad", "ag_news"], "protocol": ["standard"]}
    rows = load_results([PUBLISHED], names=names).recommend()
    found = {row["task"]: row for row in rows if "+bcos" not in row["model"]}
    for task, name in (("sst2", "aml"), ("demo", "attention")):
        assert name not in [found[task]["best"], found[task]["cheapest"], *as_good(found[task])]
    (aml,) = [one for one in found["sst2"]["candidates"] if one["explainer"] == "aml"]
    gap = [aml[key] for key in ("gap", "gap_low", "gap_high")]
    scores = pd.read_parquet(PUBLISHED / "scores").query(
        "task == 'sst2' and protocol == 'standard' and metric == 'comprehensiveness'"
    )
    original = scores[scores["model_change"].isna()]
    means = original.pivot_table("value", "example_id", "explainer")  # Over the seeds.
    best = means[found["sst2"]["best"]]
    interval = stats.ttest_rel(best, means["aml"]).confidence_interval()
    assert gap == pytest.approx([(best - means["aml"]).mean(), *interval], abs=0.002)
    assert (found["squad"]["metric"], found["squad"]["flags"]) == ("sufficiency", [])
    assert (found["ag_news"]["best"], found["ag_news"]["cheapest"]) == ("cp-lrp", "cp-lrp")


@pytest.mark.slow
def test_no_published_winner_of_blimp_owes_it_to_position():
    results = load_results([PUBLISHED], names={"task": ["blimp"]})
    table = results.table().query("metric == 'mrr'")
    means = table.pivot(index="task", columns="explainer", values="mean")
    assert len(means) == 10 and means[["first", "last", "longest"]].notna().all(axis=None)
    for row in results.recommend():
        own = means.loc[row["task"]]
        assert "attention" not in [row["best"], row["cheapest"], *as_good(row)]
        assert row["best"] is None or own[row["best"]] > own[["first", "last", "longest"]].max()
    by_position = means[means[["first", "last"]].max(axis=1) == 1].index
    unbeaten = {row["task"] for row in results.audit() if "control not beaten" in row["flags"]}
    assert len(by_position) and set(by_position) <= unbeaten


def test_a_new_leader_does_not_make_saturated_ones_as_good(folder):
    folder.scores("random", [0.0] * 200)
    for name in ("a", "b"):
        folder.scores(name, wavy(0.5))
    assert advice(folder)["flags"] == ["saturated"]
    folder.scores("c", wavy(0.505, 1))
    assert as_good(advice(folder)) == ["c"]


def test_two_settings_of_one_method_are_no_saturation(folder):
    folder.scores("random", [0.0] * 200)
    folder.scores("ig:steps=50", wavy(0.501), seconds=1.0)
    folder.scores("ig:steps=10", wavy(0.5), seconds=0.2)
    assert advice(folder)["cheapest"] == "ig:steps=10"


def test_a_filter_hides_no_control_from_a_verdict(folder, command):
    folder.scores("random", [0.0] * 200)
    folder.scores("first", wavy(0.6), explainer_role="control")
    folder.scores("attention", wavy(0.5, 1))
    folder.scores("ixg", wavy(0.2, 2))
    only = "--explainer", "attention", "--explainer", "random"
    assert "not clearly better than first" in " ".join(
        command("recommend", folder.path, *only)[1].split()
    )
    (row,) = load_results([folder.path], names={"explainer": only[1::2]}).recommend()
    assert row["best"] is None and "the filter leaves out first" in row["reason"]


def test_the_best_of_ranks_gets_no_interval_below_one(folder):
    folder.scores("ig", [1.0] * 20, "shortcut_rank", higher_is_better=False)
    assert load_results([folder.path]).rows()[0]["ci_low"] == 1
