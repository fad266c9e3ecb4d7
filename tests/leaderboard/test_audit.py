"""`xbench audit`, and its findings beside the tables."""

import json

import numpy as np
import pytest
from scipy.stats import kendalltau, ttest_1samp

from xbench.errors import UsageError
from xbench.leaderboard import load_results

FORMATS = ["table", "md", "latex", "csv", "json", "html"]
TRUTH = {"metric": "shortcut_precision", "metric_role": "truth"}
CHECK = {"metric": "randomisation", "metric_role": "check", "higher_is_better": None}


def audit(folder, **options):
    return {row["metric"]: row for row in load_results([folder.path]).audit(**options)}


def plant(folder, comprehensiveness=(0.8, 0.9, 0.5, 0.7), **names):
    """By the truth and by sufficiency, the order is a, b, c, d."""
    wave = np.tile([0.01, -0.01], 20)
    for name, truth, own in zip("abcd", (0.9, 0.7, 0.5, 0.3), comprehensiveness, strict=True):
        folder.scores(name, list(truth + wave), **TRUTH, **names)
        folder.scores(name, list(own + wave), **names)
        folder.scores(name, list(1 - truth + wave), "sufficiency", **names)
    folder.scores("random", [0.0] * 40, **TRUTH, **names)
    folder.scores("random", [0.0] * 40, **names)
    folder.scores("random", [1.0] * 40, "sufficiency", **names)


@pytest.mark.parametrize(("metric", "expected"), [("comprehensiveness", 5), ("sufficiency", 3)])
def test_diagnosticity_counts_a_tie_as_half(folder, metric, expected):
    folder.scores("a", [0.9, 0.9, 0.9, 0.5], metric)  # Three higher and a tie.
    folder.scores("b", [0.9, 0.1, 0.1, 0.5], metric)  # One higher, two lower and a tie.
    folder.scores("first", [0.0] * 4, metric, explainer_role="control")
    assert audit(folder)[metric]["diagnosticity"] is None
    folder.scores("random", [0.5] * 4, metric)
    row = audit(folder)[metric]
    assert (row["diagnosticity"], row["tie_share"]) == (expected / 8, 2 / 8)


def test_agreement_is_read_in_each_metrics_direction_and_leaves_out_the_floor(folder):
    plant(folder)
    rows = audit(folder)
    # Of the six pairs, comprehensiveness turns round a, b and c, d.
    assert rows["comprehensiveness"]["truth_agreement"] == pytest.approx((4 - 2) / 6)
    assert rows["sufficiency"]["truth_agreement"] == 1
    assert rows["sufficiency"]["truth_explainers"] == 4
    assert rows["shortcut_precision"]["truth_agreement"] is None
    ranks = [r["rank_best"] for r in load_results([folder.path]).rows() if r["metric_role"]]
    assert sorted(ranks) == [1, 2, 3, 4, 5]


def test_agreement_and_its_interval_match_a_plain_bootstrap_with_scipy(folder, rng):
    truth, own = rng.normal(np.linspace(0, 1, 8)[:, None], 1, (2, 8, 40))
    for index in range(8):
        folder.scores(f"e{index}", list(truth[index]), **TRUTH)
        folder.scores(f"e{index}", list(own[index]))

    def tau(drawn):
        return kendalltau(truth[:, drawn].mean(1), own[:, drawn].mean(1)).statistic

    row = audit(folder)["comprehensiveness"]
    assert row["truth_agreement"] == pytest.approx(tau(np.arange(40)))
    expected = np.quantile([*map(tau, rng.integers(40, size=(400, 40)))], [0.025, 0.975])
    # With eight explainers, tau moves in steps of 1 / 14.
    bounds = row["truth_agreement_low"], row["truth_agreement_high"]
    assert bounds == pytest.approx(tuple(expected), abs=0.08)


def test_agreement_is_pooled_over_shortcuts_and_seeds(folder, command):
    plant(folder, task="sst2+token", model="seed-0")
    plant(folder, (0.2, 0.4, 0.6, 0.8), task="sst2+pair", model="seed-1")
    rows = json.loads(command("audit", folder.path, "--json")[1])
    pooled = {row["metric"]: row for row in rows if row["pooled"]}
    assert pooled["comprehensiveness"]["truth_agreement"] == pytest.approx((1 / 3 - 1) / 2)
    assert (pooled["sufficiency"]["task"], pooled["sufficiency"]["truth_agreement"]) == (
        "sst2+*",
        1,
    )
    for name in ("audit", "leaderboard"):
        assert "over shortcuts and seeds" in command(name, folder.path)[1]


def test_the_pooled_interval_covers_the_luck_of_training(folder):
    # No choice of examples moves these taus, which are 1, 2/3 and 1/3 for the three seeds.
    orders = [(0.9, 0.7, 0.5, 0.3), (0.7, 0.9, 0.5, 0.3), (0.7, 0.9, 0.3, 0.5)]
    for seed, order in enumerate(orders):
        plant(folder, order, task="sst2+token", model=f"seed-{seed}")
    rows = {row["metric"]: row for row in load_results([folder.path]).audit() if row["pooled"]}
    low, _ = ttest_1samp([1, 2 / 3, 1 / 3], 0).confidence_interval()
    bounds = [rows["comprehensiveness"][f"truth_agreement{end}"] for end in ("_low", "", "_high")]
    assert bounds == pytest.approx([low, 2 / 3, 1], abs=0.02)
    assert rows["sufficiency"]["truth_agreement_low"] == 1


def test_a_planted_truth_speaks_only_for_the_model_that_it_was_planted_in(folder):
    plant(folder, task="sst2+token", model="bert+token-seed0")
    plant(folder, task="sst2+pair", model="bert+pair-seed1:share=0.5")
    plant(folder, (0.2, 0.4, 0.6, 0.8), task="sst2+token", model="gpt+token-seed0")
    for model in ("bert", "gpt", "other"):
        for name, value in (("a", 0.1), ("d", 0.8), ("random", 0.0)):
            folder.scores(name, [value] * 40, task="sst2", model=model)
    results = load_results([folder.path])
    (pooled,) = [r for r in results.audit() if r["pooled"] and r["metric"] == "comprehensiveness"]
    assert (pooled["model"], pooled["truth_agreement"]) == ("bert", pytest.approx(1 / 3))
    reasons = {row["model"]: row["reason"] for row in results.recommend()}
    assert "comprehensiveness (tau 0.33" in reasons["bert"]
    assert "comprehensiveness (tau -1.00" in reasons["gpt"] and "tau" not in reasons["other"]


def test_two_models_of_a_task_with_its_own_truth_are_not_pooled_as_seeds(folder):
    plant(folder, task="swapped", model="t5")
    plant(folder, (0.2, 0.4, 0.6, 0.8), task="swapped", model="llama")
    assert not any(row["pooled"] for row in load_results([folder.path]).audit())


def test_recommend_says_which_of_two_metrics_the_truth_supports(folder):
    plant(folder, (0.2, 0.4, 0.6, 0.8), task="sst2+token")
    for name, value in (("a", 0.1), ("d", 0.8), ("random", 0.0)):
        folder.scores(name, [value] * 40, task="sst2")
        folder.scores(name, [value if value else 1.0] * 40, "sufficiency", task="sst2")
    plain, planted = load_results([folder.path]).recommend()
    assert plain["disagreeing"] == {"sufficiency": "a"}
    assert "The metrics disagree: d is clearly behind a on sufficiency." in plain["reason"]
    assert "shortcut_precision is the known truth itself" in planted["reason"]
    for row in (plain, planted):
        assert "truth contradicts comprehensiveness (tau -1.00" in row["reason"]
        assert "and supports sufficiency (tau 1.00" in row["reason"]
        assert row["reason"].endswith("it clearly agrees best with sufficiency.")


def test_another_truth_can_be_chosen(folder):
    folder.scores("a", [0.5] * 40)
    with pytest.raises(UsageError, match="no score against a known answer"):
        audit(folder, truth="shortcut_rank")
    plant(folder)
    for name, rank in zip("abcd", (4.0, 3.0, 2.0, 1.0), strict=True):
        folder.scores(
            name, [rank] * 40, "shortcut_rank", metric_role="truth", higher_is_better=False
        )
    assert audit(folder, truth="shortcut_rank")["sufficiency"]["truth_agreement"] == -1
    with pytest.raises(UsageError, match="shortcut_precision"):
        audit(folder, truth="sufficiency")


@pytest.mark.parametrize(("noise", "flags"), [(0.001, ["saturated"]), (0.03, [])])
@pytest.mark.parametrize("spread", [0.0, 0.3])
def test_saturation_is_the_same_value_and_not_a_high_mean(folder, rng, noise, flags, spread):
    limit = 0.97 - spread * rng.random(50)
    for name in "ab":
        folder.scores(name, list(limit + rng.normal(0, noise, 50)))
    folder.scores("c", list(limit / 2))
    folder.scores("random", [0.1] * 50)
    assert audit(folder)["comprehensiveness"]["flags"] == flags
    assert (load_results([folder.path]).recommend()[0]["best"] is None) == bool(flags)


def test_an_explainer_that_comes_second_does_not_hide_saturation(folder):
    folder.scores("a", [0.9, 0.7] * 20)
    folder.scores("b", [0.895, 0.695] * 20)
    folder.scores("between", [0.698, 0.898] * 20)
    folder.scores("random", [0.0] * 40)
    assert audit(folder)["comprehensiveness"]["saturated_by"] == ["a", "b"]


def test_the_randomisation_check_passes_or_fails_and_ranks_nothing(folder):
    values = {"blind": [0.95, 0.99], "ig": [0.0, 0.3], "unsure": [0.6, 1.0]}
    for (name, own), score in zip(values.items(), (0.9, 0.6, 0.3), strict=True):
        folder.scores(name, own * 10, **CHECK)
        folder.scores(name, [score] * 20)
    results = load_results([folder.path])
    expected = {"blind": "fail", "ig": "pass", "unsure": "undecided"}
    assert audit(folder)["randomisation"]["randomisation"] == expected
    rows = [row for row in results.rows() if row["metric"] == "randomisation"]
    assert {row["explainer"]: row["randomisation"] for row in rows} == expected
    assert {row["rank_best"] for row in rows} == {None}
    assert results.recommend()[0]["best"] == "ig"
    assert "blind (fails randomisation)" in str(results)
    for format in ("table", "md", "latex", "html"):
        for cell in ("fail 0.970", "pass 0.150", "undecided 0.800"):
            assert cell in results.render(format)


def test_every_flag_and_figure_is_shown_in_every_format(folder):
    plant(folder, task="planted")
    for name in ("a", "b", "ones"):
        folder.scores(name, [1.0] * 20, constant=name == "ones")
        folder.scores(name, [0.4] * 20, "consistency")
    folder.scores("first", [1.0] * 20, explainer_role="control")
    results = load_results([folder.path])
    for format in FORMATS:
        text = " ".join(results.render(format).lower().split())
        for word in ("saturated", "control not beaten", "constant", "old form", "diagnosticity"):
            assert word in text, (format, word)
        assert "0.33" in text  # The agreement of comprehensiveness.
    row = results.audit()[-2]
    assert (row["saturated_by"], row["not_beaten"]) == (["a", "b"], ["first"])
    assert row["constant"] == ["ones"]
