"""The texts that a user wants explained: from the arguments of a call, or from a file's rows."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xbench.console import note
from xbench.errors import UsageError, counted
from xbench.models.targets.base import Query
from xbench.runner.options import Options
from xbench.tasks import Example, tidy_id
from xbench.tasks.contexts import passages_in, unused_answer_column
from xbench.tasks.labels import NO_WORD
from xbench.tasks.readers.files import READERS, read_file
from xbench.tasks.readers.text import DataFile, check_encoding
from xbench.tasks.table import as_text, is_blank, missing_column
from xbench.tasks.task import WHOLE

# These can be iterated over, but do not give texts in an order that the caller chose.
_NOT_LISTS = (str, bytes, bytearray, Mapping, Set, pd.DataFrame)


class BadTextError(UsageError):
    """A text that no explainer could explain. It says nothing about the other texts."""


@dataclass(frozen=True)
class InputRows:
    """The rows of `xbench explain --input`, in their order."""

    ids: list[str | None]
    queries: list[Query]
    # What was read, which the output must not replace.
    files: tuple[Path, ...] = ()
    # Whether the input is a task's definition, which may name a model and a prompt.
    is_task: bool = False


def check_text(text: Any) -> None:
    if text is not None and not isinstance(text, str):
        raise BadTextError(
            f"The text must be one string, not {type(text).__name__}. To explain many texts, give "
            "xbench.Explainer a list of strings."
        )
    if is_blank(text):
        raise BadTextError("The text is empty. Give some words to explain.")


def check_query(query: Query) -> None:
    if query.context is None or not isinstance(query.text, str | None):
        check_text(query.text)  # With a context, as for a summary, there need be no question.
    if query.context is not None:
        _check_context(query)
    if not isinstance(query.response, str | None):
        raise UsageError(f"The response must be one string, not {type(query.response).__name__}.")
    if not isinstance(query.text_pair, str | None):
        kind = type(query.text_pair).__name__
        raise UsageError(f"The text pair must be one string, not {kind}. Give it as a string.")
    if query.position is not None and type(query.position) is not int:
        raise UsageError(f"The position must be a whole number, not {query.position!r}.")
    try:
        f"{query.text}{query.text_pair}{query.target}{query.foil}{query.response}".encode()
        "".join(query.context or "").encode()
    except UnicodeEncodeError as error:
        raise BadTextError(
            "The text is not valid Unicode. Check the encoding of the terminal or of the data."
        ) from error


def _check_context(query: Query) -> None:
    passages = query.context if isinstance(query.context, list | tuple) else [query.context]
    if not all(isinstance(passage, str) for passage in passages):
        raise BadTextError("The context must be one string, or a list with one for each passage.")
    if all(map(is_blank, passages)):
        raise BadTextError("The context is empty. Give the text that the answer should rest on.")
    if query.text_pair is not None:
        raise UsageError("The context takes the place of the text pair. Give only one of them.")


def queries_of(texts: Any, **others: Any) -> list[Query]:
    """One for each text. `others` are the other fields of `Query`: one value, or one per text."""
    if not isinstance(texts, str) and not _is_list(texts):
        raise UsageError(
            f"Cannot explain a value of type {type(texts).__name__}. Give a string, a list of "
            "strings, or one column of a table, as in frame['text']."
        )
    columns = {"text": [texts] if isinstance(texts, str) else list(texts)}
    count = len(columns["text"])
    for name, value in others.items():
        if name == "context" and isinstance(texts, str) and _is_list(value):
            value = [list(value)]  # The passages of this one question.
        columns[name] = list(value) if _is_list(value) else [value] * count
        if len(columns[name]) != count:
            raise UsageError(
                f"`{name}` has {counted(len(columns[name]), 'value')} for "
                f"{counted(count, 'text')}. Give one value for all, or one for each text."
            )
    return [
        Query(**{name: _plain(column[index]) for name, column in columns.items()})
        for index in range(count)
    ]


def read_rows(source: str, options: Options) -> InputRows:
    """Every row of a data file, with its text untidied, or the examples of any other task.

    A data file is not read as a task, which would tidy its texts, drop its empty rows, and refuse
    it for faults in its labels, which do not matter here.
    """
    path, named = Path(os.path.expanduser(source)), options.columns
    if path.suffix.casefold() not in READERS:
        return _rows_of_task(source, options)
    check_encoding(options.encoding)
    sheet = None if options.split == WHOLE else options.split
    table = read_file(DataFile(path, options.encoding), named, sheet)
    if not table.rows:
        raise UsageError(f"{table.name} has no rows of data. Add at least one text.")
    columns = table.find(named)
    if columns.foil and not columns.target:
        raise missing_column(table.name, "target", "target", table.header)
    if not (named.target or columns.foil):  # As in a task, where it is often the gold label.
        columns = replace(columns, target=None)
    for message in (
        *table.notes,
        *(unused_answer_column(table, columns) if columns.context else ()),
    ):
        note(message)
    rows = InputRows([], [], (path.resolve(),))
    for number, (origin, cells) in enumerate(table.rows):
        by_role = {role: cells.get(column) for role, column in vars(columns).items() if column}
        name = by_role.get("id", number)
        rows.ids.append(None if is_blank(name) else tidy_id(name))
        rows.queries.append(_question(by_role, origin) if columns.context else _query(by_role))
    return rows


def _query(cells: Mapping[str, Any]) -> Query:
    words = cells.get("target"), cells.get("foil")
    target, foil = (None if is_blank(cell) else as_text(cell) for cell in words)
    pair = None if is_blank(cells.get("text_pair")) else _text(cells["text_pair"])
    return Query(_text(cells["text"]), pair, target, None if foil in NO_WORD else foil)


def _question(cells: Mapping[str, Any], origin: str) -> Query:
    context = _text(cells["context"]) or ""
    if isinstance(context, str):
        context = passages_in(context, origin) or context
    question, response = (_text(cells.get(role)) for role in ("question", "response"))
    return Query(question or "", context=context, response=response)


def _rows_of_task(source: str, options: Options) -> InputRows:
    task = options.task(source)
    for message in task.notes:
        note(message)
    queries = [*map(_query_of_example, task.examples)]
    return InputRows([one.id for one in task.examples], queries, task.files, is_task=True)


def _query_of_example(one: Example) -> Query:
    if one.passages is None:
        return Query(one.text, one.text_pair, one.target, one.foil)
    passages = [(one.text_pair or "")[start:end] for _, start, end in one.passages]
    return Query(one.text, context=passages or one.text_pair, response=one.response)


def _text(cell: Any) -> Any:
    """A number or a date is text too. Anything else is left for `check_query` to refuse."""
    cell = _plain(cell) if is_blank(cell) else cell
    return cell if cell is None or isinstance(cell, list | dict | bytes) else str(cell)


def _is_list(value: Any) -> bool:
    is_scalar = getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not isinstance(value, _NOT_LISTS) and not is_scalar


def _plain(value: Any) -> Any:
    """Python's own value for one of NumPy's or torch's, and None for a missing one."""
    if isinstance(value, np.generic) or getattr(value, "ndim", None) == 0:
        value = value.item()
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    # A column of whole numbers turns into floats as soon as one of them is missing.
    return int(value) if isinstance(value, float) and value.is_integer() else value
