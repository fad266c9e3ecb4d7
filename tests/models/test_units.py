"""Tokens, words, sentences and passages, as metrics, samplers and displays share them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

import xbench
from xbench.models.tokenising import Tokens
from xbench.models.units import Units
from xbench.tasks import Example

TEXT = " The soup was unfunny.  A warm film!\r\n\r\nNot cold, warm. "
TOKENS = Tokens(tiny.tokenizer(), 200)


@pytest.mark.parametrize(
    ("unit", "texts", "scores"),
    [
        ("sentence", ["The soup was unfunny.", "A warm film!", "Not cold, warm."], [0, 4, 0]),
        ("passage", ["The soup was unfunny.  A warm film!", "Not cold, warm."], [4, 0]),
        ("word", TEXT.split(), [0, 0, 0, 0, 0, 4, 0, 0, -4, 4]),
    ],
)
def test_an_explanation_shows_units_of_the_callers_own_text(keyword_model, unit, texts, scores):
    explanation = xbench.explain("ixg", text=TEXT, unit=unit, **keyword_model)
    assert [one["text"] for one in explanation.units] == texts
    assert [TEXT[one["start"] : one["end"]] for one in explanation.units] == texts
    assert [one["score"] for one in explanation.units] == pytest.approx(scores)
    assert len(str(explanation).splitlines()) == 1 + len(texts)


def test_a_sampler_takes_sentences_as_players_and_a_protocol_removes_them(keyword_model, tmp_path):
    protocol = tmp_path / "sentences.yaml"
    Path(protocol).write_text("ranking: {unit: sentence}")
    texts = pd.DataFrame({"text": ["The soup was good. A warm, warm film! Not cold."]})
    explainer = "occlusion:unit=sentence,output=logit"
    results = xbench.run(explainer, texts, protocol=protocol, out=tmp_path, **keyword_model)
    (row,) = results.attributions.itertuples()
    assert row.forward_rows == 4  # The intact text, and one pass for each sentence.
    assert row.scores == pytest.approx([0, *[0] * 5, *[8 / 6] * 6, *[-4 / 3] * 3, 0])
    assert results.rows()[0]["mean"] == pytest.approx(np.tanh(2))  # sigmoid(4) - sigmoid(-4)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"aÉ. \n\r!🙂中", "e\u0301", "Soup", "unfunny", "\n\n"])).map(
        "".join
    ),
    st.sampled_from(["token", "word", "sentence", "passage"]),
)
def test_units_cover_each_eligible_token_once_and_in_order(text, unit):
    (item,) = TOKENS.encode([Example("", f"a {text}", f"{text} dog")])
    units = Units(item, unit)
    assert np.concatenate(units.positions).tolist() == np.flatnonzero(item.eligible).tolist()
    assert units.spans == sorted(units.spans) and len(units.spans) == len(units)
    for span, positions in zip(units.spans, units.positions, strict=True):
        assert item.overlapping([span])[positions].all()
    scores = np.arange(len(units), dtype=float)
    for pooling in ("sum", "mean", "max"):
        assert units.pooled(units.spread(scores, pooling), pooling) == pytest.approx(scores)
