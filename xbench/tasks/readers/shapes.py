"""Checks for text files that parse without an error, but perhaps not into the table that was meant.

Whatever a CSV library could have written is read, with a note if it looks suspicious. Only a file
whose rows also lack cells is refused.
"""

from __future__ import annotations

import re
from collections import Counter

from xbench.errors import UsageError, counted
from xbench.tasks.table import Columns, RawTable, is_blank, label_name, shorten

_SAMPLED_ROWS = 1000
_SEPARATOR = re.compile(r"[,;\t|]| {2,}")
# A delimiter and what could be a label, at the end of a text or at its start.
_GLUED_LABELS = (
    re.compile(r"(?P<delimiter>[,;\t|])(?P<label> ?-?\d\d?(\.\d+)?|[^\W\d][\w-]*)[\s,;|]*$"),
    re.compile(r"^(?P<label>-?\w+)(?P<delimiter>[,;\t|])(?=[^\s\d])"),
)


def check_merged_rows(table: RawTable, delimiter: str) -> tuple[str, ...]:
    """A note on cells that may be several rows, joined by two stray quotation marks."""
    width = len(set(table.header))
    # In a table of one column, any line could be a row.
    suspects = [
        (origin, name, cell)
        for origin, cells in table.rows
        for name, cell in cells.items()
        if "\n" in cell and (delimiter in cell or width == 1)
    ]
    if not suspects:
        return ()
    if any(len(cells) < width for _, cells in table.rows):
        known = {n: {label_name(cells.get(n, "")) for _, cells in table.rows} for n in table.header}
        for origin, name, cell in suspects:
            if _holds_rows(table, name, cell, delimiter, known):
                raise UsageError(
                    f"{_joined(origin, cell)} If it is one text, give every row all its cells."
                )
    origin, _, cell = suspects[0]
    others = f" The same goes for {counted(len(suspects) - 1, 'later cell')}."
    return (_joined(origin, cell) + (others if suspects[1:] else ""),)


def _joined(origin: str, cell: str) -> str:
    lines = cell.count("\n") + 1
    return (
        f"A quotation mark in {origin} joins {lines} lines into one cell. If they are separate "
        'rows, remove the mark or quote its cell, as in """Wow".'
    )


def _holds_rows(
    table: RawTable, name: str, cell: str, delimiter: str, known: dict[str, set[str]]
) -> bool:
    """Whether the cell's lines fit the table, with a value that another of its columns has."""
    # As rows, the first line starts in the cell's column, and the last ends in it.
    column = table.header.index(name)
    rows = [line.split(delimiter) for line in (delimiter * column + cell).split("\n")]
    if len(rows[-1]) != column + 1 or max(map(len, rows)) > len(table.header):
        return False
    return delimiter == "\t" or any(
        other != name and not is_blank(value) and label_name(value) in known[other]
        for row in rows
        for other, value in zip(table.header, row, strict=False)
    )


def check_unsplit_column(table: RawTable, columns: Columns) -> tuple[str, ...]:
    """A note on rows that were read as one text, but seem to hold several columns."""
    if columns.label == "":
        return ()
    is_wide = len(set(table.header)) > 1
    lone = [(o, *cells.values()) for o, cells in table.rows if is_wide and len(cells) == 1]
    glued = _glued_labels(table)
    separated = ((o, cell, found[0]) for o, cell in lone if (found := _SEPARATOR.search(cell)))
    if not (suspect := glued or next(separated, None)):
        return ()
    origin, cell, separator = suspect
    problem = (
        f"'{shorten(cell)}' in {origin} seems to hold columns separated by {separator!r}, but was "
        "read as one text. Give the file a header, use its separator in every row, and do not "
        "quote whole rows. If the rows are whole texts, pass --label-column ''."
    )
    if glued and len(lone) == len(table.rows):
        raise UsageError(problem)
    return (problem,)


def _glued_labels(table: RawTable) -> tuple[str, str, str] | None:
    """If most rows are a text with a label at one end: the first's place, text and delimiter."""
    rows = table.rows[:_SAMPLED_ROWS]
    filled = [(o, [cell for cell in cells.values() if not is_blank(cell)]) for o, cells in rows]
    texts = [(origin, cells[0]) for origin, cells in filled if len(cells) == 1]
    for pattern in _GLUED_LABELS:
        matches = [(origin, match) for origin, text in texts if (match := pattern.search(text))]
        for delimiter, count in Counter(m["delimiter"] for _, m in matches).most_common(1):
            own = [(origin, m) for origin, m in matches if m["delimiter"] == delimiter]
            labels = [label_name(match["label"]) for _, match in own]
            are_classes = len(set(labels)) < count or sum(len(name) == 1 for name in labels) > 1
            is_sure = len(table.header) > 1 or delimiter == "\t"
            if count > max(1, len(rows) / 2) and (is_sure or are_classes):
                return own[0][0], own[0][1].string, delimiter
    return None
