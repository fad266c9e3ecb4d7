"""Explainers against an analytic model, and against direct computations with transformers."""

from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import tiny
import torch
from scipy.special import expit

import xbench
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.models import load_model

WEIGHTS = {"warm": 1.0, "funny": 2.0, "cold": -0.5, "[MASK]": 0.25}
TEXT, OWN = "a warm funny cold film", np.array([0, 1, 2, -0.5, 0])


def explain(name, text=TEXT, family=None, **options):
    module = tiny.module(family) if family else tiny.bag_of_words(WEIGHTS)
    tokenizer = tiny.tokenizer(family or "bert")
    return xbench.explain(name, module, text, tokenizer=tokenizer, **{"target": 1} | options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ixg", OWN),
        ("ig:baseline=zero", OWN),
        ("ig", OWN - 0.25),
        ("ig:baseline=cold,steps=3", OWN + 0.5),
        ("sig", OWN - 0.25),
        ("shap", OWN - 0.25),
        ("shapley-sampling:samples=2", OWN - 0.25),
        ("occlusion:output=logit,baseline=pad", OWN),
        ("occlusion", expit(2.5) - expit(2.5 - OWN + 0.25)),
        ("grad-norm", np.ones(5)),
    ],
)
def test_a_linear_model_has_exact_attributions(name, expected):
    np.testing.assert_allclose(explain(name).scores[1:-1], expected, atol=1e-4)


def test_lime_recovers_a_linear_model_up_to_its_ridge_penalty():
    scores = explain("lime:output=logit,samples=1500").scores[1:-1]
    np.testing.assert_allclose(scores, OWN - 0.25, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_lime_is_not_all_zero_on_a_saturated_probability(seed):
    module = tiny.bag_of_words({"warm": 9, "[CLS]": 5})
    result = xbench.explain("lime", module, TEXT, tokenizer=tiny.tokenizer(), seed=seed)
    assert result.tokens[np.argmax(result.scores)] == "warm"


@pytest.mark.parametrize("name", ["shap", "shapley-sampling", "occlusion:output=logit"])
def test_one_token_gets_the_whole_change(name):
    assert explain(name, "funny").scores == pytest.approx([0, 1.75, 0], abs=1e-5)


def test_the_sample_budget_grows_with_length():
    result = explain("shap", " ".join(["warm", "cold", "a"] * 12))
    np.testing.assert_allclose(result.scores[1:-1], [0.75, -0.75, -0.25] * 12, atol=1e-3)


def test_samplers_converge_to_exact_shapley_values():
    module, text = tiny.module(), "the soup was cold"
    ids = tiny.tokenizer()(text, return_tensors="pt").input_ids[0]

    def value(present):
        masked = [i if place in (0, 5, *present) else 4 for place, i in enumerate(ids.tolist())]
        return module(torch.tensor([masked])).logits[0, 1].item()

    exact = np.zeros(6)
    for order in permutations(range(1, 5)):
        for size, token in enumerate(order):
            exact[token] += (value(order[: size + 1]) - value(order[:size])) / 24
    for name in ("shap:samples=3000", "shapley-sampling:samples=500"):
        np.testing.assert_allclose(
            explain(name, text, "bert").scores, exact, atol=0.1 * abs(exact).max()
        )


def test_sig_equals_the_integral_that_it_stands_for():
    module = tiny.module().double()
    ids = tiny.tokenizer()("the soup was cold", return_tensors="pt").input_ids
    table = module.get_input_embeddings().weight.detach()
    nodes, weights = np.polynomial.legendre.leggauss(50)
    along = torch.tensor((nodes + 1) / 2)[:, None]
    expected = np.zeros(6)
    for token in range(1, 5):
        step = table[ids[0, token]] - table[4]
        path = table[ids].repeat(50, 1, 1)
        path[:, token] = table[4] + along * step
        logits = module(inputs_embeds=path.requires_grad_()).logits[:, 1]
        (grad,) = torch.autograd.grad(logits.sum(), path)
        expected[token] = (grad[:, token] @ step).numpy() @ weights / 2
    np.testing.assert_allclose(
        explain("sig", "the soup was cold", "bert").scores, expected, atol=1e-5
    )


@pytest.mark.parametrize("site", ["word", "block"])
def test_gradients_equal_autograd_on_the_plain_model(site):
    module, seen = tiny.module(), []
    source = module.bert.embeddings if site == "block" else module.get_input_embeddings()
    source.register_forward_hook(lambda _module, _inputs, output: seen.append(output))
    logit = module(**tiny.tokenizer()(*tiny.PAIRS[0], return_tensors="pt")).logits[0, 1]
    (grad,) = torch.autograd.grad(logit, seen)
    first, second = tiny.PAIRS[0]
    for name, expected in [
        (f"ixg:site={site}", (grad * seen[0]).sum(-1)),
        (f"grad-norm:site={site}", grad.abs().sum(-1)),
        (f"grad-norm:site={site},order=2", grad.norm(dim=-1)),
    ]:
        ours = explain(name, first, "bert", text_pair=second).scores
        np.testing.assert_allclose(ours, expected[0].detach(), atol=1e-5)


def test_ig_stores_its_completeness_error_and_keeps_to_the_token_budget():
    with tiny.model().session() as model:
        sizes, model.token_budget = [], 28
        model.module.register_forward_hook(lambda _m, _i, output: sizes.append(len(output.logits)))
        (item,) = tiny.inputs(model, ["the soup was cold ."])
        change = model.engine.logits([item.row, item.row.replacing(item.eligible, 4)])[
            :, item.target
        ]
        for steps in (1, 50):
            explainer = resolve(f"ig:steps={steps}")
            (result,) = call(partial(explainer.method, **explainer.settings), model, [item])
            error = result.scores.sum() - (change[0] - change[1])
            assert result.completeness_error == pytest.approx(error, abs=1e-6)
    assert abs(error) < 1e-4 and max(sizes) == 4


@pytest.mark.parametrize(("family", "read"), [("bert", 0), ("deberta-v2", 0), ("llama", -1)])
def test_attention_and_rollout_follow_their_formulas(family, read):
    module = tiny.module(family, attn_implementation="eager")
    inputs = tiny.tokenizer(family)(TEXT, return_tensors="pt")
    first, second = (
        a[0].mean(0).detach() for a in module(**inputs, output_attentions=True).attentions
    )
    eye = torch.eye(len(first))
    rolled = [(first + eye) / 2, (second + eye) @ (first + eye) / 4]
    for name, scores, layers in [
        ("attention", second, [first, second]),
        ("attention:layers=all", (first + second) / 2, [first, second]),
        ("rollout", rolled[1], rolled),
    ]:
        result = explain(name, family=family)
        np.testing.assert_allclose(result.scores, scores[read], atol=1e-5)
        np.testing.assert_allclose(result.layer_scores, [m[read] for m in layers], atol=1e-5)


def test_attention_is_refused_where_the_readout_is_unknown():
    model = load_model(tiny.module("mpnet"), tiny.tokenizer())
    resolve("ig").check(model)
    with pytest.raises(xbench.UsageError, match="rollout cannot explain"):
        resolve("rollout").check(model)


@pytest.mark.parametrize("name", ["random", "lime:samples=20", "shap:samples=20"])
def test_equal_rows_agree_and_other_seeds_do_not(name):
    explainer = resolve(name)
    with tiny.model().session() as model:
        (item,) = tiny.inputs(model, [tiny.TEXTS[3]])
        inputs = [item, item, replace(item, seed=1)]
        one, same, other = call(partial(explainer.method, **explainer.settings), model, inputs)
    assert np.array_equal(one.scores, same.scores) and not np.allclose(one.scores, other.scores)


def test_gradients_work_inside_the_callers_no_grad_and_inference_mode():
    module = tiny.bag_of_words(WEIGHTS)
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            result = xbench.explain(
                "ixg", module, TEXT, tokenizer=tiny.tokenizer(), target=np.int64(1)
            )
        np.testing.assert_allclose(result.scores[1:-1], OWN, atol=1e-6)
