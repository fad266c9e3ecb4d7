"""Stored scores against a naive recomputation, and what a rerun does and does not compute."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
import tiny
import torch

import xbench
from xbench.errors import RunError
from xbench.models.targets.base import Target

USER_EXPLAINER = """
import os, signal
def saliency(model, batch):
    with open("seen.txt", "a") as log:
        log.write("." * len(batch))
    if os.path.getsize("seen.txt") > int(os.environ.get("KILL_AFTER", 1e9)):
        os.kill(os.getpid(), signal.SIGKILL)
    return batch.input_ids * {sign}
"""


def means(results):
    return {(row["explainer"], row["metric"]): row["mean"] for row in results.rows()}


def last_run(out):
    return pd.read_parquet(Path(out) / "runs").sort_values("run").iloc[-1]


@pytest.fixture
def run(reviews, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my.py").write_text(USER_EXPLAINER.format(sign=1))
    return lambda explainer="ixg", **options: xbench.run(
        explainer, **{"task": reviews, "model": tiny_folder} | options
    )


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2"])
def test_scores_equal_a_naive_recomputation(family, tmp_path):
    module, tokenizer = tiny.module(family), tiny.tokenizer(family)
    xbench.run(["ixg", "random"], tiny.planted(6), module, tokenizer=tokenizer, out=tmp_path)
    stored = pd.read_parquet(tmp_path / "scores").set_index(["explainer", "example_id", "metric"])
    mask = tokenizer.mask_token_id or tokenizer.unk_token_id

    for row in pd.read_parquet(tmp_path / "attributions").itertuples():
        ids = list(row.input_ids)
        inner = range(len(ids)) if family == "gpt2" else range(1, len(ids) - 1)
        ranked = sorted(inner, key=(-row.scores).__getitem__)
        top = [set(ranked[: max(1, len(inner) * q // 100)]) for q in (1, 5, 10, 20, 50)]
        inputs = [ids, [mask if i in top[3] else token for i, token in enumerate(ids)]]
        for gone in top + [set(inner) - kept for kept in top]:
            inputs.append([token for i, token in enumerate(ids) if i not in gone])
        p, masked, *rest = (
            module(torch.tensor([x])).logits.softmax(-1)[0, row.target].item() for x in inputs
        )
        assert p >= 0.5
        expected = {
            "comprehensiveness": p - rest[3],
            "sufficiency": p - rest[8],
            "aopc_comprehensiveness": p - sum(rest[:5]) / 5,
            "aopc_sufficiency": p - sum(rest[5:]) / 5,
            "log_odds": math.log(masked / p),
        }
        ours = {name: stored.value[row.explainer, row.example_id, name] for name in expected}
        assert ours == pytest.approx(expected, abs=1e-5)


def test_a_rerun_computes_only_what_is_missing(run):
    first = run("my.py:saliency", limit=10)
    files = sorted(Path("results").glob("[as]*/*"))
    assert means(run("my.py:saliency", limit=10)) == means(first)
    assert (
        last_run("results").forward_rows == 0 and sorted(Path("results").glob("[as]*/*")) == files
    )

    assert run("my.py:saliency", limit=25).rows()[0]["n"] == 25
    assert means(run("my.py:saliency", limit=10)) == means(first)
    run("my.py:saliency", limit=25, metric="tau_loo")
    run("my.py:saliency", limit=25, protocol="bcos", metric="comprehensiveness")
    assert len(Path("seen.txt").read_text()) == len(pd.read_parquet("results/attributions")) == 25

    forced = run("my.py:saliency", limit=10, force=True)
    assert len(Path("seen.txt").read_text()) == 35 and forced.rows()[0]["n"] == 10
    assert means(forced) == pytest.approx(means(first))


def test_another_protocol_explains_again_where_it_must(run):
    run(["ixg", "rollout"], limit=5)
    run(["ixg", "rollout"], limit=5, protocol="bcos", metric="comprehensiveness")
    run("rollout", limit=5, protocol="er")
    keys = pd.read_parquet("results/attributions").groupby("explainer").key.nunique()
    assert keys.to_dict() == {"ixg": 2, "rollout": 2}  # bcos moves ixg's site; er the class.


def test_attributions_are_shared_where_the_gold_class_is_the_predicted_one(run):
    accuracy = means(run("my.py:saliency"))["my.py:saliency", "accuracy"]
    gold = run("my.py:saliency", protocol="er").attributions
    assert 0 < accuracy < 1 and len(Path("seen.txt").read_text()) == round(80 - 40 * accuracy)
    assert (gold.target == gold.example_id.astype(int) % 2).all()


def test_nothing_stale_is_served(run, reviews, tmp_path):
    folder = tiny.save(tmp_path / "model")
    Path("rules.yaml").write_text("point: {fractions: [0.2]}")

    def edit_data():
        times = os.stat(reviews)
        Path(reviews).write_text(Path(reviews).read_text().replace("soup", "film"))
        os.utime(reviews, ns=(times.st_atime_ns, times.st_mtime_ns))

    changes = [
        lambda: None,
        edit_data,
        lambda: tiny.save(folder, seed=1),
        lambda: Path("my.py").write_text(USER_EXPLAINER.format(sign=-1)),
        lambda: Path("rules.yaml").write_text("point: {fractions: [0.5]}"),
        lambda: Path("rules.yaml").write_text("point: {fractions: [0.2]}"),
    ]
    previous = None
    for number, change in enumerate(changes):
        change()
        options = {"model": folder, "protocol": "rules.yaml", "metric": "comprehensiveness"}
        now = means(run("my.py:saliency", **options))
        assert now == pytest.approx(
            means(run("my.py:saliency", out=f"fresh{number}", **options)), abs=1e-6
        )
        assert now == pytest.approx(means(xbench.load("results"))) and now != previous
        previous = now


def test_force_retires_the_scores_of_what_it_replaces(run):
    def from_file(model, batch):
        return batch.input_ids * int(Path("sign").read_text())

    metrics = ["comprehensiveness", "sufficiency", "consistency"]
    Path("sign").write_text("1")
    run(from_file, metric=metrics)
    Path("sign").write_text("-1")
    run(from_file, metric="comprehensiveness", force=True)
    assert set(xbench.load("results").scores.metric) == {"comprehensiveness", "accuracy"}
    fresh = means(run(from_file, metric=metrics, out="fresh"))
    assert means(run(from_file, metric=metrics)) == pytest.approx(fresh, abs=1e-6)


def test_an_explainer_cannot_leave_dropout_on_for_the_others(run):
    def careless(model, batch):
        model.module.train()
        return batch.input_ids

    alone = means(run("ixg", out="alone"))
    together = means(run([careless, "ixg"]))
    assert {name: together[name] for name in alone} == pytest.approx(alone, abs=1e-6)


def test_an_explainer_that_fails_on_long_texts_keeps_the_short_ones(run):
    def short_only(model, batch):
        if batch.input_ids.shape[1] > 9:
            raise MemoryError
        return batch.input_ids

    assert run(short_only).rows()[0]["n"] == (tiny.planted(40).text.str.count(" ") < 7).sum() < 30


def test_the_same_content_under_another_name_is_not_computed_again(run, tiny_folder):
    first = means(run("ig:steps=3", limit=4))
    again = means(
        run("ig:steps=3,baseline=mask", limit=4, model=shutil.copytree(tiny_folder, "copy"), seed=5)
    )
    assert list(again.values()) == list(first.values()) and last_run("results").forward_rows == 0


def test_seeds_share_the_sample_and_change_only_seeded_explainers(run):
    run("ig", limit=6, out="one")
    run("ig", limit=6, seed=[0, 1, 2], out="three")
    assert last_run("one").forward_rows == last_run("three").forward_rows
    run(["random", "ixg"], limit=6, seed=[0, 1])
    stored = pd.read_parquet("results/attributions").assign(scores=lambda t: t.scores.map(tuple))
    distinct = stored.groupby(["explainer", "example_id"]).scores.agg(["size", "nunique"])
    assert distinct.values.tolist() == [[2, 1]] * 6 + [[2, 2]] * 6


def test_order_and_chunks_change_nothing(run, monkeypatch):
    data = tiny.planted(12).assign(id=list("abcdefghijkl"))
    first = means(run(["lime:samples=20", "random"], task=data))
    monkeypatch.setattr(Target, "chunk_size", 5)
    assert means(run(["lime:samples=20", "random"], task=data[::-1], out="b")) == pytest.approx(
        first, abs=1e-6
    )


@pytest.mark.slow
def test_a_killed_run_loses_one_shard_and_resumes_to_the_same_results(run, tiny_folder):
    tiny.planted(150).to_csv("many.csv", index=False)
    explainers = ["lime:samples=4", "my.py:saliency"]
    command = [sys.executable, "-m", "xbench", "run", "--task", "many.csv", "--model", tiny_folder]
    command += [argument for name in explainers for argument in ("--explainer", name)]
    killed = subprocess.run(command, env=os.environ | {"KILL_AFTER": "70"}, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert pd.read_parquet("results/scores").example_id.nunique() == 64

    Path("seen.txt").unlink()
    run(explainers, task="many.csv")
    assert len(Path("seen.txt").read_text()) == 150 - 64
    run(explainers, task="many.csv", out="whole")
    for table, column in [("attributions", "scores"), ("scores", "value")]:
        order = ["explainer", "example_id", *(["metric"] if table == "scores" else [])]
        resumed, whole = (
            pd.read_parquet(f"{out}/{table}")
            .sort_values(order)[column]
            .explode()
            .astype(float)
            .tolist()
            for out in ("results", "whole")
        )
        assert resumed == pytest.approx(whole, abs=1e-6, nan_ok=True)


def test_a_damaged_shard_is_named_set_aside_and_computed_again(run, capsys):
    first = means(run())
    for table in ("runs", "attributions", "scores"):
        (shard,) = Path("results", table).iterdir()
        shard.write_bytes(shard.read_bytes()[:200])
        Path("results", table, ".left-by-a-kill.tmp").write_text("partial")
    assert means(run()) == pytest.approx(first)
    assert shard.name in capsys.readouterr().err
    assert Path("results/damaged/scores", shard.name).exists()
    assert len(pd.read_parquet("results/attributions")) == 40


def test_a_full_disk_loses_nothing(run, monkeypatch):
    first = means(run(limit=5))

    def full(path, _content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        with pytest.raises(RunError, match="No space left"):
            run(limit=9)
    assert means(xbench.load("results")) == pytest.approx(first)
    assert not list(Path("results").rglob("*.tmp"))


def test_a_failure_costs_one_example_and_is_tried_again(run, capsys):
    def fragile(model, batch):
        ids = [item.example.id for item in batch.inputs]
        if "3" in ids and not os.path.exists("mended"):
            raise ZeroDivisionError("unlucky")
        broken = torch.tensor([one == "5" and not os.path.exists("mended") for one in ids])
        return batch.input_ids / ~broken[:, None]

    rows = {row["metric"]: row for row in run(fragile).rows()}
    assert (rows["log_odds"]["n"], rows["log_odds"]["n_undefined"], rows["accuracy"]["n"]) == (
        38,
        2,
        40,
    )
    assert "failed on 2 inputs" in capsys.readouterr().err
    Path("mended").touch()
    assert run(fragile).rows()[0]["n"] == 40


def test_an_explainer_that_always_fails_fails_the_run(run):
    with pytest.raises(RunError, match="ZeroDivisionError"):
        run(lambda model, batch: 1 / 0)
    with pytest.raises(xbench.UsageError, match=r"one score per token"):
        run(lambda model, batch: batch.target)


def test_constant_scores_and_truncation_are_reported(run, capsys):
    data = pd.DataFrame(
        {"text": ["warm " * 9 + "cold", "a cold dog", "\u200b"], "rationale": '"cold"'}
    )
    data.loc[2, "rationale"] = None
    run(lambda model, batch: 0 * batch.input_ids, task=data, max_length=8)
    messages = capsys.readouterr().err
    assert "Truncated 1 of 2 examples to 8 tokens; 1 lost" in messages
    assert "Skipped 1 of 3" in messages and "same score in 2 inputs" in messages
    assert "truncation cut off the rationale" in set(pd.read_parquet("results/scores").reason)


def test_swapped_labels_are_flagged(keyword_model, run, capsys):
    rows = run("random", labels="positive,negative", **keyword_model).rows()
    assert rows[-1]["metric"] == "accuracy" and rows[-1]["mean"] == 0
    assert "no better than chance" in capsys.readouterr().err


def test_a_single_logit_gives_scores_that_vary(run):
    options = {"tokenizer": tiny.tokenizer(), "labels": ["negative", "positive"]}
    results = run(model=tiny.module(labels=("score",)), **options)
    assert results.scores.query("metric == 'comprehensiveness'").value.std() > 1e-4
    assert set(results.attributions.target) == {0}


def test_fitting_never_sees_an_evaluated_example(run):
    class Counting:
        def fit(self, model, fitting):
            seen.update(example.text for example in fitting.train + fitting.selection)
            self.seed = fitting.seed

        def __call__(self, model, batch):
            return batch.input_ids * 0 + self.seed

    seen = set()
    stored = run([Counting(), "random"], seed=[1, 2]).attributions.query("explainer != 'random'")
    assert set(zip(stored.seed, stored.scores.map(max), strict=True)) == {(1, 1), (2, 2)}
    evaluated = set(pd.read_parquet("results/examples").text)
    assert len(evaluated) == len(seen) == 20 and not evaluated & seen
    assert "set aside" in json.loads(last_run("results").settings)["benches"][0]["fitted_on"]


def test_unreadable_source_is_never_served(run):
    for _ in range(2):
        run(eval("lambda model, batch: batch.input_ids"), limit=3)
    assert pd.read_parquet("results/attributions").key.nunique() == 2


def test_limits_and_the_ceiling_are_searched_once(run):
    data = pd.DataFrame({"text": tiny.TEXTS[:2]})
    first = means(
        run("ixg", task=data, metric=["naopc_comprehensiveness", "comprehensiveness"], ceiling=True)
    )
    assert first["ceiling", "comprehensiveness"] >= first["ixg", "comprehensiveness"]
    run("random", task=data, metric=["naopc_sufficiency", "comprehensiveness"], ceiling=True)
    assert len(pd.read_parquet("results/limits")) == 2 and last_run("results").forward_rows < 20


def test_every_file_has_a_version_and_every_run_its_provenance(run):
    run(limit=3)
    for path in Path("results").rglob("*.parquet"):
        assert pq.read_schema(path).metadata[b"xbench.schema_version"] == b"4"
    record = last_run("results")
    assert record.finished and record.forward_rows > 0 and record.peak_memory_bytes > 1e8
    assert torch.__version__.startswith(json.loads(record.packages)["torch"])
    assert json.loads(record.settings)["models"][0]["dtype"] == "float32"


def test_a_later_format_is_refused_and_left_alone(run):
    run(limit=3)
    (shard,) = Path("results/scores").iterdir()
    pq.write_table(
        pq.read_table(shard).replace_schema_metadata({"xbench.schema_version": "99"}), shard
    )
    with pytest.raises(xbench.UsageError, match="Upgrade xbench"):
        run(limit=3)
    assert shard.exists()
