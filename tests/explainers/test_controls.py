"""The controls: position, length, and the best of several random maps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tiny

import xbench
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.metrics.protocol import load_protocol
from xbench.metrics.ranking import RankedUnits


@pytest.fixture
def run(keyword_model, tmp_path):
    # A fifth of five words is one word, and only "cold" moves the model.
    fillers = ["the", "a", "soup", "was", "dog"]
    texts = [f"{a} {b} cold {c} was" for a in fillers for b in fillers for c in fillers]
    task = pd.DataFrame({"text": texts})
    return lambda *names: xbench.run(names, task, metric="comp", out=tmp_path, **keyword_model)


def test_ten_draws_find_the_keyword_as_often_as_chance_says(run):
    results = run("best-of-random", "random")
    scores = results.scores.query("metric == 'comprehensiveness'")
    found = (scores["value"] > 0.1).groupby(scores["explainer"]).mean()
    assert found["random"] == pytest.approx(1 / 5, abs=0.1)
    assert found["best-of-random"] == pytest.approx(1 - (4 / 5) ** 10, abs=0.08)
    assert "best-of-random (control)" in str(results) and "‡" in str(results)


def test_one_candidate_is_the_floor(run):
    scores = run("best-of-random:candidates=1", "random").scores
    values = scores.pivot(index="example_id", columns=["metric", "explainer"], values="value")
    first, second = values["comprehensiveness"].to_numpy().T
    assert first == pytest.approx(second)


# Its sentences have 5, 18 and 8 characters. "unfunny" is un + ##funny, and "Great." is two tokens.
TEXT = "Cold. A waiter was unfunny. Great\xa0dog"


@pytest.mark.parametrize("pooling", ["sum", "mean", "max"])
@pytest.mark.parametrize(
    ("unit", "by_length"),
    [
        ("token", [3, 6, 8, 0, 4, 9, 5, 1, 2, 7]),
        ("word", [4, 2, 0, 5, 3, 6, 1]),
        ("sentence", [1, 2, 0]),
    ],
)
def test_units_are_ranked_as_each_controls_name_says(unit, by_length, pooling):
    model = tiny.model()
    item, _ = inputs = tiny.inputs(model, [TEXT, "soup " * 20])
    protocol, forwards = load_protocol("standard").pooling_by(pooling), sorted(by_length)
    for name, expected in {"first": forwards, "last": forwards[::-1], "longest": by_length}.items():
        control = resolve(name)
        scores = call(control.unfitted, model, inputs)[0].scores
        rules = protocol.pooling_by(control.pooling).ranking
        rules = rules.model_copy(update={"unit": unit, "ties": "earlier"})
        assert RankedUnits(item, rules).order(scores).tolist() == expected
        assert ((scores > 0) == item.eligible).all() and control.preset.role == "control"


def test_a_character_counts_once_however_many_tokens_hold_it():
    model = tiny.model()
    (item,) = tiny.inputs(model, ["a a a a"])
    # As a byte-level tokenizer cuts it: two tokens for the emoji, a word with its space, a space.
    offsets = np.array([(0, 0), (0, 1), (0, 1), (1, 4), (4, 5), (0, 0)])
    item = replace(item, example=replace(item.example, text="🙂 ok "), offsets=offsets)
    (found,) = call(resolve("longest").unfitted, model, [item])
    assert found.scores == pytest.approx([0, 0.5, 0.5, 2, 0, 0], abs=1e-5) and found.scores[4] > 0


def test_a_run_pools_as_the_control_needs(keyword_model, tmp_path):
    """By their sums, the three tokens of the second word would outweigh the first."""
    protocol = tmp_path / "words.yaml"
    protocol.write_text("description: Words.\nextends: standard\nranking: {unit: word}\n")
    task = pd.DataFrame({"text": ["cold unfunny, soup was great"]})
    options = {"metric": "comp", "protocol": str(protocol), "out": tmp_path / "results"}
    scores = xbench.run(["first", "last"], task, **options, **keyword_model).scores
    values = scores.query("metric == 'comprehensiveness'").set_index("explainer")["value"]
    assert values.to_dict() == pytest.approx({"first": 1 / (1 + np.exp(-4)) - 0.5, "last": 0})
