"""Do training rows agree with the defaults of `ivra` and `aml-budget`?

Those were designed on SST-2's validation sentences. Here each choice meets the one that it was
preferred to, on SST's training sentences: half of them are for fitting, and the rest for scoring.
The same command goes on after an interruption.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd
from measuring import ENCODER, show

import xbench
from xbench.tasks import load_task

ALTERNATIVES = {
    "ivra": [
        "ivra:normaliser=sparsemax",
        "ivra:mask=straight-through",
        "ivra:removal=hide",
        "ivra:fractions=[0.01,0.05,0.1,0.2,0.5]",
    ],
    "aml-budget": ["aml"],
}
METRICS = ["comprehensiveness", "sufficiency"]
SHOWN = ["explainer", "metric", "mean", "difference", "difference_low", "difference_high", "n"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=400)
    parser.add_argument("--out", type=Path, default=Path("results/fitted-defaults"))
    arguments = parser.parse_args()
    # As a table of its own, it has no other split from which a fit could choose its best state.
    texts = pd.DataFrame({"text": [one.text for one in load_task("sst", split="train").examples]})
    for default, others in ALTERNATIVES.items():
        results = xbench.run(
            [default, *others],
            task=texts,
            model=ENCODER,
            metric=METRICS,
            limit=arguments.sentences,
            out=arguments.out / default,
        )
        rows = results.against(default).table()
        show(f"Each alternative less {default}", rows.loc[rows["metric"].isin(METRICS), SHOWN])


if __name__ == "__main__":
    main()
