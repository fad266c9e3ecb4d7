"""The data behind the report's example browser."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

# Keeps the page small enough for a phone.
MAX_EXAMPLES = 50


def heatmaps(
    explainers: Sequence[str], attributions: pd.DataFrame, examples: pd.DataFrame
) -> list[dict[str, Any]]:
    """The examples that most explainers have, each with their scores for its text's tokens."""
    maps: dict[str, dict[str, np.ndarray]] = {}
    for row in attributions.itertuples():
        maps.setdefault(row.example_id, {})[row.explainer] = row.scores
    distinct = examples.drop_duplicates("example_id")
    rows = [row for row in distinct.itertuples() if row.example_id in maps]
    rows.sort(key=lambda row: (-len(maps[row.example_id]), len(row.example_id), row.example_id))
    return [_example(row, explainers, maps[row.example_id]) for row in rows[:MAX_EXAMPLES]]


def _example(row: Any, explainers: Sequence[str], maps: dict[str, np.ndarray]) -> dict[str, Any]:
    in_text = row.segments >= 0
    # A question is shown, but only its context is explained.
    explained = row.segments == 1 if row.focus is not None and 1 in row.segments else in_text
    return {
        "id": row.example_id,
        "label": row.label if pd.notna(row.label) else None,
        "prediction": row.prediction if pd.notna(row.prediction) else None,
        "truncated": row.truncated is True,
        "pieces": _pieces(row),
        "rationale": None if row.rationale is None else row.rationale[in_text].tolist(),
        "maps": [
            [name, [float(f"{score:.3g}") for score in (maps[name] * explained)[in_text]]]
            for name in explainers
            if name in maps and len(maps[name]) == len(in_text)
        ],
    }


def _pieces(row: Any) -> list[tuple[str, str]]:
    """Each token as the user wrote it, with the text that comes before it."""
    pieces: list[tuple[str, str]] = []
    reached = [0, 0]
    for segment, start, end in zip(row.segments, row.starts, row.ends, strict=True):
        if segment < 0:
            continue
        text, done = (row.text, row.text_pair)[segment], reached[segment]
        # The bytes of one character can be several tokens, and it is shown once.
        start, reached[segment] = max(start, done), max(end, done)
        new_line = "\n" if segment == 1 and done == 0 and pieces else ""
        pieces.append((new_line + text[done:start], text[start:end]))
    return pieces
