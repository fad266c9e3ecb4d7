"""Partition SHAP against the library's own way with text, and against a linear model."""

import sys

import numpy as np
import pytest
import tiny
import torch

from xbench import UsageError
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def explained(name, model, text):
    explainer = resolve(name)
    explainer.check(model)
    with model.session():
        (item,) = tiny.inputs(model, [text])
        return item, call(explainer.unfitted, model, [item])[0]


@pytest.mark.parametrize("budget", [24, 500])
def test_scores_are_those_of_the_librarys_text_masker(budget):
    import shap

    model, tokenizer, text = tiny.model(), tiny.tokenizer(), tiny.TEXTS[3]
    item, ours = explained(f"partition-shap:samples={budget}", model, text)
    seen = set()

    @torch.no_grad()
    def predict(texts):
        seen.update(texts)
        logits = model.module(**tokenizer(list(texts), return_tensors="pt")).logits
        return logits.double().softmax(1)[:, item.target].numpy()

    # This tokenizer adds no special tokens, which would be leaves of the library's tree.
    masker = shap.maskers.Text(tiny.tokenizer("gpt2"), "[MASK]", collapse_mask_token=False)
    theirs = shap.PartitionExplainer(predict, masker)([text], max_evals=budget, silent=True)
    np.testing.assert_allclose(ours.scores, [0, *theirs.values[0], 0], atol=1e-6)
    assert ours.forward_rows == len(seen) <= budget


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("soup was unfunny", "token", [1, -2, 4, 2]),
        ("soup was unfunny", "word", [1, -2, 3, 3]),
        ("soup was unfunny", "sentence", [1.25] * 4),
        ("soup", "token", [1]),
    ],
)
def test_a_linear_model_gets_its_weights(text, unit, expected):
    model = tiny.wrap(tiny.bag_of_words({"soup": 1, "was": -2, "un": 4, "##funny": 2}))
    state = np.random.get_state()
    _, found = explained(f"partition-shap:output=logit,unit={unit}", model, text)
    assert found.scores[1:-1] == pytest.approx(expected)
    np.testing.assert_equal(np.random.get_state(), state)


def test_without_the_library_it_is_refused_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(UsageError, match=r"needs the shap library.*pip install shap"):
        resolve("partition-shap").check(tiny.model())


@pytest.mark.parametrize("samples", [3, 1_000_001])
def test_the_budget_has_stated_limits(samples):
    with pytest.raises(UsageError, match="than or equal to"):
        resolve(f"partition-shap:samples={samples}")
