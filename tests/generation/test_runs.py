"""Runs on generated answers: their metrics, their tables, the report and the gate."""

import json
import re
from dataclasses import replace
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
import tiny
from scipy.stats import spearmanr

import xbench
from xbench import catalogue
from xbench.explainers.preset import load_preset
from xbench.identity.hashing import derive_seed
from xbench.metrics import sources
from xbench.metrics.case import EMPTY_RESPONSE, Case
from xbench.metrics.catalogue import METRICS
from xbench.metrics.protocol import load_protocol
from xbench.models import load_model
from xbench.models.loading import for_task
from xbench.runner.options import Options
from xbench.tasks import Example, load_task

pytestmark = pytest.mark.slow

QUICK = {"at2": ":rows=3,masks=6,steps=3", "ig": ":steps=2", "shapley-sampling": ":samples=2"}
QUICK |= dict.fromkeys(["smoothgrad", "gradient-shap"], ":samples=2")


def stored(folder, table="scores"):
    return pd.read_parquet(Path(folder) / table)


def test_the_metrics_equal_a_naive_recomputation(writer, log, tmp_path):
    metrics = ["top1_drop", "top3_drop", "lds", "recall_at_k"]
    xbench.run("ixg", log, metric=metrics, limit=3, out=tmp_path / "out", **writer)
    values = stored(tmp_path / "out").set_index(["example_id", "metric"])["value"]
    explainer, rows = xbench.Explainer("ixg", **writer), Path(log).read_text().splitlines()
    for one in values.index.unique("example_id"):
        row = json.loads(rows[int(one)])
        found = explainer(row["question"], context=row["context"], response=row["response"])
        scores = np.array([unit["score"] for unit in found.units])

        def log_p(removed, found=found):
            ids = naive.without(found.input_ids, *(found.units[i]["positions"] for i in removed))
            return naive.response_log_probs(writer["model"], ids, found.response_ids).sum()

        order = np.argsort(-scores)
        kept = np.random.default_rng(derive_seed("lds", found.input_ids)).random((64, 6)) < 0.5
        effects = [log_p(np.flatnonzero(~mask)) for mask in kept]
        expected = {
            "top1_drop": log_p([]) - log_p(order[:1]),
            "top3_drop": log_p([]) - log_p(order[:3]),
            "lds": spearmanr([scores[mask].sum() for mask in kept], effects).statistic,
            "recall_at_k": float(order[0] == 5),
            "context_gain": log_p([]) - log_p(order),
            "context_unused": float(log_p([]) - log_p(order) < np.log(2)),
            "accuracy": 1,
        }
        assert values[one].to_dict() == pytest.approx(expected, abs=1e-3)


def test_every_explainer_of_the_kind_runs(writer, log, tmp_path):
    presets = {name: load_preset(name) for name in catalogue.entries("explainers")}
    # The library behind partition-shap compiles for seconds, and its own tests cover it.
    names = [n for n, own in presets.items() if "generation" in own.kinds and n != "partition-shap"]
    fit = pd.concat([pd.read_json(log, lines=True).assign(question="a book")])
    explainers = [name + QUICK.get(name, "") for name in names]
    options = {"metric": "top1_drop", "limit": 2, "fit_task": fit, "out": tmp_path / "out"}
    xbench.run(explainers, log, **options, **writer)
    drops = stored(tmp_path / "out").query("metric == 'top1_drop'")
    drops = drops.pivot(index="example_id", columns="explainer", values="value")
    assert set(drops) == set(explainers) and drops.notna().all(axis=None)
    assert drops.max(axis=1).tolist() == pytest.approx(drops["leave-one-out"].tolist())


def test_every_metric_of_the_kind_runs(writer, log, tmp_path):
    def applies(metric):
        is_for_it = "generation" in (metric.kinds or ["generation"])
        return is_for_it and metric.needs not in ("shortcut", "swapped answers") and not metric.role

    names = [*(name for name, metric in METRICS.items() if applies(metric)), "randomisation"]
    xbench.run("ixg", log, metric=names, limit=4, out=tmp_path / "out", **writer)
    defined = set(stored(tmp_path / "out").dropna(subset="value")["metric"])
    assert set(names) - defined <= {"normalised_comprehensiveness", "normalised_sufficiency"}


def test_a_log_gives_a_recommendation_a_report_and_a_gate(cli, writer_folder, log):
    run = "run", "--task", log, "--model", writer_folder, "--limit", 8
    status, table, _ = cli(*run, "--output", "report.html")
    assert status == 0 and "top1_drop favours leave-one-out" in " ".join(table.split())
    (advice,) = cli("recommend", "--json")[1]
    assert advice["metric"] == "top3_drop" and len(advice["candidates"]) == 5
    examples = json.loads(
        re.search('application/json">(.*?)</script>', Path("report.html").read_text())[1]
    )
    maps = {name: rest for name, *rest in examples[0]["maps"]}
    assert len(examples[0]["pieces"]) == 6 and examples[0]["rationale"] == [False] * 5 + [True]
    assert maps["first"][1] == [[0, 1, 2]] * len(maps["first"][1])

    shards = sorted(Path("results").glob("[aes]*/*"))
    assert cli(*run)[0] == 0 and sorted(Path("results").glob("[aes]*/*")) == shards
    one = "--explainer", "leave-one-out", "--metric", "top1_drop"
    assert cli(*run, *one, "--out", "before")[0] == cli(*run, *one, "--out", "after")[0] == 0
    assert cli("check", "after", "--baseline", "before")[0] == 0
    assert cli("check", "after", "--floor", "top1_drop=1000")[0] == 1


def test_other_units_and_rules_get_tables_of_their_own(cli, writer_folder, log):
    run = "run", "--task", log, "--model", writer_folder, "--limit", 2, "--metric", "top1_drop"
    for options in ([], ["--unit", "sentence"], ["--unit", "word"], ["--protocol", "contextcite"]):
        assert cli(*run, "--explainer", "leave-one-out", *options)[0] == 0
    rows = [row for row in cli("leaderboard", "--json")[1] if row["metric"] == "top1_drop"]
    assert sorted(row["protocol"] for row in rows) == ["contextcite", "standard", "standard+word"]
    assert len({round(row["mean"], 5) for row in rows}) == 3


def test_a_protocols_own_unit_outranks_the_kinds(tmp_path):
    (tmp_path / "mine.yaml").write_text("ranking: {unit: passage}")
    assert load_protocol(tmp_path / "mine.yaml").for_kind("generation").ranking.unit == "passage"


def test_only_repeated_answers_count_and_are_explained(writer, log, tmp_path, monkeypatch):
    task = load_task(log)
    examples = [replace(e, answers=("film",)) for e in task.examples]  # Half of the responses.
    examples[1] = replace(examples[1], response="FILM")  # As a decoy spells it.
    task = replace(task, examples=tuple(examples), has_swapped_answers=True)
    monkeypatch.setattr(Options, "task", lambda *_: task)
    xbench.run(["last", "random"], log, metric="planted_first", out=tmp_path / "out", **writer)
    scores = stored(tmp_path / "out").groupby(["explainer", "metric"])["value"]
    repeated = sum("film" in e.response for e in examples)
    assert scores.count()["last", "planted_first"] == repeated < 12
    assert len(stored(tmp_path / "out", "attributions")) == 2 * repeated
    means = scores.mean()
    assert (means["last", "planted_first"], means["last", "accuracy"]) == (1, (repeated + 1) / 12)
    assert scores.count()["random", "planted_first"] == repeated
    assert means["random", "planted_first"] == pytest.approx(1 / 6)


def test_a_context_that_does_not_fit_is_counted_with_the_evidence_that_it_loses(
    cli, writer_folder, sentences
):
    row = {"context": " ".join(sentences), "question": "a dog", "response": "a book"}
    rows = [row | {"evidence": sentences[index]} for index in (0, 4)]
    pd.DataFrame(rows).to_csv("cut.csv", index=False)
    run = "run", "--task", "cut.csv", "--model", writer_folder, "--explainer", "first"
    status, _, notes = cli(*run, "--max-length", 30)
    assert status == 0
    assert "Truncated 2 of 2 examples to 30 tokens; 1 lost some or all" in " ".join(notes.split())


def test_a_suite_runs_what_it_cannot_time(cli, writer_folder, log):
    grid = {"tasks": log, "models": writer_folder, "explainers": "leave-one-out", "limit": 2}
    Path("suite.yaml").write_text(json.dumps({"grids": [grid]}))
    status, (cost,), _ = cli("run", "--suite", "suite.yaml", "--estimate", "--json")
    (uncounted,) = cost["not_counted"]
    assert (status, cost["seconds"]) == (0, 0) and "all work on generated answers" in uncounted
    assert cli("run", "--suite", "suite.yaml")[0] == 0


def test_what_has_no_meaning_here_is_refused(cli, writer_folder, tiny_folder, log, reviews):
    for part in tiny.writer("t5"):
        part.save_pretrained("t5")
    on_log = "--task", log, "--model", writer_folder
    for command, message in (
        (("run", *on_log, "--explainer", "rollout"), "not generated answers"),
        (("run", *on_log, "--metric", "planted_first"), "no swapped answers"),
        (("run", *on_log, "--unit", "line"), "unit"),
        (("run", *on_log, "--plant", "token"), "classifi"),
        (("run", "--task", log, "--model", tiny_folder), "needs a model that writes answers"),
        (("run", "--task", reviews, "--model", "t5"), "no columns `context` and `question`"),
        (("export", "inputs", *on_log, "--output", "in.jsonl"), "cannot be exchanged"),
        (("train", "finetune", "--task", log, "--model", tiny_folder, "--save", "m"), "labels"),
    ):
        status, _, said = cli(*command)
        assert status == 2 and message in " ".join(said.split()), (command, said)


def test_the_readmes_commands_on_the_manuals_log_and_prompt(cli, writer_folder):
    root = Path(__file__).parents[2]
    manual = (root / "docs" / "generation.md").read_text()
    line, definition = re.findall("```(?:json|yaml)\n(.*?)```", manual, re.S)
    Path("log.jsonl").write_text(line)
    Path("task.yaml").write_text(definition)
    commands = re.search(
        r"    xbench run --task log.jsonl.*?\n\n", (root / "README.md").read_text(), re.S
    )[0]
    for command in commands.strip().splitlines():
        assert cli(*command.replace("google/flan-t5-small", writer_folder).split()[1:])[0] == 0
    assert "Ada Byron built it." in Path("report.html").read_text()
    assert load_task("task.yaml").answer_prompt.system.startswith("You answer")


def test_an_empty_response_says_nothing_about_the_context(writer, log):
    model = for_task(load_model(*writer.values()), load_task(log))
    (item,) = model.encode([Example("0", "a dog", "The soup was cold.", response="a", passages=())])
    cases = [Case(item, np.zeros(len(item)), 0, exclusion=one) for one in (EMPTY_RESPONSE, None)]
    for metric in (sources.context_gain, sources.context_unused):
        assert [score.value is None for score in metric(model, cases)] == [True, False]


def test_a_run_says_when_the_model_cannot_read_the_text(cli, tiny_folder):
    pd.DataFrame({"text": ["a great film", "a Ωμέγα"]}).to_csv("greek.csv", index=False)
    _, _, notes = cli("run", "--task", "greek.csv", "--model", tiny_folder, "--explainer", "first")
    assert "lacks most of the text of 1 of 2 examples" in " ".join(notes.split())


def test_the_report_marks_the_examples_that_did_not_use_their_context(cli, writer_folder, log):
    run = "run", "--task", log, "--model", writer_folder, "--explainer", "first"
    assert cli(*run, "--out", "out", "--output", "report.html")[0] == 0
    unused = stored("out").query("metric == 'context_unused'")["value"].sum()
    assert Path("report.html").read_text().count('"contextUnused"') == unused > 0
