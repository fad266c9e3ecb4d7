"""Metrics over several examples: SeqPG, consistency and macro-F1."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from scipy.stats import spearmanr

import xbench
from xbench.metrics import seqpg
from xbench.metrics.case import Case, Undefined
from xbench.metrics.pooled_consistency import pooled_consistency, uniform_control
from xbench.metrics.protocol import load_protocol
from xbench.models import load_model
from xbench.tasks import Example

RULES, BCOS = load_protocol("standard").seqpg, load_protocol("bcos").seqpg


def test_shares_by_hand():
    (item,) = tiny.inputs(tiny.model(), [("a dog runs", "warm")])
    case = Case(item, np.array([9, 1, -5, 2, 9, 1, 9.0]), 0)
    assert [seqpg.share(case, side, RULES).value for side in (0, 1)] == [0.75, 0.25]
    # The source splits the scores at their middle, wherever the texts meet.
    assert seqpg.share(case, 0, BCOS).value == 0.25
    negative = Case(item, -np.ones(7), 0)
    assert seqpg.share(negative, 0, BCOS).value == 0
    with pytest.raises(Undefined, match="no score is positive"):
        seqpg.share(negative, 0, RULES)


def test_pairs_are_confident_correct_and_used_once():
    judge = load_model(tiny.bag_of_words({"warm": 2, "cold": -2, "great": 0.5}), tiny.tokenizer())
    texts = {
        "warm warm cold": 1,  # Cut to its first two words, and so the most confident.
        "warm soup": 1,
        "cold soup": 0,
        "great soup": 1,
        "cold film": 1,
        "warm": 1,
    }
    labelled = [(Example(text, text), gold) for text, gold in texts.items()]
    with judge.session():
        places = seqpg.choose_pairs(judge, labelled, 4, RULES)
    assert {places[0].first, places[0].second} == {"warm warm", "cold soup"}
    assert (places[0].pair, places[2].pair, {places[0].segment, places[2].segment}) == (
        0,
        0,
        {0, 1},
    )
    reasons = [(place.reason or "").split()[:3] for place in places]
    assert reasons[1] == ["no", "text", "of"] and reasons[5] == ["the", "text", "has"]
    assert reasons[3] == reasons[4] == ["its", "segment", "is"]


def test_seqpg_end_to_end(tmp_path):
    def by_class(model, batch):
        wanted = torch.tensor([tiny.VOCABULARY.index("cold"), tiny.VOCABULARY.index("warm")])
        return batch.input_ids == wanted[batch.target, None]

    def blind(model, batch):
        return batch.input_ids

    def one_sided(model, batch):
        return by_class(model, batch) * batch.target[:, None]

    model = {"model": tiny.bag_of_words({"cold": -4, "warm": 4}), "tokenizer": tiny.tokenizer()}
    results = xbench.run(
        [by_class, blind, one_sided], tiny.planted(60), metric="seqpg", out=tmp_path, **model
    )
    rows = {row["explainer"]: row for row in results.rows() if row["metric"] == "seqpg"}
    assert (rows["by_class"]["mean"], rows["blind"]["mean"]) == pytest.approx((1, 0.5))
    assert (rows["one_sided"]["n"], rows["one_sided"]["n_undefined"]) == (0, 60)
    pairs = pd.read_parquet(tmp_path / "pairs")
    assert len(pairs) == 60 and set(pairs.pair.value_counts()) == {2}
    assert rows["blind"]["n"] == pairs.pair.count() > 10
    assert rows["blind"]["n_undefined"] == pairs.reason.count()
    median = sorted(len(text.split()) for text in tiny.planted(60).text)[30]
    assert {len(text.split()) for text in pairs["first"].dropna()} == {median}


def test_a_reference_model_gives_a_changed_model_the_same_pairs(tmp_path):
    protocol = tmp_path / "lenient.yaml"
    protocol.write_text("seqpg: {confidence: 0}")
    # Each model is right about some examples of both classes.
    folders = []
    for seed in (0, 1):
        module, data = tiny.module(seed=seed), tiny.planted(60)
        with torch.no_grad():
            logits = module(
                **tiny.tokenizer()(list(data.text), padding=True, return_tensors="pt")
            ).logits
            module.classifier.bias -= logits.mean(0)
        folders.append(tiny.save(tmp_path / str(seed)))
        module.save_pretrained(folders[-1])

    def pairs(model, **options):
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        xbench.run("random", data, model, metric="seqpg", protocol=protocol, out=out, **options)
        return pd.read_parquet(out / "pairs")[["first", "second"]].dropna().values.tolist()

    original = pairs(folders[0])
    assert original and pairs(folders[1], reference_model=folders[0]) == original != pairs(
        folders[1]
    )


def test_corrected_labels_explain_the_pairs_again(tmp_path):
    judge = tmp_path / "judge"
    module = tiny.module()
    with torch.no_grad():
        texts = tiny.tokenizer()(list(tiny.planted(60).text), padding=True, return_tensors="pt")
        module.classifier.bias -= module(**texts).logits.mean(0)
    module.save_pretrained(tiny.save(judge))
    (tmp_path / "lenient.yaml").write_text("seqpg: {confidence: 0}")
    options = {"reference_model": judge, "protocol": tmp_path / "lenient.yaml", "metric": "seqpg"}
    first, second = (
        xbench.run("ixg", tiny.planted(60), judge, labels=labels, out=tmp_path / "out", **options)
        for labels in ("positive,negative", "negative,positive")
    )
    assert first.rows()[0]["mean"] != second.rows()[0]["mean"]


def test_the_leaderboard_returns_to_a_stored_sample(keyword_model, tmp_path):
    for limit in (12, 6, 12):
        xbench.run(
            "random",
            tiny.planted(12),
            metric="macro_f1",
            limit=limit,
            out=tmp_path,
            **keyword_model,
        )
        assert {row["metric"]: row["n"] for row in xbench.load(tmp_path).rows()}[
            "macro_f1"
        ] == limit


def test_pooled_consistency_by_hand():
    model = tiny.model()
    cases = [
        tiny.case(model, "a a dog", [1, 1, -2]),  # a: 1/2, dog: 1/2
        tiny.case(model, "a dog", [3, 1]),  # a: 3/4, dog: 1/4
        tiny.case(model, "soup", [7]),
        tiny.case(model, "warm", [0]),
    ]
    # Explanation distances rank (0,1) < (0,2) < (1,2), and state distances (0,1) < (1,2) < (0,2).
    scores = pooled_consistency(cases, np.array([[0.0], [1], [5], [9]]))
    assert [score.value for score in scores] == pytest.approx([0.5, 0.5, 0.5, None])
    assert "fewer than three" in pooled_consistency(cases[:2], np.eye(2))[0].reason
    assert "constant" in uniform_control(cases[:3], np.eye(3)[:, None])[0].reason


def test_a_text_is_at_no_distance_from_itself_in_either_order():
    model = tiny.model()
    same, other = tiny.case(model, "a dog", [3, 1]), tiny.case(model, "a soup", [1, 1])
    # The states' distances rank as (0, d, d) does, so only those distances correlate fully.
    for cases, states in (([same, same, other], [0, 0, 1]), ([same, other, same], [0, 1, 0])):
        assert pooled_consistency(cases, np.array(states)[:, None])[0].value == pytest.approx(1)


def test_the_uniform_control_against_transformers_alone(tmp_path):
    data, module, tokenizer = tiny.planted(12), tiny.module(), tiny.tokenizer()
    metrics = ["consistency", "consistency_uniform"]
    results = xbench.run("random", data, module, tokenizer=tokenizer, metric=metrics, out=tmp_path)
    states, shares = [], []
    for text in data.text:
        layers = module(
            **tokenizer(text, return_tensors="pt"), output_hidden_states=True
        ).hidden_states
        states.append(torch.cat(layers[1:]).mean((0, 1)).detach().numpy())
        counts = Counter(text.split())
        shares.append(np.array([counts[word] for word in tiny.WORDS]) / counts.total())
    distances = [
        [np.linalg.norm(points[i] - points[j]).round(10) for i in range(12) for j in range(i)]
        for points in (states, shares)
    ]
    rows = {row["metric"]: row for row in results.rows()}
    assert rows["consistency_uniform"]["mean"] == pytest.approx(
        spearmanr(*distances).statistic, abs=1e-3
    )
    assert rows["consistency"]["n"] == 12


def test_macro_f1_by_hand(keyword_model, tmp_path):
    data = pd.DataFrame(
        {"text": ["warm a", "warm dog", "warm soup", "cold"], "label": [1, 1, 0, 0]}
    )
    rows = xbench.run("random", data, metric="macro_f1", out=tmp_path, **keyword_model).rows()
    assert {row["metric"]: row["mean"] for row in rows} == pytest.approx(
        {"macro_f1": (4 / 5 + 2 / 3) / 2, "accuracy": 0.75}
    )
