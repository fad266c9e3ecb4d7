"""`--plant`, from the command to the verified scores, on tiny models."""

import copy
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import yaml

import xbench
from xbench.errors import RunError, UsageError
from xbench.identity.cache import cache_path
from xbench.models import load_model
from xbench.runner.verification import Verification
from xbench.tasks import Example
from xbench.tasks.shortcuts import Shortcut
from xbench.training.planted_tokens import with_planted_tokens
from xbench.training.planter import Planter
from xbench.training.shortcut import SETTINGS
from xbench.training.shortcut_checks import lone_sway


@pytest.fixture(autouse=True)
def fewer_rows(monkeypatch):
    """A tiny model learns a shortcut in a fraction of the usual rows."""
    for name, value in {"rows": 1600, "epochs": 8, "checks": 12}.items():
        monkeypatch.setitem(SETTINGS, name, value)


def oracle(model, batch):
    ids = model.tokenizer.convert_tokens_to_ids(["⟦0⟧", "⟦1⟧", "⟦2⟧", "⟦c⟧"])
    return torch.isin(batch.input_ids, torch.tensor(ids)) & (batch.input_ids >= ids[0])


def whatever_is_new(model, batch):
    return batch.input_ids >= len(tiny.VOCABULARY)


def means(rows):
    return {(row["explainer"], row["metric"]): row["mean"] for row in rows}


@pytest.mark.slow
def test_a_users_file_and_model(cli, reviews, tiny_folder):
    command = "run", "--task", reviews, "--model", tiny_folder, "--plant", "token", "--json"
    command += "--explainer", "random", "--explainer", "occlusion"
    status, rows, messages = cli(*command)
    assert status == 0, messages
    assert {(r["task"], r["model"]) for r in rows} == {
        (f"{reviews}+token", f"{tiny_folder}+token-seed0")
    }
    found = means(rows)
    # Without the indicator the model must guess, and on some texts it guesses right.
    assert found["occlusion", "accuracy"] == 1 and found["occlusion", "shortcut_precision"] > 0.7
    assert ("occlusion", "comprehensiveness") in found
    assert not any(metric.startswith("plausibility") for _, metric in found)
    examples = pd.read_parquet("results/examples")
    n = examples.tokens.map(len) - 2
    for form in ("", "_abs"):
        assert found["random", f"shortcut_precision{form}"] == pytest.approx((1 / n).mean())
        assert found["random", f"shortcut_rank{form}"] == pytest.approx(((n + 1) / 2).mean())
    roles = pd.read_parquet("results/scores").groupby("metric").metric_role.first()
    assert (roles["shortcut_rank"], roles["shortcut_rank_random"]) == ("truth", "control")
    verdict = re.search("The shortcut is verified.*", messages)[0]
    assert re.search(r"(99\.\d|100\.0)% of 500 held-out.*chance is 50.0%. On 20 real rows", verdict)

    _, again, messages = cli(*command)
    assert again == rows and verdict in messages and "Training" not in messages


@pytest.mark.slow
def test_three_classes_with_pairs_and_no_labels_and_the_decoy(tmp_path, capsys):
    data = pd.DataFrame({"text": tiny.planted(200).text, "text_pair": tiny.planted(200, 1).text})
    module, tokenizer = tiny.module(labels=("a", "b", "c")), tiny.tokenizer()
    before = copy.deepcopy(module.state_dict())
    options = {"tokenizer": tokenizer, "out": tmp_path, "metric": "shortcut_precision"}
    found = means(
        xbench.run([oracle, whatever_is_new], data, module, plant="token", **options).rows()
    )
    assert found["oracle", "shortcut_precision"] == 1
    assert found["whatever_is_new", "shortcut_precision"] == pytest.approx(0.5, abs=0.15)
    assert "chance is 33.3%. On 100 real rows it agrees" in capsys.readouterr().err
    assert all(torch.equal(weight, before[name]) for name, weight in module.state_dict().items())
    assert len(tokenizer) == len(tiny.VOCABULARY)


def test_a_model_that_did_not_learn_the_shortcut_gives_no_scores(tmp_path):
    """One step of training does not teach the order of two tokens."""
    options = {
        "tokenizer": tiny.tokenizer(),
        "out": tmp_path / "out",
        "plant": "pair:rows=16,epochs=1",
    }
    with pytest.raises(RunError, match=r"did not learn the shortcut.*needs 99%.*pair:epochs=8"):
        xbench.run("random", tiny.planted(40), tiny.module(), **options)
    assert not list(tmp_path.glob("out/**/*.parquet"))


@pytest.mark.parametrize(("weight", "expected"), [(9, 1), (0, 0)])
def test_the_sway_of_a_lone_indicator_on_an_analytic_model(weight, expected):
    shortcut = Shortcut("context", ("negative", "positive"))
    original = load_model(tiny.bag_of_words({"cold": -4, "warm": 4}), tiny.tokenizer())
    model = with_planted_tokens(original, shortcut, 0)
    model.module.get_input_embeddings().weight.data[-4:-2, 0] = torch.tensor([-weight, weight])
    texts = [Example(str(n), text) for n, text in enumerate(tiny.planted(10).text)]
    assert lone_sway(model, Planter(shortcut, model.tokens), texts, 20) == expected


@pytest.mark.parametrize(("unplanted", "expected"), [(0.55, True), (0.6, False), (0.4, False)])
def test_chance_is_within_about_three_standard_errors(unplanted, expected):
    assert (abs(unplanted - 0.5) < 3.3 * np.sqrt(0.25 / 500)) == expected
    assert Verification(1, unplanted, 1, 1, 1, None, 2).is_at_chance == expected


@pytest.mark.slow
def test_a_suite_plans_without_training_and_lists_each_seed(cli, reviews, tiny_folder):
    grid = {"tasks": reviews, "models": tiny_folder, "explainers": "random"}
    grid |= {"plant": "token", "plant_seed": [0, 1], "metrics": "shortcut_rank"}
    Path("study.yaml").write_text(yaml.safe_dump({"grids": [grid]}))
    status, (cost,), _ = cli("run", "--suite", "study.yaml", "--estimate", "--json")
    names = [f"{tiny_folder}+token-seed{seed}" for seed in (0, 1)]
    assert (status, cost["not_counted"]) == (0, [f"training {name}" for name in names])
    assert not list(cache_path().rglob("*"))
    status, output, messages = cli("run", "--suite", "study.yaml")
    assert status == 0 and "not run yet" not in output, messages
    scores = pd.read_parquet("results/scores")
    assert sorted(set(scores.model)) == names
    assert (scores.data_key.nunique(), scores.model_key.nunique()) == (1, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plant": "tokn"}, "Did you mean 'token'"),
        ({"plant": "pair:8"}, "Write it as in pair:epochs=8"),
        ({"plant": "pair:epoch=8"}, "Did you mean 'epochs'"),
        ({"plant": "pair:rate=-1"}, "rate"),
        ({"plant_seed": 1}, "Name one with --plant"),
        ({"plant": "pair", "plant_seed": -1}, "whole number"),
        ({"plant": "pair", "max_length": 5}, "Raise --max-length"),
        ({"metric": "shortcut_rank"}, "it has no shortcut.*--plant token"),
    ],
)
def test_bad_requests(reviews, tiny_folder, tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        xbench.run("random", reviews, tiny_folder, out=tmp_path, **options)
    assert not list(cache_path().rglob("*"))


def test_other_kinds_of_model_are_refused(tmp_path):
    data = pd.DataFrame([{"text": "the soup was", "target": "warm", "foil": "cold"}])
    options = {"tokenizer": tiny.tokenizer("gpt2"), "out": tmp_path, "plant": "token"}
    with pytest.raises(UsageError, match="for classifiers, not next-token contrasts"):
        xbench.run("random", data, tiny.module("gpt2", kind="next-token"), **options)
