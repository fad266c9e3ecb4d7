"""`xbench run --suite`, its estimate, and the cells that it leaves out."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import yaml
from transformers import AutoModelForTokenClassification

import xbench
from xbench.explainers.resolve import resolve
from xbench.metrics.protocol import load_protocol
from xbench.models import load_model
from xbench.runner.experiment import build_experiment
from xbench.runner.options import Options
from xbench.runner.stages.pairs import Pairs
from xbench.runner.suites.timing import Timer

pytestmark = pytest.mark.slow

COSTLY = "far too *costly*"


@pytest.fixture
def suite(cli, reviews, tiny_folder):
    """Write suite.yaml from some grids, and give a function that runs it."""

    def write(*grids):
        shared = {"tasks": reviews, "models": str(tiny_folder), "limit": 6, "metrics": "comp"}
        Path("suite.yaml").write_text(yaml.safe_dump({"grids": [shared | one for one in grids]}))
        return lambda *options: cli("run", "--suite", "suite.yaml", *options)

    return write


def scored(rows):
    return {(r["explainer"], r["protocol"]) for r in rows if r["metric"] != "accuracy" and r["n"]}


def left_out(rows):
    return {(row["explainer"], row["metric"]): row["left_out"] for row in rows if row["left_out"]}


def test_a_grid_gives_what_single_runs_give(suite, cli, reviews, tiny_folder):
    run = suite({"explainers": [["ixg"], "random"], "protocols": ["standard", "aml"]})
    status, rows, messages = run("--json")
    assert status == 0 and messages.index("Rough cost") < messages.index("Step 1 of 2")
    assert scored(rows) == {(e, p) for e in ("ixg", "random") for p in ("standard", "aml")}
    alone = xbench.run("ixg", reviews, tiny_folder, protocol="aml", limit=6, out="alone").rows()[0]
    (same,) = [
        row
        for row in rows
        if all(row[key] == alone[key] for key in ("explainer", "protocol", "metric"))
    ]
    assert (same["mean"], same["n"]) == (pytest.approx(alone["mean"]), 6)


def test_parts_run_alone_and_the_rest_resumes(suite):
    run = suite({"part": "a", "explainers": "ixg"}, {"part": "b", "explainers": "occlusion"})
    rows = run("--part", "a", "--json")[1]
    assert scored(rows) == {("ixg", "standard")}
    assert left_out(rows) == {("occlusion", None): "not run yet"}
    first, second = run("--estimate", "--json")[1]
    assert (first["pending"], first["seconds"], second["pending"]) == (0, 0, 1)
    assert second["seconds"] > 0

    rows = run("--json")[1]
    assert len(scored(rows)) == 2 and not left_out(rows)
    assert len(pd.read_parquet("results/attributions")) == 12


def test_a_limit_caps_every_grid(suite):
    run = suite({"explainers": "random"})
    assert [run("--limit", n, "--json")[1][0]["n"] for n in (2, 30)] == [2, 6]


def test_an_estimate_fits_and_stores_nothing(suite):
    run = suite({"explainers": ["aml", "bcos", "lime"]}, {"explainers": "ixg", "part": "b"})
    status, (cost, _), _ = run("--estimate", "--json")
    assert status == 0 and (cost["cells"], cost["pending"]) == (3, 3)
    assert {"explaining with aml", "explaining with bcos"} < set(cost["not_counted"])
    assert not Path("results").exists()
    assert not [path for path in Path(os.environ["XBENCH_CACHE"]).rglob("*") if path.is_file()]


def test_the_models_own_answers_are_counted_once(suite, monkeypatch):
    def answering():
        costs = run("--estimate", "--json")[1]
        return [round(one["seconds"] - sum(one["seconds_by_explainer"].values())) for one in costs]

    monkeypatch.setattr(Timer, "answering", lambda self: 1.0)
    run = suite(
        {"part": "a", "explainers": ["ixg", "random"]},
        {"part": "b", "explainers": "attention", "limit": 10},
    )
    assert answering() == [6, 4]
    run("--part", "a", "--limit", 2)
    assert answering() == [4, 4]


def test_both_texts_of_a_chosen_pair_cost_twice_a_texts_time(suite, monkeypatch):
    monkeypatch.setattr(Timer, "explaining", lambda self, explainer: 1.0)
    monkeypatch.setattr(Timer, "scoring", lambda self, metrics: 0.0)
    # The tiny model gives every text one class, so it would choose no pair.
    monkeypatch.setattr(Pairs, "examples", property(lambda self: self._experiment.task.sample(4)))
    run = suite({"explainers": "ixg", "metrics": "seqpg", "limit": 1, "pairs": 2})
    _, rows, said = run("--estimate", "--json")
    assert rows[0]["seconds_by_explainer"]["ixg"] == 1 + 2 * 2 * 2, said


def test_an_entity_late_in_its_text_is_no_bar_to_an_estimate(suite):
    row = {"tokens": ["the"] * 14 + ["dog"], "tags": ["O"] * 14 + ["B-X"]}
    Path("tagged.jsonl").write_text(json.dumps(row))
    config = tiny.module(labels=("O", "B-X")).config
    for part in (AutoModelForTokenClassification.from_config(config), tiny.tokenizer()):
        part.save_pretrained("tagger")
    run = suite({"tasks": "tagged.jsonl", "models": "tagger", "explainers": "ixg"})
    status, rows, said = run("--estimate", "--json")
    assert status == 0 and rows[0]["seconds_by_explainer"]["ixg"] > 0, said


def test_a_timer_counts_a_samplers_passes_without_making_them(reviews, tiny_folder):
    options = Options(limit=1)
    task, model = options.task(reviews), load_model(tiny_folder)
    timer = Timer(build_experiment(task, model, load_protocol("standard"), options))
    timer._seconds_per_token = 1e6  # Dwarfs whatever the clock adds.
    length, before = len(model.encode(task.sample(1))[0]), model.forward_rows
    # The intact input, and one row for each token but the two special ones.
    assert timer.explaining(resolve("occlusion")) == pytest.approx(
        (length - 1) * length * 1e6, 1e-3
    )
    assert model.forward_rows - before <= 1


@pytest.mark.parametrize(("explainer", "seconds"), [("ixg", 3), ("decompx", 10)])
def test_a_timer_scales_a_short_text_by_length_or_by_its_square(
    reviews, tiny_folder, explainer, seconds
):
    options = Options(limit=1)
    task, model = options.task(reviews), load_model(tiny_folder)
    timer = Timer(build_experiment(task, model, load_protocol("standard"), options))
    # A text of the timed batch takes a second. The real ones are 2 and 4 times as long.
    timer._timed = lambda work: (8.0, [])
    timer._lengths = np.array([2, 4]) * len(timer._short.item)
    assert timer.explaining(resolve(explainer)) == pytest.approx(seconds)


@pytest.mark.parametrize("format", ["table", "md", "latex", "csv", "json", "html"])
def test_every_format_says_what_is_left_out_even_from_a_public_export(suite, cli, format):
    suite(
        {"explainers": ["ixg", "random"]},
        {"explainers": "shap", "left_out": COSTLY},
        {"explainers": "lime", "tasks": "imdb", "left_out": "too long"},
    )()
    cli("export", "results", "results", "--public-data", "--output", "export")
    text = " ".join(cli("leaderboard", "export", "--format", format)[1].split())
    assert all(word in text for word in ("shap", "far too", "imdb", "lime", "too long"))


def test_a_cell_is_left_out_only_until_it_is_added(suite, cli):
    costly = {"explainers": ["ixg", "sig"], "metrics": ["comp", "suff"], "left_out": COSTLY}
    rows = suite({"explainers": "ixg"}, costly)("--json")[1]
    assert left_out(rows) == {("ixg", "sufficiency"): COSTLY, ("sig", None): COSTLY}
    assert f"Left out ({COSTLY}): sufficiency for ixg; sig." in cli("leaderboard")[1]
    assert (
        left_out(cli("leaderboard", "--explainer", "ixg", "--metric", "accuracy", "--json")[1])
        == {}
    )
    assert left_out(suite(costly, costly | {"left_out": None})("--json")[1]) == {}


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"explainers": "limee"}, [], "Did you mean 'lime'"),
        ({"explainers": "logit"}, [], "logit cannot explain"),
        ({"explainers": []}, [], "at least 1"),
        ({"explainers": "ixg", "limt": 3}, [], "limt' is not a known key"),
        ({"explainers": "ixg", "metrics": "compr"}, [], "Unknown metric"),
        ({"explainers": "ixg", "left_out": True}, [], "valid string"),
        ({"explainers": "ixg"}, ["--part", "man"], "Did you mean 'main'"),
        ({"explainers": "ixg", "part": "x", "left_out": "cost"}, ["--part", "x"], "is left out"),
        ({"explainers": "ixg"}, ["--metric", "suff"], "--metric does not go with --suite"),
        ({"explainers": "ixg"}, ["--unit", "word"], "--unit does not go with --suite"),
    ],
)
def test_a_fault_in_the_last_grid_stops_the_first(suite, grid, options, message):
    status, _, messages = suite({"explainers": "random"}, grid)(*options)
    assert status == 2 and message in messages and not Path("results").exists()


def test_a_damaged_plan_is_named(suite, cli):
    suite({"explainers": "random"})()
    Path("results/plans/suite.json").write_text("[1]")
    status, _, messages = cli("leaderboard")
    assert status == 2 and "suite.json is damaged" in messages


def test_the_first_format_of_plans_still_opens(suite, cli):
    suite({"explainers": "random"})()
    Path("results/plans/old.json").write_text(
        '{"format_version": 1, "planned": [{"task": "imdb", "model": null, "protocol": "standard",'
        ' "explainers": ["lime"], "metrics": [], "left_out": "cost"}]}'
    )
    assert left_out(cli("leaderboard", "--json")[1]) == {("lime", None): "cost"}
