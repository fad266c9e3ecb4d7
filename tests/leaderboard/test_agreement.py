"""Kendall agreement between stored attributions."""

import json

import numpy as np
import pytest
from scipy.stats import kendalltau

from xbench.errors import UsageError
from xbench.leaderboard.statistics.agreement import tau_b


@pytest.fixture
def agreement(folder, command):
    return lambda *options: json.loads(command("agreement", folder.path, "--json", *options)[1])


@pytest.mark.parametrize(
    ("first", "second", "tau"),
    [
        ([1, 2], [2, 1], -1),
        ([1, 2, 3, 4], [1, 3, 2, 4], (5 - 1) / 6),
        ([1, 1, 2], [1, 2, 3], 2 / (2 * 3) ** 0.5),  # One of the three pairs is tied in the first.
        ([1, 1, 1], [1, 2, 3], None),
        ([1], [1], None),
    ],
)
def test_tau_b(first, second, tau):
    assert tau_b(np.array(first), np.array(second)) == pytest.approx(tau)


def test_tau_equals_scipys_with_and_without_ties(rng):
    for n in (6, 9, 40, 256, 300):
        for first, second in (rng.normal(size=(2, n)), rng.integers(4, size=(2, n)) / 3):
            assert tau_b(first, second) == pytest.approx(kendalltau(first, second).statistic)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], 1.0),
        (["--sign", "signed"], -1.0),
        (["--sign", "signed", "--tokens", "all"], (4 - 6) / 10),
        (["--sign", "signed", "--tokens", "text"], -1.0),
    ],
)
def test_the_sign_and_token_rules(folder, agreement, options, expected):
    folder.attributions("a", [[0.0, 1.0, 2.0, 3.0, 9.0]])
    folder.attributions("b", [[0.0, -1.0, -2.0, -3.0, 9.0]])
    (row,) = agreement(*options)
    assert (row["first"], row["second"], row["mean"]) == ("a", "b", pytest.approx(expected))


def test_across_models_counts_what_is_undefined_and_why(folder, agreement, command):
    rising = [1.0, 2.0, 3.0]
    folder.attributions("ig", [rising] * 5, model="first")
    others = [[1.0, 3.0, 2.0], rising, [5.0] * 3, [*rising, 4.0]]
    folder.attributions("ig", others, model="second", target=0)
    (row,) = agreement("--across", "models", "--tokens", "all")
    assert row["mean"] == pytest.approx((1 / 3 + 1) / 2)
    assert (row["n"], row["n_undefined"], row["n_other_target"]) == (2, 3, 2)
    assert row["reasons"] == {
        "only one of the two has the example": 1,
        "the scores are constant": 1,
        "the tokens differ": 1,
    }
    _, text = command("agreement", folder.path, "--across", "models", "--tokens", "all")
    assert "absolute scores, special tokens included" in text and "the tokens differ" in text


def test_special_tokens_do_not_make_random_scores_agree(folder, agreement, rng):
    for name in ("a", "b"):
        folder.attributions(name, [[0.0, *rng.random(8), 0.0] for _ in range(200)])
    assert agreement()[0]["mean"] == pytest.approx(0, abs=0.06)
    # Both put the two special tokens below the eight others: 16 of the 44 pairs that are not tied.
    assert agreement("--tokens", "all")[0]["mean"] == pytest.approx(16 / 44, abs=0.06)


def test_across_seeds(folder, agreement):
    folder.attributions("lime", [[1.0, 2.0, 3.0]], seed=0)
    folder.attributions("lime", [[3.0, 2.0, 1.0]], seed=7)
    (row,) = agreement("--across", "seeds", "--tokens", "all")
    assert (row["explainer"], row["first"], row["second"], row["mean"]) == ("lime", 0, 7, -1)


def test_nothing_to_compare_and_ambiguity_are_refused(folder, agreement):
    folder.scores("lime", [0.5])
    with pytest.raises(UsageError, match="no attributions"):
        agreement()
    folder.attributions("ig", [[1.0, 2.0, 3.0]])
    with pytest.raises(UsageError, match="No two explainers"):
        agreement()
    folder.attributions("ig", [[3.0, 2.0, 1.0]], protocol="other", explainer_key="pad")
    with pytest.raises(UsageError, match=r"ig has different attributions.*--protocol"):
        agreement()
