"""Logit and ALTI-Logit, against their authors' outputs and against the logit that they split."""

import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

from xbench import UsageError
from xbench.explainers.decomposition.logit import alti_logit, logit
from xbench.explainers.resolve import resolve
from xbench.models import load_model
from xbench.models.recording import recorded
from xbench.tasks import Example

REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.fixture(scope="module")
def gpt2(real_model):
    model = load_model(real_model("openai-community/gpt2"), device="cpu")
    with model.session():
        yield model


@pytest.mark.parametrize(("name", "explain"), [("logit", logit), ("alti-logit", alti_logit)])
def test_the_authors_outputs(gpt2, name, explain):
    cases = json.loads((REFERENCE / f"{name}-gpt2.json").read_text())["examples"]
    inputs = gpt2.encode(
        [Example("0", c["prefix"], target=c["target"], foil=c["foil"]) for c in cases]
    )
    for case, item, scores in zip(
        cases, inputs, explain(gpt2, gpt2.batch(inputs)).scores, strict=True
    ):
        assert item.row.ids.tolist() == case["input_ids"]
        assert item.row.focus == (case["target_id"], case["foil_id"])
        tolerance = 1e-4 * np.abs(case["scores"]).max()
        np.testing.assert_allclose(scores[: len(item)], case["scores"], atol=tolerance)


@pytest.mark.parametrize(
    ("text", "word", "written"),
    [("I like", "tea", " tea"), ("I like", ".", "."), ("I:\n", "tea", "tea"), ("我喝", "茶", "茶")],
)
def test_a_word_follows_its_text_as_it_would_be_written(gpt2, text, word, written):
    _, (ids,) = gpt2.tokens.continuations(Example("0", text, target=word))
    assert gpt2.tokenizer.decode(ids) == written


@pytest.mark.parametrize("explain", [logit, alti_logit])
@pytest.mark.parametrize("foil", ["cold", None])
@pytest.mark.parametrize(
    ("family", "changes"),
    [("gpt2", {}), ("llama", {}), ("llama", {"attention_bias": True, "head_dim": 6})],
)
@torch.no_grad()
def test_scores_and_the_uncredited_terms_sum_to_the_logit(family, changes, foil, explain):
    module = tiny.module(family, kind="next-token", num_hidden_layers=3, **changes)
    model, body = tiny.wrap(module), module.base_model
    is_gpt2 = family == "gpt2"
    layers, norm = (body.h, body.ln_f) if is_gpt2 else (body.layers, body.norm)
    outputs = [layer.attn.c_proj if is_gpt2 else layer.self_attn.o_proj for layer in layers]
    inputs = model.encode([Example("0", text, target="warm", foil=foil) for text in tiny.TEXTS])
    with model.session():
        totals = explain(model, model.batch(inputs)).scores.sum(1)

    signs = torch.zeros(len(tiny.VOCABULARY))
    signs[tiny.VOCABULARY.index("warm")], signs[tiny.VOCABULARY.index("cold")] = 1, -bool(foil)
    for item, total in zip(inputs, totals, strict=True):
        with recorded([norm, *(layer.mlp for layer in layers)]) as recording:
            contrast = module(torch.from_numpy(item.row.ids)[None]).logits[0, -1] @ signs
        state = recording.input(norm)[0, -1]
        rest = sum(recording.output(layer.mlp)[0, -1] for layer in layers)
        rest += sum(output.bias for output in outputs if output.bias is not None)
        if is_gpt2:
            rest = (rest - rest.mean()) / (state.var(correction=0) + norm.eps).sqrt()
        else:
            rest = rest / (state.square().mean() + norm.variance_epsilon).sqrt()
        rest = rest * norm.weight + (norm.bias if is_gpt2 else 0)
        uncredited = signs @ module.lm_head.weight @ rest
        assert abs(total + uncredited - contrast) < 1e-4


@pytest.mark.parametrize("explain", [logit, alti_logit])
@pytest.mark.parametrize("family", ["gemma", "phi3", "smollm3", "gpt_neox"])
@torch.no_grad()
def test_with_nothing_uncredited_the_scores_sum_to_the_logit(family, explain):
    module = tiny.module(family, kind="next-token")
    for name, weight in module.named_parameters():
        if "mlp" in name or name.endswith(("dense.bias", "final_layer_norm.bias")):
            weight.zero_()
    model = tiny.wrap(module)
    resolve("logit").check(model)
    inputs = tiny.inputs(model, tiny.TEXTS[2:4])
    with model.session():
        totals = explain(model, model.batch(inputs)).scores.sum(1)
    for item, total in zip(inputs, totals, strict=True):
        target, foil = module(torch.from_numpy(item.row.ids)[None]).logits[0, -1, [*item.row.focus]]
        assert abs(total - (target - foil)) < 1e-4


@pytest.mark.parametrize("name", ["logit", "alti-logit"])
@pytest.mark.parametrize(
    ("family", "config", "reason"),
    [
        ("gemma2", {"final_logit_softcapping": 3.0}, r"caps or scales its logits \(final_logit"),
        ("granite", {"logits_scaling": 8.0}, r"caps or scales its logits \(logits_scaling"),
        ("gemma2", {}, "it decomposes GPT-style layers"),
        ("granite", {}, "it decomposes GPT-style layers"),
        ("olmo2", {}, "it decomposes GPT-style layers"),
    ],
)
def test_logits_and_layers_that_cannot_be_split_are_refused(name, family, config, reason):
    model = tiny.model(family, kind="next-token", final_logit_softcapping=None)
    model.module.config.update(config)
    with pytest.raises(UsageError, match=reason):
        resolve(name).check(model)


def test_alti_moves_credit_only_to_earlier_tokens():
    model = tiny.model("llama", kind="next-token")
    with model.session():
        batch = model.batch(tiny.inputs(model, tiny.TEXTS[:1]))
        plain, traced = logit(model, batch), alti_logit(model, batch)
    # The first layer reads the input tokens themselves.
    torch.testing.assert_close(plain.layers[:, 0], traced.layers[:, 0])
    own, kept = (result.layers[0].diff(dim=0)[0, -1] for result in (plain, traced))
    assert 0 < kept / own < 1
