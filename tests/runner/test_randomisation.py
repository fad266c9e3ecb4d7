"""The randomisation check, from the command to the stored scores."""

import copy

import pandas as pd
import pytest
import tiny
import torch

import xbench
from xbench.models import kernels
from xbench.runner.randomised import redraw_above_embeddings


def embedding_size(model, batch):
    return model.embed(batch, "block").norm(dim=-1)


def means(results):
    return {r["explainer"]: r["mean"] for r in results.rows() if r["metric"] == "randomisation"}


@pytest.mark.parametrize("family", ["bert", "distilbert", "gpt2", "llama"])
def test_only_the_weights_above_the_embeddings_are_drawn_again(family):
    module = tiny.module(family)
    first, second = copy.deepcopy(module), copy.deepcopy(module)
    for one in (first, second):
        redraw_above_embeddings(one)
    for name, weight in module.named_parameters():
        is_embedding = any(part in name for part in ("embed", "wte", "wpe"))
        assert torch.equal(first.get_parameter(name), weight) == is_embedding, name
        assert torch.equal(first.get_parameter(name), second.get_parameter(name))


@pytest.mark.parametrize("kernel", ["default", "onednn"])
def test_only_explainers_that_ignore_the_model_get_one(tmp_path, monkeypatch, kernel):
    monkeypatch.setattr(kernels, "chosen_kernel", lambda: kernel)
    module = tiny.module()
    before = copy.deepcopy(module.state_dict())
    options = {"tokenizer": tiny.tokenizer(), "metric": "randomisation", "out": tmp_path}
    explainers = ["random", embedding_size, "ixg", "occlusion"]
    found = means(xbench.run(explainers, tiny.planted(12), module, **options))
    assert found["random"] == found["embedding_size"] == 1
    assert found["ixg"] < 0.6 and found["occlusion"] < 0.6
    assert all(torch.equal(weight, before[name]) for name, weight in module.state_dict().items())
    stored = pd.read_parquet(tmp_path / "scores").query("metric == 'randomisation'")
    assert set(stored.metric_role) == {"check"} and stored.higher_is_better.isna().all()

    xbench.run(explainers, tiny.planted(12), module, **options)
    runs = pd.concat(map(pd.read_parquet, (tmp_path / "runs").iterdir())).sort_values("run")
    assert runs.forward_rows.iloc[-1] == 0


class Fitted:
    fits = 0

    def fit(self, model, fitting):
        type(self).fits += 1

    def __call__(self, model, batch):
        """The same scores only for the same class."""
        return torch.sin(batch.input_ids * (1.0 + batch.target[:, None]))


def test_the_fit_and_the_class_are_those_of_the_first_explanation(tmp_path):
    options = {"tokenizer": tiny.tokenizer(), "metric": "randomisation", "out": tmp_path}
    found = means(xbench.run(Fitted(), tiny.planted(40), tiny.module(), **options))
    assert (list(found.values()), Fitted.fits) == ([1], 1)


@pytest.mark.parametrize(
    ("family", "kind", "row"),
    [
        ("gpt2", "next-token", {"text": tiny.TEXTS[3], "target": "warm", "foil": "cold"}),
        ("bert", "span", {"text": tiny.QUESTION, "text_pair": tiny.TEXTS[3], "answers": "slow"}),
    ],
)
def test_other_kinds_of_model(tmp_path, family, kind, row):
    options = {"tokenizer": tiny.tokenizer(family), "metric": "randomisation", "out": tmp_path}
    module = tiny.module(family, kind=kind)
    found = means(xbench.run(["random", "ixg"], pd.DataFrame([row]), module, **options))
    assert found["random"] == 1 and found["ixg"] < 0.9
