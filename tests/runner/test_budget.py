"""`--budget`, on a clock that moves only when an example is explained."""

import pandas as pd
import pytest
import tiny
import torch

import xbench
from xbench.errors import UsageError
from xbench.runner import budget
from xbench.runner.options import Options


class Clock:
    now = 0.0


def taking(seconds, batch):
    Clock.now += seconds * len(batch)
    return torch.sin(batch.input_ids * float(seconds))


def cheap(model, batch):
    return taking(1, batch)


def costly(model, batch):
    return taking(9, batch)


class SlowToFit:
    def fit(self, model, fitting):
        Clock.now += 50

    def __call__(self, model, batch):
        return taking(10, batch)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "monotonic", lambda: Clock.now)
    module, data = tiny.module(), tiny.planted(60)

    def run(explainers, task=data, out="results", metric="comp", **options):
        Clock.now = 0.0
        options |= {"tokenizer": tiny.tokenizer(), "metric": metric, "out": tmp_path / out}
        return xbench.run(explainers, task, module, **options).rows()

    return run


def sizes(rows):
    return {row["n"] for row in rows}


def test_all_explainers_reach_the_same_examples_and_a_later_run_goes_on(run, capsys):
    assert (sizes(run([cheap, costly], budget="2m5s")), Clock.now) == ({12}, 120)
    assert "125 seconds reached 12 of 60 examples" in capsys.readouterr().err
    assert (sizes(run([cheap, costly], budget=100)), Clock.now) == ({22}, 100)
    run([cheap, costly], limit=22)
    assert Clock.now == 0


def test_scores_of_the_whole_sample_are_computed_once_and_equal_those_of_a_limit(run, tmp_path):
    metrics = ["comp", "consistency", "macro_f1", "randomisation"]
    within = run([cheap, costly], metric=metrics, budget=200)
    assert (sizes(within), Clock.now) == ({10}, 200)  # Each example is explained twice.
    limited = run([cheap, costly], metric=metrics, limit=10, out="limited")
    assert [row["mean"] for row in within] == pytest.approx([r["mean"] for r in limited], abs=1e-5)
    stored = pd.read_parquet(tmp_path / "results" / "scores")
    assert set(stored.groupby(["explainer", "metric"]).size()) == {10}


def test_what_is_stored_does_not_make_the_rest_look_cheap(run):
    run(costly, limit=30)
    assert (sizes(run([cheap, costly], budget=60)), Clock.now) == ({33}, 60)


def test_the_time_covers_fits_and_one_example_is_always_reached(run):
    assert (sizes(run(SlowToFit(), budget=100)), Clock.now) == ({5}, 100)
    assert sizes(run(costly, budget=1)) == {1}


def test_a_limit_caps_it_and_several_tasks_share_it(run, tmp_path):
    assert (sizes(run(cheap, budget="1h", limit=7)), Clock.now) == ({7}, 7)
    files = [tmp_path / "few.csv", tmp_path / "many.csv"]
    for path, count in zip(files, (3, 50), strict=True):
        tiny.planted(count, seed=count).to_csv(path, index=False)
    assert sizes(run(cheap, [*map(str, files)], budget=20)) == {3, 17}


@pytest.mark.parametrize(
    ("typed", "seconds"), [("10m", 600), ("1h30m", 5400), ("1.5 min", 90), ("45", 45), (0.5, 0.5)]
)
def test_times(typed, seconds):
    assert Options(budget=typed).seconds == seconds


@pytest.mark.parametrize("typed", ["", "soon", "0m", -5, "5d", float("nan"), True])
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(UsageError, match="as in 90s, 10m"):
        Options(budget=typed)


@pytest.mark.parametrize("other", [["--workers", 2], ["--shard", "1/2"], ["--suite", "a.yaml"]])
def test_what_cannot_keep_step_is_refused(cli, other):
    task = [] if "--suite" in other else ["--task", "demo"]
    status, _, messages = cli("run", *task, "--budget", "1m", *other)
    assert status == 2 and "does not go with" in messages and other[0] in messages
