"""A study's exported scores, by the cell that they belong to and by training seed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from xbench.leaderboard import load_results
from xbench.leaderboard.names import APART
from xbench.leaderboard.statistics.panel import Panel
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.study import Cell, Study, StudyPart, StudyTable

# One cell's rows of scores, by training seed.
BySeed = dict[int, pd.DataFrame]
# One column of a table, from its first row to its last.
Column = dict[Cell, BySeed]
_AGREEMENT = {"metric": "agreement", "reducer": "mean", "seed": 0, "higher_is_better": True}


class Evidence:
    """What the finished parts have stored."""

    def __init__(self, study: Study, folder: StudyFolder) -> None:
        self.records = {part.name: folder.record(part) for part in study.parts()}
        self._rows: dict[tuple[str, Cell], BySeed] = {}
        for part in study.parts():
            for run in part.runs if self.records[part.name] else ():
                if folder.export(part, run).exists():
                    self._add(run, part.seed, _scores(folder, part, run))

    def _add(self, run: str, seed: int, scores: pd.DataFrame) -> None:
        # Every explainer's rows repeat the scores of the model.
        own = scores.assign(
            explainer=scores["explainer"].mask(scores["metric_role"].isin(APART), "")
        )
        own = own.drop_duplicates([*Cell._fields, "example_id"])
        for names, rows in own.groupby([*Cell._fields]):
            if rows["value"].notna().any():
                self._rows.setdefault((run, Cell(*names)), {})[seed] = rows

    def of(self, runs: Sequence[str], cell: Cell) -> BySeed:
        """From the first of the runs that has the cell. Empty if none has."""
        spellings = cell, cell._replace(explainer="")
        found = (self._rows.get((run, one)) for run in runs for one in spellings)
        return next(filter(None, found), {})

    def columns(self, table: StudyTable) -> list[Column]:
        columns = zip(*map(table.cells, table.rows), strict=True)
        return [{cell: self.of(table.runs, cell) for cell in cells} for cells in columns]


def mixes_seeds(column: Column) -> bool:
    return len({frozenset(by_seed) for by_seed in column.values() if by_seed}) > 1


def on_shared_seeds(column: Column) -> Column:
    """Only the seeds that every scored cell has, since two seeds can differ more than two rows."""
    scored = [*filter(None, column.values())]
    return {
        cell: {seed: rows for seed, rows in by_seed.items() if all(seed in one for one in scored)}
        for cell, by_seed in column.items()
    }


def score(rows: pd.DataFrame) -> float:
    """That of one cell and seed, over all its examples."""
    panel = Panel.of(rows)
    (estimate,) = panel.pooled(panel.shared).values()
    return estimate.value


def mean_curve(by_seed: BySeed) -> tuple[np.ndarray, np.ndarray] | None:
    """Its x and y, over examples and seeds, if the scores have curves."""
    if not by_seed:
        return None
    rows = pd.concat(by_seed.values()).dropna(subset=["value", "curve_y"])
    if rows.empty or len(rows["curve_y"].iloc[0]) == 0:
        return None
    return np.asarray(rows["curve_x"].iloc[0]), np.mean(rows["curve_y"].tolist(), axis=0)


def _scores(folder: StudyFolder, part: StudyPart, run: str) -> pd.DataFrame:
    scores = load_results([folder.export(part, run)]).scores
    if not part.runs[run].agreement_with:
        return scores
    taus = pd.read_csv(folder.agreement(part, run), dtype={"example_id": str})
    return pd.concat([scores, taus.assign(**_AGREEMENT)], ignore_index=True)
