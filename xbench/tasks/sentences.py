"""Where a text's sentences are."""

from __future__ import annotations

import re
from collections.abc import Iterator

TRIMMED = re.compile(r"\S(?:.*\S)?", re.DOTALL)


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and the end of each, without the white space around it."""
    from sentencex import get_sentence_boundaries

    for found in get_sentence_boundaries("en", text):
        if trimmed := TRIMMED.search(text, found["start_index"], found["end_index"]):
            yield trimmed.span()
