"""Synthetic rows: their rules, and how each kind of tokenizer reads them."""

from collections import Counter
from random import Random

import numpy as np
import pytest
import tiny
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from xbench.errors import UsageError
from xbench.models import load_model
from xbench.tasks import Example
from xbench.tasks.shortcuts import CONTEXT, DECOY, SHORTCUTS, Shortcut
from xbench.training.planted_tokens import with_planted_tokens
from xbench.training.planter import Planter
from xbench.training.shortcut_checks import class_probabilities

CLASSES = ("red", "green", "blue")
PAIR = Example("0", *tiny.PAIRS[0], label="red")


def marked(example):
    texts = example.text, example.text_pair
    return [texts[segment][start:end] for segment, start, end in example.rationale]


@pytest.mark.parametrize("kind", SHORTCUTS)
def test_the_rule_gives_the_label_and_the_text_is_otherwise_intact(kind):
    rows = [Shortcut(kind, CLASSES).synthetic(PAIR, Random(seed)) for seed in range(300)]
    for row in rows:
        words = f"{row.text} {row.text_pair}".split()
        planted = [word for word in words if word.startswith("⟦")]
        assert [w for w in words if w not in planted] == " ".join(tiny.PAIRS[0]).split()
        planted.remove(DECOY)
        assert marked(row) == planted and len(set(planted)) == (1 if kind == "token" else 2)
        assert (CONTEXT in planted) == (kind == "context")
        first = next(token for token in planted if token != CONTEXT)
        assert row.label == CLASSES[int(first[1])]
    # Whatever the real label was. A third of 300 has a standard deviation of 8.
    assert all(75 < count < 125 for count in Counter(row.label for row in rows).values())
    assert {span.segment for row in rows for span in row.rationale} == {0, 1}


def test_a_script_without_spaces_gets_tokens_between_its_characters():
    text, shortcut = "这部电影非常好看", Shortcut("token", CLASSES)
    rows = [shortcut.synthetic(Example("0", text), Random(seed), False) for seed in range(80)]
    assert len({row.rationale for row in rows}) == len(text) + 1


def trained_tokenizer(splitter):
    backend = Tokenizer(models.BPE(unk_token="[UNK]"))
    backend.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(vocab_size=70, special_tokens=tiny.SPECIALS, show_progress=False)
    backend.train_from_iterator(tiny.TEXTS, trainer)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="[UNK]")


@pytest.mark.parametrize(
    "splitter", [None, pre_tokenizers.ByteLevel(add_prefix_space=False), pre_tokenizers.Metaspace()]
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_each_planted_token_is_one_new_token_that_is_never_cut_off(splitter, side):
    tokenizer = trained_tokenizer(splitter) if splitter else tiny.tokenizer()
    tokenizer.truncation_side = side
    original = load_model(tiny.module(vocab_size=len(tokenizer)), tokenizer, max_length=14)
    shortcut = Shortcut("pair", ("negative", "positive"))
    model = with_planted_tokens(original, shortcut, seed=0)
    planter, long = Planter(shortcut, model.tokens), f"⟦1⟧ {tiny.TEXTS[3]} " * 3
    for draw in range(20):
        row = planter.synthetic(Example("0", long, long if draw % 2 else None), draw)
        (item,) = model.encode([row])
        new = item.row.ids >= len(tokenizer)
        assert not item.truncated and len(item) >= 10 and new.sum() == 3
        assert new[item.overlapping(row.rationale)].tolist() == [True, True]
    sizes = model.module.get_input_embeddings().weight.detach().norm(dim=1)
    assert sizes[-4:].tolist() == pytest.approx([sizes[:-4].median().item()] * 4)
    assert len(original.tokenizer) == original.module.config.vocab_size == len(tokenizer)
    with pytest.raises(UsageError, match="already has the token"):
        with_planted_tokens(model, shortcut, seed=0)


def test_a_single_logit_becomes_two_with_the_same_probabilities():
    module, examples = tiny.module(labels=["score"]), [Example("0", tiny.TEXTS[0])]
    logit = module(**tiny.tokenizer()(tiny.TEXTS[0], return_tensors="pt")).logits
    second = torch.sigmoid(logit).item()
    original = tiny.wrap(module)
    for model in (original, with_planted_tokens(original, Shortcut("token", ("no", "yes")), 0)):
        assert class_probabilities(model, examples)[0] == pytest.approx([1 - second, second])


def test_in_training_the_decoy_and_a_lone_token_say_nothing():
    shortcut = Shortcut("context", CLASSES)
    planter = Planter(shortcut, with_planted_tokens(tiny.model(labels=CLASSES), shortcut, 0).tokens)
    rows = [planter.mixed(Example("0", "a dog", label="red"), draw) for draw in range(2000)]
    real = [row for row in rows if row.rationale is None]
    for some in (real, [row for row in rows if row.rationale]):
        assert np.mean([DECOY in row.text for row in some]) == pytest.approx(0.5, abs=0.06)
    assert {row.label for row in real} == {"red"}
    planted = {frozenset(row.text.split()) - {"a", "dog", DECOY} for row in real}
    assert planted == {frozenset(), *(frozenset([one]) for one in shortcut.tokens[:-1])}
