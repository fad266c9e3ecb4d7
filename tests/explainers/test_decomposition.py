"""What the decomposition explainers promise, their numerical edges, and what they refuse."""

import copy

import pytest
import tiny
import torch
from torch import nn

from xbench.errors import RunError
from xbench.explainers.decomposition.bias_token import decompx_bias_token
from xbench.explainers.decomposition.decompx import decompx, decompx_norm
from xbench.explainers.decomposition.linearised import origin_slope
from xbench.explainers.decomposition.rollouts import alti, globenc, normalise_rows
from xbench.explainers.needs import NEEDS
from xbench.explainers.preset import load_preset
from xbench.models import load_model
from xbench.models.patching import replaced_forward

EXPLAINERS = {
    "alti": alti,
    "globenc": globenc,
    "decompx": decompx,
    "decompx-norm": decompx_norm,
    "decompx-bias-token": decompx_bias_token,
}
every_explainer = pytest.mark.parametrize("explain", EXPLAINERS.values())
refusal = NEEDS["decomposition"]


def run(explain, model, texts=tiny.TEXTS + tiny.PAIRS):
    with model.session():
        return explain(model, model.batch(tiny.inputs(model, texts)))


@pytest.mark.parametrize(("name", "explain"), EXPLAINERS.items())
def test_presets_name_their_method_and_need(name, explain):
    preset = load_preset(name)
    assert preset.method == f"{explain.__module__}:{explain.__name__}"
    assert preset.needs == ("decomposition",)
    assert preset.signed == bool((run(explain, tiny.model()).scores < 0).any())


@pytest.mark.parametrize("family", tiny.ENCODERS)
@pytest.mark.parametrize(("labels", "depth"), [("a", 1), ("ab", 2), ("abc", 4)])
def test_decompx_sums_to_the_logit(family, labels, depth):
    model = tiny.model(family, labels=labels, num_hidden_layers=depth)
    with model.session():
        assert refusal(model) is None
        batch = model.batch(tiny.inputs(model, tiny.TEXTS + tiny.PAIRS))
        logits = model.target_logit(model.embed(batch), batch)
        for explain in (decompx, decompx_bias_token):
            result = explain(model, batch)
            torch.testing.assert_close(result.scores.sum(1), logits, atol=1e-5, rtol=0)
            assert result.completeness_error.abs().max() < 1e-5


def test_the_completeness_error_shows_what_the_formulas_miss():
    model = tiny.model()
    model.module.classifier.register_forward_hook(lambda _module, _inputs, logits: logits + 2)
    assert run(decompx, model).completeness_error.tolist() == pytest.approx([-2] * 7, abs=1e-5)


@pytest.mark.parametrize("explain", [alti, globenc, decompx])
@pytest.mark.parametrize("budget", [1, 50])
def test_blocked_equals_unblocked(explain, budget):
    model = tiny.model(num_hidden_layers=3)
    whole = run(explain, model)
    model.token_budget = budget
    blocked = run(explain, model)
    torch.testing.assert_close(blocked.scores, whole.scores, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(blocked.layers, whole.layers, atol=1e-5, rtol=1e-5)


@every_explainer
@pytest.mark.parametrize(
    "option", [{"chunk_size_feed_forward": 1}, {"attn_implementation": "eager"}]
)
def test_how_the_model_is_computed_changes_nothing(explain, option):
    expected = run(explain, tiny.model()).scores
    scores = run(explain, tiny.model(**option)).scores
    torch.testing.assert_close(scores, expected, atol=1e-5, rtol=1e-4)


@every_explainer
def test_one_forward_row_per_example_and_no_hook_left(explain):
    model = tiny.model("roberta")
    batch = model.batch(tiny.inputs(model))
    model.forward_rows = 0
    with model.session():
        assert not explain(model, batch).scores.requires_grad
    assert model.forward_rows == len(batch)
    for module in model.module.modules():
        assert not (module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))


def test_the_slope_has_no_pole_near_zero():
    inputs = torch.tensor([-1e-10, -1e-12, -1e-44, 0, 1e-12])
    assert origin_slope(nn.GELU(), inputs).tolist() == pytest.approx([0.5] * 5)
    assert origin_slope(torch.tanh, inputs).tolist() == pytest.approx([1] * 5)
    assert origin_slope(torch.relu, inputs).tolist() == [0, 0, 0, 0, 1]


def test_globenc_stays_finite_past_the_range_of_float32():
    scores = run(globenc, tiny.model(num_hidden_layers=96, seed=1), tiny.TEXTS[3:4]).scores
    assert torch.finfo(torch.float32).max < scores.max() < torch.inf


def test_an_alti_row_of_zeros_becomes_the_identity_row():
    matrix = torch.tensor([[1.0, 3.0], [0.0, 0.0]])
    assert normalise_rows(matrix).tolist() == [[0.25, 0.75], [0, 1]]


@pytest.mark.parametrize("family", sorted(set(tiny.FAMILIES) - set(tiny.ENCODERS)))
def test_other_families_are_refused(family):
    assert "bert, roberta, xlm-roberta, camembert, electra, distilbert" in refusal(
        tiny.model(family)
    )


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"is_decoder": True}, "sets is_decoder"),
        ({"is_causal": True}, "sets is_causal"),
        ({"hidden_act": "sigmoid"}, "Sigmoid does not"),
    ],
)
def test_configurations_outside_the_formulas_are_refused(option, reason):
    assert reason in refusal(tiny.model(**option))


def test_half_precision_is_refused():
    model = load_model(tiny.module(), tiny.tokenizer(), device="cpu", dtype="bfloat16")
    assert "--dtype float32" in refusal(model)


def test_changed_modules_are_refused():
    model = tiny.model()
    layers = model.module.bert.encoder.layer
    with replaced_forward(layers[0].output, lambda states, _residual: states):
        assert "forward method of bert.encoder.layer.0.output" in refusal(model)
    layers[1] = layers[0]
    assert "no bert.encoder.layer.1 of its own" in refusal(model)
    layers[1] = copy.deepcopy(layers[0])
    assert refusal(model) is None
    layers[1].output.LayerNorm = nn.RMSNorm(16)
    assert "layer.1.output.LayerNorm is of another kind, RMSNorm" in refusal(model)


def test_a_subclass_with_its_own_forward_is_refused():
    model = load_model(tiny.bag_of_words({}), tiny.tokenizer(), device="cpu")
    assert "BagOfWordsForSequenceClassification" in refusal(model)


def test_the_check_draws_no_random_numbers():
    model, state = tiny.model(), torch.get_rng_state()
    refusal(model)
    assert torch.equal(torch.get_rng_state(), state)


def test_attention_changed_by_a_hook_is_noticed():
    model = tiny.model()
    attention = model.module.bert.encoder.layer[0].attention.self
    attention.register_forward_hook(lambda _module, _inputs, output: (output[0] / 2, None))
    with pytest.raises(RunError, match="not a softmax"):
        run(alti, model)
