"""The explainer, metric and column names that mean something to the leaderboard."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pandas as pd

from xbench.identity.hashing import content_key
from xbench.store.schema import CEILING as CEILING
from xbench.store.schema import FAILED

FLOOR = "random"
# The control for an explainer that picks its map by the metric.
CONTROL = "best-of-random"

# How the reasons start that mean a fault, and not a formula without a value.
NOT_FINITE = "the stored value is not finite"
FAULTS = (NOT_FINITE, FAILED)

# Scores are compared only where all of these agree.
BOARD = ["task", "split", "model", "protocol"]

# Stored under every explainer, though they do not depend on it.
BOARD_METRICS = (
    *("accuracy", "macro_f1", "exact_match", "f1", "probability_gap", "perplexity", "loss"),
    *("mrr_random", "consistency_uniform", "simulatability_none", "simulatability_random"),
)

# How an export writes an id that is not a row number.
HASHED_ID = "id-[0-9a-f]{16}"
_HARMLESS_ID = re.compile(f"[0-9]{{1,7}}|{HASHED_ID}")
# Ends the name of a model that an explainer derived from another.
_CHANGE = re.compile(r"\+bcos(:.*)?$")

_LEADING_METRICS = (
    "comprehensiveness",
    "sufficiency",
    "aopc_comprehensiveness",
    "aopc_sufficiency",
    "log_odds",
)


def in_reading_order(metrics: Iterable[str]) -> list[str]:
    """The usual faithfulness metrics, then the others by name, then the model's."""
    present = set(metrics)
    others = sorted(present.difference(_LEADING_METRICS, BOARD_METRICS))
    return [name for name in (*_LEADING_METRICS, *others, *BOARD_METRICS) if name in present]


def board_title(task: str, split: str | None, model: str, protocol: str | None = None) -> str:
    data = f"{task} ({split})" if split else task
    return f"{data} · {model}" + (f" · {protocol} protocol" if protocol else "")


def covers(name: str, task: str) -> bool:
    """Whether `name` is the task, or the group that the task is a subset of."""
    return task == name or task.startswith(f"{name}/")


def unchanged(model: str) -> str:
    """The model that an explainer started from, which for most is the model itself."""
    return _CHANGE.sub("", model)


def opaque_ids(ids: pd.Series) -> pd.Series:
    """Row numbers as they are, and a hash of any other id. Applying it twice changes nothing."""
    hashed = {
        one: one if _HARMLESS_ID.fullmatch(one) else f"id-{content_key(one)[:16]}"
        for one in ids.dropna().unique()
    }
    return ids.map(hashed).astype("str")


def with_opaque_ids(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(**{name: opaque_ids(scores[name]) for name in ("example_id", "group")})
