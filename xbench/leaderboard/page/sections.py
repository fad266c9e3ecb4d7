"""One table's part of the page, with its plots, its examples and the data behind its scripts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xbench.identity.hashing import content_key
from xbench.leaderboard.board import Board
from xbench.leaderboard.current import attributions_behind, examples_behind
from xbench.leaderboard.page.heatmaps import heatmaps
from xbench.leaderboard.render.drawing import Plot
from xbench.leaderboard.render.formats import as_csv
from xbench.leaderboard.render.tables import Table
from xbench.leaderboard.statistics.agreement import Agreement, AgreementRule, agreements

# Agreement costs a comparison for every pair of explainers on every example.
AGREEMENT_EXAMPLES = 200
CSV_COLUMNS = (
    *("task", "split", "model", "protocol", "explainer", "metric", "mean", "ci_low", "ci_high"),
    *("n", "rank_best", "rank_worst", "explainer_role", "selected_on", "flags", "seconds"),
    *("fit_seconds", "hardware", "higher_is_better", "n_undefined"),
)


@dataclass(frozen=True)
class ReportSection:
    """A table alone is enough for one. Each sentence and plot comes with the views that show it."""

    table: Table
    lead: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    notes: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    definitions: Mapping[str, str] = field(default_factory=dict)
    about: str = ""  # The task, with its credit and its terms.
    limits: Sequence[str] = ()
    plots: Sequence[tuple[Plot, Sequence[str] | None]] = ()
    examples: Sequence[dict[str, Any]] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    parts: Sequence[ReportSection] = ()  # Such as a group's subsets, which are folded into it.

    @property
    def id(self) -> str:
        """For the address. It stays the same when other tables are added."""
        return f"table-{content_key(self.table.title)[:6]}"


def csv_lines(rows: Sequence[Mapping[str, Any]]) -> list[tuple[str, str, str]]:
    """Each row's explainer, metric and line."""
    lines = as_csv([{name: row[name] for name in CSV_COLUMNS} for row in rows]).split("\n")[1:]
    return [(row["explainer"], row["metric"], line) for row, line in zip(rows, lines, strict=True)]


class StoredAttributions:
    """Those behind one board. A group's are shown with its subsets, and not with it."""

    def __init__(self, board: Board, folders: Sequence[Path]) -> None:
        self._board = board
        scores = board.scores.head(0) if board.is_macro else board.scores
        self._examples = examples_behind(scores, folders)
        rows = attributions_behind(scores, folders)
        # Each explainer's first seed stands for it, whichever number that has.
        first_seed = rows.groupby("explainer")["seed"].transform("min")
        self._rows = rows[rows["seed"] == first_seed].assign(seed=0)

    def agreements(self) -> list[Agreement]:
        ids = self._rows["example_id"].value_counts().index
        # Only the stored tokens say which are special, and so left out.
        chosen = ids[ids.isin(self._examples["example_id"])][:AGREEMENT_EXAMPLES]
        sample = self._rows[self._rows["example_id"].isin(chosen)]
        return list(agreements(sample, self._examples, AgreementRule()))

    def heatmaps(self) -> list[dict[str, Any]]:
        unused = self._board.scores.query("metric == 'context_unused' and value == 1")["example_id"]
        return heatmaps(self._board.explainers, self._rows, self._examples, set(unused))
