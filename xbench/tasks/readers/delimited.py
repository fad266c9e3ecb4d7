"""CSV, TSV and plain lines.

Python's own reader is used because it leaves every cell a string and knows its line number.
"""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from xbench.errors import UsageError
from xbench.tasks.readers.header import HEADER_ROWS, NumberedCells, find_header, no_header, to_table
from xbench.tasks.readers.shapes import check_merged_rows, check_unsplit_column
from xbench.tasks.readers.text import MAX_FILE_BYTES, DataFile
from xbench.tasks.table import Columns, RawTable, check_row_count

_DELIMITERS = ",;\t|"
# For a table of one column, whose commas belong to its texts. Decoded files never hold it.
_NO_DELIMITER = "\0"
_HEAD_CHARACTERS = 1 << 16


def read_delimited(file: DataFile, columns: Columns) -> RawTable:
    """A table with a header. A .txt file without one holds a text on each line."""
    text, notes = file.read_text()
    table = _table(file, text, columns)
    return replace(table, notes=notes + table.notes + check_unsplit_column(table, columns))


def text_lines(text: str, name: str) -> list[tuple[str, str]]:
    """The lines that are not blank, each after its place, such as "line 3 of reviews.txt"."""
    check_row_count(text.count("\n"), name)
    lines = enumerate(text.split("\n"), 1)
    return [(f"line {number} of {name}", line) for number, line in lines if line.strip()]


def _table(file: DataFile, text: str, columns: Columns) -> RawTable:
    # The delimiter is the one that reveals a header, which is surer than counting commas.
    tops = {delimiter: _top(text, delimiter) for delimiter in _DELIMITERS}
    found = {d: header for d, top in tops.items() if (header := find_header(top, columns))}
    delimiter = max(found, key=lambda d: (found[d].roles, len(found[d].names)), default=",")
    header = found.get(delimiter)
    *above, body = (text + "\n").split("\n", header.number if header else 1)
    is_whole_line = len(found) == len(tops) or not set(above[-1]) & set(_DELIMITERS)
    if header and len(header.names) == 1 and is_whole_line:
        delimiter = _NO_DELIMITER
    # In a .txt file, a line such as "Good plot, text, cast" is no header.
    if file.path.suffix.casefold() == ".txt" and not (
        header
        and (header.roles > 1 or columns.text or (not header.skipped and delimiter in "\t\0"))
    ):
        lines = text_lines(text, file.name)
        return RawTable.of(file.name, ((origin, {"text": line}) for origin, line in lines))
    if header is None:
        raise no_header(file.name, max(tops.values(), key=_regularity), columns)

    heading = "\n".join(above[-1 - "".join(header.names).count("\n") :])
    body, dialect, doubtful = _dialect(heading, body, delimiter)
    rows = _rows(file.name, body, header.number, dialect)
    table = to_table(file.name, "line", header, rows, columns)
    notes = check_merged_rows(table, delimiter)
    if doubtful:
        notes += (
            f"A quotation mark in line {header.number + doubtful} of {file.name} closes on a later "
            "line, but each line has a row's cells and was read as a row. If they are one text, "
            "put the header's names in double quotes.",
        )
    return replace(table, notes=table.notes + notes)


def _top(text: str, delimiter: str) -> list[NumberedCells]:
    """The first rows, each with the number of its last line."""
    lines = _tightened(text[:_HEAD_CHARACTERS], delimiter).split("\n")
    top: list[NumberedCells] = []
    start = 0
    while start < min(len(lines), HEADER_ROWS):
        # Spaces tell a title's commas from delimiters, but would hide an opening quote.
        dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": '"' in lines[start]}
        reader = csv.reader((f"{line}\n" for line in lines[start:]), strict=True, **dialect)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            # Read alone, a title with a stray quote cannot hide the header.
            cells, length = next(csv.reader([lines[start]], **dialect)), 1
        start += length
        top.append((start, cells))
    return top


def _tightened(text: str, delimiter: str) -> str:
    """Without the spaces that people type after a quoted cell."""
    return re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)


def _regularity(top: list[NumberedCells]) -> int:
    """How many lines a delimiter cuts into the same number of cells."""
    return max(Counter(len(cells) for _, cells in top if len(cells) > 1).values(), default=0)


def _dialect(heading: str, body: str, delimiter: str) -> tuple[str, dict[str, Any], int | None]:
    """The rows' text and the options for `csv.reader`, which depend on how the file quotes.

    The last value is the first line of `body`, from 1, that has another valid reading, if any.
    """
    # Spaces after a delimiter are dropped only if the header has them, since spans count them.
    spaced = f"{delimiter} " in heading
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": spaced}
    edge, lead, inside = re.escape(delimiter) + "\n", " *" * spaced, '(?:[^"]|"")*+'
    quoted = re.compile(rf'(?<![^{edge}]){lead}"{inside}"(?![^{edge}])')
    # Apart from those cells, none opens a quotation or has a space before one that spans cells.
    after_space = rf' +"(?:[^"{edge}]|"")*+[{edge}]{inside}" *[{edge}]'
    is_standard = not re.search(rf'(?<![^{edge}])(?:{lead}"|{after_space})', quoted.sub("", body))
    # Many TSV corpora quote nothing, so that a text may begin with a quotation mark.
    is_row_per_line = delimiter == "\t" and all(
        line.count("\t") == heading.count("\t") for line in body.split("\n") if line
    )
    unquoted = {"delimiter": delimiter, "quoting": csv.QUOTE_NONE}
    if is_row_per_line and not is_standard:
        return body, unquoted, None
    if is_row_per_line and '"' not in heading:
        for cell in quoted.finditer(body):
            if "\n" in cell[0]:
                return body, unquoted, body.count("\n", 0, cell.start()) + 1
    if is_standard:
        return body, dialect, None
    # As typed by hand: spaces around quoted cells, or backslashes before inner quotes.
    by_hand = {"skipinitialspace": True, "escapechar": "\\" if '\\"' in body else None}
    return _tightened(body, delimiter), dialect | by_hand, None


def _rows(name: str, body: str, above: int, dialect: dict[str, Any]) -> Iterator[NumberedCells]:
    reader = csv.reader(io.StringIO(body), strict=True, **dialect)
    number = above + 1
    limit = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        for cells in reader:
            yield number, cells
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"A quotation mark in line {number} of {name} does not enclose a whole cell. Put the "
            'cell in double quotes, and write each quotation mark inside it twice ("").'
        ) from error
    finally:
        csv.field_size_limit(limit)
