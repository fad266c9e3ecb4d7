"""The bundled studies' definitions, and a very small study from start to end."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
from scipy.stats import kendalltau

from xbench import catalogue
from xbench.metrics.catalogue import METRICS
from xbench.metrics.protocol import load_protocol
from xbench.reproduction import running, study
from xbench.reproduction.evidence import mixes_seeds, on_shared_seeds
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.study import SCALES, bundled_studies, load_study
from xbench.runner.options import Options
from xbench.training.recipes import load_recipe

SMALL = """
title: A small study
about: It has two seeds.
caveats: [Its models are tiny.]
start: none
tasks: {demo: null}
seeds: [0, 1]
protocols: {halves: {point: {fractions: [0.5]}}}
lists: {brief: &brief {rows: 16, selection_rows: 8, checks: 1}}
models:
  plain: {kind: finetune, set: *brief}
  other: {kind: finetune, start: plain, set: *brief, seed_offset: 5}
  infeasible:
    kind: er
    seeds: [1]
    set: {<<: *brief, objective: constrained, train_bound: 1.0e-9, validation_bound: 1.0e-9}
runs:
  main:
    protocol: halves
    metrics: [comprehensiveness, alignment]
    limit: {small: 12, paper: null}
    first_seed_only: [occlusion]
    agreement_with: other
    explainers: {plain: [ixg, occlusion], other: [ixg], infeasible: [ixg]}
tables:
  - title: Scores
    runs: [main]
    plot: rows
    rows_are: [model, explainer]
    columns: {task: [demo], metric: [comprehensiveness, agreement]}
    rows: {plain/ixg: [12.3, null], plain/occlusion: [], infeasible/ixg: []}
  - title: Alignment
    runs: [main]
    plot: curves
    rows_are: [model]
    columns: {task: [demo], metric: [alignment]}
    rows: {plain: []}
claims:
  - {claim: Far too wide., run: main, first: [plain], says: same, margin: 5, second: [other],
     explainers: [ixg], tasks: [demo], metrics: [comprehensiveness]}
  - {claim: Never trained., run: main, first: [infeasible/ixg], says: better, second: [plain/ixg],
     tasks: [demo], metrics: [comprehensiveness]}
"""


def is_computed(definition, runs, cell):
    metric = METRICS.get(cell.metric)
    for part in definition.parts():
        for run in (part.runs[name] for name in runs if name in part.runs):
            metrics = [*run.metrics, "accuracy", *["agreement"] * bool(run.agreement_with)]
            metrics += [control for name in run.metrics for control in METRICS[name].controls]
            explainers = run.explainers.get(cell.model, [])
            is_explained = cell.explainer in explainers or (explainers and metric and metric.role)
            if is_explained and cell.task in part.tasks_of(run) and cell.metric in metrics:
                return True
    return False


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", bundled_studies())
def test_a_bundled_study_computes_all_that_it_shows(name, scale, tmp_path):
    definition = load_study(name, scale)
    for table in definition.tables:
        for row, theirs in table.rows.items():
            assert len(theirs) in (0, len(table.cells(row))), row
            assert all(is_computed(definition, table.runs, one) for one in table.cells(row)), row
    for claim in definition.claims:
        cells = {cell for both in claim.comparisons() for cell in both}
        assert all(is_computed(definition, [claim.run], cell) for cell in cells), claim.claim
        assert bool(claim.margin) == (claim.says in ("same", "no worse"))
    for part in definition.parts()[: len(definition.tasks)]:
        for place, model in enumerate(part.models.values()):
            load_recipe(model.kind, model.preset, model.set)
            assert model.start in (None, *[*part.models][:place])
        for run in part.runs.values():
            load_protocol(running.run_options(part, run, StudyFolder(tmp_path), Options()).protocol)
            assert {*part.tasks_of(run)} <= catalogue.entries("tasks").keys()


@pytest.mark.slow
def test_a_study_runs_resumes_and_reports_from_its_exports_alone(cli, monkeypatch):
    Path("small.yaml").write_text(SMALL)
    monkeypatch.setattr(study, "bundled_studies", lambda: {"mine": Path("small.yaml")})
    tiny.save("start")
    command = "reproduce", "mine", "--model", "start"
    status, table, notes = cli(*command, "--estimate")
    assert status == 0 and "demo-1" in table and not Path("mine-small").exists(), notes
    assert "not been run, and count for nothing: demo-1" in cli(*command, "--part", "demo-0")[1]
    status, table, notes = cli(*command)
    assert "INCONCLUSIVE AT THIS SCALE: Never trained. Comparisons that hold: 0 of" in table
    assert status == 0 and "demo-0: the model" not in notes
    assert "demo-1 lacks infeasible" in table and "Its models are tiny." in table

    stores = sorted(Path("mine-small/work").glob("demo-*/main-*"))
    means, taus = [], []
    for store in stores:
        own = "model == 'plain' and explainer == 'ixg' and metric == 'comprehensiveness'"
        means.append(100 * pd.read_parquet(store / "scores").query(own)["value"].mean())
        maps = pd.read_parquet(store / "attributions").query("explainer == 'ixg'")
        both = maps.pivot(index="example_id", columns="model", values="scores").to_numpy()
        taus.append(100 * np.mean([kendalltau(abs(a), abs(b)).statistic for a, b in both]))
    report = Path("mine-small/report.md").read_text()
    cells = [f"{round(np.mean(v), 1) + 0:.1f} ± {np.std(v, ddof=1):.1f}" for v in (means, taus)]
    whole, shared = report.split("### Scores, on the seeds that every row has")
    assert "| plain/ixg | {} (12.3) | {} |".format(*cells) in whole
    # Occlusion has the first seed's comprehensiveness alone, and no agreement at all.
    assert f"| plain/ixg | {round(means[0], 1) + 0:.1f} (12.3) | {cells[1]} |" in shared
    assert "| Far too wide. | holds |" in report
    assert "| Never trained. | inconclusive at this scale |" in report
    assert len([*Path("mine-small").glob("figure-*.svg")]) == 2

    shutil.rmtree("mine-small/work")
    monkeypatch.setattr(running, "do_part", None)
    assert cli(*command)[0] == 0 and Path("mine-small/report.md").read_text() == report
    for other in (
        ["--model", "another"],
        ["--scale", "paper", "--out", "mine-small"],
        ["--out", "x"],
    ):
        status, _, notes = cli(*command, "--report", *other)
        assert status == 2 and "holds no finished part" in notes
    assert Path("mine-small/report.md").read_text() == report and not Path("x").exists()


def test_a_column_is_cut_to_the_seeds_of_all_its_scored_rows():
    column = {"trained": {0: 4, 1: 5, 2: 6}, "failed once": {1: 7, 2: 8}, "never run": {}}
    shared = {"trained": {1: 5, 2: 6}, "failed once": {1: 7, 2: 8}, "never run": {}}
    assert on_shared_seeds(column) == shared
    assert mixes_seeds(column) and not mixes_seeds(shared)
    assert mixes_seeds({"first": {0: 1}, "second": {1: 1}})


def test_a_mistyped_study_or_part_is_named(cli):
    for arguments, message in (["bcso"], "'bcos'"), (["er", "--part", "sst-9"], "sst-0"):
        status, _, notes = cli("reproduce", *arguments)
        assert status == 2 and message in notes
