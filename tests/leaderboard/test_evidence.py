"""Tables that would claim more than their evidence: repeats, seeds, hardware, warnings and more."""

import json
from pathlib import Path

import pandas as pd
import pytest
from scipy import stats

import xbench
from xbench.leaderboard import load_results
from xbench.leaderboard.render.plots import board_plots
from xbench.leaderboard.run_records import RunWarnings, warnings_about
from xbench.runner import execute
from xbench.runner.provenance import warn
from xbench.store.series import Store

TEXTS = ["outside great dog field a across a bread soup", "not wonderful runs outside is warm dog"]


def rows(path, metric="comprehensiveness"):
    return {row["explainer"]: row for row in load_results([path]).rows() if row["metric"] == metric}


def prose(path):
    return " ".join(str(load_results([path])).split())


def all_ones(model, batch):
    return batch.input_ids * 0 + 1.0


@pytest.fixture
def run(tiny_folder, tmp_path):
    def run(explainers, task, out="results", **options):
        out = tmp_path / out
        model = str(tiny_folder)
        xbench.run(explainer=explainers, task=task, model=model, metric="comp", out=out, **options)
        return out

    return run


def test_repeats_are_resampled_together_and_cost_once(run, command, tmp_path):
    names = ["occlusion", "ixg", "random"]
    two = rows(run(names, pd.DataFrame({"text": TEXTS}), "two"))
    repeated = run(
        names, pd.DataFrame({"text": TEXTS * 20, "id": [f"secret{i}" for i in range(40)]})
    )
    command("export_results", repeated, "--output", tmp_path / "export")
    for path in (repeated, tmp_path / "export"):
        for name, row in rows(path).items():
            for key in ("mean", "ci_low", "ci_high", "forward_rows", "rank_best", "rank_worst"):
                assert row[key] == pytest.approx(two[name][key], abs=1e-6)
        assert load_results([path]).recommend()[0]["best"] is None
        assert "38 of the stored examples repeat the text of another." in prose(path)
    assert "secret" not in pd.read_parquet(tmp_path / "export/scores").to_csv()


def test_a_repeat_joins_the_groups_that_it_is_in(folder):
    each = {"group": [*"aabbccdd"], "same_text": [None, "1", "1", None, "4", None, None, "4"]}
    for name in ("ig", "ixg"):
        folder.scores(name, [0.5] * 8, each=each)
    assert load_results([folder.path]).boards[0].rankings["comprehensiveness"].clusters == 2


def test_a_constant_explainer_is_flagged_in_an_export_too(run, command, reviews, tmp_path):
    out = run([all_ones, "ixg", "random"], str(reviews), limit=24)
    command("export_results", out, "--output", tmp_path / "export")
    for path in (out, tmp_path / "export"):
        assert [name for name, row in rows(path).items() if "constant" in row["flags"]] == [
            "all_ones"
        ]
        (advice,) = load_results([path]).recommend()
        assert [one["explainer"] for one in advice["candidates"]] == ["ixg"]
        assert "the same score on 24 of 24 examples" in prose(path)


def test_a_seed_that_lacks_examples_is_left_out(folder):
    for seed, shift in enumerate([0.0, 0.1, 0.2]):
        folder.scores("aml", [shift, 1 + shift] * 12, seed=seed)
    folder.scores("aml", [9.0] * 3, seed=3)
    row = rows(folder.path)["aml"]
    assert (row["mean"], row["seed_sd"]) == pytest.approx((0.6, 0.1))
    assert (row["n"], row["n_seeds"], row["same_examples"]) == (24, 3, True)
    assert "Seed 3 of aml is left out, as it has 3 of the 24 examples." in prose(folder.path)


def test_a_spread_from_fewer_examples_says_so(folder):
    folder.scores("aml", [0.0] * 24)
    folder.scores("aml", [1.0] * 3 + [None] * 21, seed=1)
    assert "comprehensiveness 0.707 (on 3 examples)" in prose(folder.path)


@pytest.mark.parametrize("correct", [0, 1, 19, 20])
def test_twenty_of_twenty_and_the_like_get_the_exact_interval(folder, correct):
    folder.scores("ig", [1.0] * correct + [0.0] * (20 - correct), "accuracy")
    row = rows(folder.path, "accuracy")["ig"]
    expected = stats.binomtest(correct, 20).proportion_ci()
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(expected), abs=0.002)


def test_the_exact_interval_counts_groups_and_any_other_of_no_width_is_noted(folder):
    folder.scores("ig", [1.0] * 40, "accuracy", each={"same_text": ["0", "1"] * 20})
    assert rows(folder.path, "accuracy")["ig"]["ci_low"] == pytest.approx(0.025**0.5)
    assert "no width" not in prose(folder.path)
    folder.scores("ig", [0.5] * 40)
    assert "An interval of no width" in prose(folder.path)


def test_times_from_different_hardware_are_not_compared(folder):
    folder.scores("lime", [0.55, 0.45] * 100, seconds=2.0, hardware="a CPU")
    folder.scores("ixg", [0.2] * 200, seconds=0.1, hardware="a CPU")
    folder.scores("ig", [0.45, 0.54] * 100, seconds=0.01, hardware="a GPU")
    folder.scores("random", [0.0] * 200, hardware="a CPU")
    results = load_results([folder.path])
    (advice,) = results.recommend()
    assert advice["cheapest"] == "lime" and "so not compared: ig." in advice["reason"]
    assert "10 ms §" in prose(folder.path) and "ig on a GPU" in prose(folder.path)
    assert results.render("latex").isascii()
    (plot,) = board_plots(results.review.audits[0], [])
    assert "Pareto front: ixg, lime. Not shown, as timed on other hardware: ig." in plot.caption


def test_older_scores_take_the_hardware_from_their_run(folder):
    machines = {"ig": {"processor": "Z80", "threads": 1}, "ixg": {"processor": "Z80", "gpu": "G1"}}
    for name, machine in machines.items():
        store = Store(folder.path)
        store.record_run({"hardware": json.dumps(machine)})
        folder.scores(name, [0.5], explained_in=store.run)
    found = {name: row["hardware"] for name, row in rows(folder.path).items()}
    assert found == {"ig": "Z80 on 1 thread", "ixg": "G1"}


def test_a_larger_run_that_was_stopped_does_not_speak_for_the_table():
    stored = pd.DataFrame({"run": ["a", "b"], "example_id": ["0", "1"]})
    stored = stored.assign(examples_key="e", protocol_key="p")
    said = [RunWarnings(run, "e", "p", n, [f"of {n}"]) for run, n in (("a", 50), ("b", 2))]
    assert warnings_about(stored, said) == ["of 2"]


def test_truncation_and_warnings_are_stored_and_shown(run, command, tmp_path, monkeypatch):
    def doubt(execution):
        warn(execution.job, "Check /home/ann/labels.csv <now>.")

    monkeypatch.setattr(execute.Execution, "_doubt", doubt)
    task = pd.DataFrame({"text": [*TEXTS, "dog"]})
    out = run(["ixg"], task, max_length=6)
    run(["random"], task, max_length=6, limit=1)  # A smaller run does not hide them.
    results, row = load_results([out]), rows(out)["ixg"]
    assert row["n_truncated"] == 2 and "Truncated 2 of 3 examples to 6 tokens." in row["warnings"]
    for format in ("table", "md", "latex", "csv", "json", "html"):
        text = results.render(format)
        assert "Truncated 2 of 3" in text and "labels.csv" in text
    assert "<now>" not in results.render("html")

    command("export_results", out, "--output", tmp_path / "public", "--public-data")
    assert rows(tmp_path / "public")["ixg"]["warnings"][-1] == "Check labels.csv <now>."
    command("export_results", out, "--output", tmp_path / "private")
    text = prose(tmp_path / "private")
    assert "2 truncated" in text and "There were warnings" in text
    assert b"labels" not in Path(tmp_path, "private/runs/export.parquet").read_bytes()
    assert "labels" not in pd.read_parquet(tmp_path / "private/runs").to_csv()


def test_the_worst_value_is_never_bold(folder):
    # The noisy one has the worst mean, yet nothing clearly beats it.
    folder.scores("a", [0.6] * 20)
    folder.scores("b", [0.5] * 20)
    folder.scores("noisy", [-1.0, 1.8] * 10)
    folder.scores("dodger", [0.4] * 20 + [None] * 20, task="other")
    folder.scores("honest", [0.5] * 20 + [0.0] * 20, task="other")
    assert load_results([folder.path]).render("md").split("**")[1::2] == ["0.600"]


def test_the_gate_blames_no_explainer_for_the_models_accuracy(folder, baseline, command):
    for name in ("attnlrp", "ig"):
        baseline.scores(name, [1.0] * 20, "accuracy")
        folder.scores(name, [0.0] * 20, "accuracy", model_key="new")
    status, text = command("check", folder.path, "--baseline", baseline.path)
    assert (status, text.count("REGRESSED")) == (1, 1)
    assert "REGRESSED accuracy of the model (stored with attnlrp, ig):" in text
