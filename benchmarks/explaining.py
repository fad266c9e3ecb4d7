"""What `xbench.Explainer` costs beyond the explainer's own arithmetic, on 200 SST-2 sentences.

The arithmetic is the bare method on the same batches, which are encoded, padded and given their
targets before the clock starts. The script fails if a list of texts takes over 1.3 times as long.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

from measuring import ENCODER, show

import xbench
from xbench.explainers.resolve import resolve
from xbench.models import Model, load_model
from xbench.models.batch import by_length
from xbench.tasks import Example, load_task

SENTENCES, ONE_BY_ONE, ROUNDS, LIMIT = 200, 10, 3, 1.3


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def arithmetic(name: str, model: Model, texts: list[str]) -> float:
    method = resolve(name).unfitted
    inputs = model.encode([Example("", text) for text in texts])
    groups = by_length([*map(len, inputs)], model.token_budget)
    # Each target is class 0. Which class it is does not change the work.
    batches = [model.batch([inputs[index] for index in group]) for group in groups]
    with model.session():
        return sum(seconds(method, model, batch) for batch in batches)


def main() -> None:
    texts = [example.text for example in load_task("sst2").sample(SENTENCES)]
    model, rows = load_model(ENCODER, device="cpu"), []
    for name in ("ixg", "attnlrp"):
        explainer = xbench.Explainer(name, ENCODER, unit="word", device="cpu")
        explainer(texts[:8])  # The first call pays for imports and checks.
        arithmetic(name, model, texts[:8])
        rounds = [
            (
                arithmetic(name, model, texts),
                seconds(explainer, texts),
                seconds(explainer, texts, target="positive"),
            )
            for _ in range(ROUNDS)
        ]
        bare, predicted, given = map(median, zip(*rounds, strict=True))
        alone = median(seconds(explainer, text) for text in texts[:ONE_BY_ONE])
        rows.append(
            {"explainer": name, "arithmetic": bare, "predicted class": predicted}
            | {"ratio": predicted / bare, "given target": given, "its ratio": given / bare}
            | {"a call with one text": alone}
        )
    show(f"Seconds for {len(texts)} sentences, the median of {ROUNDS} rounds", rows)
    if any(max(row["ratio"], row["its ratio"]) > LIMIT for row in rows):
        sys.exit(f"xbench.Explainer took more than {LIMIT} times the explainer's arithmetic.")


if __name__ == "__main__":
    main()
