"""AttnLRP, CP-LRP and GIM against their rules, applied to each torch operation of the model."""

import numpy as np
import pytest
import tiny
import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from xbench.explainers.attnlrp import attnlrp, cp_lrp, gim
from xbench.explainers.decomposition.rules import Factors, backward_rules
from xbench.explainers.needs import NEEDS
from xbench.explainers.preset import load_preset
from xbench.models import load_model
from xbench.tasks import Example

_GROUPED = {"num_key_value_heads": 2, "head_dim": 4}
FAMILIES = {family: {} for family in tiny.ENCODERS} | {
    "modernbert": {},
    # Its default activation is several operations, which `PaperRules` would not know for one.
    "gpt2": {"activation_function": "gelu"},
    "llama": {},
    "mistral": _GROUPED,
    "qwen2": _GROUPED,
    "qwen3": _GROUPED,
    "camembert": {},
    "albert": {"hidden_act": "gelu"},
    **{family: {} for family in tiny.MORE_DECODERS},
    # In float64, transformers' own pass gives NaN once the padding is longer than the window.
    "gemma2": {"sliding_window": tiny.WINDOW},
    "granite": {"kind": "next-token"},  # It has no classifier.
}


class PaperRules(TorchFunctionMode):
    """Knows nothing of architectures, so it shares no table and no hook with the explainer."""

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        states = [value for value in args if isinstance(value, Tensor) and value.requires_grad]
        if function in (torch.matmul, Tensor.mul) and len(states) == 2:
            return (result + result.detach()) / 2
        if function is torch.tanh and result.dim() == 4:
            return result  # The cap on attention's scores goes with the softmax.
        if function in (functional.gelu, functional.silu, functional.relu, torch.tanh):
            return args[0] * (result / args[0]).detach()
        if function is torch.rsqrt:
            return result.detach()
        if function is functional.layer_norm:
            centred = args[0] - args[0].mean(-1, keepdim=True)
            deviation = (centred.detach().square().mean(-1, keepdim=True) + kwargs["eps"]).sqrt()
            shift = 0 if kwargs["bias"] is None else kwargs["bias"]
            gain = 1 if kwargs["weight"] is None else kwargs["weight"]
            return gain * centred / deviation + shift
        return result


class ConservativeRules(PaperRules):
    """CP-LRP. Only a gated block multiplies two states, and these families put the gate first."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is functional.softmax:
            return function(*args, **kwargs).detach()
        if function is Tensor.mul and all(getattr(one, "requires_grad", False) for one in args):
            return args[0].detach() * args[1]
        if function is torch.matmul:
            return function(*args)
        return super().__torch_function__(function, types, args, kwargs)


class SofterBackwards(torch.autograd.Function):
    @staticmethod
    def forward(ctx, scores):
        ctx.softer = (scores / 2).softmax(-1)
        return scores.softmax(-1)

    @staticmethod
    def backward(ctx, gradient):
        return ctx.softer * (gradient - (gradient * ctx.softer).sum(-1, keepdim=True))


class GimRules(PaperRules):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is functional.softmax:
            return SofterBackwards.apply(args[0])
        if function in (functional.gelu, functional.silu, functional.relu, torch.tanh):
            return function(*args, **(kwargs or {}))
        return super().__torch_function__(function, types, args, kwargs)


def wrapped(family, dtype="float64", **options):
    module = tiny.module(family, **FAMILIES[family], **options)
    return load_model(module, tiny.tokenizer(family), device="cpu", dtype=dtype)


def by_the_paper(model, item, site, rules=PaperRules, start=0):
    alone = model.batch([item])
    embeds = model.embed(alone, site).requires_grad_()
    with rules():
        logit = model.target_logit(embeds, alone, site)
    return ((embeds.detach() - start) * torch.autograd.grad(logit, embeds)[0]).sum(-1)[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("site", "labels"), [("word", "abc"), ("block", "a")])
def test_scores_follow_the_papers_rules(family, site, labels):
    model = wrapped(family, labels=labels)
    eager = wrapped(family, labels=labels, attn_implementation="eager")
    inputs = tiny.inputs(model, tiny.TEXTS + (tiny.PAIRS if model.kind == "classifier" else []))
    with model.session(), eager.session():
        assert NEEDS["propagation"](model) is None
        scores = attnlrp(model, model.batch(inputs), site=site)
        for item, ours in zip(inputs, scores, strict=True):
            # Some families take their norms and softmax in float32, whatever the model's type.
            expected = by_the_paper(eager, item, site)
            torch.testing.assert_close(ours[: len(item)], expected, atol=1e-5, rtol=1e-5)
            assert not ours[len(item) :].any()


@pytest.mark.parametrize("family", ["bert", "distilbert", "modernbert", "gpt2", "llama", "gemma2"])
def test_cp_lrp_follows_its_rules(family):
    model, eager = wrapped(family), wrapped(family, attn_implementation="eager")
    inputs = tiny.inputs(model, tiny.TEXTS[2:4])
    with model.session(), eager.session():
        for item, ours in zip(inputs, cp_lrp(model, model.batch(inputs), site="word"), strict=True):
            expected = by_the_paper(eager, item, "word", ConservativeRules)
            torch.testing.assert_close(ours[: len(item)], expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("family", ["llama", "gemma", "gemma2", "phi3", "olmo2"])
def test_cp_lrp_sums_to_the_logit_in_a_model_without_biases(family):
    model = wrapped(family)
    batch = model.batch(tiny.inputs(model))
    with model.session():
        logits = model.target_logit(model.embed(batch), batch)
        torch.testing.assert_close(
            cp_lrp(model, batch, site="word").sum(1), logits, atol=1e-5, rtol=0
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_gim_follows_its_rules(family):
    model, eager = wrapped(family), wrapped(family, attn_implementation="eager")
    inputs, table = tiny.inputs(model, tiny.TEXTS[2:4]), model.module.get_input_embeddings()
    with model.session(), eager.session():
        scores = gim(model, model.batch(inputs), temperature=2, baseline="unk", site="word")
        for item, ours in zip(inputs, scores, strict=True):
            start = table(torch.from_numpy(np.where(item.eligible, 3, item.row.ids)))
            expected = by_the_paper(eager, item, "word", GimRules, start)
            torch.testing.assert_close(ours[: len(item)], expected, atol=1e-5, rtol=1e-5)


# From `gim.explain` of gim-explain 0.1.4. Its temperature does not reach inside torch's fused
# attention, so the first row is with that function written out, and the second with it as it is.
GIM_AUTHORS = {
    2: [0.1563, 0.0530, 0.0628, 0.0958, 0.1345, 0.0761, 0.0135, 0.0051],
    1: [0.1586, 0.0437, 0.0574, 0.0874, 0.1342, 0.0746, 0.0081, 0.1104],
}


@pytest.mark.parametrize("temperature", GIM_AUTHORS)
def test_gim_agrees_with_its_authors_library_on_gpt2(temperature):
    model = tiny.model("gpt2", kind="next-token")
    example = Example("0", "the soup was cold . the bread was", target="warm")
    with model.session():
        batch = model.batch(model.encode([example]))
        (scores,) = gim(model, batch, temperature=temperature, baseline="unk", site="word")
    assert scores.tolist() == pytest.approx(GIM_AUTHORS[temperature], abs=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_forward_values_are_unchanged_and_no_hook_is_left(family):
    model = wrapped(family, "float32")
    batch = model.batch(tiny.inputs(model))
    with model.session():
        embeds = model.embed(batch).requires_grad_()
        with backward_rules(model, Factors(0.25, 0.25, 0.5, 0.5)):
            changed = model.logits(batch, embeds)
        assert torch.equal(changed, model.logits(batch, embeds))
    for module in model.module.modules():
        assert not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))


def test_frozen_attention_conserves_relevance_in_a_model_without_biases():
    model = wrapped("llama")
    batch = model.batch(tiny.inputs(model))
    with model.session(), backward_rules(model, Factors(0, 0, 1, gated_product=0.5)):
        embeds = model.embed(batch).requires_grad_()
        logits = model.target_logit(embeds, batch)
    relevance = embeds * torch.autograd.grad(logits.sum(), embeds)[0]
    torch.testing.assert_close(relevance.sum((1, 2)), logits, atol=1e-5, rtol=0)


@pytest.mark.parametrize("family", ["roberta", "llama"])
def test_bfloat16_comes_close(family):
    exact, rough = wrapped(family), wrapped(family, "bfloat16")
    batch = exact.batch(tiny.inputs(exact))
    with exact.session(), rough.session():
        assert NEEDS["propagation"](rough) is None
        expected, scores = (attnlrp(model, batch, site="word") for model in (exact, rough))
    assert (scores - expected).norm() < 0.1 * expected.norm()


def test_models_without_rules_are_refused():
    (need,) = load_preset("attnlrp").needs
    assert "modernbert, gpt2, llama" in NEEDS[need](tiny.model("deberta-v2"))
    model = tiny.model("llama")
    model.module.model.norm = torch.nn.Identity()
    assert "model.norm is of another kind, Identity" in NEEDS[need](model)
