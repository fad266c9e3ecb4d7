"""A table's plots: score against cost, the metrics' curves, and agreement between explainers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from xbench.leaderboard.board import Board
from xbench.leaderboard.frames import plain
from xbench.leaderboard.names import CEILING, CONTROL, FLOOR, first_value
from xbench.leaderboard.render.drawing import (
    INK,
    STYLE,
    Palette,
    Plot,
    axes_for,
    name_marks,
    short_label,
)
from xbench.leaderboard.render.tables import ARROWS, TUNED, duration, interval, number, span
from xbench.leaderboard.statistics.agreement import Agreement
from xbench.leaderboard.verdicts.audit import BoardAudit


def board_plots(
    audit: BoardAudit,
    agreements: Sequence[Agreement],
    palette: Palette | None = None,
    every_metric: bool = False,
) -> list[Plot]:
    """Those that the board has data for. Cost is set against its first metric, or every one."""
    board = audit.board
    palette = palette or Palette([board])
    sound = [metric for metric in board.rankings if not board.columns[metric].fault]
    with rc_context(STYLE):
        costs = (
            _cost_plot(audit, metric, palette) for metric in sound[: None if every_metric else 1]
        )
        others = *_curve_plots(board, palette), *_agreement_plot(board, agreements)
        return [*filter(None, costs), *others]


def pareto_front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Of (cost, gain) points, those that nothing cheaper matches, from the cheapest up."""
    front: list[str] = []
    for name in sorted(points, key=lambda name: (points[name][0], -points[name][1])):
        if not front or points[name][1] > points[front[-1]][1]:
            front.append(name)
    return front


def mean_curves(rows: pd.DataFrame) -> tuple[dict[str, tuple[Any, np.ndarray]], int]:
    """Each explainer's mean (x, y), on the examples for which all have their usual x values."""
    rows = rows.assign(grid=rows["curve_x"].map(tuple))
    usual = {}
    for name, own in rows.groupby("explainer"):
        grid = own["grid"].value_counts().index[0]
        usual[name] = own[[one == grid for one in own["grid"]]]
    examples = set.intersection(*(set(own["example_id"]) for own in usual.values()))
    shared = {name: own[own["example_id"].isin(examples)] for name, own in usual.items()}
    curves = {
        name: (own["grid"].iloc[0], np.stack(own["curve_y"].to_list()).mean(0))
        for name, own in shared.items()
        if examples
    }
    return curves, len(examples)


def _cost_plot(audit: BoardAudit, metric: str, palette: Palette) -> Plot | None:
    board = audit.board
    column, scores = board.columns[metric], board.rankings[metric].scores
    timed = {
        name: cost
        for name in scores
        if board.roles.get(name) != FLOOR and (cost := board.costs[name].seconds)
    }
    if not (seconds := {name: timed[name] for name in timed if name in board.timed_alike}):
        return None
    bounds = {
        name: cell.mean
        for name in board.with_role(FLOOR, CEILING)
        if (cell := column.cells.get(name)) and cell.same_examples and cell.mean is not None
    }
    labels = {
        name: f"{name} {TUNED}" if name in column.tuned else name for name in seconds | bounds
    }
    y_label = metric + ARROWS[column.higher_is_better]
    figure, axes = axes_for([*labels.values()], "seconds per example", y_label)

    kept_off = _kept_off_the_front(audit, metric, [*seconds])
    sign = 1 if column.higher_is_better else -1
    fair = seconds.keys() - {name for names in kept_off.values() for name in names}
    front = pareto_front({name: (seconds[name], sign * scores[name]) for name in sorted(fair)})
    corners = [seconds[name] for name in front], [scores[name] for name in front]
    axes.step(*corners, where="post", color=INK, linewidth=0.9)
    marks: dict[str, list[Line2D]] = {}
    readouts = {}
    for name, x in seconds.items():
        style: dict[str, Any] = palette.style(board, name) | {"linestyle": "none", "markersize": 7}
        reach = cell.interval if (cell := column.cells[name]).same_examples else None
        marks[labels[name]] = axes.plot(x, scores[name], **style)
        marks[labels[name]] += axes.plot([x, x], reach, color=style["color"], lw=1) if reach else []
        readouts[name] = f"{name}: {number(scores[name])} {interval(reach)} in {duration(x)}"
    for name, mean in bounds.items():
        marks[labels[name]] = [axes.axhline(mean, **palette.style(board, name))]
        readouts[name] = f"{name} ({board.roles[name]}): {number(mean)}"
    axes.set_xscale("log")
    axes.set_xlim(min(seconds.values()) / 3, max(seconds.values()) * 3)
    if max(seconds.values()) < 30 * min(seconds.values()):
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())
    name_marks(axes, marks)

    lists = {f"Kept off the front, as {why}": names for why, names in kept_off.items()} | {
        "Not shown, as timed on other hardware": [name for name in timed if name not in seconds],
        "The metric is flagged": [*audit.metrics[metric].flags],
        f"{TUNED} Tuned on this metric": [name for name in seconds if name in column.tuned],
    }
    caption = [
        f"{metric} against cost, on {board.rankings[metric].n} examples, with 95% intervals; "
        "fitting is not counted. The solid line joins those whose mean nothing cheaper matches. "
        f"Pareto front: {', '.join(front) or 'none'}.",
        *(f"{what}: {', '.join(names)}." for what, names in lists.items() if names),
    ]
    return Plot("cost", " ".join(caption), figure, metric, readouts)


def _kept_off_the_front(audit: BoardAudit, metric: str, names: list[str]) -> dict[str, list[str]]:
    """By reason. What is never recommended must not push another explainer off the front."""
    unfair = [name for name in names if name in audit.board.columns[metric].tuned_on_test]
    return {
        "controls": [n for n in audit.board.with_role(CONTROL) if n in names and n not in unfair],
        "tuned on these examples": unfair,
        "flagged": [name for name in names if audit.explainer_flags(name)],
    }


def _curve_plots(board: Board, palette: Palette) -> Iterator[Plot]:
    rows = plain(board.scores.dropna(subset=["curve_x", "curve_y"]))
    rows = rows[(rows["curve_x"].map(len) > 1) & (rows["explainer_role"] != CEILING)]
    for metric, own in rows.groupby("metric"):
        curves, n = mean_curves(own)
        if not n:
            continue
        x_label, y_label = first_value(own["x_axis"]) or "x", first_value(own["y_axis"]) or "y"
        names = [name for name in board.explainers if name in curves]
        figure, axes = axes_for(names, x_label, y_label)
        axes.locator_params("x", integer=x_label == "layer")
        name_marks(axes, {n: axes.plot(*curves[n], **palette.style(board, n)) for n in names})
        readouts = {n: f"{n}: {', '.join(number(y, 2) for y in curves[n][1])}" for n in names}
        caption = f"{metric}: {y_label} by {x_label}, on {n} examples."
        yield Plot(metric, caption, figure, metric, readouts)


def _agreement_plot(board: Board, agreements: Sequence[Agreement]) -> Iterator[Plot]:
    taus = {frozenset((one.first, one.second)): one.tau.value for one in agreements if one.tau}
    names = [name for name in board.explainers if any(name in pair for pair in taus)]
    if not names:
        return
    rows, columns = names[1:], names[:-1]
    grid = np.array([[taus.get(frozenset((a, b)), np.nan) for b in columns] for a in rows])
    grid[np.triu_indices(len(rows), 1)] = np.nan
    size = max(4.6, 1.6 + 0.3 * len(rows)), 1.3 + 0.3 * len(rows)
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot()
    axes.pcolormesh(grid, cmap="PuOr_r", vmin=-1, vmax=1)
    for row, column in np.argwhere(np.isfinite(grid)):
        tau = grid[row, column]
        # Not INK: the cells keep their colours in dark mode.
        colour = "#ffffff" if abs(tau) > 0.65 else "#010101"
        label = f"{round(tau, 2) + 0.0:.2f}"
        axes.text(column + 0.5, row + 0.5, label, ha="center", va="center", color=colour, size=7.5)
    ticks = np.arange(len(rows)) + 0.5
    axes.set_xticks(
        ticks, map(short_label, columns), rotation=45, ha="right", rotation_mode="anchor"
    )
    axes.set_yticks(ticks, map(short_label, rows))
    axes.invert_yaxis()
    n = span([one.n for one in agreements if one.tau])
    caption = f"Agreement between explainers, on {n} examples. {agreements[0].rule}"
    yield Plot("agreement", caption, figure)
