"""`xbench train`, and the models that a run trains for itself."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file

import xbench
from xbench.explainers.calling import call
from xbench.explainers.resolve import resolve
from xbench.models import bcos, load_model
from xbench.training.finetune import Classification

pytestmark = pytest.mark.slow

BRIEF = ["--set", "epochs=1", "--set", "checks=1"]
LEARN = ["--set", "epochs=20", "--set", "rate=4e-3", "--set", "train_embeddings=true"]


@pytest.fixture
def planted(tmp_path):
    for name, seed in (("train", 1), ("test", 2)):
        tiny.planted(120, seed).to_csv(tmp_path / f"{name}.csv", index=False)


def pretrained(folder, family="bert"):
    """A checkpoint without a classifier's head, initialised as for real training."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = tiny.module(family, labels=("LABEL_0", "LABEL_1")).config
        transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tiny.tokenizer(family).save_pretrained(folder)
    return str(folder)


def accuracies(rows):
    return {row["model"]: row["mean"] for row in rows if row["metric"] == "accuracy"}


def test_a_fine_tuned_model_learns_and_loads_with_plain_transformers(cli, planted):
    options = ["--task", "train.csv", "--model", pretrained("base"), "--save", "tuned", *LEARN]
    status, record, _ = cli("train", "finetune", *options, "--json")
    assert (status, record["kind"], record["settings"]["epochs"]) == (0, "finetune", 20)
    assert record == json.loads(Path("tuned/xbench-training.json").read_text())
    test = pd.read_csv("test.csv")
    classify = transformers.pipeline("text-classification", "tuned", device="cpu")
    plain = np.mean([one["label"] for one in classify(list(test.text))] == test.label)
    run = ["run", "--explainer", "random", "--model", "tuned", "--json", "--task"]
    _, rows, messages = cli(*run, "test.csv")
    assert accuracies(rows) == {"tuned": pytest.approx(plain)} and plain > 0.95
    assert "very examples" not in messages
    assert "trained on these very examples" in cli(*run, "train.csv")[2]


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_a_saved_bcos_model_has_learnt_and_its_scores_sum_to_the_logit(cli, planted, family):
    options = ["--task", "train.csv", "--model", pretrained("base", family), "--save", "out"]
    _, record, _ = cli("train", "bcos", *options, *LEARN, "--json")
    assert record["report"]["selected"]["accuracy"] > 0.9
    explanation = xbench.explain("bcos", "out", "the soup was cold .")
    assert explanation.target_name == "negative"
    assert sum(explanation.scores) == pytest.approx(explanation.logits[0], abs=1e-4)
    assert explanation.tokens[np.argmax(explanation.scores)] == "cold"
    with pytest.raises(OSError):  # It would load the weights into ordinary layers.
        transformers.AutoModelForSequenceClassification.from_pretrained("out")


def test_only_seeds_of_one_recipe_are_pooled_whatever_their_start_is_called(cli, planted):
    def train(save, *options):
        assert (
            cli("train", "finetune", "--task", "train.csv", "--save", save, *BRIEF, *options)[0]
            == 0
        )
        run = ["run", "--task", "test.csv", "--explainer", "random", "--limit", 2]
        assert cli(*run, "--model", save)[0] == 0

    train("a", "--model", pretrained("base"))
    train("b", "--model", "./base", "--seed", 1)
    train("short", "--model", "base", "--seed", 2, "--max-length", 8)
    tiny.planted(120, seed=3).to_csv("train.csv", index=False)
    train("other-data", "--model", "base", "--seed", 3)
    rows = cli("compare", "--metric", "accuracy", "--json")[1]
    assert sorted(row["n_runs"] for row in rows) == [1, 1, 2]


def test_a_model_inherits_what_its_start_saw_and_was_guided_by(cli, planted, tiny_folder):
    cli("train", "er", "--task", "train.csv", "--model", tiny_folder, "--save", "er", *BRIEF)
    for seed in (0, 1):
        options = ["--model", "er", "--save", f"joint{seed}", "--seed", seed, "--set", "mode=joint"]
        cli("train", "ivra", "--task", "test.csv", *options, *BRIEF, "--set", "rows=20")
        options = [
            "--explainer",
            "attention",
            "--explainer",
            "ivra",
            "--metric",
            "plausibility_auc",
        ]
        _, rows, messages = cli(
            "run",
            "--task",
            "train.csv",
            "--model",
            f"joint{seed}",
            *options,
            "--limit",
            8,
            "--json",
        )
        assert "very examples" in messages and rows[0]["selected_on"] == "training"
    _, rows, messages = cli("compare", "--json")
    assert {row["n_runs"] for row in rows} == {2}, messages


def test_each_ablation_changes_the_model(cli, planted, tiny_folder):
    options = ["--task", "train.csv", "--model", tiny_folder, *BRIEF, "--force", "--save", "out"]
    changes = [
        "b=1.5",
        "b=2",
        "loss=ce",
        "bias=true",
        "pretrained=false",
        "mlm_epochs=1",
        "distil=7",
    ]
    weights = set()
    for change in changes:
        assert cli("train", "bcos", *options, "--set", change)[0] == 0
        saved = load_file(f"out/{bcos.WEIGHTS}")
        assert any(name.endswith("bias") for name in saved) == (change == "bias=true")
        weights.add(saved["bert.encoder.layer.0.output.dense.weight"].numpy().tobytes())
    assert len(weights) == len(changes)


def test_the_masked_lm_stage_learns(cli, planted):
    options = ["--task", "train.csv", "--model", pretrained("base"), "--save", "out", *BRIEF]
    stage = ["--set", "mlm_epochs=12", "--set", "mlm_rate=1e-2"]
    report = cli("train", "bcos", *options, *stage, "--json")[1]["report"]["masked_lm"]
    # An untrained head guesses evenly, while the texts use only some of the vocabulary.
    assert report["selected"]["cross_entropy"] < np.log(len(tiny.VOCABULARY)) - 0.1


@pytest.mark.parametrize("kind", ["finetune", "bcos"])
def test_an_interrupted_training_resumes_to_the_same_weights(
    cli, planted, tiny_folder, monkeypatch, kind
):
    options = ["--task", "train.csv", "--model", tiny_folder, "--set", "checks=3"]
    options += ["--set", "epochs=2"]
    cli("train", kind, *options, "--save", "whole")
    validate, calls = Classification.validate, []

    def interrupted(self):
        calls.append(self)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return validate(self)

    monkeypatch.setattr(Classification, "validate", interrupted)
    assert cli("train", kind, *options, "--save", "resumed")[0] == 130
    assert not Path("resumed").exists()
    assert cli("train", kind, *options, "--save", "resumed")[0] == 0
    assert len(calls) == 4  # The first of the three checks is not made again.
    (whole,), (resumed,) = (Path(name).glob("*.safetensors") for name in ("whole", "resumed"))
    torch.testing.assert_close(load_file(whole), load_file(resumed), rtol=0, atol=0)


def test_a_head_is_kept_in_its_own_order_only_if_its_classes_are_the_tasks(cli, planted):
    still = ["--task", "train.csv", *BRIEF, "--set", "rate=1e-12"]
    for labels, kept in ((("POSITIVE", "NEGATIVE"), True), (("spam", "ham"), False)):
        source = tiny.save(labels[0], labels=labels)
        _, _, messages = cli("train", "finetune", "--model", source, *still, "--save", f"{kept}")
        before, after = (load_file(f"{f}/model.safetensors") for f in (source, kept))
        assert torch.allclose(before["classifier.weight"], after["classifier.weight"]) == kept
        assert ("new head" in messages) != kept
        names = json.loads(Path(f"{kept}/config.json").read_text())["id2label"]
        assert names["0"] == ("positive" if kept else "negative")


def test_nothing_of_the_users_is_overwritten(cli, planted, tiny_folder):
    train = ["train", "finetune", "--task", "train.csv", "--model", tiny_folder, *BRIEF, "--save"]
    shutil.copytree(tiny_folder, "theirs")
    for place in ("theirs", "train.csv"):
        status, _, message = cli(*train, place, "--force")
        assert status == 2 and "not empty" in message
    cli(*train, "out")
    Path("out/notes.txt").write_text("mine")
    assert cli(*train, "out")[::2] == (0, "")
    assert "--force" in cli(*train, "out", "--seed", "1")[2]
    assert cli(*train, "out", "--seed", "1", "--force", "--json")[1]["seed"] == 1
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["finetune", "--set", "epoch=2"], "Did you mean 'epochs'"),
        (["finetune", "--set", "epochs"], "--set epochs=2"),
        (["finetune", "--preset", "papre"], "Did you mean 'paper'"),
        (["bcos", "--set", "b=0.5"], "greater than or equal to 1"),
        (["finetune", "--task", "texts.csv"], "has none"),
        (["finetune", "--task", "one.csv"], "two classes"),
    ],
)
def test_bad_input_is_named(cli, planted, tiny_folder, arguments, cause):
    table = pd.read_csv("train.csv")
    table[["text"]].to_csv("texts.csv", index=False)
    table.assign(label="positive").to_csv("one.csv", index=False)
    usual = ["--task", "train.csv", "--model", tiny_folder, "--save", "out"]
    status, _, message = cli("train", arguments[0], *usual, *arguments[1:])
    assert status == 2 and cause in message and not Path("out").exists()


def test_a_run_converts_a_conventional_model_once_and_shows_both_accuracies(
    cli, planted, tiny_folder
):
    run = ["run", "--explainer", "bcos:epochs=1", "--task", "train.csv", "--model", tiny_folder]
    status, rows, messages = cli(*run, "--json")
    assert status == 0 and "is converted" in messages
    assert set(accuracies(rows)) == {tiny_folder, f"{tiny_folder}+bcos:epochs=1.0"}
    assert {row["model"] for row in rows if row["metric"] != "accuracy"} == {
        f"{tiny_folder}+bcos:epochs=1.0"
    }
    # Half of a single file is set aside for training, and neither model is judged on it.
    assert {row["n"] for row in rows if row["metric"] == "accuracy"} == {60}
    _, again, messages = cli(*run, "--json", "--out", "elsewhere")
    assert "is converted" not in messages and accuracies(again) == accuracies(rows)


def test_the_other_explainers_can_explain_the_converted_model_too(cli, planted, tiny_folder):
    run = ["run", "--task", "train.csv", "--model", tiny_folder, "--both-models", "--json"]
    run += ["--metric", "comprehensiveness", "--explainer", "ixg", "--explainer", "attnlrp"]
    status, _, message = cli(*run)
    assert status == 2 and "--both-models needs a second model" in message
    status, rows, messages = cli(*run, "--explainer", "bcos:epochs=1")
    assert status == 0 and "attnlrp runs only on the original model" in messages
    rows = [row for row in rows if row["metric"] == "comprehensiveness"]
    means = {(row["model"], row["explainer"]): row["mean"] for row in rows}
    converted = f"{tiny_folder}+bcos:epochs=1.0"
    assert set(means) == {
        *((tiny_folder, "ixg"), (tiny_folder, "attnlrp")),
        *((converted, "ixg"), (converted, "bcos:epochs=1")),
    }
    assert means[converted, "ixg"] != means[tiny_folder, "ixg"]


def test_a_changed_model_meets_the_pairs_of_its_original(planted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"model": tiny.module(), "tokenizer": tiny.tokenizer(), "fit_task": "train.csv"}
    before = {name: weight.clone() for name, weight in options["model"].state_dict().items()}
    xbench.run(["bcos:epochs=1", "ixg"], "test.csv", metric="seqpg", **options)
    scores = pd.read_parquet("results/scores").query("metric == 'seqpg'")
    assert scores.model.nunique() == 2 and scores["sample"].nunique() == 1
    torch.testing.assert_close(options["model"].state_dict(), before)


def test_a_tasks_default_model_is_announced_trained_once_and_named(cli, planted):
    Path("task.yaml").write_text(
        f"recipe: {{start: {Path(pretrained('base')).resolve()}, minutes: 3, settings: "
        "{epochs: 20, rate: 0.004, train_embeddings: true}}\n"
        "splits: {train: null, test: null}\ndefault_split: test\nfit: {train: train}\n"
        "sources: [{file: '{split}.csv'}]\n"
    )
    run = ["run", "--explainer", "random", "--task", "task.yaml", "--json"]
    _, rows, messages = cli(*run)
    ((name, accuracy),) = accuracies(rows).items()
    assert "about 3 minutes" in messages and name.endswith("base+task.yaml") and accuracy > 0.95
    _, rows, messages = cli(*run, "--split", "train")
    assert "minutes" not in messages and "very examples" in messages


@pytest.mark.parametrize("family", tiny.DECODERS)
def test_a_bcos_decoder_learns_from_plain_text_and_explains_a_contrast(cli, family):
    tiny.save("base", family, kind="next-token")
    # Runs of one cycle of words, so that each word decides the next.
    cycle = [word for word in tiny.WORDS if word in tiny.VOCABULARY][:15] * 2
    texts = (" ".join(cycle[start : start + n]) for start in range(15) for n in range(5, 9))
    Path("texts.txt").write_text("\n".join(texts))
    settings = ["--set", "epochs=8", "--set", "rate=2e-2", "--set", "train_embeddings=true"]
    settings += ["--set", "distil=0"]  # The original has random weights, and nothing to teach.
    options = ["--task", "texts.txt", "--model", "base", "--save", "out", *settings, "--json"]
    record = cli("train", "bcos", *options)[1]
    assert record["settings"]["b"] == 1.1
    assert record["report"]["selected"]["cross_entropy"] < np.log(15) / 2

    model = load_model("out", device="cpu")
    with model.session():
        item = tiny.inputs(model)[0]
        (explained,) = call(resolve("bcos").method, model, [item])
    logits = model.module(torch.from_numpy(item.row.ids)[None]).logits[0, -1]
    difference = logits[tiny.VOCABULARY.index("warm")] - logits[tiny.VOCABULARY.index("cold")]
    assert abs(explained.completeness_error) < 1e-4
    if family == "llama":  # It has no position embeddings to take a share.
        assert explained.scores.sum() == pytest.approx(difference.item(), abs=1e-4)
