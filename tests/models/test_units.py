"""Tokens, words, sentences and passages, as metrics, samplers and displays share them."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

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


STYLES = ["wordpiece", "byte-level", "byte-level, trimmed", "sentencepiece"]
PARTS = [*"aÉ.!\"'  \t\n\r\xa0\u3000\u2028\x1c\x00\u200b\u200d\ufeff\u0301\xb4ﬁ½İ🙂中。"]
PARTS += [
    "e\u0301",
    "\r\n",
    "\n\n",
    "Soup",
    "unfunny",
    "👩‍👩‍👧",
    "🇫🇷",
    "שלום",
    "مرحبا",
    "कि",
    "[SEP]",
]
ANY_TEXT = st.lists(st.sampled_from(PARTS) | st.characters(codec="utf-8"), max_size=14).map("".join)


def tokenizer_in(style):
    """Trained on a few sentences, so that most characters are unknown or fall apart into bytes."""
    if style == "wordpiece":
        return tiny.tokenizer()
    if style == "sentencepiece":
        backend = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        backend.normalizer, backend.pre_tokenizer = normalizers.NFKC(), pre_tokenizers.Metaspace()
        options = {"special_tokens": ["<unk>", *(f"<0x{byte:02X}>" for byte in range(256))]}
    else:
        backend = Tokenizer(models.BPE())
        # Without the pattern that splits words, tokens run on from one word into the next.
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(False, use_regex="trimmed" in style)
        backend.post_processor = processors.ByteLevel(trim_offsets="trimmed" in style)
        options = {"initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    trainer = trainers.BpeTrainer(vocab_size=330, show_progress=False, **options)
    backend.train_from_iterator([*tiny.TEXTS, *["a a", ". a", " 中", " 丫", "\n\n"] * 5], trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def token_numbers(model, batch):
    return batch.attention_mask.cumsum(1)


@cache
def explainer_for(style, unit, max_length=None):
    module = tiny.module(vocab_size=400, max_position_embeddings=512)
    options = {"tokenizer": tokenizer_in(style), "unit": unit, "max_length": max_length}
    return xbench.Explainer(token_numbers, module, **options)


@pytest.mark.parametrize("style", STYLES)
@settings(max_examples=50, derandomize=True, deadline=None)
@given(ANY_TEXT, ANY_TEXT, st.sampled_from([None, None, 8]))
@example("cafe\u0301 soupe\u0301\u0301", " ", None)
@example(" \u200ba a  a\x1ca. a \r\n", "中 中。 丫", None)
def test_each_units_offsets_give_its_text_in_the_callers_string(style, text, pair, max_length):
    texts = text, pair
    for unit in ("token", "word", "sentence", "passage"):
        (got,) = explainer_for(style, unit, max_length)([text], text_pair=pair)
        if got.error:
            assert "empty" in got.error or "no token" in got.error
            continue
        positions = [position for one in got.units for position in one["positions"]]
        assert positions == np.flatnonzero(got.eligible).tolist()
        for before, after in pairwise(got.units):
            assert (before["segment"], before["end"]) <= (after["segment"], after["start"])
        for one in got.units:
            own, start, end = texts[one["segment"]], one["start"], one["end"]
            assert 0 <= start <= end <= len(own) and own[start:end] == one["text"]
            assert one["score"] == sum(position + 1 for position in one["positions"])
            if unit == "word" and one["text"].strip():
                assert not own[max(start - 1, 0) : start].strip() + own[end : end + 1].strip()
        if style != "wordpiece" and style != "sentencepiece" and not got.truncated:
            shown = "".join(one["text"] for one in got.units)  # These tokenizers drop nothing.
            assert "".join(shown.split()) == "".join((text + pair).split())


@pytest.mark.parametrize("style", STYLES)
def test_a_word_keeps_its_trailing_accent(style):
    units = explainer_for(style, "word")("\u200bcafe\u0301  soup\u0301\r\n").units
    assert [(one["start"], one["end"]) for one in units] == [(0, 6), (8, 13)]


@pytest.mark.parametrize("style", STYLES[1:])
def test_the_bytes_of_one_character_are_one_unit(style):
    characters = ["汤", "ש", "e\u0301", "👩‍👩‍👧"]
    got = explainer_for(style, "token")("".join(characters))
    assert [one["text"] for one in got.units] == characters
    assert len(got.units[-1]["positions"]) == 18  # Three faces of four bytes, two joiners of three.
    assert all(one in str(got) and one in got.to_html() for one in characters)
