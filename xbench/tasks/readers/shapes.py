"""Checks for text files that parse without an error, but not into the table that was meant."""

from __future__ import annotations

import re
from functools import cache

from xbench.errors import UsageError
from xbench.tasks.table import Columns, RawTable, is_blank, label_name, shorten

_SAMPLED_ROWS = 1000
# A delimiter and what could be a label, at the end of a text or at its start.
_GLUED_LABELS = (
    re.compile(r"(?P<delimiter>[,;\t|])(?P<label> ?-?\d\d?|[^\W\d][\w-]*)\s*$"),
    re.compile(r"^(?P<label>-?\w+)(?P<delimiter>[,;\t|])(?=[^\s\d])"),
)


def check_merged_rows(table: RawTable, delimiter: str, escapes_quotes: bool) -> tuple[str, ...]:
    """Refuse rows that two stray quotation marks joined into one cell, or note a doubtful case.

    A file that escapes quotation marks was written by a CSV library, and is never refused.
    """
    known = cache(lambda name: {label_name(cells.get(name, "")) for _, cells in table.rows} - {""})
    notes = []
    for origin, cells in table.rows:
        for column, name in enumerate(table.header):
            if "\n" not in (cell := cells.get(name, "")) or delimiter not in cell:
                continue
            # The cell's lines as rows: the first starts in this column, and the last ends in it.
            rows = [line.split(delimiter) for line in (delimiter * column + cell).split("\n")]
            if len(rows[-1]) != column + 1 or max(map(len, rows)) > len(table.header):
                continue
            if is_blank(rows[0][column]) or is_blank(rows[-1][column]):
                continue
            fits_other_columns = any(
                label_name(value) in known(other)
                or (value.isdecimal() and cells.get(other, "").isdecimal())
                for row in rows
                for other, value in zip(table.header, row, strict=False)
                if other != name
            )
            problem = (
                f"A quotation mark in {origin} joins {len(rows)} lines that look like rows into "
                'one cell. If they are rows, remove the mark or quote its cell, as in """Wow".'
            )
            if (fits_other_columns or delimiter == "\t") and not escapes_quotes:
                raise UsageError(f"{problem} If they are one text, save the data as .xlsx.")
            if all(len(row) == len(table.header) for row in rows[:-1]):
                notes.append(problem)
    return tuple(notes[:1])


def check_unsplit_column(table: RawTable, columns: Columns) -> None:
    """Refuse rows of a single cell that all end, or all start, with a delimiter and a label."""
    if columns.label == "" or len(table.rows) < 2:
        return
    for pattern in _GLUED_LABELS:
        matches = []
        for _, cells in table.rows[:_SAMPLED_ROWS]:
            filled = [cell for cell in cells.values() if not is_blank(cell)]
            matches.append(pattern.search(filled[0]) if len(filled) == 1 else None)
        # A header that was not recognised may stand in the first row.
        found = [match for match in matches[1:] if match]
        if len(found) < len(matches) - 1 or len({match["delimiter"] for match in found}) > 1:
            continue
        labels = [match["label"].strip() for match in filter(None, matches)]
        is_sure = len(table.header) > 1 or found[0]["delimiter"] == "\t"
        are_indices = sum(len(label) == 1 for label in labels) >= max(2, len(found))
        are_classes = are_indices or len(set(labels)) < len(labels)
        if len(labels) > 1 and (is_sure or are_classes):
            raise UsageError(
                f"The rows of {table.name}, such as '{shorten(found[0].string)}', seem to hold "
                f"columns separated by {found[0]['delimiter']!r}, but each was read as one text. "
                "Give the file a header with that separator, and do not quote whole rows. "
                "If they are whole texts, pass --label-column ''."
            )
