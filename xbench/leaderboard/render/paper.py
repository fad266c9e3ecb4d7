"""`--layout paper`: one LaTeX table, with the explainers as rows and the tasks side by side."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np

from xbench.errors import UsageError
from xbench.leaderboard.board import Board
from xbench.leaderboard.names import data_title
from xbench.leaderboard.render.credits import Credits
from xbench.leaderboard.render.formats import latex_numbers, latex_text
from xbench.leaderboard.render.tables import (
    ABSENT,
    ARROWS,
    MARK_MEANINGS,
    Heading,
    Table,
    TableEntry,
    board_table,
    caveats,
    number,
)
from xbench.leaderboard.render.terminal import one_line
from xbench.leaderboard.statistics.bootstrap import holm
from xbench.leaderboard.statistics.ranking import ALPHA
from xbench.leaderboard.verdicts.review import Review

# More would have to be set in type that is too small to read.
MAX_COLUMNS = 12
_BOLD = (
    "A score is bold if no other method beats it, and if it beats the floor, the controls and at "
    f"least one other row, by paired tests with Holm's correction at {ALPHA:g}. Methods that "
    "were tuned on the scored examples do not compete, and a flagged column has no bold score."
)


@dataclass(frozen=True)
class _PaperColumn:
    """One metric on one board. It says what the board's own table says."""

    board: Board
    heading: Heading
    entries: dict[str, TableEntry]  # By explainer, like the next.
    signs: dict[str, str]


def paper_table(review: Review, credits: Credits, label: str) -> str:
    tables = {audit.board: board_table(audit) for audit in review.audits}
    columns = [one for board, table in tables.items() for one in _columns(review, board, table)]
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise UsageError(
            f"A paper's table holds 1 to {MAX_COLUMNS} columns of explainers' scores, and these "
            f"results make {len(columns)}. Choose some with --task, --metric or --model."
        )
    boards = [*dict.fromkeys(column.board for column in columns)]
    label = re.sub("[^A-Za-z0-9]+", "-", label)
    # What the usual tables say below themselves, the author gets as comments.
    notes = (f"{board.task}: {note}" for board, table in tables.items() for note in table.notes)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        *(f"% {one_line(note)}" for note in notes),
        r"\begin{table*}",
        r"\centering\small",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
        r"\toprule",
        *_head(boards, columns, credits),
        *_body(review, columns, credits),
        r"\bottomrule",
        r"\end{tabular}}",
        # Without a short form, a citation would also be moved to the list of tables.
        rf"\caption[Scores of explainers]{{{' '.join(_caption(review, columns, credits))}}}",
        rf"\label{{tab:{label}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _columns(review: Review, board: Board, table: Table) -> Iterator[_PaperColumn]:
    for index, heading in enumerate(table.headings):
        if heading.metric:
            entries = dict(zip(board.explainers, (row[index] for row in table.rows), strict=True))
            yield _PaperColumn(board, heading, entries, _signs(review, board, heading.metric))


def _signs(review: Review, board: Board, metric: str) -> dict[str, str]:
    """+ or - for each explainer that is significantly better or worse than `against`."""
    higher_is_better = board.columns[metric].higher_is_better
    found = review.differences[board].get(metric, {}) if higher_is_better is not None else {}
    gaps = {name: gap for name, (gap, _) in found.items() if name != review.against}
    significant = holm(np.array([gap.p_value for gap in gaps.values()]), ALPHA)
    return {
        name: "+" if (gaps[name].value > 0) == higher_is_better else "-"
        for name in itertools.compress(gaps, significant)
    }


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _head(boards: list[Board], columns: list[_PaperColumn], credits: Credits) -> Iterator[str]:
    widths = [sum(column.board is board for column in columns) for board in boards]
    spans = (
        rf"\multicolumn{{{width}}}{{c}}{{{_letter(board, boards)}{credits.task(board.task)}}}"
        for width, board in zip(widths, boards, strict=True)
    )
    yield _line(["", *spans])
    ends = zip(widths, itertools.accumulate(widths), strict=True)
    yield "".join(rf"\cmidrule(lr){{{end - width + 2}-{end + 1}}}" for width, end in ends)
    names = (
        _shortened(credits.metric(one.heading.metric))
        + latex_text(ARROWS[one.board.columns[one.heading.metric].higher_is_better])
        for one in columns
    )
    yield _line(["Explainer", *names])
    yield _line(["", *(rf"{{\scriptsize {latex_text(one.heading.detail)}}}" for one in columns)])


def _letter(board: Board, boards: list[Board]) -> str:
    """Where a task has several boards, it leads from the heading to the caption."""
    has_repeats = len({one.task for one in boards}) < len(boards)
    return f"({ascii_lowercase[boards.index(board)]}) " * has_repeats


def _shortened(metric: str) -> str:
    """For a heading. The caption has the whole name and the citation."""
    name = metric.partition(r"~\cite")[0]
    return re.sub("(?i)(comp)rehensiveness|(suff)iciency", r"\1\2.", name)


def _body(review: Review, columns: list[_PaperColumn], credits: Credits) -> Iterator[str]:
    """The methods, and below a rule the floor, the controls and the ceiling."""
    roles = {name: role for board in review.boards for name, role in board.roles.items()}
    names = [*dict.fromkeys(name for column in columns for name in column.entries)]
    for has_role in (False, True):
        own = [name for name in names if (name in roles) == has_role]
        yield from [r"\midrule"] * bool(own)
        for name in own:
            flags = [flag for audit in review.audits for flag in caveats(audit, name)]
            labels = ", ".join(dict.fromkeys(filter(None, [roles.get(name), *flags])))
            shown = credits.explainer(name) + f" ({labels})" * bool(labels)
            yield _line([shown, *(_cell(column, name) for column in columns)])


def _cell(column: _PaperColumn, name: str) -> str:
    entry = column.entries.get(name, TableEntry(ABSENT))
    text = latex_numbers(entry.text)
    text = rf"\textbf{{{text}}}" if entry.unbeaten else text
    sign = f"${column.signs[name]}$" if name in column.signs else ""
    if marks := sign + latex_text(entry.marks):
        text += rf"\rlap{{\textsuperscript{{{marks}}}}}"
    bounds = rf"\\[-2pt]{{\scriptsize {latex_numbers(entry.interval)}}}" * bool(entry.interval)
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{text}{bounds}\end{{tabular}}"


def _caption(review: Review, columns: list[_PaperColumn], credits: Credits) -> Iterator[str]:
    metrics = dict.fromkeys(credits.metric(column.heading.metric) for column in columns)
    yield rf"{', '.join(metrics)}: means, with 95\% intervals over examples."
    boards = [*dict.fromkeys(column.board for column in columns)]
    for board in boards:
        data = data_title(board.task, board.shown_split)
        where = latex_text(f"On {data}, the model is {board.model}")
        yield (
            f"{_letter(board, boards)}{where}{_own_scores(board)}, under the protocol "
            f"{credits.protocol(board.protocol)}."
        )
    entries = [entry for column in columns for entry in column.entries.values()]
    yield latex_text(
        _BOLD
        if any(e.unbeaten for e in entries)
        else "No score is clearly the best, so none is bold."
    )
    if review.against:
        yield (
            "$+$ and $-$ mark scores that are better or worse than "
            f"{credits.explainer(review.against)}, by a two-sided paired test with Holm's "
            f"correction within each column at {ALPHA:g}."
        )
    for mark, meaning in MARK_MEANINGS.items():
        if any(mark in entry.marks for entry in entries):
            yield latex_text(f"{mark} {meaning}")


def _own_scores(board: Board) -> str:
    """Such as its accuracy, without which a changed model cannot be judged."""
    means = {
        metric: column.fullest.mean
        for metric, column in board.columns.items()
        if column.is_apart and column.higher_is_better is not None
    }
    scores = [f"{name} {number(mean)}" for name, mean in means.items() if mean is not None]
    return latex_text(f" ({', '.join(scores)})") if scores else ""
