"""The metrics that compare an explanation with a known truth, or with that of a random model."""

from itertools import permutations

import numpy as np
import pytest
import tiny

from xbench.metrics import truth
from xbench.metrics.case import attempt
from xbench.metrics.protocol import load_protocol
from xbench.metrics.randomisation import randomisation

STANDARD = load_protocol("standard")
TEXT, PLANTED = "the soup was cold .", [0, 1, 0, 1, 0]


@pytest.fixture(scope="module")
def model():
    return tiny.model()


def test_precision_and_rank_by_hand(model):
    case = tiny.case(model, TEXT, [3, 4, 1, -3.5, 2], PLANTED)
    assert truth.shortcut_precision(case, STANDARD).value == 0.5
    assert truth.shortcut_rank(case, STANDARD).value == 5
    assert truth.shortcut_precision_abs(case, STANDARD).value == 1
    assert truth.shortcut_rank_abs(case, STANDARD).value == 2


@pytest.mark.parametrize(
    ("metric", "floor", "expected"),
    [
        (truth.shortcut_precision, truth.random_precision, 2 / 5),
        (truth.shortcut_rank, truth.random_rank, 4),
        (truth.mass_accuracy, truth.random_mass, 2 / 5),
    ],
)
def test_each_floor_is_the_mean_over_all_rankings(model, metric, floor, expected):
    cases = [tiny.case(model, TEXT, scores, PLANTED) for scores in permutations([1, 2, 3, 5, 8])]
    assert np.mean([metric(case, STANDARD).value for case in cases]) == pytest.approx(expected)
    assert floor(cases[0], STANDARD).value == pytest.approx(expected)


def test_mass_accuracy_by_hand(model):
    # The two pieces of "unfunny" do not cancel.
    case = tiny.case(model, "a unfunny film", [1, 3, -3, -1], [0, 1, 1, 0])
    assert truth.mass_accuracy(case, STANDARD).value == 6 / 8
    wrong = tiny.case(model, "a film", [1, 1], [0, 1], gold=5)
    assert "misclassifies" in attempt(truth.mass_accuracy, wrong, STANDARD).reason
    empty = tiny.case(model, "a film", [0, 0], [0, 1])
    assert attempt(truth.mass_accuracy, empty, STANDARD).reason == "every score is zero"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([1, -2, 3, 4], [-2, 1, 3, -4], 1 - 6 * 2 / (4 * 15)),
        ([1, 2, 3, 4], [-1, -2, -3, -4], 1),
        ([2, 2, 2, 2], [2, 2, 2, 2], 1),
        ([1, 2, 3, 4], [0, 0, 0, 0], 0),
    ],
)
def test_randomisation_by_hand(model, before, after, expected):
    case = tiny.case(model, "the soup was cold", before)
    assert randomisation(case, np.array([9, *after, -9])).value == pytest.approx(expected)
