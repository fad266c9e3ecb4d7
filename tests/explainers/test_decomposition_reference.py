"""The decomposition explainers against the outputs of their authors' code."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from xbench.explainers.decomposition.bias_token import decompx_bias_token
from xbench.explainers.decomposition.decompx import decompx, decompx_norm
from xbench.explainers.decomposition.rollouts import alti, globenc
from xbench.models import load_model
from xbench.tasks import Example

REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.fixture(scope="module", params=["ms-marco-MiniLM-L6-v2", "nli-MiniLM2-L6-H768"])
def model(request, real_model):
    loaded = load_model(real_model(f"cross-encoder/{request.param}"), device="cpu")
    with loaded.session():
        yield loaded


def reference(model, method):
    """Each of the file's examples, with our encoding of it."""
    path = REFERENCE / f"{method}-{model.name.split('/')[1]}.json"
    cases = json.loads(path.read_text())["examples"]
    inputs = model.encode([Example("0", case["text"], case["text_pair"]) for case in cases])
    assert [item.row.ids.tolist() for item in inputs] == [case["input_ids"] for case in cases]
    return cases, inputs


def error(ours, theirs):
    """The largest difference in any map, over that map's largest absolute score."""
    theirs = torch.tensor(theirs, dtype=torch.float64)
    difference = ours[..., : theirs.shape[-1]] - theirs
    return (difference.abs().amax(-1) / theirs.abs().amax(-1)).max()


@pytest.mark.parametrize(
    ("method", "explain", "tolerance"),
    [("alti", alti, 5e-4), ("globenc", globenc, 1e-4), ("decompx", decompx_norm, 1e-4)],
)
def test_maps_match_at_every_layer(model, method, explain, tolerance):
    cases, inputs = reference(model, method)
    result = explain(model, model.batch(inputs))
    for case, scores, layers in zip(cases, result.scores, result.layers, strict=True):
        assert error(scores, case["scores"]) < tolerance
        assert error(layers, case["scores_by_layer"]) < tolerance


@pytest.mark.parametrize(
    ("method", "explain"),
    [("decompx-classifier", decompx), ("decompx-bias-token", decompx_bias_token)],
)
def test_signed_scores_match_and_sum_to_the_logit(model, method, explain):
    cases, inputs = reference(model, method)
    inputs = [replace(item, target=index % model.n_outputs) for index, item in enumerate(inputs)]
    result = explain(model, model.batch(inputs))
    for case, item, scores in zip(cases, inputs, result.scores, strict=True):
        assert error(scores, case["scores"][item.target]) < 1e-4
        assert scores.sum().item() == pytest.approx(case["logits"][item.target], abs=1e-4)
    assert result.completeness_error.abs().max() < 1e-4
