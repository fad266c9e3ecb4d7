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
from xbench.leaderboard.names import CONTROL, FLOOR, data_title
from xbench.leaderboard.render.credits import Credits
from xbench.leaderboard.render.formats import SHRINK_TO_LINE, latex_numbers, latex_text
from xbench.leaderboard.render.sentences import joined, reason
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
from xbench.leaderboard.verdicts.audit import BoardAudit
from xbench.leaderboard.verdicts.review import Review

# More would have to be set in type that is too small to read.
MAX_COLUMNS = 12


@dataclass(frozen=True)
class _PaperColumn:
    """One metric on one board. It says what the board's own table says."""

    board: Board
    heading: Heading
    entries: dict[str, TableEntry]  # By explainer, like the next.
    signs: dict[str, str]
    has_warning: bool


def paper_table(review: Review, credits: Credits, label: str) -> str:
    tables = {found: board_table(found.audit) for found in review.recommendations()}
    columns = [
        one for found, table in tables.items() for one in _columns(review, found.audit, table)
    ]
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise UsageError(
            f"A paper's table holds 1 to {MAX_COLUMNS} columns of explainers' scores, and these "
            f"results make {len(columns)}. Choose some with --task, --metric or --model."
        )
    boards = [*dict.fromkeys(column.board for column in columns)]
    label = re.sub("[^A-Za-z0-9]+", "-", label)
    # What the usual tables say below themselves, the author gets as comments.
    notes = (
        f"{found.audit.board.task}: {note}"
        for found, table in tables.items()
        for note in (reason(found), *table.notes)
    )
    lines = [
        r"% Needs \usepackage{booktabs,graphicx,url}",
        *(f"% {one_line(note)}" for note in notes),
        r"\begin{table*}",
        r"\centering\small",
        # Under natbib a bare \cite runs the authors into the name before it.
        r"\providecommand{\citep}{\cite}",
        SHRINK_TO_LINE,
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


def _columns(review: Review, audit: BoardAudit, table: Table) -> Iterator[_PaperColumn]:
    board = audit.board
    for index, heading in enumerate(table.headings):
        if metric := heading.metric:
            entries = dict(zip(board.explainers, (row[index] for row in table.rows), strict=True))
            signs = _signs(review, board, metric)
            yield _PaperColumn(board, heading, entries, signs, bool(audit.metrics[metric].flags))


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
    name = metric.partition(r"~\citep")[0]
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
    yield from _settings([*dict.fromkeys(column.board for column in columns)], credits)
    yield from map(latex_text, _bold(columns))
    if review.against:
        yield (
            "$+$ and $-$ mark scores that are better or worse than "
            f"{credits.explainer(review.against)}, by two-sided paired tests at {ALPHA:g}, with "
            "Holm's correction over a column's comparisons with it."
        )
    for mark, meaning in MARK_MEANINGS.items():
        if any(mark in entry.marks for one in columns for entry in one.entries.values()):
            yield latex_text(f"{mark} {meaning}")


def _settings(boards: list[Board], credits: Credits) -> Iterator[str]:
    """One sentence for the boards of each model and protocol."""
    places: dict[tuple[str, str], list[str]] = {}
    for board in boards:
        data = _letter(board, boards) + data_title(board.task, board.shown_split)
        places.setdefault((board.model, board.protocol), []).append(data + _own_scores(board))
    for (model, protocol), own in places.items():
        where = latex_text(f"The model is {model} on {joined(own)}")
        yield f"{where}, under xbench's protocol {credits.protocol(protocol)}."


def _own_scores(board: Board) -> str:
    """Such as its accuracy, without which a changed model cannot be judged."""
    scores = [
        f"{metric} {number(mean)} on {column.fullest.n}"
        for metric, column in board.columns.items()
        if column.is_apart
        and column.higher_is_better is not None
        and (mean := column.fullest.mean) is not None
    ]
    return f" with {', '.join(scores)} examples" if scores else ""


def _bold(columns: list[_PaperColumn]) -> Iterator[str]:
    """The rule, with only those clauses that this table gives a meaning."""
    bold = [one for one in columns if any(entry.unbeaten for entry in one.entries.values())]
    if not bold:
        yield "No score is clearly the best, so none is bold."
        return
    roles = {role for one in bold for role in one.board.roles.values()}
    hurdles = ["the floor"] * (FLOOR in roles) + ["the controls"] * (CONTROL in roles)
    yield (
        "Bold marks the best means, for as long as no other method beats them and they beat "
        f"{joined(hurdles) or 'some other row'}, by paired tests at {ALPHA:g} with Holm's "
        "correction over all pairs of a column. It does not say that they beat every plain score."
    )
    if tasks := [one.board.task for one in bold if not one.board.with_role(FLOOR)]:
        where = joined([*dict.fromkeys(tasks)])
        yield f"No floor is shown for {where}, so a bold score there may be no better than chance."
    if any(one.board.columns[one.heading.metric].tuned_on_test for one in bold):
        yield "Methods that were tuned on the scored examples do not compete."
    if any(one.has_warning for one in columns):
        yield "A column with a warning in its heading has no bold score."
