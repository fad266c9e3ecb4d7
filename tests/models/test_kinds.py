"""Language models and question answerers, against plain calls of transformers."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import transformers
from tokenizers import Tokenizer, models, processors

from xbench import UsageError
from xbench.models import load_model, prefix_tree, prompted
from xbench.models.targets.next_token import NO_FOIL, PrefixTokens
from xbench.models.targets.span import LONGEST_ANSWER, answer_of, best_span
from xbench.tasks import Example
from xbench.tasks.prompt import Prompt

CHAT = (
    "{% for m in messages %}[SEP] {{ 'dog' if m.role == 'user' else 'waiter' }} {{ m.content }} "
    "{% endfor %}[SEP] waiter "
)


def ids_of(text):
    return [tiny.VOCABULARY.index(token) for token in text.split()]


@torch.no_grad()
def plain_logits(model, text):
    return model.module(torch.tensor([ids_of(text)])).logits[0]


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_a_contrast_reads_the_last_position(family):
    model = tiny.model(family, kind="next-token")
    texts, (warm, cold) = tiny.TEXTS[:4], ids_of("warm cold")
    with model.session():
        inputs = tiny.inputs(model, texts)
        batch, rows = model.batch(inputs), [item.row for item in inputs]
        logits = torch.stack([plain_logits(model, text)[-1] for text in texts])
        p, contrast = logits.softmax(1), logits[:, warm] - logits[:, cold]
        torch.testing.assert_close(model.target_logit(model.embed(batch), batch), contrast)
        np.testing.assert_allclose(model.engine.target_logits(rows, 0), contrast, atol=1e-5)
        np.testing.assert_allclose(np.exp(model.engine.log_probs(rows)), p[:, [warm, cold]], 1e-4)
        gap = model.engine.target_probabilities(rows, 0)
        np.testing.assert_allclose(gap, p[:, warm] - p[:, cold], atol=1e-6)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("family", tiny.DECODERS)
def test_rows_that_begin_alike_share_their_work(family, attention, monkeypatch):
    model, widths = tiny.model(family, kind="next-token"), []
    model.module.set_attn_implementation(attention)
    texts = ["the soup was cold", "the soup", "a soup was cold", "the soup is cold", "the bread"]
    with model.session():
        rows = [item.row for item in tiny.inputs(model, texts)]
        expected = torch.stack([plain_logits(model, text)[-1] for text in texts]).log_softmax(1)
        expected = expected[:, ids_of("warm cold")]
        assert model.target.longest_in_tree
        model.module.base_model.register_forward_hook(
            lambda _module, _inputs, output: widths.append(output.last_hidden_state.shape[:2])
        )
        np.testing.assert_allclose(model.engine.log_probs(rows), expected, atol=1e-5)
        assert widths == [(1, 11)] and model.forward_rows == 5  # The texts have 16 tokens.
        monkeypatch.setattr(prefix_tree, "MOST_TOKENS", 6)
        contrasts = model.engine.target_logits(rows, 0)
        np.testing.assert_allclose(contrasts, expected[:, 0] - expected[:, 1], atol=1e-5)
        assert max(width for _, width in widths[1:]) <= 6


def test_a_model_that_a_tree_would_disturb_runs_row_by_row():
    windowed = tiny.module("mistral", kind="next-token", num_key_value_heads=2, sliding_window=4)
    counting = tiny.module("gpt2", kind="next-token")
    counting.transformer.wpe.register_forward_pre_hook(
        lambda _module, inputs: torch.arange(inputs[0].shape[1])[None]
    )
    texts = tiny.TEXTS[:4]
    for module in (windowed, counting):
        model = load_model(module, tiny.tokenizer("llama"))
        with model.session():
            rows = [item.row for item in tiny.inputs(model, texts)]
            logits = torch.stack([plain_logits(model, text)[-1] for text in texts])
            expected = logits.log_softmax(1)[:, ids_of("warm cold")]
            np.testing.assert_allclose(model.engine.log_probs(rows), expected, atol=1e-5)


def test_a_contrast_never_projects_the_whole_vocabulary(monkeypatch):
    model = tiny.model("llama", kind="next-token")
    with model.session():
        (item,) = tiny.inputs(model, ["the soup was"])
        monkeypatch.setattr(model.target, "vocabulary_logits", None)
        with model.module.lm_head.register_forward_hook(lambda *_: pytest.fail("projected")):
            assert np.isfinite(model.engine.target_logits([item.row], 0)).all()


def test_without_a_foil_or_a_target():
    model = tiny.model("gpt2", kind="next-token")
    examples = [Example("0", "the soup was"), Example("1", "the soup was", target="unfunny")]
    with model.session():
        free, named = model.engine.with_predictions(model.encode(examples))
        logits = plain_logits(model, "the soup was")[-1]
        assert free.row.focus == (logits.argmax(), NO_FOIL)
        assert named.row.focus == (*ids_of("un"), NO_FOIL)
        un = named.row.focus[0]
        assert model.engine.target_logits([named.row], 0) == pytest.approx(logits[un].item())
        probability = logits.softmax(0)[un].item()
        assert model.engine.target_probabilities([named.row], 0) == pytest.approx(probability, 1e-4)


def test_a_long_prefix_keeps_its_start_token_and_its_end():
    tokenizer = tiny.tokenizer("llama")
    tokenizer.backend_tokenizer.post_processor = processors.BertProcessing(
        ("[SEP]", 2), ("[CLS]", 0)
    )
    model = load_model(tiny.module("llama", kind="next-token"), tokenizer, max_length=5)
    (item,) = model.encode([Example("0", "a dog runs across a field")])
    assert model.tokens.strings(item) == ["[CLS]", "runs", "across", "a", "field"]
    assert item.truncated and item.eligible.tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_a_text_loss_is_that_of_transformers(family):
    model = tiny.model(family, kind="next-token")
    with model.session():
        inputs = tiny.inputs(model, tiny.TEXTS[:3])
        first, second, one_token = model.target.text_loss(model.batch(inputs))
        for loss, item in zip([first, second], inputs, strict=False):
            ids = torch.from_numpy(item.row.ids)[None]
            torch.testing.assert_close(loss / (len(item) - 1), model.module(ids, labels=ids).loss)
    assert one_token == 0


def test_a_language_model_that_bends_its_logits_is_refused():
    module = tiny.module("llama", kind="next-token")
    module.lm_head.register_forward_hook(lambda _module, _inputs, logits: logits.sin())
    with pytest.raises(UsageError, match="linear map of its last state"):
        tiny.wrap(module)


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("family", tiny.DECODERS)
@pytest.mark.parametrize(
    "words", [["bad", "good"], ["not good", "good"], ["not a good", "not bad", "un ##funny", "a"]]
)
def test_label_words_are_scored_whole(family, cache, words):
    spelt = {str(index): word.replace(" ##", "") for index, word in enumerate(words)}
    prompt = Prompt(instruction="a dog", template="book {text} , was", label_words=spelt)
    model = prompted(tiny.model(family, kind="next-token"), prompt, cache)
    assert model.target.caches == cache

    def log_prob(text, word):
        ids = ids_of(word)
        log_p = plain_logits(model, f"a dog book {text} , was {word}").log_softmax(1)
        return log_p[range(-len(ids) - 1, -1), ids].sum()

    with model.session():
        logits = model.logits(model.batch(tiny.inputs(model, tiny.TEXTS[:4])))
        expected = torch.tensor([[log_prob(t, word) for word in words] for t in tiny.TEXTS[:4]])
    torch.testing.assert_close(logits, expected - expected.mean(1, keepdim=True))


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_the_prefix_is_computed_once(family):
    model, widths = tiny.model(family, kind="prompted"), []
    model.module.base_model.register_forward_hook(
        lambda _module, _inputs, output: widths.append(output.last_hidden_state.shape[1])
    )
    with model.session():
        for text in ("great", "the soup was cold"):
            tiny.inputs(model, [text])
        assert widths == [12, 1 + 4, 4 + 4]
        model.module.requires_grad_(True)  # Weights in training would leave the cache stale.
        tiny.inputs(model, ["warm"])
    assert widths[-1] == 12 + 1 + 4


def test_only_the_instances_of_a_chat_are_eligible():
    tokenizer = tiny.tokenizer("llama")
    tokenizer.chat_template = CHAT
    language = load_model(tiny.module("llama", kind="next-token"), tokenizer, max_length=10)
    prompt = Prompt(
        instruction="a book",
        template="{text} but {text_pair} is",
        label_words={"no": "bad", "yes": "good"},
        demonstrations=[{"text": "slow", "text_pair": "cold", "label": "no"}],
    )
    model = prompted(language, prompt)
    expected = "[SEP] dog a book slow but cold is [SEP] waiter bad [SEP] dog"
    assert model.tokens.prefix == ids_of(expected)
    (item,) = model.encode([Example("0", "a  warm ", "the room was warm and great")])
    assert item.row.ids.tolist() == ids_of("a warm but the room was warm is [SEP] waiter")
    assert item.segments.tolist() == [0, 0, -1, 1, 1, 1, 1, -1, -1, -1] and item.truncated
    assert item.offsets[[1, 4]].tolist() == [[3, 7], [4, 8]]
    (forged,) = model.encode([Example("0", "[SEP]", "warm")])
    assert ids_of("[SEP]")[0] not in forged.row.ids[forged.eligible]

    plain = prompted(language, prompt.model_copy(update={"chat": False}))
    assert plain.tokens.prefix == ids_of("a book slow but cold is bad")
    assert len({language.key, model.key, plain.key}) == 3


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        (False, "book slow is bad book great is"),
        (True, "[SEP] dog book slow [SEP] waiter is bad [SEP] dog book great [SEP] waiter is"),
    ],
)
def test_a_cue_starts_every_answer(chat, expected):
    tokenizer = tiny.tokenizer("llama")
    tokenizer.chat_template = CHAT
    prompt = Prompt(**tiny.PROMPT | {"template": "book {text}", "cue": "is", "chat": chat})
    model = prompted(load_model(tiny.module("llama", kind="next-token"), tokenizer), prompt)
    (item,) = model.encode([Example("0", "great")])
    assert model.tokens.prefix + item.row.ids.tolist() == ids_of(expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label_words": {"negative": "good book", "positive": "good"}}, "never be the likelier"),
        ({"instruction": "soup " * 30}, "leaves no room"),
    ],
)
def test_prompts_that_cannot_work_are_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        tiny.model("gpt2", tiny.PROMPT | changes, kind="prompted")


def test_a_long_instance_leaves_room_for_the_prompt_and_the_label():
    words = {"label_words": {"negative": "not a good", "positive": "good"}}
    model = tiny.model("gpt2", tiny.PROMPT | words, kind="prompted")
    with model.session():
        (item,) = tiny.inputs(model, ["soup " * 50])
    assert len(model.tokens.prefix) + len(item) + 2 == tiny.WINDOW and item.truncated


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_a_span_is_the_likeliest_of_the_context(family):
    model = tiny.model(family, kind="span")
    with model.session():
        inputs = tiny.inputs(model)
        remembered = model.engine.logits([item.row for item in inputs])
        logits = model.logits(model.batch(inputs))
        np.testing.assert_allclose(remembered, logits, atol=1e-5)
        for text, item, logit in zip(tiny.TEXTS, inputs, logits, strict=True):
            encoding = model.tokenizer(tiny.QUESTION, text, return_tensors="pt")
            output = model.module(**encoding)
            start, end = output.start_logits[0].softmax(0), output.end_logits[0].softmax(0)
            context = [i for i, part in enumerate(encoding.sequence_ids()) if part == 1]
            spans = itertools.combinations_with_replacement(context, 2)
            first, last = max(spans, key=lambda span: start[span[0]] * end[span[1]])
            assert item.row.focus == (first, last)
            assert np.flatnonzero(item.eligible).tolist() == context
            torch.testing.assert_close(logit.sigmoid()[0], start[first] * end[last])
    assert answer_of(replace(inputs[0].focused((7, 9)))) == "soup was cold"


def test_a_span_has_a_limit():
    ends = np.zeros((2, 50))
    ends[0, 3], ends[1, [2, 2 + LONGEST_ANSWER, 3 + LONGEST_ANSWER]] = 9, [5, 1, 5]
    assert best_span(ends, np.ones(50, dtype=bool)) == (3, 2 + LONGEST_ANSWER)


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "next-token"), ("distilbert", "span")])
def test_a_saved_model_loads_as_its_kind(family, kind, tmp_path):
    assert load_model(tiny.save(tmp_path, family, kind=kind)).kind == kind


def test_a_bare_space_before_both_words_is_read_and_not_explained():
    backend = Tokenizer(models.BPE({token: n for n, token in enumerate(" a78'sb")}, []))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
    tokens = PrefixTokens(tokenizer, 3)
    (item,) = tokens.encode([Example("", "bab", target="7", foil="8")])
    assert (tokens.strings(item), item.row.focus) == (["a", "b", " "], (2, 3))
    assert item.eligible.tolist() == [True, True, False] and item.truncated
    assert tokens.encode([Example("", "a", target="'s")])[0].row.focus == (4, NO_FOIL)


def test_a_vocabulary_in_parts_gives_the_plain_probabilities(monkeypatch):
    monkeypatch.setattr("xbench.models.targets.language._IDS_AT_ONCE", 7)
    # Large weights, so that GPT-2's activation is far from linear.
    module = tiny.module("gpt2", kind="next-token", initializer_range=0.5)
    model, texts = load_model(module, tiny.tokenizer("gpt2")), tiny.TEXTS[:4]
    expected = torch.stack([plain_logits(model, text)[-1] for text in texts]).log_softmax(1)
    with model.session():
        for ids in ((0, 6), (7, expected.shape[1] - 1)):
            rows = [item.focused(ids).row for item in tiny.inputs(model, texts)]
            np.testing.assert_allclose(model.engine.log_probs(rows), expected[:, ids], atol=1e-4)
