"""Reading a shard of an earlier format as one of today's. The file on disk is never changed."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class AddedColumn:
    """A column that a format version added, and how its value follows from an older column."""

    version: int
    source: str
    value: Callable[[str], Any] = lambda _: None

    def fill(self, older: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
        names = older.combine_chunks().dictionary_encode()
        values = [self.value(name) for name in names.dictionary.to_pylist()]
        return pa.array(values, kind).take(names.indices)


# Format 1 stored no roles. These tables say what each name meant then, so they never change.
_EXPLAINER_ROLES = {
    "random": "floor",
    "best-of-random": "control",
    "predicted-span": "control",
    "ceiling": "ceiling",
}
_METRIC_ROLES = dict.fromkeys(
    ["accuracy", "macro_f1", "exact_match", "f1", "probability_gap", "perplexity", "loss"], "model"
) | dict.fromkeys(
    ["mrr_random", "consistency_uniform", "simulatability_none", "simulatability_random"], "control"
)


def _explainer_role(name: str) -> str | None:
    # Settings may follow the name after a colon. Anything else after one names a user's function.
    return _EXPLAINER_ROLES.get(re.split(r"[:,]\s*[\w-]+\s*=", name)[0].strip().lower())


def _model_change(name: str) -> str | None:
    return match[0] if (match := re.search(r"\+bcos(:.*)?$", name)) else None


def _axes(metric: str) -> tuple[str | None, str | None]:
    if metric == "plausibility_auc":
        return "layer", "AUC against the rationale"
    if metric == "log_odds":
        return "share of the input removed", "change in log-probability"
    if re.fullmatch("(aopc_|normalised_)?(comprehensiveness|sufficiency)", metric):
        action = "kept" if "sufficiency" in metric else "removed"
        return f"share of the input {action}", "drop in probability"
    return None, None


def described_model(recorded: dict[str, Any]) -> dict[str, Any]:
    """What a run recorded of a model. In format 1, two trainings saved an explainer, unsaid."""
    kind = (recorded.get("training") or {}).get("kind")
    return {"saved_explainer": kind if kind in ("ivra", "smat") else None} | recorded


# The metrics whose form in format 1, which has no `metric_key`, does not measure what it is for.
OLD_FORMS = dict.fromkeys(
    ["consistency", "consistency_uniform"], "mostly measures the length of the text"
)

_OF_EXPLANATIONS = dict.fromkeys(["hardware", "constant", "truncated"], AddedColumn(2, "explainer"))
_OF_EXPLANATIONS["twin_agrees"] = AddedColumn(3, "explainer")
_OF_ATTRIBUTIONS = _OF_EXPLANATIONS | {"source_scores": AddedColumn(2, "explainer")}
# By table and column.
ADDED = {
    "examples": dict.fromkeys(["statements", "sentences"], AddedColumn(2, "task"))
    | {"content_key": AddedColumn(3, "task")},
    "attributions": _OF_ATTRIBUTIONS,
    "pair_attributions": _OF_ATTRIBUTIONS,
    "runs": {"warnings": AddedColumn(2, "run")},
    "scores": {
        **_OF_EXPLANATIONS,
        "same_text": AddedColumn(2, "explainer"),
        "model_kind": AddedColumn(4, "model"),
        "metric_key": AddedColumn(2, "metric"),
        "metric_role": AddedColumn(2, "metric", _METRIC_ROLES.get),
        "explainer_role": AddedColumn(2, "explainer", _explainer_role),
        "explainer_version": AddedColumn(2, "explainer", lambda _: 1),
        "model_change": AddedColumn(2, "model", _model_change),
        "x_axis": AddedColumn(2, "metric", lambda metric: _axes(metric)[0]),
        "y_axis": AddedColumn(2, "metric", lambda metric: _axes(metric)[1]),
    },
}
