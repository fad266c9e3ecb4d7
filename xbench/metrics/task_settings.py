"""Protocol settings that take their value from the task, such as its mean rationale size.

They are measured on the whole split, so that `--limit` does not move them.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from xbench.metrics.protocol import Protocol, Ranking
from xbench.metrics.ranking import RankedUnits
from xbench.models import Model
from xbench.tasks.example import Example


def for_task(protocol: Protocol, model: Model, task: str, examples: Iterable[Example]) -> Protocol:
    """The protocol with `rationale` fractions and a `task_mean` top k turned into numbers."""
    annotated = [example for example in examples if example.rationale]

    @cache
    def sizes(ranking: Ranking) -> np.ndarray:
        """[example, (marked units, all units)], for examples with something marked."""
        counts = []
        for example in annotated:
            (item,) = model.encode([example])
            marked = item.overlapping(example.rationale or ())
            if marked.any():
                units = RankedUnits(item, ranking.model_copy(update={"candidates": "eligible"}))
                counts.append((units.marked(marked).sum(), len(units)))
        return np.array(counts).reshape(-1, 2)

    rules: dict[str, Any] = protocol.model_dump()
    for curve in (rules["point"], rules["aopc"], rules["log_odds"], rules["normalised"]["curve"]):
        if curve["fractions"] == "rationale" and len(counts := sizes(protocol.ranking)):
            curve["fractions"] = [max(0.01, round(float(np.mean(counts[:, 0] / counts[:, 1])), 2))]
    plausibility = protocol.plausibility
    if task in plausibility.top_k_by_task:
        rules["plausibility"]["top_k"] = plausibility.top_k_by_task[task]
    elif plausibility.top_k == "task_mean" and len(counts := sizes(plausibility.ranking)):
        rules["plausibility"]["top_k"] = round(float(counts[:, 0].mean()))
    return type(protocol).model_validate(rules)
