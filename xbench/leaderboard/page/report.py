"""Puts the page together: the overall answer, and then the tables from the fullest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xbench.files import write_output
from xbench.leaderboard.board import Board
from xbench.leaderboard.current import data_files
from xbench.leaderboard.names import covers, in_reading_order
from xbench.leaderboard.page.definitions import Definitions, about_task
from xbench.leaderboard.page.sections import (
    CSV_COLUMNS,
    ReportSection,
    StoredAttributions,
    csv_lines,
)
from xbench.leaderboard.page.views import ALL_METRICS, paired_differences, table_under, views_of
from xbench.leaderboard.render.answer import OverallAnswer, overall_answer
from xbench.leaderboard.render.credits import users_credits
from xbench.leaderboard.render.drawing import Palette
from xbench.leaderboard.render.html import TEMPLATES
from xbench.leaderboard.render.plots import board_plots
from xbench.leaderboard.render.rows import board_rows
from xbench.leaderboard.render.summary import board_tables, summaries
from xbench.leaderboard.render.tables import Table
from xbench.leaderboard.verdicts.overview import fullest_first, group_of
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.review import Review


@dataclass(frozen=True)
class Limit:
    """Something that a reader must know before citing the results."""

    text: str
    # The tables that it limits, by their task or by a metric that they have. Neither is all.
    task: str | None = None
    metric: str | None = None

    def bears_on(self, board: Board) -> bool:
        return covers(self.task, board.task) if self.task else self.metric in board.columns


def report(
    review: Review, folders: Sequence[Path], notes: Sequence[str], limits: Sequence[Limit] = ()
) -> str:
    page, boards = _Page(review, folders, limits), review.boards
    filters = {
        name: sorted({getattr(board, name) for board in boards})
        for name in ("task", "model", "protocol")
    }
    shown = (name for b in boards for name, column in b.columns.items() if not column.is_apart)
    return TEMPLATES.get_template("report.html").render(
        answers=page.answers(),
        limits=[one.text for one in limits if not (one.task or one.metric)],
        filters=filters | {"metric": in_reading_order(shown)},
        sections=[*page.sections(), *map(page.plain_section, summaries(review))],
        definitions=page.definitions,
        csv_header=",".join(CSV_COLUMNS),
        notes=notes,
    )


class _Page:
    def __init__(self, review: Review, folders: Sequence[Path], limits: Sequence[Limit]) -> None:
        self._review, self._folders, self._limits = review, folders, limits
        self._palette, self._tables = Palette(review.boards), board_tables(review)
        self.definitions = Definitions(users_credits(folders))
        ranked = in_reading_order(metric for audit in review.audits for metric in audit.contests)
        views = {ALL_METRICS: review.recommendations()}
        views |= {metric: review.recommendations(metric) for metric in ranked}
        # By view, and then by board.
        self._found = {view: {one.audit.board: one for one in own} for view, own in views.items()}

    def answers(self) -> dict[str, OverallAnswer]:
        """By view."""
        found = {v: overall_answer(self._review, [*own.values()]) for v, own in self._found.items()}
        return {view: answer for view, answer in found.items() if answer}

    def sections(self) -> Iterator[ReportSection]:
        boards = fullest_first(self._review.boards)
        groups = {board: group_of(board, boards) for board in boards}
        for board in (board for board in boards if groups[board] is None):
            subsets = [self._section(one, plots=False) for one in boards if groups[one] is board]
            own = self._section(board)
            yield replace(own, parts=[*own.parts, *subsets])

    def plain_section(self, table: Table) -> ReportSection:
        sentences = dict.fromkeys(table.lead), dict.fromkeys(table.notes)
        return ReportSection(table, *sentences, self.definitions.of(table))

    def _section(self, board: Board, plots: bool = True) -> ReportSection:
        (table, *differences), default = self._tables[board], self._found[ALL_METRICS][board]
        tables = {ALL_METRICS: table} | {
            metric: table_under(self._review, self._under(metric, default))
            for metric in default.audit.metrics
        }
        stored = StoredAttributions(board, self._folders)
        drawn = (
            board_plots(default.audit, stored.agreements(), self._palette, every_metric=True)
            if plots
            else []
        )
        # Until a metric is chosen, the plots are those of the first.
        views = {plot.metric: [plot.metric] for plot in drawn if plot.metric}
        next(iter(views.values()), []).append(ALL_METRICS)
        return ReportSection(
            table,
            lead=views_of({view: own.lead for view, own in tables.items()}),
            notes=views_of({view: own.notes for view, own in tables.items()}),
            definitions=self.definitions.of(table),
            about=about_task(board.task),
            limits=[one.text for one in self._limits if one.bears_on(board)],
            plots=[(plot, views.get(plot.metric)) for plot in drawn],
            examples=stored.heatmaps(),
            data={
                "metric": default.metric,
                "differences": paired_differences(default.audit),
                "csv": csv_lines([*board_rows(default, None)]),
            },
            parts=[*map(self.plain_section, differences)],
        )

    def _under(self, metric: str, default: Recommendation) -> Recommendation:
        """A metric that ranks nothing anywhere has no recommendation."""
        own = self._found.get(metric, {}).get(default.audit.board)
        return own or Recommendation(default.audit, metric)


def save_plots(review: Review, folders: Sequence[Path], output: Path, format: str) -> None:
    """Write each of the report's plots to a file of its own."""
    protected = set(data_files(folders, output))
    palette = Palette(review.boards)
    for number, audit in enumerate(review.audits, start=1):
        board = audit.board
        names = "-".join([board.task, Path(board.model).name, board.protocol])
        stem = f"{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', names)[-80:].strip('-')}"
        for plot in board_plots(audit, StoredAttributions(board, folders).agreements(), palette):
            path = output / f"{stem}-{re.sub(r'[^a-z0-9_]', '-', plot.name)}.{format}"
            write_output(path, plot.save(format), protected)
