"""Getting the same answer from fewer, shorter or smaller passes."""

from functools import partial
from itertools import permutations

import numpy as np
import pytest
import tiny
import torch
from captum.attr import IntegratedGradients, KernelShap

import xbench
from xbench.explainers.calling import call
from xbench.explainers.paired_shap import paired_design
from xbench.explainers.resolve import resolve
from xbench.explainers.stopping import Stopping, until_stable
from xbench.models import memory


def game_of(n, seed=0):
    weights = np.random.default_rng(seed).normal(size=(n, 3))
    return lambda present: np.tanh(present @ weights).sum(-1)


def by_every_order(value, n):
    total, orders = np.zeros(n), list(permutations(range(n)))
    for order in orders:
        present = np.tri(n + 1, n, -1)[:, np.argsort(order)]
        total[list(order)] += np.diff(value(present))
    return total / len(orders)


def shapley_values(value, n, budget, seed):
    subsets, fit = paired_design(n, budget, seed)
    return fit(value(subsets))


@pytest.mark.parametrize("n", range(1, 7))
def test_a_budget_that_covers_every_subset_gives_exact_shapley_values(n):
    value, seen = game_of(n), []
    ours = shapley_values(lambda present: seen.extend(present) or value(present), n, 500, 0)
    np.testing.assert_allclose(ours, by_every_order(value, n), atol=1e-10)
    assert len(seen) == len({row.tobytes() for row in seen}) == 2**n


@pytest.mark.parametrize("budget", [1, 5, 30, 101])
def test_any_budget_is_kept_and_the_sum_is_exact(budget):
    value, seen = game_of(12), []
    ours = shapley_values(lambda present: seen.extend(present) or value(present), 12, budget, 0)
    assert len(seen) <= max(4, budget)
    assert ours.sum() == pytest.approx(value(np.ones(12)) - value(np.zeros(12)))


def test_pairs_are_closer_than_captum_at_the_same_budget():
    ours, theirs = 0, 0
    for seed in range(4):
        value = game_of(7, seed)
        exact = by_every_order(value, 7)
        torch.manual_seed(seed)
        captum = KernelShap(lambda present, value=value: torch.tensor(value(present.numpy())))
        estimate = captum.attribute(torch.ones(1, 7), n_samples=60, perturbations_per_eval=60)
        theirs += np.square(estimate[0].numpy() - exact).sum()
        ours += np.square(shapley_values(value, 7, 60, seed) - exact).sum()
    assert ours < theirs / 2


@pytest.mark.parametrize(
    ("tolerance", "budgets"), [(0, [50]), (0.1, [4, 8, 16]), (1e-9, [4, 8, 16, 32, 50])]
)
def test_the_budget_doubles_until_the_change_is_small(tolerance, budgets):
    asked = []  # The estimate moves by 1/9 of itself from 4 to 8, and by 1/17 from 8 to 16.

    def estimate(own):
        asked.append(own[0])
        return [np.array([1 + 1 / own[0]])]

    until_stable(estimate, [4], [50], Stopping(tolerance))
    assert asked == budgets


def test_each_example_stops_once_the_top_of_its_own_ranking_stays():
    asked = []

    def estimate(budgets):
        """The first's lower units change places all the time. The second's top moves until 12."""
        asked.append(dict(budgets))
        scores = {0: lambda n: [9, n % 2, 0.5, 0], 1: lambda n: [10, min(n, 12), 0, 0]}
        return [np.array(scores[index](n), float) for index, n in budgets.items()]

    first, second = until_stable(estimate, [9, 9], [50, 50], Stopping(top=0.25))
    assert asked == [{0: 9, 1: 9}, {0: 12, 1: 12}, {1: 16}]
    assert (first.argmax(), second.argmax()) == (0, 1)


def explained(name, model, inputs):
    explainer = resolve(name)
    return call(partial(explainer.method, **explainer.settings), model, inputs)


@pytest.mark.parametrize(("name", "rows"), [("shap:samples=900,", 64), ("ig:", 4 + 8 + 2)])
def test_a_linear_model_is_stable_at_once(name, rows):
    module = tiny.bag_of_words({"warm": 1.0, "funny": 2.0})
    with xbench.models.load_model(module, tiny.tokenizer()).session() as model:
        inputs = tiny.inputs(model, ["a warm funny cold film " * 2 + "a film"])
        (result,) = explained(f"{name}tolerance=0.01", model, inputs)
    assert result.forward_rows == rows
    np.testing.assert_allclose(result.scores[1:6], [0, 1, 2, 0, 0], atol=1e-4)


def test_deletion_owes_nothing_to_the_mask_token():
    module, tokenizer = tiny.bag_of_words({"warm": 1.0, "[MASK]": 0.25}), tiny.tokenizer()
    result = xbench.explain("shap-fast", module, "a warm film", tokenizer=tokenizer, target=1)
    np.testing.assert_allclose(result.scores, [0, 0, 1, 0, 0], atol=1e-5)


@pytest.mark.parametrize("name", ["ixg", "ig", "occlusion"])
def test_running_out_of_memory_halves_the_batch_and_changes_nothing(name):
    def small_memory(_module, _arguments, keywords):
        if keywords["attention_mask"].numel() > 30:
            raise torch.OutOfMemoryError("CUDA out of memory")

    with tiny.model().session() as model:
        inputs = tiny.inputs(model)
        expected = explained(name, model, inputs)
        model.module.register_forward_pre_hook(small_memory, with_kwargs=True)
        model.engine.forget()
        for ours, plain in zip(explained(name, model, inputs), expected, strict=True):
            np.testing.assert_allclose(ours.scores, plain.scores, atol=1e-5)
        assert model.token_budget < memory.CPU_BUDGET
        model.token_budget, long = 500, model.encode(tiny.examples(model, ["a film " * 16]))
        with pytest.raises(torch.OutOfMemoryError):  # One row alone is too long.
            explained(name, model, long)
        assert model.token_budget == 500
        states = model.engine.read([i.row for i in inputs], model.target.mean_state, pruned=False)
        alone = torch.cat([model.target.mean_state(model.batch([item])) for item in inputs])
        np.testing.assert_allclose(states, alone, atol=1e-5)


def test_chosen_subsets_come_closer_to_the_exact_values_than_independent_ones():
    errors = {1: 0.0, 24: 0.0}
    for seed in range(20):
        value = game_of(8, seed)
        exact = shapley_values(value, 8, 256, 0)  # The first test shows that these are exact.
        for candidates in errors:
            subsets, fit = paired_design(8, 28, seed, candidates)
            errors[candidates] += np.square(fit(value(subsets)) - exact).sum()
    assert errors[24] < 0.7 * errors[1]
    subsets, fit = paired_design(8, 256, 0, 24)
    np.testing.assert_allclose(fit(value(subsets)), exact, atol=1e-9)


def test_evenly_spaced_steps_are_the_midpoint_rule():
    with tiny.model().session() as model:
        inputs = tiny.inputs(model, tiny.TEXTS[:1])
        (ours,) = explained("ig-fast", model, inputs)
        batch = model.batch(inputs)
        ends = model.embed(batch), model.embed(model.with_baseline(batch, "mask"))
        theirs = IntegratedGradients(lambda points: model.target_logit(points, batch)).attribute(
            *ends, n_steps=6, method="riemann_middle"
        )
    np.testing.assert_allclose(ours.scores, theirs[0].sum(-1), atol=1e-5)
