"""The published board, and the script that makes it."""

import re
import runpy
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from xbench.errors import UsageError
from xbench.leaderboard import load_results
from xbench.runner.suites.definition import load_suite
from xbench.store.plans import read_plans

ROOT = Path(__file__).parents[2] / "leaderboard"
SCRIPT = runpy.run_path(str(ROOT / "publish.py"))
WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
from xbench.cli import main
for format, name in %r.items():
    assert main(["leaderboard", sys.argv[1], "--format", format, "--output", name]) == 0
"""


@pytest.mark.slow
def test_the_committed_results_rebuild_the_committed_tables_without_torch(tmp_path, monkeypatch):
    command = [sys.executable, "-c", WITHOUT_TORCH % SCRIPT["TABLES"], ROOT / "results"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name in SCRIPT["TABLES"].values():
        tables = (ROOT / name).read_bytes().partition(b"\n### What this board does not show")[0]
        assert (tmp_path / name).read_bytes() == tables, "Run: make board"
    monkeypatch.chdir(ROOT.parent)
    assert read_plans([ROOT / "results"])["suite"] == load_suite(ROOT / "suite.yaml").plan()


@pytest.mark.slow
def test_the_committed_results_rebuild_the_committed_page(tmp_path):
    def without_plots(folder):  # Their coordinates depend on the version of matplotlib.
        return re.sub(
            "<svg.*?</svg>", "<svg/>", (folder / "index.html").read_text("utf-8"), flags=re.S
        )

    SCRIPT["publish"](shutil.copytree(ROOT, tmp_path / "board"))
    is_same = without_plots(tmp_path / "board") == without_plots(ROOT)
    assert is_same, "Run: make board"


def test_the_committed_results_are_small_and_hold_only_text_that_may_be_published():
    assert sum(path.stat().st_size for path in ROOT.rglob("*")) < 20e6
    names = {path.name for path in (ROOT / "results").iterdir()}
    assert names == {"EXPORT.txt", "plans", "runs", "scores"}
    with_text = [path for path in ROOT.rglob("*.parquet") if path.parent.name not in names]
    tasks = {task for path in with_text for task in pd.read_parquet(path)["task"]}
    assert tasks == {"demo", "esnli", "xquad", "xquad-swapped"}


@pytest.mark.slow
def test_the_board_has_the_main_methods_and_metrics():
    rows = load_results([ROOT / "results"]).table().dropna(subset="mean")
    methods = {"bcos", "ivra", "aml", "ixg", "rollout", "decompx", "random"}
    methods |= {"ig", "lime", "shap", "faml", "best-of-random"}
    assert set(rows.query("task == 'sst2' and n >= 200")["explainer"]) >= methods
    assert set(rows["metric"]) >= {
        *("comprehensiveness", "sufficiency", "aopc_comprehensiveness", "aopc_sufficiency"),
        *("log_odds", "seqpg", "mrr", "plausibility_auc", "consistency"),
    }


def test_the_nine_named_explainers_meet_and_have_all_eight_named_metrics():
    rows = pd.read_csv(ROOT / "tables.csv").dropna(subset="mean").query("protocol == 'standard'")
    rows["method"] = rows["explainer"].str.removesuffix("-fast")
    nine = {"bcos-folded", "ivra", "aml", "ixg", "ig", "lime", "shap", "rollout", "decompx"}
    eight = {"comprehensiveness", "sufficiency", "aopc_comprehensiveness", "log_odds"}
    eight |= {"consistency", "plausibility_auc", "mrr", "seqpg"}
    assert set(product(nine, eight)) <= set(zip(rows["method"], rows["metric"], strict=True))
    met = rows.query("metric == 'comprehensiveness' and n >= 200").groupby(["task", "model"])
    tasks = {task for (task, _), own in met if nine <= set(own["method"])}
    assert tasks >= {"sst2", "sst", "hatexplain", "esnli", "ag_news"}


def test_every_cell_of_the_suite_has_scores_or_is_left_out_on_purpose():
    assert set(pd.read_csv(ROOT / "tables.csv")["left_out"].dropna()) == {"for cost"}


def test_the_readme_quotes_the_board():
    section = (ROOT.parent / "README.md").read_text().split("## The leaderboard")[1].split("##")[0]
    quoted = [line for line in section.splitlines() if line.startswith("| `")]
    tables = (ROOT / "tables.md").read_text().replace("**", "")
    table = tables.split("### sst2 (validation)")[1].split("###")[0]
    assert len(quoted) == 14
    for line in quoted:
        scores, cost = line.replace("`", "").removesuffix(" |").rsplit(" | ", 1)
        (row,) = [row for row in table.splitlines() if row.startswith(scores)]
        assert all(f"| {part} |" in row for part in cost.split(", after a fit of "))


@pytest.fixture
def later(tmp_path, folder):
    return type(folder)(tmp_path / "later")


@pytest.fixture
def root(tmp_path, folder):
    """A board of one's own, on which `ig` and `random` are published."""
    root = tmp_path / "board"
    root.mkdir()
    (root / "suite.yaml").write_text(
        "grids: [{tasks: sst2, explainers: [ig, lime], left_out: too costly}]"
    )
    (root / "limits.yaml").write_text("limits: [{text: One seed.}, {task: demo, text: A toy.}]")
    for task, word in (("sst2", "theirs"), ("demo", "ourword")):
        for name in ("ig", "random"):
            tokens = [["[CLS]", f"{word}only", "[SEP]"]] * 2
            folder.attributions(name, [[0.0, 1.0, 0.0], [0.0, 0.5, 0.0]], tokens, task=task)
    SCRIPT["publish"](root, [folder.path])
    return root


def test_only_the_demo_texts_are_published(root):
    page = (root / "index.html").read_text()
    assert "ourwordonly" in page and "theirsonly" not in page
    assert page.index("One seed.") < page.index('data-task="demo"') < page.index("A toy.")
    assert "- demo: A toy." in (root / "tables.md").read_text()
    assert "Left out (too costly): lime." in page and (root / "headline.svg").exists()


def test_no_more_texts_are_published_than_the_page_shows(root, later):
    tokens = [["[CLS]", "word", "[SEP]"]] * 60
    for name in ("ig", "random"):
        later.attributions(name, [[0.0, 1.0, 0.0]] * 60, tokens, task="esnli")
    SCRIPT["publish"](root, [later.path])
    assert len(pd.read_parquet(root / "examples/examples").query("task == 'esnli'")) == 50
    assert set(pd.read_csv(root / "tables.csv").query("task == 'esnli'")["n"]) == {60}


def test_a_cell_is_added_without_the_runs_behind_the_others(root, later):
    later.scores("lime", [0.25, 0.75], task="sst2")
    SCRIPT["publish"](root, [later.path])
    means = pd.read_csv(root / "tables.csv").query("task == 'sst2'").set_index("explainer")["mean"]
    assert means.to_dict() == {"ig": 0.25, "random": 0.25, "lime": 0.5}
    page = (root / "index.html").read_text()
    assert "ourwordonly" in page and "too costly" not in page


def test_other_weights_cannot_push_published_scores_out(root, later):
    before = (root / "tables.csv").read_text()
    later.scores("lime", [0.25, 0.75], task="sst2", model_key="retrained")
    with pytest.raises(UsageError, match="would displace 2 published scores"):
        SCRIPT["publish"](root, [later.path])
    assert load_results([root / "results"]).render("csv") + "\n" == before
