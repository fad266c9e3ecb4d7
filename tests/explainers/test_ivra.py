"""Fitting, training, saving and refusing IvRA and SMaT."""

import json
import shutil
from pathlib import Path

import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file

import xbench
from xbench import UsageError
from xbench.explainers.fitting import Fitting, longest_first
from xbench.explainers.ivra.objective import Teaching
from xbench.explainers.ivra.scaffold import Scaffold
from xbench.explainers.ivra.student import Student
from xbench.explainers.resolve import resolve
from xbench.metrics.case import Case
from xbench.metrics.consistency import consistency
from xbench.metrics.states import token_states
from xbench.models import load_model
from xbench.tasks import Example
from xbench.training import Training
from xbench.training.loop import seeded
from xbench.training.recipes import load_recipe

BRIEF = "rows=16,selection_rows=6,epochs=1,batch=4,checks=2"
PAPER_FAMILIES = ["electra", "gpt2", "llama"]
ALL_FOUR = "consistency=1,simulatability=1"
TEXTS = tiny.planted(130).text.tolist()


def fitted(name, model, folder):
    with model.session():
        rows = tuple(tiny.examples(model, TEXTS))
        fitting = Fitting(rows[:100], rows[100:], 0, folder)
        return resolve(name).method.fit(model, fitting)


def weights_of(name, model, folder):
    return fitted(name, model, folder).reader.state_dict()


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def train(cli, kind, task, model, save, settings=BRIEF):
    changes = [part for setting in settings.split(",") for part in ("--set", setting)]
    return cli("train", kind, "--task", task, "--model", model, "--save", save, *changes, "--json")


def untrained(family, **options):
    """With transformers' own initial weights, which learn faster than those of `tiny`."""
    module = tiny.module(family, hidden_size=32, initializer_range=0.1, **options)
    with seeded(0):
        return type(module)(module.config).eval()


@pytest.mark.parametrize("normaliser", ["softmax", "sparsemax"])
def test_ivra_learns_to_find_the_keyword_that_a_model_reacts_to(normaliser, tmp_path):
    module = tiny.bag_of_words({"cold": -4, "warm": 4})
    count_words = module.forward

    def forward(**inputs):
        module.bert(**inputs)  # Random layers, which the reader has to make sense of.
        return count_words(**inputs)

    module.forward = forward
    for layer in module.bert.encoder.layer:
        for projection in (layer.attention.self.query, layer.attention.self.key):
            projection.weight.data *= 20
    model = load_model(module, tiny.tokenizer())
    unseen = [Example(str(n), text) for n, text in enumerate(tiny.planted(50, seed=1).text)]
    batch = model.batch(model.encode(unseen))
    keywords = torch.tensor([tiny.VOCABULARY.index(word) for word in ("cold", "warm")])

    def found(reader):
        top = reader.explain(model, batch).argmax(1, keepdim=True)
        return torch.isin(batch.input_ids.gather(1, top), keywords).float().mean()

    name = f"ivra:normaliser={normaliser},epochs=5,fractions=0.1,rate=0.1"
    before, after = resolve(name).method.reader(model), fitted(name, model, tmp_path).reader
    assert found(before) < 0.4 and found(after) > 0.8


@pytest.mark.parametrize(
    ("family", "kind"),
    [*((f, "classifier") for f in PAPER_FAMILIES), ("llama", "prompted"), ("distilbert", "span")],
)
def test_a_frozen_fit_on_every_criterion_moves_only_the_reader(family, kind, tiny_folder, tmp_path):
    model, name = tiny.model(family, kind=kind), f"ivra:{BRIEF},{ALL_FOUR},student={tiny_folder}"
    learned = weights_of(name, model, tmp_path)
    start = resolve(name).method.reader(model).state_dict()
    assert not any(torch.equal(learned[level], start[level]) for level in start)
    assert same(model.module.state_dict(), tiny.module(family, kind=kind).state_dict())
    assert all(weight.grad is None for weight in model.module.parameters())
    assert json.loads((tmp_path / "fit.json").read_text())["selected"].keys() == {
        "comprehensiveness",
        "sufficiency",
        "consistency",
        "simulatability",
    }


def test_every_variant_and_weight_changes_what_is_learned(tiny_folder, tmp_path):
    variants = [
        "comprehensiveness=1",
        "comprehensiveness=0",
        "sufficiency=0",
        "sufficiency=3",
        "sufficiency_loss=absolute",
        "sufficiency_loss=kl",
        "comprehensiveness_margin=0",
        "sufficiency_margin=0",
        "mask=straight-through",
        "baseline=zero",
        "removal=hide",
        "sizes=all",
        "fractions=0.4,0.5",
        "consistency=1",
        "consistency=2",
        "consistency=1,consistency_loss=clustering",
        "consistency=1,consistency_loss=kl-by-position",
        f"simulatability=1,student={tiny_folder}",
        f"simulatability=9,student={tiny_folder}",
    ]
    model = tiny.model()
    learned = [
        weights_of(f"ivra:{BRIEF},checks=1,{variant}", model, tmp_path / str(number))["features"]
        for number, variant in enumerate(variants)
    ]
    assert len({weights.numpy().tobytes() for weights in learned}) == len(variants)


def test_a_state_is_selected_by_the_consistency_that_tables_show(tmp_path):
    model = tiny.model()
    explainer = fitted(f"ivra:{BRIEF},consistency=1,min_words=0", model, tmp_path)
    with model.session():
        inputs = longest_first(model, tiny.examples(model, TEXTS)[100:], 6, 0)
        scores = explainer(model, model.batch(inputs)).numpy()
        cases = [Case(item, own[: len(item)], 0) for item, own in zip(inputs, scores, strict=True)]
        values = consistency(cases, token_states(model, [item.row for item in inputs]))
    selected = json.loads((tmp_path / "fit.json").read_text())["selected"]["consistency"]
    assert selected == pytest.approx(sum(one.value for one in values) / 6, abs=1e-6)


@pytest.mark.parametrize(("family", "kind"), [("gpt2", "classifier"), ("distilbert", "span")])
def test_tokens_are_hidden_only_where_a_mask_is_known_to_do_that(family, kind):
    with pytest.raises(UsageError, match="Use removal=replace"):
        resolve("ivra:removal=hide").method.fit_key(tiny.model(family, kind=kind))


@pytest.mark.parametrize("level", ["features", "heads", "layers"])
def test_an_ablation_learns_one_level(level, tmp_path):
    model, name = tiny.model(), f"ivra:{BRIEF},features=false,heads=false,layers=false,{level}=true"
    learned, start = weights_of(name, model, tmp_path), resolve(name).method.reader(model)
    assert [n for n, w in start.state_dict().items() if not torch.equal(w, learned[n])] == [level]


def test_long_texts_shrink_the_rows_and_the_batch_alike(tmp_path, capsys):
    model = tiny.model()
    rows = tuple(Example(str(n), "soup " * 18) for n in range(110))  # 20 tokens each

    def rows_and_steps(tokens):
        method = resolve(f"ivra:rows=100,batch=10,epochs=1,checks=1,tokens={tokens}").method
        with model.session():
            method.fit(model, Fitting(rows[:100], rows[100:], 0, tmp_path / str(tokens)))
        report = json.loads((tmp_path / f"{tokens}/fit.json").read_text())
        return report["rows"], report["steps"]

    assert rows_and_steps(2000) == (100, 10) and "are long" not in capsys.readouterr().err
    assert rows_and_steps(1000) == (50, 10) and "50 of 100 rows" in capsys.readouterr().err
    assert rows_and_steps(1) == (20, 7)


def test_a_killed_fit_resumes_with_its_student(tiny_folder, tmp_path, monkeypatch):
    name, model = f"smat:{BRIEF},epochs=2,student={tiny_folder}", tiny.model("electra")
    whole = weights_of(name, model, tmp_path / "whole")
    step, taken = Training._train_step, []

    def counted(training):
        taken.append(training.step)
        if len(taken) == 5:
            raise KeyboardInterrupt
        return step(training)

    monkeypatch.setattr(Training, "_train_step", counted)
    with pytest.raises(KeyboardInterrupt):
        fitted(name, model, tmp_path / "killed")
    for _ in range(2):  # The second time, nothing is left to do.
        assert same(weights_of(name, model, tmp_path / "killed"), whole)
    assert taken == [0, 1, 2, 3, 4, 3, 4, 5] and whole["heads"].std() > 0
    checks = [json.loads((tmp_path / f"{n}/fit.json").read_text()) for n in ("whole", "killed")]
    assert checks[0]["checks"] == checks[1]["checks"]


def test_the_outer_loss_uses_rows_that_the_student_never_learns(tiny_folder, tmp_path, monkeypatch):
    loss, taught, tested = Scaffold.loss, set(), set()

    def spy(scaffold, maps, inputs, held_out):
        taught.update(item.example.id for item in inputs)
        tested.update(item.example.id for item in held_out)
        return loss(scaffold, maps, inputs, held_out)

    monkeypatch.setattr(Scaffold, "loss", spy)
    fitted(f"smat:{BRIEF},student={tiny_folder}", tiny.model(), tmp_path)
    assert (len(taught), len(tested), taught & tested) == (12, 4, set())


def test_simulatability_keeps_a_joint_backbone_out_of_its_update(tiny_folder):
    model = tiny.model()
    reader, inputs = resolve("ivra").method.reader(model), tiny.inputs(model)
    scaffold = Scaffold(Student(tiny_folder, model, 0), 0.1, 1)
    Teaching(model, reader, scaffold, inputs[2:], ()).loss(inputs[:2]).backward()
    assert reader.features.grad.any() and all(w.grad is None for w in model.module.parameters())


def test_a_student_counts_by_its_weights_and_only_if_it_is_used(tmp_path):
    model, student = tiny.model(), tiny.save(tmp_path / "student")
    names = [f"smat:student={student}", f"ivra:student={student}"]
    before = [resolve(name).method.fit_key(model) for name in names]
    training = load_recipe("smat", changes={"student": student}).key
    tiny.save(student, seed=1)
    after = [resolve(name).method.fit_key(model) for name in names]
    assert load_recipe("smat", changes={"student": student}).key != training
    assert before[0] != after[0] and before[1] == after[1]


def test_a_fit_transfers_from_another_task(reviews, tiny_folder, tmp_path):
    options = {"task": reviews, "model": tiny_folder, "out": tmp_path, "metric": "sufficiency"}
    own, other = (
        xbench.run(explainer=f"ivra:{BRIEF}", fit_task=fit_task, **options).rows()[0]
        for fit_task in (None, "demo")
    )
    assert (own["n"], other["n"], other["selected_on"]) == (20, 40, "training")


@pytest.mark.parametrize("kind", ["ivra", "smat"])
@pytest.mark.slow
def test_a_saved_reader_is_used_without_a_fit(kind, cli, tiny_folder, reviews):
    status, record, _ = train(cli, kind, "demo", tiny_folder, "m", f"{BRIEF},student={tiny_folder}")
    assert status == 0
    assert same(load_file("m/model.safetensors"), load_file(f"{tiny_folder}/model.safetensors"))

    model = load_model("m")
    reader = load_recipe(kind, changes=record["settings"]).recipe.reader(model)
    reader.load_state_dict(load_file("m/reader.safetensors"))
    expected = reader.explain(model, model.batch(model.encode([Example("0", tiny.TEXTS[0])])))
    explain = "explain", "--model", "m", "--text", tiny.TEXTS[0], "--json", "--explainer"
    assert cli(*explain, kind)[1]["scores"] == pytest.approx(expected[0].tolist(), abs=1e-7)
    assert "has to be fitted" in cli(*explain, f"{kind}:epochs=1")[2]

    def run():
        arguments = "--task", reviews, "--model", "m", "--metric", "entropy", "--json"
        _, rows, messages = cli("run", "--explainer", kind, *arguments)
        assert rows[0]["n"] == 40 and "uses the module saved" in messages
        return rows[0]["mean"]

    first = run()
    train(cli, kind, "demo", tiny_folder, "other", f"{BRIEF},rate=0.1,student={tiny_folder}")
    shutil.copy("other/reader.safetensors", "m")
    assert run() != first
    Path("m/reader.safetensors").write_bytes(b"cut short")
    status, _, message = cli(*explain, kind)
    assert status == 2 and "missing or damaged" in message


@pytest.mark.parametrize("family", PAPER_FAMILIES)
@pytest.mark.slow
def test_joint_training_also_learns_the_task(family, cli):
    tiny.planted(400).to_csv("many.csv", index=False)
    untrained(family, labels=("other", "classes")).save_pretrained("start")
    tiny.tokenizer(family).save_pretrained("start")
    settings = "mode=joint,backbone_rate=0.005,train_embeddings=true,epochs=5,batch=16,checks=1"
    status, record, _ = train(cli, "ivra", "many.csv", "start", "m", f"{settings},sufficiency=0")
    assert status == 0 and record["report"]["selected"]["accuracy"] > 0.9
    plain = transformers.pipeline("text-classification", "m")
    texts = ["the room was cold and slow", "the room was warm and slow"]
    assert [plain(text)[0]["label"] for text in texts] == ["negative", "positive"]


def test_joint_training_on_every_criterion(cli, tiny_folder):
    settings = f"{BRIEF},{ALL_FOUR},mode=joint,student={tiny_folder}"
    assert train(cli, "ivra", "demo", tiny_folder, "m", settings)[0] == 0
    before, after = (load_file(f"{folder}/model.safetensors") for folder in (tiny_folder, "m"))
    unchanged = [name for name in before if torch.equal(before[name], after[name])]
    assert unchanged == ["bert.embeddings.word_embeddings.weight"]


def test_training_refuses_what_cannot_work(cli, tiny_folder, reviews, tmp_path):
    tiny.planted(40)[["text"]].to_csv("unlabelled.csv", index=False)
    headless = tiny.save(tmp_path / "headless", labels=("other", "classes"))
    unreadable = tiny.save(tmp_path / "deberta", "deberta-v2")
    for kind, task, model, settings, cause in [
        ("ivra", reviews, headless, BRIEF, "no head for the task"),
        ("smat", reviews, unreadable, BRIEF, "queries and keys"),
        ("smat", reviews, tiny_folder, f"student={unreadable}", "cannot be the student"),
        ("smat", reviews, tiny_folder, f"student={tiny_folder},rows=1", "two rows"),
    ]:
        status, _, message = train(cli, kind, task, model, "m", settings)
        assert status == 2 and cause in message and not Path("m").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("mode=joint", "xbench train ivra"),
        ("comprehensiveness=0,sufficiency=0", "every criterion"),
        ("features=no,heads=no,layers=no", "nothing is left"),
        ("consistency=1,batch=1", "compares texts"),
        ("fractions=20", "fractions"),
    ],
)
def test_settings_that_cannot_work(settings, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(f"ivra:{settings}")


@pytest.mark.parametrize("kind", ["ivra", "smat"])
def test_training_and_the_fit_stage_have_the_same_defaults(kind):
    assert resolve(kind).settings.items() <= load_recipe(kind).recipe.model_dump().items()
    assert load_recipe(kind, "paper").recipe.epochs == 20


@pytest.mark.parametrize("typed", ["0.1,0.5", "[0.1,0.5]", "[0.1, 0.5]"])
def test_a_list_of_fractions_may_be_typed_as_the_preset_shows_it(typed):
    settings = resolve(f"ivra:fractions={typed},batch=4").settings
    assert (list(settings["fractions"]), settings["batch"]) == ([0.1, 0.5], 4)
