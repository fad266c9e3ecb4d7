"""B-cos without training: the fold, and `bcos-folded`."""

import numpy as np
import pytest
import tiny
import torch

import xbench
from xbench import UsageError
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.models import bcos, load_model
from xbench.training import folding
from xbench.training.recipes import load_recipe

MODELS = [(family, "classifier") for family in ("bert", "roberta", "distilbert")]
MODELS += [("gpt2", "next-token"), ("llama", "next-token")]


def logits_of(model, inputs):
    with torch.no_grad():
        return model.target_logit(model.embed(batch := model.batch(inputs)), batch)


@pytest.mark.parametrize(("family", "kind"), MODELS)
def test_with_a_constant_input_and_b_of_1_the_fold_changes_nothing(family, kind, monkeypatch):
    """With fewer tokens than dimensions, some direction of each layer's input is exactly 1."""
    monkeypatch.setattr(folding, "_PENALTY", 1e-13)
    module = tiny.module(family, kind=kind).double()
    model = load_model(module, tiny.tokenizer(family), dtype="float64")
    inputs = tiny.inputs(model, tiny.TEXTS[:1])
    before = logits_of(model, inputs)
    folding.fold(model, inputs, b=1, head_activation=True)
    torch.testing.assert_close(logits_of(model, inputs), before, atol=1e-4, rtol=0)
    assert not [name for name, _ in module.named_parameters() if name.endswith("bias")]


@pytest.mark.parametrize("head_activation", [False, True])
@pytest.mark.parametrize(("family", "kind"), MODELS[:4])
def test_the_scores_of_a_folded_model_sum_to_its_logit(family, kind, head_activation):
    model = tiny.model(family, kind=kind)
    inputs = tiny.inputs(model)
    folding.fold(model, inputs, 1.5, head_activation)
    found = call(resolve("bcos").unfitted, model, inputs)
    assert max(abs(one.completeness_error) for one in found) < 1e-4
    if kind == "classifier":
        sums = [one.scores.sum() for one in found]
        np.testing.assert_allclose(sums, logits_of(model, inputs), atol=1e-4)


def test_a_row_keeps_its_length_unless_rows_are_units():
    rows, x = torch.tensor([[3.0, 4, 0]]), torch.tensor([[1.0, 2, -2]])
    # w . x is 11, and the cosine 11 / 15.
    own = bcos.BcosLinear(rows, 2, unit_rows=False)(x).item()
    assert own == pytest.approx(11 * 11 / 15, abs=1e-4)


def test_the_twin_is_ranked_with_the_original_and_its_agreement_is_shown(reviews, tmp_path):
    module, tokenizer = tiny.module(), tiny.tokenizer()
    before = load_model(module, tokenizer).key
    options = {"tokenizer": tokenizer, "metric": ["comp", "randomisation"], "out": tmp_path / "out"}
    results = xbench.run(["bcos-folded:b=3", "ixg"], reviews, module, limit=12, **options)
    assert results.scores["model"].nunique() == 1 and load_model(module, tokenizer).key == before
    rows = {(row["explainer"], row["metric"]): row for row in results.rows()}
    agrees = results.attributions.query("explainer != 'ixg'")["twin_agrees"]
    assert rows["bcos-folded:b=3", "comprehensiveness"]["twin_agreement"] == agrees.mean()
    assert rows["ixg", "comprehensiveness"]["twin_agreement"] is None
    assert f"answer on {agrees.sum()} of 12 examples" in " ".join(str(results).split())
    assert rows["bcos-folded:b=3", "randomisation"]["mean"] < 0.9  # Each model has its own twin.


def test_agreement_is_whether_the_two_predict_the_same_class():
    model = tiny.model()
    inputs, settings = tiny.inputs(model), resolve("bcos-folded").method
    twins = settings.fit(
        model, xbench.explainers.fitting.Fitting(tiny.examples(model), (), 0, None)
    )
    twin = twins.twin_of(model).module
    for sign in (1, -1):
        twin.classifier.weight.data *= sign
        own = [twin(torch.from_numpy(item.row.ids)[None]).logits.argmax() for item in inputs]
        assert twins.agrees(model, inputs) == [
            a == i.target for a, i in zip(own, inputs, strict=True)
        ]


def test_two_conversions_cannot_share_one_name(reviews, tiny_folder, tmp_path):
    with pytest.raises(UsageError, match=r"\+bcos' is taken"):
        xbench.run(["bcos", "bcos@1"], reviews, tiny_folder, out=tmp_path)


def test_the_papers_preset_has_its_settings_for_each_task():
    found = (load_recipe("bcos", "paper", task=name).recipe for name in ("imdb", "ag_news", "sst2"))
    assert [(one.b, one.rate, one.fold) for one in found] == [
        (1.25, 2e-5, False),
        (1.5, 3e-5, False),
        (1.5, 2e-5, False),
    ]


def test_nearly_constant_states_with_one_huge_coordinate_fold_without_a_warning(recwarn):
    torch.manual_seed(0)
    states = 1 + 0.01 * torch.randn(6000, 768)
    states[:, 0] += 28
    layer, bias = torch.nn.Linear(768, 3, bias=False), torch.tensor([1.0, -2.0, 3.0])
    with torch.no_grad():
        wanted = layer(states) + bias
        folding._fit(layer, bias, states)
        torch.testing.assert_close(layer(states), wanted, atol=0.01, rtol=0)
    assert not recwarn
