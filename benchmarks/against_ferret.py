"""Explaining and scoring SST-2 sentences in ferret and in xbench, under ferret's rules."""

from __future__ import annotations

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from measuring import ENCODER, Library, sentences, show
from scipy import stats

EXACT = {"ixg": "ixg", "ig": "ig"}
FAST = {"ixg": "ixg", "ig": "ig-fast", "lime": "lime-fast", "shap": "shap-fast"}
# Each AOPC with the sign that makes higher better.
METRICS = {"comprehensiveness": 1, "sufficiency": -1}
MARGIN, PER_ROUND = 0.05, 20
LENGTHS = range(12, 29)  # In tokens.
SEEN = 100  # The first sentences informed a preset's budget, so they are not measured.


def one_round(ferret: Library, ours: Library, texts: list[str]) -> Iterator[dict[str, Any]]:
    """For each variant its costs, and by how much each of its AOPCs is better than ferret's."""
    theirs = ferret("run", model=ENCODER, texts=texts)
    for variant, explainers in (("exact", EXACT), ("fast", FAST)):
        own, gains = ours("run", model=ENCODER, texts=texts, explainers=explainers), {}
        for name in explainers:
            values = np.array(own["values"][name]), np.array(theirs["values"][name])[:, :2]
            gains |= {
                f"{name}, {m}": (s * np.subtract(*values)[:, i]).tolist()
                for i, (m, s) in enumerate(METRICS.items())
            }
            if explainers is EXACT:  # So xbench's AOPCs are those that ferret would give.
                scores = (np.hstack(side["scores"][name]) for side in (own, theirs))
                np.testing.assert_allclose(*scores, atol=1e-4)
                np.testing.assert_allclose(*values, atol=1e-4)
        stages = [
            theirs["stages"][f"{part}{name}"] for name in explainers for part in ("", "scoring ")
        ]
        costs = {
            f"ferret's {what}": sum(stage[what] for stage in stages) for what in ("seconds", "rows")
        }
        costs |= {f"our {what}": own["stages"]["all"][what] for what in ("seconds", "rows")}
        costs |= {name: stage["seconds"] for name, stage in own["stages"].items() if name != "all"}
        yield {"costs": {"variant": variant} | costs, "gains": gains}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=100)
    parser.add_argument("--keep", type=Path, help="a folder for finished rounds, to go on from")
    arguments = parser.parse_args()
    folder = arguments.keep or Path(mkdtemp())
    folder.mkdir(parents=True, exist_ok=True)
    ferret, ours = Library("ferret"), Library("xbench")
    # ferret's LIME takes a sample for each pair of tokens, so longer sentences would flatter us.
    by_length = itertools.zip_longest(*map(sentences, LENGTHS))
    texts = [text for own in by_length for text in own if text][SEEN : SEEN + arguments.sentences]
    list(one_round(ferret, ours, ["a fine film ."]))  # Loads the model and warms up.
    rounds = []
    for start in range(0, len(texts), PER_ROUND):
        own = texts[start : start + PER_ROUND]
        kept = folder / f"{start}-{start + len(own)}.json"
        if not kept.exists():
            kept.write_text(json.dumps(list(one_round(ferret, ours, own))))
        rounds += json.loads(kept.read_text())
    costs = pd.DataFrame([one["costs"] for one in rounds]).groupby("variant").sum() / len(texts)
    costs.insert(0, "times as fast", costs["ferret's seconds"] / costs["our seconds"])
    show(f"Per sentence, of {len(texts)}, with our seconds by stage", costs.T)
    fast = [one for one in rounds if one["costs"]["variant"] == "fast"]
    gains = pd.concat(pd.DataFrame(one["gains"]) for one in fast)
    lowest = gains.mean() - gains.sem() * stats.t.ppf(0.95, len(gains) - 1)
    figures = {"mean": gains.mean(), "at least": lowest, f"within {MARGIN}": lowest > -MARGIN}
    show("How much better the fast presets' AOPC is, one-sided at 95%", pd.DataFrame(figures))
    show("Peak memory, GB", [{one.name: one("peak_gigabytes") for one in (ferret, ours)}])


if __name__ == "__main__":
    main()
