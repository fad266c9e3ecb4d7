"""Synthetic result folders, written through the store as a run would write them."""

import argparse
import importlib

import numpy as np
import pytest

from xbench.identity.hashing import content_key
from xbench.store.series import Store

LOWER_IS_BETTER = {"sufficiency", "aopc_sufficiency", "log_odds"}
NAMES = {"task": "toy", "split": "test", "model": "tiny", "protocol": "standard", "seed": 0}
KEYS = {"data_key": "data", "model_key": "weights", "protocol_key": "rules", "explainer_key": "v1"}
# What the runner declares for these bundled names. A test may give any name any role.
EXPLAINER_ROLES = {"random": "floor", "best-of-random": "control", "ceiling": "ceiling"}
METRIC_ROLES = {"accuracy": "model", "macro_f1": "model", "mrr_random": "control"}


class Folder:
    """Each call is one run."""

    def __init__(self, path):
        self.path = path

    def scores(self, explainer, values, metric="comprehensiveness", ids=None, each=None, **columns):
        """Store `values`; `each` holds further columns with one value per row. Gives the series."""
        names = {name: columns.pop(name, default) for name, default in NAMES.items()}
        names["explainer"] = explainer
        keys = {name: columns.pop(name, default) for name, default in KEYS.items()}
        examples_key = content_key(names["task"], keys["data_key"], names["model"])
        attribution_key = content_key(examples_key, explainer, keys["explainer_key"], names["seed"])
        shared = keys | {
            "metric": metric,
            "higher_is_better": None if metric == "entropy" else metric not in LOWER_IS_BETTER,
            "metric_role": METRIC_ROLES.get(metric),
            "explainer_role": EXPLAINER_ROLES.get(explainer),
            "explainer_version": 1,
            "model_change": "".join(names["model"].partition("+bcos")[1:]) or None,
            "reducer": "mean",
            "seconds": 0.01,
            "forward_rows": 1.0,
            "is_slice": False,
            "examples_key": examples_key,
            "attribution_key": attribution_key,
        }
        rows = [
            shared
            | {"example_id": str(ids[i] if ids else i), "value": value}
            | {"reason": "no rationale" if value is None else None}
            | columns
            | {name: column[i] for name, column in (each or {}).items()}
            for i, value in enumerate(values)
        ]
        store = Store(self.path)
        key = columns.get("key") or content_key(keys, attribution_key, names["protocol"])
        series = store.series("scores", key, names)
        series.add(rows)
        store.record_run({"finished": True, "settings": '{"text": "a private sentence"}'})
        self.last = shared | names
        return series.id

    def attributions(self, explainer, scores, tokens=None, target=1, rationale=None, **names):
        """Store token scores, their examples and a score for each. The outer tokens are special."""
        self.scores(explainer, [float(np.mean(one)) for one in scores], **names)
        tokens = tokens or [["[CLS]", *"abcdefghij"[: len(one) - 2], "[SEP]"] for one in scores]
        last, store = self.last, Store(self.path)
        where = {name: last[name] for name in ("task", "split", "model")}
        store.series("examples", last["examples_key"], where).add(
            [_example(str(i), words, rationale) for i, words in enumerate(tokens)]
        )
        where |= {"explainer": explainer, "seed": last["seed"]}
        shared = {"examples_key": last["examples_key"], "target": target, "signed": True}
        store.series("attributions", last["attribution_key"], where).add(
            [
                shared | {"example_id": str(i), "scores": one, "input_ids": list(range(len(one)))}
                for i, one in enumerate(scores)
            ]
        )


def _example(example_id, tokens, rationale):
    words = tokens[1:-1]
    ends = np.cumsum([len(word) + 1 for word in words]) - 1
    return {
        "example_id": example_id,
        "text": " ".join(words),
        "tokens": tokens,
        "segments": [-1, *[0] * len(words), -1],
        "starts": [0, *(end - len(word) for end, word in zip(ends, words, strict=True)), 0],
        "ends": [0, *ends, 0],
        "rationale": rationale and [token in rationale for token in tokens],
        "label": "positive",
        "prediction": "positive",
    }


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "results")


@pytest.fixture
def baseline(tmp_path):
    return Folder(tmp_path / "baseline")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def command(capsys):
    """Run one of the leaderboard's commands; gives its exit status and standard output."""

    def run(name, *arguments):
        module = importlib.import_module(f"xbench.cli.{name}")
        parser = argparse.ArgumentParser()
        module.add_arguments(parser)
        status = module.main(parser.parse_args([str(argument) for argument in arguments]))
        return status, capsys.readouterr().out

    return run
