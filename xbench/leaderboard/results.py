"""`Results`, which `xbench.run` and `xbench.load` return."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from xbench.errors import unknown
from xbench.files import user_path
from xbench.leaderboard.board import Board, build_boards
from xbench.leaderboard.current import asked_for, attributions_behind, current, read_scores, select
from xbench.leaderboard.missing import MissingCell, find_missing, respelt, select_planned
from xbench.leaderboard.names import BOARD
from xbench.leaderboard.render.formats import ROW_FORMATS, TABLE_FORMATS
from xbench.leaderboard.render.summary import all_tables
from xbench.store.plans import Planned, read_plans

_ENTRANT = [*BOARD, "explainer"]
_KEYS = [
    *("task", "model", "explainer", "protocol", "metric", "mean", "ci_low", "ci_high", "n"),
    *("n_undefined", "n_stored", "same_examples", "split", "is_slice", "higher_is_better"),
    *("rank_best", "rank_worst", "n_ranked", "selected_on", "n_seeds", "seed_sd"),
    *("seconds", "forward_rows", "fit_seconds", "left_out", "explainer_role", "metric_role"),
]


class Results:
    """The current scores of some results folders, as `xbench.run` and `xbench.load` return them.

    Printing it shows the leaderboard, and a notebook shows the same tables as HTML.

    Attributes:
        scores: A DataFrame with one row per example, explainer, metric and seed.
        notes: Sentences that say which stored scores were left out, and why.

    Example:
        >>> results = xbench.load("results")
        >>> results.table().query("metric == 'comprehensiveness'")[["explainer", "mean"]]
    """

    def __init__(
        self,
        scores: pd.DataFrame,
        notes: list[str],
        folders: Sequence[Path],
        series_order: Sequence[str] = (),
        metric_order: Sequence[str] = (),
        planned: Sequence[Planned] = (),
    ) -> None:
        self.scores, self.notes = scores, notes
        self._folders = [folder.absolute() for folder in folders]
        self._series_order, self._metric_order = series_order, metric_order
        self._planned = planned

    @cached_property
    def attributions(self) -> pd.DataFrame:
        """The token scores behind `scores`, with one row per example, explainer and seed.

        A row's `scores` has one number for each of its `input_ids`. An export has no rows here,
        unless it was made with `--with-text`.
        """
        return attributions_behind(self.scores, self._folders)

    def rows(self) -> list[dict[str, Any]]:
        """The leaderboard's figures, as `--json` prints them.

        Returns:
            One dict per task, model, protocol, explainer and metric, with the `mean`, its interval
            (`ci_low`, `ci_high`), its rank (`rank_best`, `rank_worst`) and the explainer's cost.
            An undefined value is None. `docs/leaderboard.md` lists every key.

        Example:
            >>> {row["explainer"]: row["mean"] for row in results.rows() if row["metric"] == "mrr"}
        """
        rows = [row for board in self.boards for row in _rows(board)]
        entrants = self.scores.drop_duplicates("series").set_index("series")[_ENTRANT]
        asked = [tuple(entrants.loc[one]) for one in self._series_order if one in entrants.index]
        place = {entrant: index for index, entrant in reversed([*enumerate(asked)])}
        # A group's macro average has no series of its own, and comes last.
        rows.sort(key=lambda row: place.get(tuple(row[name] for name in _ENTRANT), len(asked)))
        return [
            *rows,
            *(
                _missing_row(cell, name)
                for cell in self._missing
                for name in cell.metrics or [None]
            ),
        ]

    def table(self) -> pd.DataFrame:
        """The same figures as `rows()`, as a DataFrame with one column per key."""
        return pd.DataFrame(self.rows())

    def render(self, format: str = "table") -> str:
        """The leaderboard as text.

        Args:
            format: "table" (for a terminal), "md", "latex", "csv", "json", or "html" for the
                report, which is one page that needs no network.

        Returns:
            What `xbench leaderboard --format` would print.

        Example:
            >>> Path("report.html").write_text(results.render("html"), encoding="utf-8")
        """
        if format in TABLE_FORMATS:
            return TABLE_FORMATS[format](all_tables(self.boards, self._missing))
        if format in ROW_FORMATS:
            return ROW_FORMATS[format](self.rows())
        if format == "html":
            from xbench.leaderboard.render.report import report  # matplotlib is slow to import.

            return report(self.boards, self._missing, self._folders, self.notes)
        raise unknown("format", format, [*TABLE_FORMATS, *ROW_FORMATS, "html"])

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from xbench.leaderboard.render.html import notebook_tables

        return notebook_tables(all_tables(self.boards, self._missing))

    @cached_property
    def boards(self) -> list[Board]:
        """What the tables are made from. For xbench's own use: `Board` may change."""
        return build_boards(self.scores, self._metric_order)

    @cached_property
    def _missing(self) -> list[MissingCell]:
        return find_missing(self.boards, self._planned)


def load_results(
    folders: Sequence[Path],
    only: Mapping[str, Collection[str]] | None = None,
    *,
    metrics: Collection[str] | None = None,
    samples: Collection[str] | None = None,
    keys: Collection[str] | None = None,
    names: Mapping[str, Collection[str] | None] | None = None,
) -> Results:
    """Read the current scores of `folders`.

    Args:
        folders: Results folders or exports.
        only: For a run that shows its own results, the example ids to keep of each series. Rows
            then come in this order, and keep the names that the run was given.
        metrics: The metrics to keep, in the order to show them.
        samples: The values of `sample` and `metric_key` to keep, besides null.
        keys: The score keys to read, which spares reading the rest of a large store.
        names: For columns such as "task", the values to keep. Each must be in the store.
    """
    folders = [*map(user_path, folders)]
    scores = read_scores(folders, keys)
    if only is not None:
        scores = asked_for(scores, only)
    if samples is not None:
        for column in ("sample", "metric_key"):
            scores = scores[scores[column].isna() | scores[column].isin(list(samples))]
    scores, notes, spellings = current(scores, folders, as_typed=only is not None)
    metric_order = [spellings.shown("metric", name) for name in metrics or ()]
    if metrics:
        scores = scores[scores["metric"].isin(metric_order)]
    wanted = spellings.filters(names or {})
    scores = select(scores, wanted).reset_index(drop=True)
    plans = {} if only else read_plans(folders)
    planned = [respelt(one, spellings) for plan in plans.values() for one in plan]
    metric_order = metric_order or wanted.get("metric", [])
    return Results(
        scores, notes, folders, list(only or ()), metric_order, select_planned(planned, wanted)
    )


def _missing_row(cell: MissingCell, metric: str | None) -> dict[str, Any]:
    names = {name: getattr(cell, name) for name in _ENTRANT}
    counts = dict.fromkeys(["n", "n_undefined", "n_stored", "n_seeds"], 0)
    return dict.fromkeys(_KEYS) | names | counts | {"metric": metric, "left_out": cell.reason}


def _rows(board: Board) -> Iterator[dict[str, Any]]:
    ranks = {metric: ranking.ranks() for metric, ranking in board.rankings.items()}
    for explainer in board.explainers:
        for metric, column in board.columns.items():
            if (cell := column.cells.get(explainer)) is None:
                continue
            low, high = cell.interval or (None, None)
            rank = ranks.get(metric, {}).get(explainer)
            figures = {name: getattr(cell, name) for name in _KEYS if hasattr(cell, name)}
            yield dict.fromkeys(_KEYS) | {
                **{name: getattr(board, name) for name in (*BOARD, "is_slice")},
                **figures,
                **asdict(board.costs[explainer]),
                "explainer": explainer,
                "metric": metric,
                "ci_low": low,
                "ci_high": high,
                "higher_is_better": column.higher_is_better,
                "rank_best": rank.best if rank else None,
                "rank_worst": rank.worst if rank else None,
                "n_ranked": column.n if rank else None,
                "explainer_role": board.roles.get(explainer),
                "metric_role": column.role,
            }
