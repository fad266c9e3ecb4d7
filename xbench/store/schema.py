"""The stored tables. Each is a folder of Parquet shards that share one explicit schema.

A new column needs a new VERSION, with an entry in `migrations.ADDED` and a test fixture.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

VERSION = 4
VERSION_KEY = b"xbench.schema_version"

# Starts the reason of a score that a later run tries again, and that a gate never excuses.
FAILED = "the explainer failed"
METRIC_FAILED = "the metric failed"
FAILURES = (FAILED, METRIC_FAILED)
# The name under which the best values that a search found are filed.
CEILING = "ceiling"
# The `selected_on` of a score whose metric measures nearly what the explainer computes.
BY_CONSTRUCTION = "construction"
# Ends the id of a run with --force. Only such a run's attributions replace earlier ones: two other
# runs that both computed one, at once or in two folders, computed the same thing.
FORCED = "-forced"

_TEXT, _INT, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()

_EVERY_ROW = {
    "task": _TEXT,
    "split": _TEXT,
    "model": _TEXT,
    "example_id": _TEXT,
    "key": _TEXT,  # Everything that the row's values depend on.
    "series": _TEXT,  # The key together with the names it is filed under.
    "run": _TEXT,  # Sorts by starting time.
}
_EXPLAINED = _EVERY_ROW | {
    "explainer": _TEXT,
    "seed": _INT,
    "explained_in": _TEXT,  # The run that computed the attribution, which --force can replace.
    "hardware": _TEXT,  # What `seconds` was measured on, as `hardware_name` writes it.
    "constant": _FLAG,  # Every token got the same score. Null where only one token can get one.
    "truncated": _FLAG,  # The model saw only a part of the text.
    "twin_agrees": _FLAG,  # Where a twin of the model was explained: it gives the model's answer.
}
_ATTRIBUTIONS = _EXPLAINED | {
    "examples_key": _TEXT,
    "input_ids": pa.list_(_INT),
    "scores": pa.list_(_REAL),
    "layer_scores": pa.list_(pa.list_(_REAL)),  # [layer][token], where the method has them.
    "target": _INT,
    "signed": _FLAG,
    "seconds": _REAL,
    "forward_rows": _REAL,
    "fit_seconds": _REAL,
    "completeness_error": _REAL,
    # For a generated answer, [statement][sentence], as the example's row lists both.
    "source_scores": pa.list_(pa.list_(_REAL)),
}

_COLUMNS = {
    "examples": _EVERY_ROW
    | {
        "text": _TEXT,
        "text_pair": _TEXT,
        "tokens": pa.list_(_TEXT),
        "segments": pa.list_(_INT),  # 0 text, 1 pair, -1 special token.
        "starts": pa.list_(_INT),  # Each token's characters in its segment.
        "ends": pa.list_(_INT),
        "rationale": pa.list_(_FLAG),
        "label": _TEXT,
        "prediction": _TEXT,
        "truncated": _FLAG,
        "focus": pa.list_(_INT),  # The target's and foil's token, a span's ends, or a response.
        # For a generated answer: the whole response and, if it has several, each of its sentences.
        "statements": pa.list_(_TEXT),
        "sentences": pa.list_(pa.list_(_INT)),  # The start and the end of each in the context.
        "content_key": _TEXT,  # The whole example but its id, to find it again in edited data.
    },
    "attributions": _ATTRIBUTIONS,
    "scores": _EXPLAINED
    | {
        "protocol": _TEXT,
        "metric": _TEXT,
        "value": _REAL,
        "reason": _TEXT,  # Why `value` is null.
        "group": _TEXT,  # Rows of one group are resampled together.
        "higher_is_better": _FLAG,  # Null for a metric that only describes.
        "reducer": _TEXT,
        "parts": pa.list_(_REAL),  # What a reducer other than the mean pools.
        "sample": _TEXT,  # Set where the value depends on which other examples were run.
        "curve_x": pa.list_(_REAL),  # Fractions, or layers for plausibility_auc.
        "curve_y": pa.list_(_REAL),
        "selected_on": _TEXT,  # The explainer was tuned on this metric: "validation" or "test".
        "seconds": _REAL,  # Explaining this example.
        "forward_rows": _REAL,
        "fit_seconds": _REAL,  # The whole fit stage.
        "is_slice": _FLAG,
        "subsets": _INT,  # For a task named group/subset: how many subsets the group has.
        "data_key": _TEXT,
        "model_key": _TEXT,
        "protocol_key": _TEXT,
        "explainer_key": _TEXT,  # The method and its settings, without the seed.
        "attribution_key": _TEXT,
        "examples_key": _TEXT,
        # The metric's version, or a user's code. Null for the first version of a bundled metric.
        "metric_key": _TEXT,
        # "model" for a score of the model, "control" for one that explainers are compared with.
        # Both are stored under every explainer. "truth" for a score against a known answer, and
        # "check" for the randomisation check. Null for any other score of the explanation.
        "metric_role": _TEXT,
        "explainer_role": _TEXT,  # "floor", "control" or "ceiling". Null for a competitor.
        "explainer_version": _INT,  # Of its preset, and 1 for any other explainer.
        # Where an explainer derived the model from another: what that added to the model's name.
        "model_change": _TEXT,
        "x_axis": _TEXT,  # What `curve_x` and `curve_y` measure, in words.
        "y_axis": _TEXT,
        # Where the task has this text more than once: the id of its first occurrence.
        "same_text": _TEXT,
        "model_kind": _TEXT,  # A name from `xbench.kinds`.
    },
    # Each example's place in SeqPG's two-segment inputs, or the reason why it has none.
    "pairs": _EVERY_ROW
    | {"pair": _INT, "segment": _INT, "first": _TEXT, "second": _TEXT, "reason": _TEXT},
    "pair_attributions": _ATTRIBUTIONS,
    # The least and greatest AOPC of any ordering, which NAOPC is scaled by.
    "limits": _EVERY_ROW | {"lower": _REAL, "upper": _REAL, "exact": _FLAG},
    "runs": {
        "run": _TEXT,
        "finished": _FLAG,
        "series": pa.list_(_TEXT),  # All that the run asked for, whether computed or found.
        "settings": _TEXT,  # These three are JSON.
        "packages": _TEXT,
        "hardware": _TEXT,
        "seconds": _REAL,
        "forward_rows": _INT,
        "peak_memory_bytes": _INT,
        # JSON: for each table, its `examples_key`, `protocol_key`, `n` examples and `messages`.
        "warnings": _TEXT,
    },
}


def sample_id(series: str, metric: str, sample: str) -> str:
    """How `runs.series` names one sample of a metric that depends on its sample."""
    return f"{series} {metric} {sample}"


def metric_id(series: str, metric_key: str) -> str:
    """How `runs.series` names the version of a metric that a run asked for."""
    return f"{series} {metric_key}"


def hardware_name(hardware: Mapping[str, Any]) -> str:
    """One name for what `runs.hardware` describes. Times compare only under the same name."""
    threads = hardware.get("threads")
    on_threads = f" on {threads} thread{'s' * (threads != 1)}" if threads else ""
    return hardware.get("gpu") or f"{hardware.get('processor') or 'a processor'}{on_threads}"


SCHEMAS = {
    table: pa.schema(columns, metadata={VERSION_KEY: str(VERSION)})
    for table, columns in _COLUMNS.items()
}
