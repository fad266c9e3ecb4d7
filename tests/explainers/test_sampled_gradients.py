"""SmoothGrad and GradientSHAP against Captum, which is handed the same random numbers."""

import numpy as np
import pytest
import tiny
import torch
from captum import attr

from xbench import UsageError
from xbench.explainers.resolve import resolve
from xbench.explainers.sampled_gradients import gradient_shap, smoothgrad


@pytest.fixture
def case():
    """A model whose budget splits the draws, one input, its embeddings, and the plain model."""
    model = tiny.model()
    (item,) = tiny.inputs(model, tiny.TEXTS[1:2])
    model.token_budget = 3 * len(item)
    embeds = model.module.get_input_embeddings()(torch.from_numpy(item.row.ids))[None].detach()
    return model, item, embeds, lambda x: model.module(inputs_embeds=x).logits[:, item.target]


def test_smoothgrad_is_captums_noise_tunnel_times_the_input(case, monkeypatch):
    model, item, embeds, plain = case
    words = embeds[0, 1:-1]
    draws = np.random.default_rng(item.seed).standard_normal((7, *embeds.shape[1:]), np.float32)
    draws[:, [0, -1]] = 0
    with monkeypatch.context() as patch:
        patch.setattr(torch, "normal", lambda _mean, deviation: torch.tensor(draws) * deviation)
        mean = attr.NoiseTunnel(attr.Saliency(plain)).attribute(
            embeds, nt_samples=7, stdevs=0.2 * (words.max() - words.min()).item(), abs=False
        )
    with model.session():
        scores = smoothgrad(model, model.batch([item]), samples=7, noise=0.2, site="word")
    torch.testing.assert_close(scores.float(), (mean * embeds).sum(-1), atol=1e-5, rtol=1e-4)


def test_gradient_shap_is_captums(case, monkeypatch):
    model, item, embeds, plain = case
    start = embeds.clone()
    start[0, 1:-1] = model.module.get_input_embeddings().weight[4].detach()  # [MASK]
    monkeypatch.setattr(np.random, "uniform", np.random.default_rng(item.seed).uniform)
    expected = attr.GradientShap(plain).attribute(embeds, start, n_samples=7).sum(-1)
    with model.session():
        found = gradient_shap(model, model.batch([item]), samples=7, baseline="mask", site="word")
    torch.testing.assert_close(found.scores.float(), expected, atol=1e-5, rtol=1e-4)
    error = expected.sum() - (plain(embeds) - plain(start))
    assert found.completeness_error.item() == pytest.approx(error.item(), abs=1e-5)


@pytest.mark.parametrize(("name", "passes"), [("smoothgrad", 25), ("gradient-shap", 27)])
def test_a_linear_model_gets_its_weights(name, passes):
    model = tiny.wrap(tiny.bag_of_words({"soup": 1, "cold": 3, "was": -2}))
    batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))
    model.engine.forget()
    before = model.forward_rows
    with model.session():
        found = resolve(name).unfitted(model, batch)
    assert getattr(found, "scores", found)[0].tolist() == pytest.approx([0, 0, 1, -2, 3, 0, 0])
    assert model.forward_rows - before == passes


@pytest.mark.parametrize(
    "name", ["smoothgrad:samples=10001", "gradient-shap:samples=10001", "smoothgrad:noise=11"]
)
def test_budgets_have_a_stated_limit(name):
    with pytest.raises(UsageError, match="less than or equal to 10"):
        resolve(name)
