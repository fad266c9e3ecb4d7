"""`xbench explain`: one text coloured by its scores, or a whole file as JSON Lines or a page."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from xbench.cli import arguments
from xbench.cli.output import write
from xbench.errors import UsageError
from xbench.files import refuse_to_replace

if TYPE_CHECKING:
    from xbench.explanation import Explanation

_PAGE_SUFFIXES = (".html", ".htm")
_LINES_SUFFIXES = (".jsonl", ".ndjson", "")  # A device or a pipe has no suffix.
_FOR_ALL_ROWS = ("text_pair", "target", "foil", "position", "context", "response")
_COLUMNS = {
    "text": "the column of texts (default: text)",
    "text-pair": "the column of second texts (default: text_pair)",
    "id": "the column of ids (default: id, or else the row's number from 0)",
    "target": "a column with each row's target (default: target, if there is a column of foils)",
    "foil": "a column with each row's foil (default: foil)",
    "context": "the column of contexts, for generated answers (default: context)",
    "question": "the column of their questions (default: question)",
    "response": "a column with each row's response (default: response)",
    "label": "the column of labels in the file of --fit-task (default: label)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--explainer", required=True, help=arguments.EXPLAINER_HELP)
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--text", help="the text to explain, or a question")
    source("--input", metavar="FILE", help="a data file, or any other task, to explain every row")
    add("--text-pair", metavar="TEXT", help="the second text, or a question's context")
    add("--target", help="a class name or index, or the next word (default: the predicted one)")
    add("--foil", metavar="WORD", help="another next word, to explain the target against")
    add("--position", type=int, metavar="N", help="for a token classifier: the word, from 0")
    add(
        "--context",
        action="append",
        metavar="TEXT",
        help="have the model answer --text from this; repeat it to give several passages",
    )
    add("--response", metavar="TEXT", help="an answer to explain in place of the model's own")
    add("--protocol", help="how a context's sources are removed (default: standard)")
    add("--task", help="the task whose prompt and default model to use")
    add(
        "--unit", help="token, word, sentence or passage (default: token; with a context, sentence)"
    )
    add("--seed", type=int, default=0, metavar="N", help="for explainers that draw (default: 0)")
    add("--fit-task", metavar="TASK", help="the data to fit on, for an explainer such as aml")
    add("--json", action="store_true", help="print tokens, scores and logits as JSON")
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="a .jsonl or .html file (default: standard output, with --input as JSON Lines)",
    )
    arguments.add_data_dir(parser)
    add = parser.add_argument_group("the file of --input").add_argument
    add("--split", help="a workbook's sheet, or a task's split")
    for role, meaning in _COLUMNS.items():
        add(f"--{role}-column", metavar="NAME", help=meaning)
    arguments.add_model(parser)


def main(args: argparse.Namespace) -> int:
    """Exit status 1 says that some rows of a file could not be explained."""
    from xbench.models.targets.base import Query
    from xbench.runner.explain import TextExplainer
    from xbench.runner.queries import InputRows, check_query, read_rows

    options = replace(arguments.options_of(args), seeds=[args.seed])
    given = {name: getattr(args, name) for name in _FOR_ALL_ROWS if getattr(args, name) is not None}
    if len(given.get("context", ())) == 1:
        (given["context"],) = given["context"]
    for name in given:
        if getattr(args, f"{name}_column", None):
            flag = f"--{name.replace('_', '-')}"
            raise UsageError(f"{flag} is for all rows, and {flag}-column for each. Give only one.")
    if args.input is None:
        rows = InputRows(["0"], [Query(args.text)])
        check_query(Query(args.text, **given))
    else:
        rows = read_rows(args.input, options)
    queries = [replace(query, **given) for query in rows.queries]
    _check_output(args, rows.files)

    task = args.task
    if task is None and rows.is_task:
        task = args.input
    else:
        options = replace(options, split=None)  # It is the input's, and not the task's.
    stdout = sys.stdout
    with redirect_stdout(sys.stderr):  # A user's explainer may print.
        with_contexts = any(query.context is not None for query in queries)
        explainer = TextExplainer(args.explainer, task, options, with_contexts)
        _check_output(args, explainer.files)
        results: Iterable[Explanation]
        if args.input is None:
            results = [explainer.one(queries[0])]
        else:
            results = explainer.many(queries, lambda index: f"with the id {rows.ids[index]}")
        as_page = args.output is not None and args.output.suffix.casefold() in _PAGE_SUFFIXES
        parts, failed = [], 0
        for result, row_id in zip(results, rows.ids, strict=True):
            failed += result.error is not None
            if args.output is not None:
                parts.append(result.to_html(key=False) if as_page else _line(row_id, result))
                continue
            with redirect_stdout(stdout):
                if args.input is None:
                    _show(result, args.json)
                else:
                    write(_line(row_id, result))
    if args.output is not None:
        text = (
            _page(explainer.description, rows.ids, parts, failed) if as_page else "\n".join(parts)
        )
        write(text, args.output, [*rows.files, *explainer.files])
    return int(failed > 0)


def _check_output(args: argparse.Namespace, read: Iterable[Path]) -> None:
    """Refuse before the work what would otherwise fail after it."""
    path = args.output
    if path is None:
        return
    refuse_to_replace(path, read)
    nearest = next(one for one in (path, *path.absolute().parents) if os.path.exists(one))
    if os.path.isdir(nearest) == (nearest == path) or not os.access(nearest, os.W_OK):
        raise UsageError(f"Cannot write a file at {path}. Choose another path.")
    if path.suffix.casefold() not in (*_PAGE_SUFFIXES, *_LINES_SUFFIXES):
        raise UsageError(
            f"Cannot tell what to write to {path}. End its name with .jsonl for JSON Lines, or "
            "with .html for a page."
        )
    if args.json and path.suffix.casefold() in _PAGE_SUFFIXES:
        raise UsageError(f"--json asks for JSON, and {path} for a page. Give only one.")


def _line(name: str | None, explanation: Explanation) -> str:
    return json.dumps({"id": name, **explanation.to_dict()})


def _page(title: str, ids: list[str | None], bodies: list[str], failed: int) -> str:
    from xbench.highlighting import html_page

    notes = [f"{failed:,} of {len(ids):,} rows could not be explained."] if failed else []
    headings = ("No id" if name is None else f"Id {name}" for name in ids)
    return html_page(title, notes, zip(headings, bodies, strict=True))


def _show(explanation: Explanation, as_json: bool) -> None:
    from rich.console import Console

    console = Console()
    if as_json:
        write(json.dumps(explanation.to_dict()))
    elif console.color_system and not console.no_color:
        console.print(explanation)
    else:
        write(str(explanation))
