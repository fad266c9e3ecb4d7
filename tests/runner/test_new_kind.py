"""A new kind of model is one class and one entry. This one is a regression on the raw output."""

import pandas as pd
import pytest
import tiny
import torch

import xbench
from xbench.kinds import KINDS, Kind
from xbench.models.targets.base import Target

WEIGHTS = {"cold": 15.0, "soup": 2.0}


class Regression(Target):
    kind = "toy-regression"
    architectures = ("SequenceClassification",)
    has_probabilities = False

    @classmethod
    def serving(cls, class_names, config):
        return (
            config.problem_type == "regression" and super().serving(class_names, config)
        ) or None

    def watched(self, logits):
        return logits


class Sum(tiny.BagOfWordsForSequenceClassification):
    def forward(self, *arguments, **options):
        output = super().forward(*arguments, **options)
        output.logits = output.logits[:, 1:]
        return output


@pytest.fixture
def run(monkeypatch, tmp_path):
    kind = Kind("toy regressions", "a toy regression", Regression, gold="refused")
    monkeypatch.setitem(KINDS, "toy-regression", kind)
    monkeypatch.chdir(tmp_path)
    texts = pd.DataFrame({"text": ["the soup was cold ."], "label": [4.5]})

    def run(explainers, problem_type="regression", function=xbench.run, task=texts, **options):
        module = tiny.bag_of_words(WEIGHTS)
        module.__class__ = Sum
        module.config.id2label, module.config.problem_type = {0: "stars"}, problem_type
        given = {"text": task} if isinstance(task, str) else {"task": task}
        return function(explainers, model=module, tokenizer=tiny.tokenizer(), **given, **options)

    return run


def test_it_is_explained_scored_ranked_and_gated(run, cli):
    results = run(["ixg", "occlusion", "shap", "random"])
    means = {(row["explainer"], row["metric"]): row["mean"] for row in results.rows()}
    for explainer in ("ixg", "occlusion", "shap"):
        # The output is 17. Its top token, one of five, is "cold".
        assert means[explainer, "comprehensiveness"] == pytest.approx(15)
        assert means[explainer, "sufficiency"] == pytest.approx(2)
    assert not {"log_odds", "accuracy"} & {metric for _, metric in means}
    assert pd.read_parquet("results/examples").prediction.tolist() == ["17"]
    assert "random (floor)" in cli("leaderboard")[1]
    assert cli("check", "results", "--floor", "comprehensiveness=14")[0] == 0
    assert cli("check", "results", "--floor", "comprehensiveness=16")[0] == 1
    assert "toy-regression" in cli("list", "explainers")[1]


def test_one_text_is_explained(run):
    explanation = run("occlusion", function=xbench.explain, task="the soup was cold")
    assert (explanation.kind, explanation.logits) == ("toy-regression", [17])
    assert explanation.scores == pytest.approx([0, 0, 2, 0, 15, 0])


def test_it_is_never_served_the_scores_of_another_kind_on_the_same_weights(run):
    texts = pd.DataFrame({"text": ["the soup was cold ."]})
    as_classifier = run("occlusion", None, task=texts).attributions.scores[0]
    drop = torch.tensor([17.0, 2.0]).double().sigmoid().diff().abs().item()
    assert as_classifier[4] == pytest.approx(drop)
    assert run("occlusion", task=texts).attributions.scores[0][4] == pytest.approx(15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"explainers": "logit"}, "next-token contrasts, not toy regressions"),
        ({"explainers": "ixg", "metric": "log_odds"}, "it has no probabilities"),
        ({"explainers": "ixg", "protocol": "er"}, "a toy regression is explained on what it"),
    ],
)
def test_what_does_not_apply_to_it_is_refused(run, options, message):
    with pytest.raises(xbench.UsageError, match=message):
        run(**options)
