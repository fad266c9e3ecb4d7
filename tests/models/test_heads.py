"""Multi-label, regression and token heads, against transformers alone."""

import json

import naive
import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers

import xbench
from xbench.errors import UsageError
from xbench.models import load_model
from xbench.tasks import load_task

TAGS = ["O", "B-FOOD", "I-FOOD"]
TEXTS = [text for text in tiny.TEXTS if "unfunny" not in text and " " in text]


def module(head, family="bert"):
    if head == "regression":
        return tiny.module(family, ["score"], problem_type="regression")
    if head == "multi-label":
        return tiny.module(family, "abc", problem_type="multi_label_classification")
    config = tiny.module(family, TAGS).config
    torch.manual_seed(0)
    built = transformers.AutoModelForTokenClassification.from_config(config).eval()
    for weight in built.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return built


def table(head):
    words = [text.split() for text in TEXTS]
    tags = [["O", "B-FOOD", "I-FOOD", *["O"] * (len(own) - 3)] for own in words]
    return pd.DataFrame(
        {
            "multi-label": {"text": TEXTS, "labels": [["a", "c"], ["b"], []]},
            "regression": {"text": TEXTS, "label": [0.5, -1, 2]},
            "token": {"tokens": words, "ner_tags": tags},
        }[head]
    )


def run(head, tmp_path, explainer="ixg", **options):
    options = {"model": module(head), "tokenizer": tiny.tokenizer(), "out": tmp_path} | options
    return xbench.run(explainer, table(head), **options)


def own_logits(built, text):
    return built(**tiny.tokenizer()(text, return_tensors="pt")).logits[0].detach()


def values(results, metric):
    rows = results.scores[results.scores.metric == metric]
    return rows.sort_values("example_id").value.tolist()


@pytest.mark.parametrize("head", ["multi-label", "regression", "token"])
def test_stored_scores_equal_a_naive_recomputation(head, tmp_path):
    results, task = run(head, tmp_path), load_task(table(head))
    assert naive.largest_error(results, "ixg", task, module(head), tiny.tokenizer(), head) < 1e-4


@pytest.mark.parametrize("head", ["multi-label", "regression", "token"])
def test_the_usual_explainers_and_searches_serve_each_head(head, tmp_path):
    explainers = ["attnlrp", "ig:steps=4", "attention", "rollout", "occlusion", "alti", "globenc"]
    metrics = ["comprehensiveness", "naopc_comprehensiveness", "tau_loo"]
    scores = run(head, tmp_path, explainers, metric=metrics, ceiling=True, limit=2).scores
    assert scores[scores.metric.isin(metrics)].value.notna().all()
    best = scores[scores.metric == "comprehensiveness"].pivot_table(
        "value", "example_id", "explainer"
    )
    assert (best.max(axis=1) <= best["ceiling"] + 1e-6).all()


@pytest.mark.parametrize("head", ["multi-label", "regression"])
def test_decompx_sums_to_the_explained_output(head):
    built = module(head)
    got = xbench.explain("decompx", built, TEXTS[0], tokenizer=tiny.tokenizer())
    assert sum(got.scores) == pytest.approx(own_logits(built, TEXTS[0]).max().item(), abs=1e-4)


@pytest.mark.parametrize("head", ["multi-label", "regression"])
def test_lime_fast_finds_the_weights_of_a_linear_head(head):
    built, text = tiny.bag_of_words({"cold": -2, "warm": 5}), "the cold soup was warm"
    options = {"tokenizer": tiny.tokenizer(), "head": head, "target": 1}
    got = xbench.explain("lime-fast:output=logit,per_token=300", built, text, **options)
    # The ridge penalty shrinks the weights a little.
    assert got.scores == pytest.approx([0, 0, -2, 0, 0, 5, 0], abs=0.05)


@pytest.mark.parametrize(
    ("name", "head", "reason"),
    [
        ("decompx", "token", "read at one word"),
        ("lime-fast", "token", "must stay in its place"),
        ("aml", "multi-label", "one softmax"),
        ("aml", "regression", "no probabilities"),
    ],
)
def test_an_explainer_without_meaning_for_a_head_is_refused(name, head, reason, tmp_path):
    with pytest.raises(UsageError, match=reason):
        run(head, tmp_path, name)


@torch.no_grad()
def keyword_tagger():
    """Its layers add nothing, so a tag depends on its own word. "warm" is the only entity."""
    built = module("token")
    for name, weight in built.named_parameters():
        if "LayerNorm" in name:
            weight.fill_(name.endswith("weight"))
        elif "output.dense" in name or name.startswith("classifier"):
            weight.zero_()
        elif "embeddings" in name:
            weight[:, 0] = 0
    built.get_input_embeddings().weight[tiny.VOCABULARY.index("warm"), 0] = 3
    built.classifier.weight[1, 0], built.classifier.bias[0] = 3, 5
    return built


def test_aml_explains_the_asked_word_and_not_another_with_its_tag(tmp_path):
    def sentences(count, seed):
        texts = tiny.planted(2 * count, seed).text[1::2]  # Each holds "warm" once.
        words = [f"{text} and warm soup".split() for text in texts]
        tags = [["B-FOOD" if word == "warm" else "O" for word in own] for own in words]
        return pd.DataFrame({"tokens": words, "ner_tags": tags})

    results = xbench.run(
        ["aml:steps=60,rate=3e-3,checks=2,min_words=0,selection_rows=10", "entity"],
        sentences(10, 1),
        keyword_tagger(),
        tokenizer=tiny.tokenizer(),
        fit_task=sentences(60, 0),
        metric="comprehensiveness",
        out=tmp_path,
    )
    maps = results.attributions.set_index(["explainer", "example_id"]).scores
    learned, entity = (maps[name].map(np.argmax) for name in sorted(maps.index.levels[0]))
    # Each sentence has two entities, so a network that cannot tell them apart finds half.
    assert len(entity) == 20 and (learned[entity.index] == entity).mean() >= 0.9


def test_a_multi_label_model_is_right_if_its_top_label_is_any_gold_one(tmp_path):
    built = module("multi-label")
    built.classifier.bias.data[2] += 100
    accuracy = values(run("multi-label", tmp_path, model=built), "accuracy")
    np.testing.assert_equal(accuracy, [1, 0, np.nan])


@pytest.mark.parametrize("cell", ["a|c", "A; c", "c, a", "['a', 'c']", "[0, 2]", "[1, 0, 1]"])
def test_several_labels_are_read_however_they_are_written(cell):
    (example,) = load_task(pd.DataFrame({"text": ["great"], "label": [cell]})).examples
    assert tiny.wrap(module("multi-label")).target.label(example) == "a | c"


def test_head_overrides_the_config_and_gives_another_key():
    built, words = tiny.module(labels="abc"), tiny.tokenizer()
    plain, several = (load_model(built, words, head=head) for head in (None, "multi-label"))
    assert (plain.kind, several.kind) == ("classifier", "multi-label")
    assert plain.key != several.key
    assert load_model(module("multi-label"), words, head="classifier").kind == "classifier"
    with pytest.raises(UsageError, match="cannot be a token classifier"):
        load_model(built, words, head="token")
    with pytest.raises(UsageError, match="multi-label"):
        load_model(built, words, head="multilabel")


def test_lists_of_labels_are_not_put_to_a_softmax(tmp_path):
    with pytest.raises(UsageError, match="--head multi-label"):
        run("multi-label", tmp_path, model=tiny.module(labels="abc"))


def test_a_regression_reports_its_error_and_has_no_log_odds(tmp_path):
    outputs = np.array([own_logits(module("regression"), text).item() for text in TEXTS])
    results = run("regression", tmp_path)
    assert values(results, "absolute_error") == pytest.approx(abs(outputs - [0.5, -1, 2]), abs=1e-5)
    assert not {"log_odds", "accuracy"} & set(results.scores.metric)
    with pytest.raises(UsageError, match="no probabilities"):
        run("regression", tmp_path, metric="log_odds")
    with pytest.raises(UsageError, match="not regressions, which have no classes"):
        run("regression", tmp_path, "ivra")


def test_a_regressions_scores_depend_on_neither_its_units_nor_the_limit(tmp_path):
    shifted = module("regression")
    shifted.classifier.weight.data *= -7
    shifted.classifier.bias.data += 17
    usual = run("regression", tmp_path / "a").scores.set_index(["metric", "example_id"]).value
    other = run("regression", tmp_path / "b", model=shifted, limit=1).scores
    (row,) = other[other.metric == "comprehensiveness"].itertuples()
    assert row.value == pytest.approx(usual["comprehensiveness", row.example_id], abs=1e-4)


def test_a_saturated_single_logit_gets_a_note_that_names_the_option(tmp_path, capsys):
    built = tiny.module(labels=["score"])
    built.classifier.bias.data += 17
    xbench.run(
        "ixg", pd.DataFrame({"text": TEXTS}), built, tokenizer=tiny.tokenizer(), out=tmp_path
    )
    assert "--head regression" in capsys.readouterr().err


def test_a_position_names_the_word_whose_first_token_is_read():
    built, text = module("token"), "a (unfunny) book"
    explain = {"model": built, "text": text, "tokenizer": tiny.tokenizer()}
    got = xbench.explain("entity", position=1, **explain)
    assert got.scores == [0, 0, 0, 1, 1, 0, 0, 0]  # [CLS] a ( un ##funny ) book [SEP]
    expected = own_logits(built, text)[3]
    assert got.logits == pytest.approx(expected.tolist(), abs=1e-5)
    assert got.target_name == TAGS[expected.argmax()]
    for position in (None, 3, -1):
        with pytest.raises(UsageError, match=r"token classifier.*from 0 to 2"):
            xbench.explain("ixg", position=position, **explain)
    with pytest.raises(UsageError, match="--position"):
        xbench.explain("ixg", position=0, **explain | {"model": tiny.module()})


def test_without_tags_the_surest_entity_is_explained(tmp_path):
    built = module("token")
    built.classifier.bias.data[1] += 5  # Every word starts an entity.
    frame = pd.DataFrame({"text": TEXTS[:1]})
    results = xbench.run("entity", frame, built, tokenizer=tiny.tokenizer(), out=tmp_path)
    outside = own_logits(built, TEXTS[0]).softmax(1)[1:-1, 0]
    assert np.argmax(results.attributions.scores.iloc[0]) == 1 + outside.argmin()


def test_an_unknown_head_is_refused_by_name(tmp_path):
    transformers.BertForMultipleChoice(tiny.module().config).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="BertForMultipleChoice"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("head", "problem_type", "figure", "bound"),
    [
        ("multi-label", "multi_label_classification", "cross_entropy", 0.2),
        ("regression", "regression", "absolute_error", 0.3),
    ],
)
def test_finetune_learns_the_head(cli, tmp_path, head, problem_type, figure, bound):
    """A constant answer would have a cross-entropy of 0.46, or an error of 1."""
    frame = tiny.planted(120)
    warm = frame.text.str.contains("warm")
    labels = {"multi-label": ("all|warm", "all|cold"), "regression": (4, 2)}[head]
    frame.assign(label=np.where(warm, *labels)).to_csv("rows.csv", index=False)
    settings = ["--set", "epochs=12", "--set", "rate=0.01", "--set", "train_embeddings=true"]
    start = tiny.save(tmp_path / "start", hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    arguments = ["--task", "rows.csv", "--model", start, "--head", head, "--save", "out", "--json"]
    status, record, err = cli("train", "finetune", *arguments, *settings)
    assert status == 0, err
    assert record["report"]["selected"][figure] < bound
    assert json.loads((tmp_path / "out/config.json").read_text())["problem_type"] == problem_type
    assert load_model(tmp_path / "out").kind == head


def test_a_real_tagger_is_scored_as_transformers_alone_would(real_model, tmp_path):
    name = real_model("dslim/bert-base-NER")
    words = ["Angela", "Merkel", "flew", "from", "Reykjavik", "to", "Siemens", "."]
    tags = ["B-PER", "I-PER", "O", "O", "B-LOC", "O", "B-ORG", "O"]
    frame = pd.DataFrame({"tokens": [words], "ner_tags": [tags]})
    results = xbench.run("attnlrp", frame, name, out=tmp_path)
    own = transformers.AutoModelForTokenClassification.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    assert naive.largest_error(results, "attnlrp", load_task(frame), own, tokenizer, "token") < 1e-4
