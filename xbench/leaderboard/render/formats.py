"""Markdown, LaTeX, CSV and JSON. Each escapes users' names, so that none is read as markup."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from xbench.leaderboard.render.tables import Table, TableEntry
from xbench.leaderboard.render.terminal import one_line, terminal

# An underscore inside a word is not emphasis, and metric names read better without a backslash.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Opens a group that is scaled down if it is wider than the line. graphicx comes with any LaTeX.
SHRINK_TO_LINE = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After `\\`, a bracket or a star would be read as its argument.
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "→": r"$\rightarrow$",
        "·": r"$\cdot$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "§": r"\S{}",
        "–": "--",
    }
)
# A score with its interval is as wide as three plain columns. A table wider than this continues in
# a second tabular, or its type would be too small to read.
_LATEX_WIDTH = 10


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def markdown(tables: Sequence[Table]) -> str:
    return "\n\n".join(_markdown_table(table) for table in tables)


def _markdown_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(entry: TableEntry) -> str:
        text = markdown_text(entry.text)
        parts = f"**{text}**" if entry.unbeaten else text, entry.interval, entry.standing
        return " ".join(filter(None, parts))

    def items(sentences: list[str]) -> str:
        return "\n".join(f"- {markdown_text(sentence)}" for sentence in sentences)

    headings = (f"{h.text} ({h.detail})" if h.detail else h.text for h in table.headings)
    grid = [
        line(map(markdown_text, headings)),
        line("---" for _ in table.headings),
        *(line(map(cell, row)) for row in table.rows),
    ]
    title = f"### {markdown_text(table.title)}"
    return "\n\n".join(
        filter(None, [title, items(table.lead), "\n".join(grid), items(table.notes)])
    )


def latex(tables: Sequence[Table]) -> str:
    preamble = "% Needs \\usepackage{booktabs,graphicx}\n"
    return preamble + "\n\n".join(_latex_table(table) for table in tables)


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-\0", one_line(text)).translate(_LATEX).replace("\0", "{}")


def _latex_table(table: Table) -> str:
    blocks, used = [[0]], 0
    for index in range(1, len(table.headings)):
        width = 3 if any(row[index].interval for row in table.rows) else 1
        if used + width > _LATEX_WIDTH:
            blocks, used = [*blocks, [0]], 0
        blocks[-1].append(index)
        used += width
    caption = " ".join(f"{sentence.rstrip('.')}." for sentence in [table.title, *table.lead])
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize",
        rf"\caption{{{latex_text(caption)}}}",
        *(line for block in blocks for line in _tabular(table, block)),
        *(rf"{{\raggedright {latex_text(note)}\par}}" for note in table.notes),
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _tabular(table: Table, columns: list[int]) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    headings = [table.headings[index] for index in columns]
    details = [latex_text(heading.detail) for heading in headings]
    return [
        SHRINK_TO_LINE,
        rf"\begin{{tabular}}{{{'l' * len(columns)}}}",
        r"\toprule",
        line(latex_text(heading.text) for heading in headings),
        *([line(details)] if any(details) else []),
        r"\midrule",
        *(line(latex_entry(row[index]) for index in columns) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}\par\smallskip",
    ]


def latex_numbers(text: str) -> str:
    # The look-behind spares the dash of a range, which is now two hyphens.
    return re.sub(r"(?<!-)-(?=\d)", "$-$", latex_text(text))


def latex_entry(entry: TableEntry) -> str:
    text = latex_text(entry.text) if entry.value is None else latex_numbers(entry.text)
    small = latex_numbers(f"{entry.interval} {entry.standing}".strip())
    text = rf"\textbf{{{text}}}" if entry.unbeaten else text
    return rf"{text} {{\scriptsize {small}}}" if small else text


def as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows(rows[:1])
    writer.writerows([_csv_field(value) for value in row.values()] for row in rows)
    return output.getvalue().removesuffix("\n")


def _csv_field(value: Any) -> Any:
    if isinstance(value, list):
        value = "; ".join(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet runs what starts like a formula, and in some locales starts a cell at `;`.
    return re.sub(r'(^|;)(?=[\s"]*[=+\-@])', r"\1'", one_line(value))


def as_json(content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False)


# By the name that --format takes.
TABLE_FORMATS: dict[str, Callable[[Sequence[Table]], str]] = {
    "table": terminal,
    "md": markdown,
    "latex": latex,
}
ROW_FORMATS: dict[str, Callable[[Any], str]] = {"csv": as_csv, "json": as_json}
