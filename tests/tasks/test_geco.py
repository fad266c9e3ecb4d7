"""GECO, on a made-up file and on the published data."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import xbench
from xbench.tasks import load_task


def test_a_run_reports_mass_accuracy_by_default(keyword_model, tmp_path):
    rows = [
        {"sentence": ["the", "soup", "was", word], "ground_truth": [0, 0, 0, 1.0]}
        | {"target": target, "sentence_idx": 7}
        for target, word in enumerate(["cold", "warm"])
    ]
    (tmp_path / "geco" / "all").mkdir(parents=True)
    pd.DataFrame(rows).to_parquet(tmp_path / "geco" / "all" / "test.parquet")
    options = {"data_dir": tmp_path, "out": tmp_path / "out", "labels": "female,male"}
    found = xbench.run(["occlusion", "random"], "geco/all", **options, **keyword_model).rows()
    means = {row["explainer"]: row["mean"] for row in found if row["metric"] == "mass_accuracy"}
    assert means == pytest.approx({"occlusion": 1, "random": 1 / 4})
    assert set(pd.read_parquet(tmp_path / "out" / "scores").group) == {"7"}


@pytest.mark.parametrize(("subset", "share"), [("all", 0.169), ("subj", 0.090)])
def test_the_published_data(data_dir, subset, share):
    task = load_task(f"geco/{subset}", data_dir=data_dir)
    assert not task.is_slice and len(task.load_split("train").examples) == 2576
    assert Counter(example.label for example in task.examples) == {"female": 322, "male": 322}
    assert set(Counter(example.group for example in task.examples).values()) == {2}
    marked = [sum(len(e.text[a:b].split()) for _, a, b in e.rationale) for e in task.examples]
    words = [len(example.text.split()) for example in task.examples]
    assert np.mean(np.divide(marked, words)) == pytest.approx(share, abs=0.001)
