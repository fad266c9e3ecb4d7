"""`xbench train er` and `xbench train saloss`, from the command line to the comparison."""

from pathlib import Path

import pytest
import tiny
import torch
from safetensors.torch import load_file

from xbench.training.recipes import load_recipe
from xbench.training.regularisation import er


@pytest.fixture
def train(cli, tiny_folder):
    tiny.planted(160).to_csv("reviews.csv", index=False)

    def run(kind, save, *options, model=tiny_folder, **settings):
        changes = [f"--set={name}={value}" for name, value in ({"checks": 1} | settings).items()]
        where = "--task", "reviews.csv", "--model", model, "--save", save
        return cli("train", kind, *where, *changes, *options, "--json")

    return run


def weights(folder):
    return load_file(Path(folder, "model.safetensors"))


@pytest.mark.parametrize("kind", ["er", "saloss"])
def test_without_strength_it_is_plain_fine_tuning(train, kind):
    neutral = {"er": {"beta2": 0.999}, "saloss": {"clip": 1e9}}[kind]
    train("finetune", "plain", rate=1e-3)
    assert train(kind, "off", rate=1e-3, strength=0, **neutral)[1]["guided"] == {}
    train(kind, "on", rate=1e-3, strength=1, **neutral)
    # A key's bias has no effect, so Adam moves it by rounding noise.
    plain = {name: one for name, one in weights("plain").items() if "key.bias" not in name}
    for folder, same in {"off": True, "on": False}.items():
        trained = weights(folder)
        assert all(torch.allclose(trained[name], plain[name], atol=1e-5) for name in plain) == same


@pytest.mark.parametrize("family", ["bert", "big_bird"])
@pytest.mark.slow
def test_guided_attention_finds_the_keyword_and_is_marked(train, cli, family):
    options = {"attention_type": "original_full", "sep_token_id": 2} if family != "bert" else {}
    start = tiny.save("start", family, **options)
    settings = {"rate": 1e-2, "epochs": 10, "train_embeddings": "true"}
    train("er", "guided", model=start, **settings)
    explainers = [f"--explainer={name}" for name in ("attention", "rollout", "ixg")]
    for model in (start, "guided"):
        where = "--task", "reviews.csv", "--model", model, "--protocol", "er", "--limit", 30
        assert cli("run", *explainers, *where, "--metric", "plausibility_auc")[0] == 0
    rows = cli("compare", "--metric", "plausibility_auc", "--json")[1]
    auc = {row["condition"]: row["mean"] for row in rows if row["explainer"] == "attention"}
    assert auc["start"] < 0.7 < 0.9 < auc["er"]
    marked = [(row["condition"], row["explainer"]) for row in rows if row["selected_on"]]
    assert (len(rows), marked) == (6, [("er", "attention")])


@pytest.mark.parametrize(("guide", "explainer"), [("attr", "rollout"), ("ixg", "ixg")])
@pytest.mark.slow
def test_explanation_only_training_lowers_the_loss(train, guide, explainer):
    settings = {"objective": "explanation-only", "rate": 1e-2, "epochs": 6, "checks": 3}
    _, record, notes = train("er", "model", guide=guide, **settings)
    first, _, last = (check["explanation_loss"] for check in record["report"]["checks"])
    assert last < first
    assert list(record["guided"]) == [explainer]
    assert "near chance" in notes


@pytest.mark.parametrize("capped", [True, False])
def test_bounds_come_from_runs_that_leave_no_trace(train, capped):
    settings = {"objective": "constrained", "rate": 1e-3, "cap_train_bound": capped}
    report = train("er", "estimated", bound_runs=2, **settings)[1]["report"]
    first, second = report["bound_runs"]
    assert first["training"] != second["training"]
    validation = (first["validation"] + second["validation"]) / 2
    uncapped = 1.5 * (first["training"] + second["training"]) / 2
    assert uncapped > validation == pytest.approx(report["validation_bound"])
    assert report["train_bound"] == pytest.approx(validation if capped else uncapped)
    assert report["selected"]["explanation_loss"] < 1.1 * validation

    bounds = {name: report[name] for name in ("train_bound", "validation_bound")}
    assert train("er", "given", **bounds, **settings)[1]["report"]["bound_runs"] == []
    torch.testing.assert_close(weights("given"), weights("estimated"), rtol=0, atol=0)


def test_an_interrupted_estimate_goes_on(train, monkeypatch):
    settings = {"objective": "constrained", "rate": 1e-3, "bound_runs": 2}
    train("er", "whole", **settings)
    fit, started = er.fit, []

    def interrupt_the_second(*arguments):
        started.append(arguments[-2].name)
        if len(started) == 2:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(er, "fit", interrupt_the_second)
    assert [train("er", "cut", **settings)[0] for _ in range(2)] == [130, 0]
    assert started[:-1] == ["bound-0", "bound-1", "bound-1"]
    torch.testing.assert_close(weights("cut"), weights("whole"), rtol=0, atol=0)


def test_an_infeasible_run_fails_and_saves_nothing(train):
    bounds = {"train_bound": 1e-4, "validation_bound": 1e-4}
    status, _, message = train("er", "model", objective="constrained", **bounds)
    assert (status, Path("model").exists()) == (1, False)
    assert "infeasible" in message
    assert "never fell below 0.00011" in message


def test_saloss_needs_no_rationales_but_er_does(train):
    tiny.planted(160).drop(columns="rationale").to_csv("reviews.csv", index=False)
    status, _, message = train("er", "model")
    assert (status, "has a marked token" in message) == (2, True)
    for form in ("clean", "as-coded"):
        divergences = [
            train("saloss", f"{form}{strength}", form=form, strength=strength, rate=1e-2, epochs=3)[
                1
            ]["report"]["selected"]["divergence"]
            for strength in (0, 100)
        ]
        assert divergences[1] < divergences[0]


def test_a_bound_without_its_objective_is_refused(train):
    status, _, message = train("er", "model", train_bound=0.03)
    assert (status, "--set objective=constrained" in message) == (2, True)


def test_the_presets():
    default, paper = load_recipe("er").recipe, load_recipe("er", "paper").recipe
    assert (default.guide, default.objective) == ("att", "joint")
    assert (paper.strength, paper.rate, paper.epochs, paper.batch) == (1, 2e-5, 25, 32)
    assert (default._guide.sharpening, paper._guide.sharpening) == (None, 100)
    assert load_recipe("er", "paper", {"guide": "attr"}).recipe._guide.sharpening is None
    assert load_recipe("saloss", "paper").recipe.form == "as-coded"
