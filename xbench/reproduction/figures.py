"""A study's figures. Our scores are solid lines, and the paper's are dashed."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xbench.leaderboard.render.drawing import STYLE, Plot
from xbench.metrics.catalogue import METRICS
from xbench.reproduction.evidence import Column, mean_curve, score
from xbench.reproduction.study import StudyTable

Value = TypeVar("Value", float, np.ndarray)
_PANELS_IN_A_ROW = 4


def shown(metric: str, value: Value) -> Value:
    """As the papers print it."""
    return value if metric == "entropy" else 100 * value


def figure(table: StudyTable, columns: list[Column]) -> Plot | None:
    """A panel for each of the table's columns. None if we have no score for any."""
    across = min(len(columns), _PANELS_IN_A_ROW)
    down = -(-len(columns) // across)
    draw = _draw_curves if table.plot == "curves" else _draw_rows
    with rc_context(STYLE):
        drawn = Figure((1.5 + 2.8 * across, 2.8 * down), layout="constrained")
        drawn.suptitle(table.subject())
        has_scores = False
        for index, heading in enumerate(table.headings()):
            axes = drawn.add_subplot(down, across, index + 1, title=heading)
            has_scores |= draw(axes, table, index, columns[index])
        lines = {str(line.get_label()): line for axes in drawn.axes for line in axes.lines}
        drawn.legend(lines.values(), lines, loc="outside right upper")
    return Plot(table.title, table.title, drawn) if has_scores else None


def _draw_rows(axes: Axes, table: StudyTable, index: int, column: Column) -> bool:
    ours, theirs = [], []
    for values, (cell, by_seed) in zip(table.rows.values(), column.items(), strict=True):
        scores = [*map(score, by_seed.values())]
        ours.append(shown(cell.metric, float(np.mean(scores))) if scores else np.nan)
        theirs.append(values[index] if values else None)
    axes.plot([*table.rows], ours, "o-", label="ours")
    axes.plot([*table.rows], np.array(theirs, dtype=float), "s--", label="the paper's")
    axes.tick_params("x", labelrotation=90)
    return not np.isnan(ours).all()


def _draw_curves(axes: Axes, table: StudyTable, index: int, column: Column) -> bool:
    for place, name in enumerate(table.rows):
        cell = table.cells(name)[index]
        if curve := mean_curve(column[cell]):
            axes.plot(curve[0], shown(cell.metric, curve[1]), f"C{place}.-", label=name)
            axes.set_xlabel((METRICS[cell.metric].axes or ("", ""))[0])
    return bool(axes.lines)
