"""Consistency by token, against hand calculation, SciPy and every possible shuffle."""

import os
from dataclasses import replace
from itertools import combinations, permutations, product

import numpy as np
import pytest
import tiny
import torch
from scipy.stats import spearmanr

import xbench
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.metrics.consistency import consistency
from xbench.models.batch import pad


def on_a_line(*places):
    """States of width 1. Those of the special tokens are far off, and must not count."""
    return np.array([99.0, *places, -99.0])[:, None]


@pytest.fixture(scope="module")
def three():
    model = tiny.model()
    cases = [
        tiny.case(model, "a dog runs", [1, 1, -1]),  # Shares of 1/3 each.
        tiny.case(model, "the soup was", [3, 6, 1]),  # 0.3, 0.6 and 0.1.
        tiny.case(model, "a warm film .", [7, -4, 1, 8]),  # 0.35, 0.2, 0.05, and one that is cut.
    ]
    return cases, [on_a_line(0, 0, 0), on_a_line(1, 3, 2), on_a_line(3, 2, 4, 50)]


def test_by_hand(three):
    # Pair   distances  differences          ranks             correlation
    # 0, 1   1, 3, 2    0.03, 0.27, 0.23     132 and 132       1
    # 0, 2   3, 2, 4    0.02, 0.13, 0.28     213 and 123       1/2
    # 1, 2   2, 1, 2    0.05, 0.40, 0.05     opposite, tied    -1
    # The mean is 1/6. The jackknife gives 3/6 less twice the pair that an example is not in.
    values = [score.value for score in consistency(*three)]
    assert values == pytest.approx([0.5 + 2, 0.5 - 1, 0.5 - 2])
    assert np.mean(values) == pytest.approx(1 / 6)


def test_its_mean_over_every_shuffle_is_zero(three):
    cases, states = three
    shuffles = [
        [
            replace(case, scores=np.array([0, *own, 0]))
            for own in set(permutations(case.scores[1:-1]))
        ]
        for case in cases
    ]
    values = [[score.value for score in consistency(one, states)] for one in product(*shuffles)]
    assert np.std(values) > 0.5
    assert np.mean(values) == pytest.approx(0, abs=1e-12)


def test_equal_scores_get_zero_and_short_or_empty_ones_nothing(three):
    cases, states = three
    equal = [replace(case, scores=np.ones(len(case.item))) for case in cases]
    short = tiny.case(tiny.model(), "a dog", [1, 2])
    empty = replace(cases[0], scores=0 * cases[0].scores)
    scores = consistency([*equal, short, empty], [*states, on_a_line(1, 2), states[0]])
    assert [score.value for score in scores] == [0, 0, 0, None, None]
    assert [score.reason for score in scores[3:]] == [
        "the text has fewer than three tokens",
        "every score is zero",
    ]
    assert "fewer than three examples" in consistency(cases[:2], states[:2])[0].reason


def by_id(model, batch):
    return torch.sin(batch.input_ids.double())


def test_a_run_against_transformers_and_scipy(tmp_path):
    data, module, tokenizer = tiny.planted(8), tiny.module(), tiny.tokenizer()
    results = xbench.run(
        by_id, data, module, tokenizer=tokenizer, metric="consistency", out=tmp_path
    )
    texts = []
    for text in data.text:
        inputs = tokenizer(text, return_tensors="pt")
        layers = module(**inputs, output_hidden_states=True).hidden_states[1:]
        mass = np.abs(np.sin(inputs["input_ids"][0, 1:-1].numpy()))
        texts.append((torch.cat(layers).mean(0)[1:-1].detach().numpy(), mass / mass.sum()))
    expected = [
        spearmanr(
            [np.linalg.norm(a - b) for a, b in zip(h, g, strict=False)],
            [round(abs(a - b), 12) for a, b in zip(r, q, strict=False)],
        ).statistic
        for (h, r), (g, q) in combinations(texts, 2)
    ]
    (row,) = [row for row in results.rows() if row["metric"] == "consistency"]
    assert (row["n"], row["mean"]) == (8, pytest.approx(np.mean(expected), abs=1e-6))
    assert row["ci_low"] < row["mean"] < row["ci_high"]  # One batch would give no interval.


def noise(model, batch, power=1):
    draws = [np.random.default_rng(seed).random(batch.input_ids.shape[1]) for seed in batch.seeds]
    return np.array(draws) ** power


def shuffled_attnlrp(model, batch):
    scores = np.zeros(batch.input_ids.shape)
    explained = call(resolve("attnlrp").unfitted, model, batch.inputs)
    for row, item, one in zip(scores, batch.inputs, explained, strict=True):
        row[1 : len(item) - 1] = np.random.default_rng(item.seed).permutation(one.scores[1:-1])
    return scores


def word_length(model, batch):
    return pad([np.diff(item.offsets)[:, 0] for item in batch.inputs], "cpu")


def test_on_sst2_noise_gets_zero_and_attnlrp_does_not(sst2_model, tmp_path):
    """Run it with -s for the figures in the manual."""
    if not os.environ.get("XBENCH_DATA"):
        pytest.skip("needs the benchmark data: set XBENCH_DATA")
    noises = [f"{__file__}:noise:power={power}" for power in (0.25, 1, 4, 16)]
    explainers = [*noises, shuffled_attnlrp, "attnlrp", word_length]
    results = xbench.run(explainers, "sst2", limit=200, metric="consistency", out=tmp_path)
    rows = {row["explainer"]: row for row in results.rows() if row["metric"] == "consistency"}
    for name, row in rows.items():
        print(f"{name}: {row['mean']:.3f} [{row['ci_low']:.3f}, {row['ci_high']:.3f}]")
    assert rows.pop("attnlrp")["ci_low"] > 0.15
    del rows["word_length"]
    assert len(rows) == 5 and all(abs(row["mean"]) < 0.05 for row in rows.values())
