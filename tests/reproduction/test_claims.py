"""The test behind a verdict, on scores whose true difference is known."""

from math import inf

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xbench.reproduction.claims import (
    SeededDifference,
    Trial,
    asserted,
    judged,
    seeded_difference,
    verdict,
)
from xbench.reproduction.study import Cell, Claim

HOLDS, FAILS, OPEN = "holds", "does not hold", "inconclusive at this scale"


def by_seed(values):
    """From [seed, example]."""
    rest = dict.fromkeys(["group", "same_text"]) | {"explainer": "a", "seed": 0, "reducer": "mean"}
    return {
        seed: pd.DataFrame({"value": own, "example_id": range(len(own))}).assign(
            **rest, higher_is_better=True
        )
        for seed, own in enumerate(np.array(values, dtype=float))
    }


def test_where_only_the_seeds_differ_it_is_students_interval():
    gaps = [0.1, 0.3, 0.35]
    first = np.repeat(np.array(gaps)[:, None], 1000, axis=1)
    found = seeded_difference(by_seed(first), by_seed(0 * first))
    assert (found.seeds, found.examples) == (3, 1000)
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert found.interval() == pytest.approx(expected, abs=1e-3)


def test_seeds_on_the_same_examples_do_not_narrow_the_examples_share():
    gaps = np.random.default_rng(0).normal(0.2, 1, 200)
    found = seeded_difference(by_seed([gaps] * 3), by_seed([0 * gaps] * 3))
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert found.interval() == pytest.approx(expected, abs=0.01)


def test_one_seed_borrows_the_other_sides_spread_or_has_no_interval():
    one, three = by_seed([[0.9] * 1000]), by_seed([[0.1] * 1000, [0.2] * 1000, [0.3] * 1000])
    reach = 4.303 * 0.1 * np.sqrt(2)  # Student's t with two degrees, and the deviation of a gap.
    assert seeded_difference(one, three).interval() == pytest.approx(
        (0.8 - reach, 0.8 + reach), abs=1e-3
    )
    assert seeded_difference(one, {0: three[0]}).interval() == (-inf, inf)
    assert seeded_difference(one, {}) is None


def test_few_examples_that_all_agree_do_not_show_equality():
    same = [by_seed(np.ones((3, n))) for n in (5, 20, 2000)]
    found = [judged(seeded_difference(one, one), (-0.02, 0.02), 1) for one in same]
    assert found == [OPEN, OPEN, HOLDS]


def test_the_interval_shrinks_with_the_scale_of_the_scores():
    gaps = np.random.default_rng(0).normal(0.002, 0.001, 100)
    found = seeded_difference(by_seed([0.04 + gaps] * 3), by_seed([0.04 + 0 * gaps] * 3))
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert found.interval() == pytest.approx(expected, abs=2e-5)


def test_right_and_wrong_answers_that_agree_may_differ_on_one_example():
    answers = by_seed([[0, 1] * 50] * 3)
    reach = stats.t.ppf(0.975, 99) / 100
    assert seeded_difference(answers, answers).interval() == pytest.approx((-reach, reach))


def test_the_interval_covers_the_truth_when_seeds_and_examples_both_vary():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        gaps = rng.normal(0, 0.1, (3, 1)) + rng.normal(0, 0.5, 40) + rng.normal(0, 0.3, (3, 40))
        low, high = seeded_difference(by_seed(gaps), by_seed(0 * gaps)).interval()
        covered.append(low < 0 < high)
    assert np.mean(covered) >= 0.91


@pytest.mark.parametrize(
    ("says", "higher_is_better", "value", "expected"),
    [
        ("better", True, 0.03, HOLDS),
        ("better", False, 0.03, FAILS),
        ("better", True, 0.01, OPEN),
        ("worse", False, 0.03, HOLDS),
        ("lower", None, 0.03, FAILS),
        ("same", None, 0.02, HOLDS),
        ("same", None, 0.04, OPEN),
        ("same", None, -0.08, FAILS),
        ("no worse", True, -0.02, HOLDS),
        ("no worse", True, -0.08, FAILS),
        ("no worse", False, -0.08, HOLDS),
    ],
)
def test_an_interval_of_two_points_against_each_kind_of_claim(
    says, higher_is_better, value, expected
):
    margin = 0.05 * (says in ("same", "no worse"))
    lists = dict.fromkeys(["first", "second", "tasks", "metrics"], ("a",))
    claim = Claim(claim="", run="", says=says, margin=margin, **lists)
    difference = SeededDifference(value, 3, 100, (0.01, 1000))
    assert judged(difference, asserted(claim, higher_is_better), 1) == expected


def test_many_comparisons_make_a_refutation_harder_and_one_is_enough():
    difference = SeededDifference(-0.025, 3, 100, (0.01, 1000))
    assert [judged(difference, (0, inf), count) for count in (1, 20)] == [FAILS, OPEN]
    for outcomes in [HOLDS, HOLDS], [HOLDS, OPEN], [HOLDS, OPEN, FAILS]:
        assert verdict([Trial(Cell(), Cell(), None, one) for one in outcomes]) == outcomes[-1]
