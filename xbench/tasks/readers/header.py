"""Finding the table in a grid of cells, as a CSV file or a sheet holds it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from xbench.errors import UsageError, counted
from xbench.tasks.entities import WORDS, names_tagged_words
from xbench.tasks.table import (
    Columns,
    RawRow,
    RawTable,
    check_row_count,
    fold,
    is_blank,
    label_name,
    missing_column,
    shorten,
)

# How far down a header is looked for.
HEADER_ROWS = 50

# A row's number as an editor shows it, and its cells.
NumberedCells = tuple[int, Sequence[Any]]


class HeaderRow(NamedTuple):
    # Its last line, if a cell is wrapped over several.
    number: int
    names: list[str]
    # How many of the columns we look for it names.
    roles: int
    # How many filled rows, such as a title, stand above it.
    skipped: int


def find_header(top: Sequence[NumberedCells], columns: Columns) -> HeaderRow | None:
    """The first of the rows that name the text column and the most other columns.

    Words and their tags can stand in for the text.
    """
    rows = [cells for _, cells in top]
    best, skipped = None, 0
    for index, (number, cells) in enumerate(top):
        names = _names(cells)
        folded = [fold(name) for name in names]
        own = columns.for_header(names)
        roles = len({fold(name) for name in own.names().values()}.intersection(folded))
        anchor = fold(own.text_name)
        if not own.text and anchor not in folded and names_tagged_words(names):
            anchor, roles = WORDS, roles + 2
        is_better = anchor in folded and (best is None or roles > best.roles)
        if is_better and (roles > 1 or not _is_value(rows, index, folded.index(anchor))):
            best = HeaderRow(number, names, roles, skipped)
        skipped += bool(names)
    return best


def _is_value(rows: Sequence[Sequence[Any]], index: int, column: int) -> bool:
    """Whether a lone "text" belongs to a table that starts higher up, rather than to a header."""
    row, above = rows[index], rows[:index]
    rivals = [cells for cells in above if len(_filled(cells)) >= max(len(_filled(row)), 2)]
    if not rivals:
        return False
    # A column of kinds repeats its values in new rows, and a header holds no bare numbers.
    earlier = [_names(cells) for cells in (*rivals, row)]
    later = [names for names in map(_names, rows[index + 1 :]) if names not in earlier]
    if _column(earlier, column) & _column(later, column):
        return True
    if not all(any(map(str.isalpha, name)) for name in _filled(row)):
        return True
    is_set_apart = not _names(above[-1])
    return not is_set_apart and not all(
        _is_title(cells) or (_is_spaced(cells) and not _is_spaced(row)) for cells in rivals
    )


def _is_title(cells: Sequence[Any]) -> bool:
    """Whether a row holds a date, a count, a colon or a comment sign, as headers seldom do."""
    names = _filled(cells)
    is_numbering = all(map(str.isdecimal, names))
    return not is_numbering and bool(re.search(r"^# |\b\d|:", " ".join(names)))


def _is_spaced(cells: Sequence[Any]) -> bool:
    """Whether a space follows each delimiter, as it follows the commas of a sentence."""
    return len(cells) > 1 and all(str(cell).startswith(" ") for cell in cells[1:] if cell)


def _column(rows: Iterable[list[str]], column: int) -> set[str]:
    return {names[column] for names in rows if column < len(names)} - {""}


def no_header(where: str, top: Sequence[NumberedCells], columns: Columns) -> UsageError:
    """The error that lists the columns of the row most like a header: the first of the widest."""
    rows = [_filled(cells) for _, cells in top]
    names = max(rows, key=len, default=[])
    if not names:
        return UsageError(f"{where} is empty. Add a header with '{columns.text_name}', and rows.")
    columns = columns.for_header(names)
    error = missing_column(where, columns.main_role, columns.text_name, names)
    for number, cells in top:
        if fold(columns.text_name) in map(fold, _names(cells)):
            return UsageError(f"{error} If row {number} is the header, remove the rows above it.")
    return error


def to_table(
    where: str, unit: str, header: HeaderRow, lines: Iterable[NumberedCells], columns: Columns
) -> RawTable:
    """The filled rows below the header. `unit` is what the user's program calls a row."""
    width = len(header.names)
    rows: list[RawRow] = []
    repeats = 0
    spelling = [name.casefold() for name in header.names]
    for number, cells in lines:
        # In a file of one column, "" is an empty text, whereas a blank line has no cells.
        is_empty_text = width == 1 and cells == [""]
        if number <= header.number or (all(map(is_blank, cells)) and not is_empty_text):
            continue
        origin = f"{unit} {number} of {where}"
        if extra := [cell for cell in cells[width:] if not is_blank(cell)]:
            raise UsageError(
                f"The cell '{shorten(extra[0])}' in {origin} lies past the header's "
                f"{counted(width, 'column')}. Name its column or, if it is part of a text, "
                "put that text in double quotes."
            )
        if width > 1 and [name.casefold() for name in _names(cells)] == spelling:
            repeats += 1
            continue
        rows.append((origin, dict(zip(header.names, cells, strict=False))))
        check_row_count(len(rows), where)
    notes = []
    if header.skipped:
        notes.append(f"Skipped {counted(header.skipped, unit)} above the header of {where}.")
    if repeats:
        notes.append(f"Skipped {counted(repeats, 'repeat')} of the header of {where}.")
    if rows and _ends_in_total(rows, columns):
        notes.append(f"Skipped the total in {rows.pop()[0]}.")
    return RawTable(where, header.names, rows, notes=tuple(notes))


def _ends_in_total(rows: Sequence[RawRow], columns: Columns) -> bool:
    """Whether the last row is a spreadsheet's sum, and not the text "total" with a usual label."""
    last = {name: label_name(cell) for name, cell in rows[-1][1].items() if not is_blank(cell)}
    word, *sums = last.values() or [""]
    if word not in ("total", "grand total") or not sums:
        return False
    spelling = {fold(name): name for name in last}
    label = spelling.get(fold(columns.names().get("label", "")))
    if label and fold(columns.text_name) in spelling:
        others = {label_name(cells.get(label)) for _, cells in rows[:-1]}
        if last[label] in others:
            return False
    return all(s.isdecimal() or s.startswith(("=sum(", "=subtotal(")) for s in sums)


def _filled(cells: Sequence[Any]) -> list[str]:
    return [name for name in _names(cells) if name]


def _names(cells: Sequence[Any]) -> list[str]:
    names = ["" if cell is None else str(cell).strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names
