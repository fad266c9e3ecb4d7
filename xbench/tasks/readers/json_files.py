"""JSON and JSON Lines."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xbench.errors import UsageError
from xbench.tasks.entities import WORDS, names_tagged_words
from xbench.tasks.readers.text import DataFile, check_encoding
from xbench.tasks.table import (
    Columns,
    RawRow,
    RawTable,
    check_row_count,
    fold,
    half_character,
    shorten,
)

# What may stand between values: space, the record separator of RFC 7464, a left-over comma.
_GAP = re.compile(r"[\s\x1e,]*")
# An escaped backslash, a pair of surrogates or, in the group, a surrogate on its own.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(d[89a-f]..)", re.IGNORECASE)


def read_json_records(path: str | Path, encoding: str | None = None) -> list[RawRow]:
    """Read the objects of a JSON Lines file or of a JSON array.

    Args:
        path: The file. `~` stands for the home folder.
        encoding: Its text encoding. By default, Unicode and Windows-1252 are recognised.

    Returns:
        A pair for each object: its place, such as "line 3 of scores.jsonl", and the object.
    """
    check_encoding(encoding)
    file = DataFile(Path(os.path.expanduser(path)), encoding)
    text, _ = file.read_text()
    records = _objects(_values(text, file.name))
    # JSON allows a lone surrogate, but such a string cannot be hashed, stored or printed.
    if lone := next((escape for escape in _ESCAPES.finditer(text) if escape[1]), None):
        line = text.count("\n", 0, lone.start()) + 1
        raise half_character(f"A string in line {line} of {file.name}", chr(int(lone[1], 16)))
    return records


def read_json(file: DataFile, columns: Columns) -> RawTable:
    """As `read_json_records`, and also bare strings and a table held in a single object."""
    text, notes = file.read_text()
    values = _values(text, file.name)
    if len(values) == 1 and isinstance(values[0][1], dict):
        inner = _unwrapped(values[0][1], columns, file.name)
        values = values if inner is None else _items(inner, file.name)
    if all(isinstance(value, str) for _, value in values):
        values = [(origin, {"text": value}) for origin, value in values]
    return RawTable.of(file.name, _objects(values), notes)


def _values(text: str, name: str) -> list[tuple[str, Any]]:
    """The file's values, however they are spread over lines, or the items of its one array."""
    # A quick look first: in JSON Lines, each row starts a line.
    check_row_count(text.count("\n{"), name)
    values = []
    for line, value in _decoded(text, name):
        values.append((f"line {line} of {name}", value))
        check_row_count(len(values), name)
    if len(values) == 1 and isinstance(values[0][1], list):
        return _items(values[0][1], name)
    return values


def _decoded(text: str, name: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # An unfinished line shows only at the start of the next one.
            lines = f"line {line}" if error.lineno == line else f"lines {line} to {error.lineno}"
            last = "" if error.lineno == line else f" of line {error.lineno}"
            raise UsageError(
                f"Invalid JSON in {lines} of {name}: {error.msg.removesuffix(' at')} at column "
                f"{error.colno}{last}. Correct it, or write the file with a JSON library."
            ) from error
        except (ValueError, RecursionError) as error:
            problem = "It is nested too deeply" if isinstance(error, RecursionError) else error
            raise UsageError(
                f"Cannot read the JSON from line {line} of {name}. {problem}. Correct it."
            ) from error
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"An object has the key '{shorten(key)}' twice")
    return record


def _items(items: list[Any], name: str) -> list[tuple[str, Any]]:
    check_row_count(len(items), name)
    return [(f"item {number} of {name}", item) for number, item in enumerate(items, 1)]


def _objects(rows: list[tuple[str, Any]]) -> list[RawRow]:
    for origin, value in rows:
        if not isinstance(value, dict):
            raise UsageError(
                f"Expected an object in {origin}, but found {shorten(json.dumps(value))}. "
                'Write each row as {"column": value, ...}.'
            )
    return rows


def _unwrapped(whole: dict[str, Any], columns: Columns, name: str) -> list[Any] | None:
    """The rows in `{"data": [...]}` or in an object of columns; None if `whole` is one row."""
    columns = columns.for_header(whole)
    # One row's context may be a list too, so it is the questions that show a table of columns.
    main = fold((columns.question or "question") if columns.context else columns.text_name)
    texts = next((v for k, v in whole.items() if fold(k) == main), None)
    if texts is None and names_tagged_words(whole):
        texts = next(v for k, v in whole.items() if fold(k) == WORDS)
        if isinstance(texts, list) and not any(isinstance(words, list) for words in texts):
            return None
    if isinstance(texts, dict) and all(isinstance(cells, dict) for cells in whole.values()):
        # pandas' default layout: each column maps the index to a cell.
        return [{column: cells.get(index) for column, cells in whole.items()} for index in texts]
    if isinstance(texts, list):
        if not all(isinstance(v, list) and len(v) == len(texts) for v in whole.values()):
            raise UsageError(
                f"The columns of {name} are not lists of one length. Give each a value per text."
            )
        return [dict(zip(whole, row, strict=True)) for row in zip(*whole.values(), strict=True)]
    lists = [k for k, v in whole.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if texts is not None or not lists:
        return None
    if len(lists) > 1:
        raise UsageError(
            f"{name} holds several lists of rows: {shorten(', '.join(lists))}. "
            "Save the one to use as a file of its own."
        )
    return whole[lists[0]]
