"""A user's own metric, and a bundled one of each unit that is only a function and an entry."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import yaml

import xbench
from xbench import plugins
from xbench.metrics.case import Perturbed, Score, Undefined
from xbench.metrics.catalogue import METRICS, Metric
from xbench.metrics.erasure import Plan
from xbench.metrics.protocol import Consistency, Protocol
from xbench.settings import Settings

# The model's logit for "positive" is 4 on each of these, and 0 without the word "warm".
TEXTS = pd.DataFrame({"text": ["the soup was warm", "a warm film", "the bread was warm"]})
SURE = 1 / (1 + np.exp(-4))
PEAK = """
def peak(case, protocol):
    return {factor} * abs(case.scores).max()

peak.higher_is_better = True
"""


@pytest.fixture
def run(keyword_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(metric, explainer="occlusion:output=logit", task=TEXTS, **options):
        return xbench.run(explainer, task, metric=metric, **keyword_model, **options)

    return run


def values(results, metric):
    rows = results.scores[results.scores.metric == metric]
    return rows.sort_values("example_id").value.tolist()


def test_a_metric_in_a_file_is_ranked_and_gated(cli, reviews, tiny_folder):
    Path("My.py").write_text(
        "def Hit(case, protocol):\n"
        "    return case.rationale[case.scores.argmax()]\n"
        "def marked(model, batch):\n"
        "    return (batch.input_ids == model.tokens.id_of('cold')) | (\n"
        "        batch.input_ids == model.tokens.id_of('warm'))\n"
    )
    command = ["run", "--task", reviews, "--model", tiny_folder, "--metric", "My.py:Hit"]
    _, rows, notes = cli(*command, "--explainer", "My.py:marked", "--explainer", "random", "--json")
    best, floor = (row for row in rows if row["metric"] == "My.py:Hit")
    assert (best["mean"], best["rank_worst"], floor["rank_best"]) == (1, 1, 2)
    assert notes.count("higher values are taken to be better") == 1
    assert len(cli("leaderboard", "--metric", "My.py:Hit", "--json")[1]) == 2

    assert cli("export", "results", "results", "--output", "baseline")[0] == 0
    assert cli("check", "results", "--baseline", "baseline", "--floor", "My.py:Hit=0.9")[0] == 0
    Path("My.py").write_text(Path("My.py").read_text().replace("'warm'", "'soup'"))
    cli(*command, "--explainer", "My.py:marked")
    status, output, _ = cli("check", "results", "--baseline", "baseline")
    assert status == 1 and "REGRESSED My.py:Hit of My.py:marked" in output


def test_an_edited_metric_is_never_served_stale(run, cli):
    def scored(factor):
        Path("my.py").write_text(PEAK.format(factor=factor))
        assert values(run("my.py:peak"), "my.py:peak") == pytest.approx([4 * factor] * 3)
        assert values(xbench.load(), "my.py:peak") == pytest.approx([4 * factor] * 3)
        return (pd.read_parquet("results/scores").metric == "my.py:peak").sum()

    assert [scored(1), scored(1)] == [3, 3]
    cli("export", "results", "results", "--output", "baseline")
    assert scored(2) == 6
    assert "NOT COMPARABLE my.py:peak" in cli("check", "results", "--baseline", "baseline")[1]
    assert scored(1) == 6  # The first version's scores count again.
    assert len(pd.read_parquet("results/attributions")) == 3


@pytest.mark.parametrize("attribute", [{"version": 2}, {"higher_is_better": False}])
def test_a_metrics_attributes_are_part_of_its_key(run, attribute):
    def one(case, protocol):
        return 1

    run(one)
    vars(one).update(attribute)
    assert run(one).rows()[0]["higher_is_better"] == attribute.get("higher_is_better", True)
    assert (pd.read_parquet("results/scores").metric == "one").sum() == 6


def test_perturbed_inputs_go_through_the_engine_and_follow_the_protocol(run):
    def top_drop(case, protocol):
        everything = np.ones(len(case.item), dtype=bool)
        return Perturbed(
            [[case.scores.argmax()], everything, []],
            lambda intact, p: Score(intact - p[0], curve=tuple(enumerate(p))),
        )

    results = run(top_drop)
    assert values(results, "top_drop") == pytest.approx([SURE - 0.5] * 3)
    assert results.scores.query("metric == 'top_drop'").curve_y.iloc[0] == pytest.approx(
        [0.5, 0.5, SURE]
    )
    Path("cold.yaml").write_text("removal: {method: replace, token: cold}")
    assert values(run(top_drop, protocol="cold.yaml"), "top_drop") == pytest.approx(
        [2 * SURE - 1] * 3
    )


@pytest.mark.parametrize(
    "spelt",
    [
        lambda top: top,
        lambda top: top.astype(int),
        lambda top: top.astype(float).tolist(),
        lambda top: set(np.flatnonzero(top).tolist()),
    ],
    ids=["booleans", "integers", "floats", "set of positions"],
)
def test_removed_tokens_may_be_any_mask_or_a_set_of_positions(run, spelt):
    """Read as positions, a mask of 0 and 1 would take out the first word, and leave "warm"."""

    def top_drop(case, protocol):
        top = case.scores == case.scores.max()
        return Perturbed([spelt(top)], lambda intact, p: intact - p[0])

    assert values(run(top_drop), "top_drop") == pytest.approx([SURE - 0.5] * 3)


@pytest.mark.parametrize("on_the_partial", [True, False])
def test_a_partial_has_its_own_attributes_or_else_its_functions(run, capsys, on_the_partial):
    def peak(case, protocol, factor):
        return factor * abs(case.scores).max()

    doubled = partial(peak, factor=2)
    peak.higher_is_better = True
    described = doubled if on_the_partial else peak
    described.higher_is_better = False
    (row,) = (row for row in run(doubled).rows() if row["metric"] == "partial")
    assert (row["mean"], row["higher_is_better"]) == (pytest.approx(8), False)
    assert "taken to be better" not in capsys.readouterr().err
    described.version = 2
    run(doubled)
    assert stored_counts()["partial"] == 6


def test_a_metric_runs_no_row_that_another_has_asked_for(run):
    def top_drop(case, protocol):
        return Perturbed([[case.scores.argmax()]], lambda intact, p: intact - p[0])

    run("comp", out="one")
    both = run(["comp", top_drop], out="both")
    assert values(both, "top_drop") == values(both, "comprehensiveness")
    assert len({pd.read_parquet(f"{out}/runs").forward_rows[0] for out in ("one", "both")}) == 1


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: float("nan"), "ValueError"),
        (lambda: "high", "ValueError"),
        (lambda: np.ones(2), "ValueError"),
        (lambda: Score(1, reducer="median"), "ValueError"),
        (lambda: Perturbed([[99]], max), "IndexError"),
        (lambda: Perturbed([], lambda intact, p: p[0]), "IndexError"),
        (lambda: __import__("sys").exit(), "SystemExit"),
    ],
)
def test_a_fault_costs_only_its_example_and_is_tried_again(run, cli, capsys, fault, error):
    def picky(case, protocol):
        case.scores[:] = 0  # No other metric may see this.
        return fault() if "film" in case.item.example.text and not Path("mended").exists() else 1

    results = run([picky, "comp"])
    assert capsys.readouterr().err.count(f"picky failed with {error}") == 1
    assert values(results, "picky") == pytest.approx([1, np.nan, 1], nan_ok=True)
    assert values(results, "comprehensiveness") == pytest.approx([SURE - 0.5] * 3)
    assert cli("check", "results", "--floor", "picky=0")[0] == 1
    Path("mended").touch()
    assert values(run(picky), "picky") == [1, 1, 1]


def test_an_undefined_score_keeps_its_reason_and_is_no_fault(run, cli):
    def short(case, protocol):
        if len(case.item) > 5:
            raise Undefined("the text is long")
        return 1

    assert (
        run(short).scores.query("metric == 'short'").reason.dropna().tolist()
        == ["the text is long"] * 2
    )
    assert cli("check", "results", "--floor", "short=1")[0] == 0


def test_an_installed_metric_in_a_protocol_and_in_a_listing(run, cli, monkeypatch):
    Path("their_metrics.py").write_text(PEAK.format(factor=1))
    offered = {"metrics": {"Peak": "their_metrics:peak"}, "explainers": {}}
    monkeypatch.setattr(plugins, "installed", offered.get)
    Path("mine.yaml").write_text("metrics: [Peak]")
    assert values(run((), protocol="mine.yaml"), "Peak") == pytest.approx([4] * 3)
    assert "Installed, from their_metrics:peak" in cli("list", "metrics")[1]


def test_what_is_no_metric_is_refused_before_any_work(run):
    def entropy(case, protocol): ...

    def vague(case, protocol): ...

    vague.higher_is_better = "yes"
    Path("my.py").write_text("def one(case): ...")
    for metric, message in [
        (entropy, "Give yours another name"),
        (vague, "True, False or None"),
        ([lambda case, protocol: 1, lambda case, protocol: 2], "a name of its own"),
        ("my.py:one", r"function of \(case, protocol\)"),
        ("my.py:onee", "Did you mean 'one'"),
        ("my.py:one:k=3", "takes no settings, as in my.py:one:k=3. Write a function for each"),
        ("absent.py:one", "no file absent.py"),
        (3, "not a metric"),
    ]:
        with pytest.raises(xbench.UsageError, match=message):
            run(metric)
    assert not Path("results").exists()


def each(value):
    return lambda things, *_: [Score(value(things))] * len(things)


# For each unit: a function, and its value on every example of `planted(12)` that has one.
OF_EACH_UNIT = {
    "example": (lambda case, protocol: Score(abs(case.scores).max()), 2),  # 4 if "warm", else 0.
    "perturbation": (
        lambda model, case, protocol: Plan([case.item.row], lambda log_p: Score(log_p[0])),
        np.log(SURE),
    ),
    "model": (lambda model, cases: [Score(model.n_outputs)] * len(cases), 2),
    "counts": (each(sum), 6),
    "batch": (each(len), 4),
    "pair": (lambda case, segment, rules: Score(len(case.item)), 11),
    "students": (lambda teach, sources: each(lambda _: len(teach("no explanations")))(sources), 2),
}


@pytest.mark.parametrize("unit", OF_EACH_UNIT)
def test_a_bundled_metric_of_any_unit_is_a_function_and_an_entry(run, monkeypatch, tmp_path, unit):
    function, expected = OF_EACH_UNIT[unit]
    monkeypatch.setitem(METRICS, "new", Metric("A new one.", function, unit, True))
    students = {"student": tiny.save(tmp_path / "student"), "runs": 2, "epochs": 1, "rows": 4}
    rules = {"consistency": {"batch": 4}, "seqpg": {"length": 6}, "simulatability": students}
    Path("small.yaml").write_text(yaml.safe_dump(rules))
    options = {"task": tiny.planted(12), "fit_task": tiny.planted(20, 1), "protocol": "small.yaml"}
    rows = run("new", ["occlusion:output=logit", "shap:output=logit"], **options).rows()
    assert [row["mean"] for row in rows if row["metric"] == "new"] == pytest.approx([expected] * 2)


def test_a_new_metric_of_the_model_is_shown_apart_and_never_ranked(run, monkeypatch):
    length = Metric(
        "Tokens.", lambda case, _: Score(len(case.item)), "example", False, role="model"
    )
    monkeypatch.setitem(METRICS, "length", length)
    results = run(["length", "comp"], ["occlusion", "random"])
    assert "\nlength 5.667 [" in results.render()
    assert {row["rank_best"] for row in results.rows() if row["metric"] == "length"} == {None}


def stored_counts():
    return pd.read_parquet("results/scores").metric.value_counts().to_dict()


def test_a_new_version_renews_only_its_own_metric(run, monkeypatch):
    run(["comp", "suff"], ["occlusion", "random"])
    monkeypatch.setitem(METRICS, "sufficiency", replace(METRICS["sufficiency"], version=2))
    run(["comp", "suff"], "occlusion")
    assert stored_counts() == {"comprehensiveness": 6, "sufficiency": 9, "accuracy": 6}
    board = xbench.load()
    scored = {(row["explainer"], row["metric"]) for row in board.rows()}
    assert ("random", "comprehensiveness") in scored and ("random", "sufficiency") not in scored
    assert any("sufficiency" in note and "random" in note for note in board.notes)


class Shuffled(Consistency):
    shuffles: int = 0


class Drops(Settings):
    top: int = 1


class Later(Protocol):
    """As a later release might have it: a new setting in a section, and a new section."""

    consistency: Shuffled
    drops: Drops = Drops()


def test_a_later_setting_rekeys_only_the_metrics_that_read_it_and_only_when_set(run, monkeypatch):
    drop = replace(METRICS["comprehensiveness"], sections=("drops",))
    monkeypatch.setitem(METRICS, "drop", drop)

    def counts_under(rules):
        Path("mine.yaml").write_text(json.dumps(rules))
        run(["comp", "consistency", "drop"], protocol="mine.yaml")
        return [stored_counts()[name] for name in ("comprehensiveness", "consistency", "drop")]

    assert counts_under({}) == [3, 3, 3]
    monkeypatch.setattr("xbench.metrics.protocol.Protocol", Later)
    assert counts_under({"consistency": {"shuffles": 0}, "drops": {"top": 1}}) == [3, 3, 3]
    assert counts_under({"consistency": {"shuffles": 5}}) == [3, 6, 3]
    assert counts_under({"drops": {"top": 3}}) == [3, 6, 6]
