"""From a table's rows to examples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xbench.errors import UsageError, counted
from xbench.identity.hashing import content_key
from xbench.tasks.answers import parse_answers
from xbench.tasks.contexts import context_example, is_empty, unused_answer_column
from xbench.tasks.entities import entity_examples, tagged_columns
from xbench.tasks.example import Example, Span
from xbench.tasks.labels import NO_LABEL, NO_WORD, UNLABELLED, LabelScheme, label_lists
from xbench.tasks.rationales import parse_evidence, parse_rationale
from xbench.tasks.table import (
    Columns,
    RawRow,
    RawTable,
    cell_text,
    fold,
    is_blank,
    label_name,
    missing_column,
    tidy_id,
    tidy_start,
    tidy_text,
)
from xbench.tasks.task import Task, check_unique_ids, examples_key


def task_from_table(
    name: str,
    split: str,
    table: RawTable,
    columns: Columns,
    classes: LabelScheme | None = None,
    verbatim: bool = False,
) -> Task:
    """Make an example of each row. `verbatim` keeps the texts as they are, without tidying."""
    if not table.rows:
        raise UsageError(f"{table.name} has no rows of data. Add at least one text.")
    if columns.for_header(table.header).context:
        return _context_task(name, split, table, table.find(columns), verbatim)
    if not columns.label and (tagged := tagged_columns(table)):
        return _entity_task(name, split, table, columns, _scheme(classes, table, tagged[1]), tagged)
    kind, columns = _kind_and_columns(table, columns)
    classes = _scheme(classes, table, columns.label)
    notes = [*table.notes, *(_unused_label_column(table, columns) if kind == "classifier" else ())]

    cells = [own.get(columns.label) if columns.label else None for _, own in table.rows]
    if lists := label_lists(cells):
        kind, rows = "multi-label", zip(table.rows, lists, strict=True)
        labelled = [(r, None if own is None else classes.of_list(own, r[0])) for r, own in rows]
    else:
        labelled = [(r, classes.of_cell(c, r[0])) for r, c in zip(table.rows, cells, strict=True)]
    # Where no classes are declared, -1 may well be the user's name for "negative".
    if classes.names and UNLABELLED not in classes.names:
        kept = [(row, label) for row, label in labelled if label != UNLABELLED]
        if not kept:
            notes.append(f"{table.name} has no labels, so accuracy is undefined.")
        elif dropped := len(labelled) - len(kept):
            notes.append(f"Skipped {counted(dropped, 'unlabelled row')} (-1) of {table.name}.")
        labelled = kept or [(row, None) for row in table.rows]

    examples, empty = [], []
    for number, (row, label) in enumerate(labelled):
        if is_blank(row[1].get(columns.text_name)):
            empty.append(row[0])
        else:
            example = _example(row, columns, number, label)
            examples.append(example if verbatim else _tidied(example))
    if not examples:
        raise UsageError(
            f"Every text in the column '{columns.text}' of {table.name} is empty. "
            "Fill it, or name another column with --text-column."
        )
    if empty:
        notes.append(f"Skipped {counted(len(empty), 'empty text')}, first in {empty[0]}.")
    if 0 < (bare := sum(e.label is None for e in examples)) < len(examples):
        first = next(e.origin for e in examples if e.label is None)
        notes.append(f"Kept {counted(bare, 'text')} without a label, first in {first}.")
    if unsure := [e for e in examples if e.label in NO_LABEL and not classes.names]:
        notes.append(
            f"The label '{unsure[0].label}' of {counted(len(unsure), 'text')}, first in "
            f"{unsure[0].origin}, counts as missing unless the model has a class of that name."
        )
    check_unique_ids(examples)
    if columns.text_pair:
        examples = _grouped(examples, by_context=kind == "span")
    if columns.evidence or columns.answers:
        notes += _not_found(examples, "answer" if columns.answers else "evidence")
    key = examples_key(examples)
    return Task(name, split, tuple(examples), key, classes.names, notes=tuple(notes), kind=kind)


def _not_found(examples: Sequence[Example], what: str) -> list[str]:
    if not (lost := [example.origin for example in examples if example.rationale == ()]):
        return []
    return [f"The {what} of {counted(len(lost), 'row')} is not in the text, first in {lost[0]}."]


def _context_task(name: str, split: str, table: RawTable, columns: Columns, verbatim: bool) -> Task:
    examples, empty, notes = [], [], list(table.notes)
    for number, (origin, cells) in enumerate(table.rows):
        if is_empty(cells.get(columns.text_name), origin):
            empty.append(origin)
            continue
        identifier = _id(cells.get(columns.id), origin) if columns.id else str(number)
        example = context_example((origin, cells), columns, identifier)
        examples.append(example if verbatim else _tidied(example))
    if not examples:
        raise UsageError(
            f"Every context in the column '{columns.context}' of {table.name} is empty. "
            "Fill it, or name another column with --context-column."
        )
    if empty:
        notes.append(f"Skipped {counted(len(empty), 'empty context')}, first in {empty[0]}.")
    notes += _not_found(examples, "evidence" if columns.evidence else "answer")
    notes += unused_answer_column(table, columns)
    unasked = [example.origin for example in examples if not example.text.strip()]
    if 0 < len(unasked) < len(examples):
        notes.append(
            f"The question is empty in {counted(len(unasked), 'row')}, first in {unasked[0]}."
        )
    silent = [example.origin for example in examples if example.response is None]
    if columns.response and silent:
        rows = counted(len(silent), "row")
        notes.append(f"The model writes the missing response of {rows}, first in {silent[0]}.")
    check_unique_ids(examples)
    examples = _grouped(examples, by_context=True)
    key = examples_key(examples)
    return Task(name, split, tuple(examples), key, notes=tuple(notes), kind="generation")


def _scheme(given: LabelScheme | None, table: RawTable, column: str | None) -> LabelScheme:
    declared = tuple(map(label_name, table.classes.get(column or "", ())))
    given = given or LabelScheme()
    return replace(given, names=given.names or declared, declared=declared)


def _entity_task(
    name: str,
    split: str,
    table: RawTable,
    columns: Columns,
    classes: LabelScheme,
    tagged: tuple[str, str],
) -> Task:
    has_text = columns.text or "text" in map(fold, table.header)
    found = table.find(columns if has_text else replace(columns, text=tagged[0]))
    examples: list[Example] = []
    for number, (origin, cells) in enumerate(table.rows):
        sentence = _id(cells.get(found.id), origin) if found.id else str(number)
        text = cells.get(found.text_name) if has_text else None
        words, tags = (cells.get(column) for column in tagged)
        examples += entity_examples(origin, sentence, text, words, tags, classes)
    if not examples:
        raise UsageError(f"No word of {table.name} has another tag than O. Add some entities.")
    check_unique_ids(examples)
    key = examples_key(examples)
    return Task(name, split, tuple(examples), key, classes.names, notes=table.notes, kind="token")


def _kind_and_columns(table: RawTable, named: Columns) -> tuple[str, Columns]:
    """The kind of task and its columns. A lone `target` or `answers` counts only if named."""
    found = table.find(named)
    plain = replace(found, target=None, foil=None, evidence=None, answers=None)
    has_evidence = found.evidence and not found.label
    if named.target or found.foil or (found.target and has_evidence):
        if not found.target:
            raise missing_column(table.name, "target", "target", table.header)
        return "next-token", replace(found, label=None, answers=None)
    if named.answers or (found.answers and found.text_pair and not found.label):
        if not found.text_pair:
            raise missing_column(table.name, "text_pair", "text_pair", table.header)
        return "span", replace(plain, label=None, answers=found.answers)
    several = next((column for column in table.header if fold(column) == "labels"), "")
    if named.label is None and not found.label:
        listed = label_lists([cells.get(several) for _, cells in table.rows])
        plain = replace(plain, label=several if listed else None)
    return "classifier", plain


def _example(row: RawRow, columns: Columns, number: int, label: str | None) -> Example:
    origin, cells = row
    text = cell_text(cells[columns.text_name], "text", origin)
    pair = None
    if columns.text_pair and not is_blank(cells.get(columns.text_pair)):
        pair = cell_text(cells[columns.text_pair], "text pair", origin)
    rationale = None
    if columns.rationale:
        rationale = parse_rationale(cells.get(columns.rationale), text, pair, origin)
    identifier = _id(cells.get(columns.id), origin) if columns.id else str(number)
    example = Example(identifier, text, pair, label, rationale, origin=origin)
    if columns.target:
        return _with_contrast(example, cells, columns)
    if columns.answers and pair is not None:
        answers, spans = parse_answers(cells.get(columns.answers), pair, origin)
        return replace(example, answers=answers, rationale=rationale or spans)
    return example


def _with_contrast(example: Example, cells: Mapping[str, Any], columns: Columns) -> Example:
    def word(column: str | None, role: str) -> str | None:
        cell = cells.get(column or "")
        return None if is_blank(cell) else tidy_text(cell_text(cell, role, example.origin))

    target = word(columns.target, "target")
    if target is None:
        raise UsageError(f"The target in {example.origin} is empty. Give the next word.")
    if columns.evidence:
        evidence = parse_evidence(cells.get(columns.evidence), example.text)
        example = replace(example, rationale=evidence)
    foil = word(columns.foil, "foil")
    return replace(example, target=target, foil=None if foil in NO_WORD else foil)


def _id(cell: Any, origin: str) -> str:
    if is_blank(cell):
        raise UsageError(f"The id in {origin} is empty. Give every row an id, or none of them.")
    return tidy_id(cell_text(cell, "id", origin))


def _tidied(example: Example) -> Example:
    """Undo what saving does to a text (spaces, line ends, split accents); its spans follow."""
    example = replace(example, answers=tuple(tidy_start(answer) for answer in example.answers))
    old = [example.text, example.text_pair or ""]
    new = [tidy_text(text) for text in old]
    if new == old:
        return example

    def moved(segment: int, offset: int) -> int:
        return min(len(tidy_start(old[segment][:offset])), len(new[segment]))

    rationale = example.rationale and tuple(
        Span(segment, moved(segment, start), moved(segment, end))
        for segment, start, end in example.rationale
    )
    return replace(example, text=new[0], text_pair=new[1] or None, rationale=rationale)


def _grouped(examples: Sequence[Example], by_context: bool) -> list[Example]:
    """Group pairs by premise or context, under a hash so that published results hold no text."""
    paired = next((e for e in examples if e.text_pair is not None), None)
    if paired is None:
        return list(examples)
    for example in examples:
        if example.text_pair is None:
            raise UsageError(
                f"The text pair in {example.origin} is empty, but {paired.origin} has one. "
                "Fill it in, or remove the row."
            )
    sources = [str(e.text_pair if by_context else e.text).strip() for e in examples]
    return [replace(e, group=content_key(s)) for e, s in zip(examples, sources, strict=True)]


def _unused_label_column(table: RawTable, columns: Columns) -> list[str]:
    """A note on a column that seems to hold the labels under a name that is not looked for."""
    if columns.label:
        return []
    if columns.text_pair and "answer" in map(fold, table.header):
        return [
            f"The column 'answer' of {table.name} is not used. If it holds answers, "
            "name it with --answers-column."
        ]
    usual = ("labels", "class", "category", "sentiment", "target", "gold", "gold_label", "y")
    return [
        f"The column '{name}' of {table.name} is not used. If it holds the labels, "
        "name it with --label-column"
        + ("; if next words, with --target-column." if name.strip().casefold() == "target" else ".")
        for name in table.header
        if name.strip().casefold() in usual
    ][:1]
