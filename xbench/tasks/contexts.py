"""A row with a context and a question, whose answer a model writes or the row itself gives."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from xbench.errors import UsageError, counted
from xbench.tasks.answers import parse_answers
from xbench.tasks.example import Example, Span
from xbench.tasks.rationales import literal, merged, parse_evidence
from xbench.tasks.table import (
    Columns,
    RawRow,
    RawTable,
    as_text,
    cell_text,
    fold,
    is_blank,
    shorten,
    tidy_text,
)

CONTEXT = 1  # Its segment. The question's is 0.
_BETWEEN_PASSAGES = "\n\n"
_NO_COMMA = re.compile(r"(?<=\w)\s+(?=\w)")  # As in NumPy's [0 2].


def passages_in(cell: Any, origin: str) -> list[str] | None:
    """The passages that a context's cell lists, or None if it holds one text."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        spelt = literal(cell.strip())  # As a list stands in a CSV file.
        # A text such as "[1]" is no list of passages.
        if isinstance(spelt, list) and not (spelt and _are_numbers(spelt)):
            cell = spelt
    if not isinstance(cell, list | tuple):
        return None
    if not all(isinstance(one, str) for one in cell):
        raise UsageError(
            f"The context in {origin} is {shorten(cell)}. Give one string, or a list with a string "
            "for each passage."
        )
    return list(cell)


def is_empty(cell: Any, origin: str) -> bool:
    passages = passages_in(cell, origin)
    return is_blank(cell) if passages is None else all(map(is_blank, passages))


def joined(passages: Sequence[str]) -> tuple[str, list[Span]]:
    """The context that passages make, and where each is in it. A blank one takes no room."""
    context, spans = "", []
    for passage in passages:
        passage = passage if passage.strip() else ""
        context += _BETWEEN_PASSAGES * bool(context and passage)
        spans.append(Span(CONTEXT, len(context), len(context) + len(passage)))
        context += passage
    return context, spans


def filled(passages: Sequence[Span]) -> tuple[Span, ...]:
    return tuple(span for span in passages if span.end > span.start)


def context_example(row: RawRow, columns: Columns, identifier: str) -> Example:
    origin, cells = row

    def cell(column: str | None) -> Any:
        return cells.get(column) if column else None

    def text(column: str | None, role: str) -> str:
        value = cell(column)
        value = as_text(value) if isinstance(value, float) and not is_blank(value) else value
        return "" if is_blank(value) else cell_text(value, role, origin)

    listed = passages_in(cell(columns.context), origin)
    context, passages = joined([tidy_text(one) for one in listed or ()])
    context = cell_text(cell(columns.context) if listed is None else context, "context", origin)
    answers, rationale = parse_answers(cell(columns.answers), context, origin)
    if not is_blank(evidence := cell(columns.evidence)):
        rationale = _evidence(evidence, context, passages, origin)
    return Example(
        identifier,
        text(columns.question, "question"),
        context,
        rationale=rationale,
        origin=origin,
        answers=answers,
        passages=filled(passages),
        response=tidy_text(text(columns.response, "response")) or None,
    )


def unused_answer_column(table: RawTable, columns: Columns) -> list[str]:
    """A note on a column that could hold the responses as well as the right answers."""
    used = columns.response, columns.answers
    return [
        f"The column '{name}' of {table.name} is not used. If it holds the responses to explain, "
        "name it with --response-column; if the right answers, with --answers-column."
        for name in table.header
        if fold(name) in ("answer", "responses", "output", "completion") and name not in used
    ][:1]


def _evidence(
    cell: Any, context: str, passages: Sequence[Span], origin: str
) -> tuple[Span, ...] | None:
    """From phrases of the context or, if that is a list, from its passages' numbers or flags."""
    value = literal(_NO_COMMA.sub(",", cell.strip())) if isinstance(cell, str) else cell
    numbers = list(value) if isinstance(value, list | tuple) else [value]
    if passages and _are_numbers(numbers):
        start = f"The evidence in {origin} is {shorten(cell)}"
        chosen = _chosen_passages(numbers, len(passages), start)
        return merged(filled([passages[number] for number in chosen])) if chosen else None
    spans = parse_evidence(cell, context)
    return spans and tuple(span._replace(segment=CONTEXT) for span in spans)


def _are_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(one, int | float) for one in values)


def _chosen_passages(numbers: Sequence[float], count: int, start: str) -> list[int]:
    """From the passages' own numbers, or from a flag of 0 or 1 for each."""
    could_be_flags = len(numbers) == count and set(numbers) <= {0, 1}
    could_be_numbers = len(set(numbers)) == len(numbers) and all(
        one in range(count) and not isinstance(one, bool) for one in numbers
    )
    if could_be_flags and could_be_numbers and count > 1:
        raise UsageError(
            f"{start}, which could name both passages, or be a flag for each. Write flags with "
            "true and false."
        )
    if could_be_numbers:
        return [int(one) for one in numbers]
    if could_be_flags:
        return [number for number, flag in enumerate(numbers) if flag]
    raise UsageError(
        f"{start}, and the context has {counted(count, 'passage')}. Name each once, counting from "
        '0, or give a flag for each. To quote a number, write it as in ["1987"].'
    )
