"""Tables for a terminal or a pipe: plain text, with wide tables continued in blocks."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from xbench.console import printable
from xbench.leaderboard.render.tables import Heading, Table, TableEntry

PIPED_WIDTH = 100
GAP = "  "


def one_line(text: str) -> str:
    """A name that can neither move the cursor nor start a line of its own."""
    return " ".join(printable(text).replace("\t", " ").splitlines())


def terminal(tables: Sequence[Table], width: int | None = None) -> str:
    # A fixed width makes redirected output the same wherever it is produced.
    width = width or (shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPED_WIDTH)
    return "\n\n".join(_table(table, width) for table in tables)


def _table(table: Table, width: int) -> str:
    names, *columns = (
        _column(heading, [row[index] for row in table.rows], flush_left=index == 0)
        for index, heading in enumerate(table.headings)
    )
    blocks = [names]
    for column in columns:
        if blocks[-1] is not names and cell_len(blocks[-1][0] + GAP + column[0]) > width:
            blocks.append(names)
        blocks[-1] = [left + GAP + right for left, right in zip(blocks[-1], column, strict=True)]
    parts = [
        _wrapped([table.title, *table.lead], width),
        *("\n".join(filter(None, map(str.rstrip, block))) for block in blocks if table.rows),
        _wrapped(table.notes, width),
    ]
    return "\n\n".join(filter(None, parts))


def _column(heading: Heading, entries: list[TableEntry], flush_left: bool) -> list[str]:
    """Lines of equal width, in which means, intervals and ranks each line up."""
    fields = [
        _padded([one_line(entry.text) for entry in entries], flush_left),
        _padded([entry.interval for entry in entries], flush_left=True),
        _padded([entry.standing for entry in entries], flush_left=True),
    ]
    body = [" ".join(filter(None, parts)) for parts in zip(*fields, strict=True)]
    head = [one_line(heading.text), one_line(heading.detail)]
    lines = _padded([*head, *body], flush_left or bool(heading.metric))
    return [*lines[:2], "─" * cell_len(lines[0]), *lines[2:]]


def _padded(texts: list[str], flush_left: bool) -> list[str]:
    width = max(map(cell_len, texts), default=0)
    spaces = [" " * (width - cell_len(text)) for text in texts]
    return [t + s if flush_left else s + t for t, s in zip(texts, spaces, strict=True)]


def _wrapped(sentences: Sequence[str], width: int) -> str:
    # textwrap would count a wide character, such as a Chinese one, as one column.
    console = Console(width=width)
    wrapped = (Text(one_line(one)).wrap(console, width - len(GAP)) for one in sentences)
    return "\n".join(f"\n{GAP}".join(line.plain.rstrip() for line in lines) for lines in wrapped)
