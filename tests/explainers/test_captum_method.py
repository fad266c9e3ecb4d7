"""Captum's methods around xbench's model, against the same methods around transformers' own."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from captum import attr

from xbench import UsageError
from xbench.explainers.calling import call
from xbench.explainers.captum_method import CaptumMethod, TargetLogit
from xbench.explainers.resolve import resolve

pytestmark = pytest.mark.filterwarnings("ignore:Setting forward, backward hooks")


class Plain(torch.nn.Module):
    def __init__(self, module):
        super().__init__()
        self.module = module

    def forward(self, embeds):
        return self.module(inputs_embeds=embeds).logits


def by_captum(method, item, **options):
    """On one unpadded input, from the mask token."""
    module = tiny.module()
    ids = torch.from_numpy(np.array([item.row.ids, np.where(item.eligible, 4, item.row.ids)]))
    embeds, start = module.get_input_embeddings()(ids).detach().split(1)
    found = method(Plain(module)).attribute(
        embeds.requires_grad_(), start, target=item.target, **options
    )
    return found[0].sum(-1).detach()


@pytest.fixture
def case():
    model = tiny.model()
    with model.session():
        inputs = tiny.inputs(model, tiny.TEXTS[:3])
        yield model, [replace(item, target=index % 2) for index, item in enumerate(inputs)]


@pytest.mark.parametrize(
    ("method", "options", "passes"),
    [(attr.DeepLift, {}, 2), (attr.IntegratedGradients, {"n_steps": 5}, 5)],
)
def test_wrapped_or_around_target_logit_a_method_gives_its_own_scores(
    method, options, passes, case
):
    model, inputs = case
    wrapped = call(resolve(CaptumMethod(method, **options)).unfitted, model, inputs)
    batch = model.batch(inputs)
    start = model.embed(model.with_baseline(batch, "mask"))
    embeds = model.embed(batch).requires_grad_()
    whole = method(TargetLogit(model, batch)).attribute(embeds, start, **options).sum(-1).detach()
    for item, one, together in zip(inputs, wrapped, whole, strict=True):
        expected = by_captum(method, item, **options)
        np.testing.assert_allclose(one.scores, expected, atol=1e-5)
        np.testing.assert_allclose(together[: len(item)], expected, atol=1e-5)
        assert one.forward_rows == passes


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (attr.InputXGradient, {}),
        (attr.DeepLiftShap, {}),
        (attr.GradientShap, {}),
        (attr.FeatureAblation, {"perturbations_per_eval": 3}),
        (attr.ShapleyValueSampling, {"n_samples": 2}),
        (attr.KernelShap, {"n_samples": 100, "perturbations_per_eval": 100}),
        (lambda module: attr.NoiseTunnel(attr.IntegratedGradients(module)), {"stdevs": 0.0}),
    ],
)
def test_a_linear_model_gets_its_weights(method, options):
    model = tiny.wrap(tiny.bag_of_words({"soup": 1, "cold": 3, "was": -2}))
    with model.session():
        inputs = tiny.inputs(model, tiny.TEXTS[:1])
        (found,) = call(resolve(CaptumMethod(method, **options)).unfitted, model, inputs)
    assert found.scores == pytest.approx([0, 0, 1, -2, 3, 0, 0], abs=1e-3)


def test_draws_follow_each_examples_seed(case):
    model, inputs = case
    method = CaptumMethod(attr.GradientShap, stdevs=0.1)
    together, (alone,) = call(method, model, inputs), call(method, model, inputs[2:])
    np.testing.assert_array_equal(together[2].scores, alone.scores)


@pytest.mark.parametrize("order", [[0, 1, 2, 0, 1, 2], [0, 0, 1, 1, 2, 2]])
@pytest.mark.parametrize("site", ["word", "block"])
def test_repeated_rows_are_matched_to_their_examples(order, site, case):
    model, inputs = case
    batch = model.batch(inputs)
    embeds = model.embed(batch, site)
    embeds = embeds / 2 + 0.1 * torch.randn(embeds.shape, generator=torch.Generator())
    expected = model.target_logit(embeds, batch, site), model.logits(batch, embeds, site)
    torch.testing.assert_close(model.target_logit(embeds[order], batch, site), expected[0][order])
    torch.testing.assert_close(model.logits(batch, embeds[order], site), expected[1][order])


def test_rows_that_cannot_be_matched_are_refused(case):
    model, inputs = case
    batch = model.batch(inputs)
    for rows, message in [(4, "4 rows of embeddings for a batch of 3"), (6, "which row belongs")]:
        with pytest.raises(UsageError, match=f"{message}.*one example at a time"):
            model.target_logit(torch.zeros(rows, batch.input_ids.shape[1], 16), batch)


def test_a_wrong_option_is_named(case):
    with pytest.raises(UsageError, match=r"DeepLift cannot be called.*n_steps"):
        call(CaptumMethod(attr.DeepLift, n_steps=3), *case)


def test_the_method_and_its_options_make_the_key():
    def key(*method, **options):
        return resolve(CaptumMethod(*method, **options)).key

    plain = key(attr.IntegratedGradients)
    assert plain and plain == key(attr.IntegratedGradients, display_name="IG", citation="S 2017")
    others = [key(attr.IntegratedGradients, **one) for one in ({"n_steps": 3}, {"baseline": "pad"})]
    assert len({plain, key(attr.DeepLift), *others}) == 4


def test_the_manuals_examples_run(cli, reviews, tiny_folder):
    page = (Path(__file__).parents[2] / "docs" / "explainers.md").read_text(encoding="utf-8")
    for text, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", page, re.S):
        Path(name).write_text(text)
    names = ["last_layer.py:attention_x_gradient", "wrapped.py:deep_lift"]
    names.append("wrapped.py:var_grad:nt_samples=3")
    options = ["--task", reviews, "--model", tiny_folder, "--limit", 3, "--metric", "comp"]
    status, rows, _ = cli("run", *(f"--explainer={name}" for name in names), *options, "--json")
    passes = {row["explainer"]: (row["n"], row["forward_rows"]) for row in rows}
    assert (status, [passes[name] for name in names]) == (0, [(3, 1), (3, 2), (3, 3)])
