"""`xbench export inputs` and `xbench score`: another tool's attributions."""

import json
from pathlib import Path

import pandas as pd
import pytest
import tiny

import xbench

TEXT = "not a unfunny book"  # Seven tokens, with [CLS], un, ##funny and [SEP].


def write(lines):
    Path("theirs.jsonl").write_text("\n".join(map(json.dumps, lines)))


@pytest.fixture
def score(cli, tiny_folder):
    arguments = ["--attributions", "theirs.jsonl", "--name", "theirs", "--model", tiny_folder]
    return lambda *more: cli("score", *arguments, "--json", *more)


def test_exported_inputs_score_as_the_same_explainer_run_here(cli, score, reviews, tiny_folder):
    Path("lenient.yaml").write_text("seqpg: {confidence: 0}\nmetrics: [aopc_comp, seqpg, token_f1]")
    Path("my.py").write_text(
        "def ids(model, batch):\n    return batch.input_ids + batch.target[:, None]"
    )
    module = tiny.module()
    logits = module(
        **tiny.tokenizer()(list(tiny.planted(40).text), padding=True, return_tensors="pt")
    ).logits
    module.classifier.bias.data -= logits.mean(0).detach()  # So that it predicts both classes.
    module.save_pretrained(tiny.save("model"))
    options = ["--task", reviews, "--model", "model", "--limit", 30, "--protocol", "lenient.yaml"]

    assert cli("export", "inputs", *options, "--output", "inputs.jsonl")[0] == 0
    lines = [json.loads(line) for line in Path("inputs.jsonl").read_text().splitlines()]
    assert len(lines) > 30 and lines[-1]["example_id"].startswith("seqpg:")
    write(line | {"scores": [i + line["target"] for i in line["input_ids"]]} for line in lines)
    _, theirs, _ = score(*options)
    _, ours, _ = cli("run", "--explainer", "my.py:ids", *options, "--json")
    assert [row["metric"] for row in theirs] == [
        "aopc_comprehensiveness",
        "seqpg",
        "token_f1",
        "accuracy",
    ]
    assert [row["mean"] for row in theirs] == pytest.approx([row["mean"] for row in ours], abs=1e-6)
    status, _, error = score(*options, "--limit", 14)  # A smaller sample has other pairs.
    assert status == 2 and "no line for the SeqPG input" in error
    assert {row["explainer"] for row in cli("leaderboard", "--json")[1]} == {"theirs", "my.py:ids"}


def test_another_question_gets_another_table(cli, score):
    line = {"text": TEXT, "scores": [0, 1, 2, 3, 4, 5, 0]}
    predicted = tiny.inputs(tiny.model(), [TEXT])[0].target
    splits = []
    for extra in (
        {},
        {"target": predicted},
        {"target": 1 - predicted},
        {"rationale": [0, 1, 0, 0, 0, 0, 0]},
        {"rationale": [0, 0, 1, 0, 0, 0, 0]},
    ):
        write([line | extra])
        splits.append(score()[1][0]["split"])
    assert splits[0] == splits[1] and len(set(splits)) == 4
    assert {row["split"] for row in cli("leaderboard", "--json")[1]} == set(splits)


def test_words_may_stop_only_where_truncation_does(score):
    for count, status in [(2, 2), (4, 0), (9, 0)]:
        write([{"text": "soup " * 9, "words": ["soup"] * count, "scores": list(range(count))}])
        assert score("--max-length", 6)[0] == status


def test_word_scores_are_copied_to_tokens_and_not_summed_back(score):
    words = {
        "words": ["Not", "a", "unfunny", "book"],
        "scores": [1, 2, 3, 4],
        "rationale": [0, 0, 0, 1],
    }
    write([{"text": TEXT, **words}])
    _, rows, _ = score("--protocol", "eraser", "--metric", "plausibility_auc")
    assert pd.read_parquet("results/attributions").scores[0].tolist() == [0, 1, 2, 3, 3, 4, 0]
    assert rows[0]["mean"] == 1


def test_a_lines_target_is_the_class_scored(score):
    write([{"text": TEXT, "scores": [0, 1, 2, 3, 4, 5, 0], "target": t} for t in ("Negative", 1)])
    score("--metric", "comprehensiveness")
    first, second = pd.read_parquet("results/scores").query("metric == 'comprehensiveness'").value
    assert first == pytest.approx(-second) and first != 0


def test_an_edited_file_is_scored_again(score):
    results = []
    for scores in ([0, 1, 2, 3, 4, 5, 0], [0, 5, 4, 3, 2, 1, 0]):
        write([{"text": TEXT, "scores": scores}])
        results.append(score()[1][0]["mean"])
    assert results[0] != results[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"scores": [1, 2, 3]}, "3 values in `scores`, but the model reads 7"),
        ({"scores": [0, 1, float("nan"), 3, 4, 5, 0]}, "nan at place 3"),
        ({"scores": [0, 1, float("inf"), 3, 4, 5, 0]}, "inf at place 3"),
        ({"scores": [0, None, 2, 3, 4, 5, 0]}, "None at place 2"),
        ({"scores": "high"}, "a list of numbers"),
        ({"text": None}, "needs a `text`"),
        ({"target": "postive"}, "Did you mean 'positive'"),
        ({"target": 2}, "wrong `target`"),
        ({"rationale": [0, 2, 0, 0, 0, 0, 0]}, "0 and 1"),
        ({"input_ids": [1, 2]}, "other `input_ids`"),
        ({"words": ["not", "book"], "scores": [1, 2]}, "'book', which is not next"),
        ({"words": ["not", "a"], "scores": [1, 2]}, "stop before the text does"),
        ({"words": TEXT.split(), "scores": [1, 2]}, "2 values in `scores` for 4 `words`"),
    ],
)
def test_a_wrong_line_is_named_and_nothing_is_stored(score, line, message):
    good = {"text": TEXT, "scores": [0, 1, 2, 3, 4, 5, 0]}
    write([good, good | line])
    status, _, error = score()
    assert status == 2 and "line 2 of" in error and message in error
    assert not Path("results").exists()


@pytest.mark.parametrize(("second", "message"), [("0", "repeats the example"), ("x", "not in")])
def test_ids_must_be_the_tasks_and_appear_once(score, reviews, second, message):
    write([{"example_id": 0, "scores": []}, {"example_id": second, "scores": []}])
    status, _, error = score("--task", reviews)
    assert status == 2 and "line 2 of" in error and message in error


@pytest.mark.parametrize(
    "other",
    [
        {"text": "the soup\u00a0was cold ", "scores": [0, 0, 1, 0, 2, 0]},
        {
            "text": "the soup was cold\r\n",
            "words": ["the", "soup", "was", "cold"],
            "scores": [1] * 4,
        },
        {"example_id": 0.0, "text": "the soup was cold", "scores": [0, 0, 1, 0, 2, 0]},
    ],
)
def test_texts_and_ids_are_tidied_as_a_tasks_are(cli, tiny_folder, other):
    lines = {"a": {"text": "the soup was cold", "scores": [0, 1, 2, 3, 4, 0]}, "b": other}
    for name, line in lines.items():
        Path("theirs.jsonl").write_text(json.dumps(line))
        options = "--attributions", "theirs.jsonl", "--name", name, "--model", tiny_folder
        assert cli("score", *options)[0] == 0
    scores = xbench.load().scores
    assert scores.task.nunique() == 1 and set(scores.example_id) == {"0"}


def test_a_line_finds_its_example_however_its_id_or_accents_were_saved(cli, tiny_folder):
    Path("task.csv").write_text("id,text\n18,the café\n19,warm café\n", encoding="utf-8")
    lines = [
        {"example_id": 18.0, "scores": [0, 1, 2, 0]},
        {"text": "warm cafe\u0301", "words": ["warm", "cafe\u0301"], "scores": [1, 2]},
    ]
    Path("theirs.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = "--name", "theirs", "--model", tiny_folder, "--task", "task.csv"
    assert cli("score", "--attributions", "theirs.jsonl", *options)[0] == 0
    assert set(xbench.load().scores.example_id) == {"18", "19"}
