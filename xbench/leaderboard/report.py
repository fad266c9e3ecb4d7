"""The HTML report: one file that needs no network."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xbench.errors import UsageError
from xbench.leaderboard.agreement import Rule, agreements
from xbench.leaderboard.board import Board
from xbench.leaderboard.current import attributions_behind, examples_behind
from xbench.leaderboard.gaps import Gap
from xbench.leaderboard.heatmaps import heatmaps
from xbench.leaderboard.html import TEMPLATES
from xbench.leaderboard.names import BOARD_METRICS, in_reading_order
from xbench.leaderboard.plots import Plot, board_plots
from xbench.leaderboard.summary import own_table, summaries
from xbench.leaderboard.tables import LEGEND, Table

# Agreement costs a comparison for every pair of explainers on every example.
AGREEMENT_EXAMPLES = 200


@dataclass(frozen=True)
class Section:
    table: Table
    plots: Sequence[Plot] = ()
    examples: Sequence[dict[str, Any]] = ()


def report(
    boards: Sequence[Board], gaps: Sequence[Gap], folders: Sequence[Path], notes: Sequence[str]
) -> str:
    sections = [_section(board, folders, gaps) for board in boards]
    sections += map(Section, summaries(boards, gaps))
    filters = {
        name: sorted({getattr(board, name) for board in boards})
        for name in ("task", "model", "protocol")
    }
    metrics = {metric for board in boards for metric in board.columns}
    filters["metric"] = in_reading_order(metrics.difference(BOARD_METRICS))
    template = TEMPLATES.get_template("report.html")
    return template.render(sections=sections, filters=filters, notes=notes, legend=LEGEND)


def save_plots(boards: Sequence[Board], folders: Sequence[Path], output: Path, format: str) -> None:
    """Write each of the report's plots to a file of its own."""
    for number, board in enumerate(boards, start=1):
        names = "-".join([board.task, Path(board.model).name, board.protocol])
        stem = f"{number}-{re.sub(r'[^A-Za-z0-9_]+', '-', names)[-80:].strip('-')}"
        for plot in _section(board, folders).plots:
            path = output / f"{stem}-{re.sub(r'[^a-z0-9_]', '-', plot.name)}.{format}"
            try:
                output.mkdir(parents=True, exist_ok=True)
                path.write_bytes(plot.save(format))
            except OSError as error:
                raise UsageError(
                    f"Cannot write {path}: {error.strerror}. Choose another --plots folder."
                ) from error


def _section(board: Board, folders: Sequence[Path], gaps: Sequence[Gap] = ()) -> Section:
    if board.is_macro:  # Its examples are shown with their subsets.
        return Section(own_table(board, gaps), board_plots(board, []))
    examples = examples_behind(board.scores, folders)
    attributions = attributions_behind(board.scores, folders)
    # Each explainer's first seed stands for it, whichever number that has.
    first_seed = attributions.groupby("explainer")["seed"].transform("min")
    attributions = attributions[attributions["seed"] == first_seed].assign(seed=0)

    coverage = attributions["example_id"].value_counts()
    sample = attributions[attributions["example_id"].isin(coverage.index[:AGREEMENT_EXAMPLES])]
    return Section(
        own_table(board, gaps),
        board_plots(board, list(agreements(sample, examples, Rule()))),
        heatmaps(board.explainers, attributions, examples),
    )
