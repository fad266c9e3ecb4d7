"""The cells that a suite names and the results lack, each with its reason."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xbench.leaderboard.board import Board
from xbench.leaderboard.names import covers
from xbench.leaderboard.spellings import Spellings
from xbench.store.plans import Planned

NOT_RUN = "not run yet"


@dataclass(frozen=True)
class MissingCell:
    """An explainer, or some of its metrics, that a suite names and the results lack."""

    board: Board | None  # None where nothing of the task, model and protocol has been run.
    task: str
    split: str | None
    model: str | None
    protocol: str
    explainer: str
    metrics: tuple[str, ...]  # Empty where the explainer has no score at all.
    reason: str


def respelt(planned: Planned, spellings: Spellings) -> Planned:
    """The plan with its names as the tables show them."""
    return replace(
        planned,
        task=spellings.shown("task", planned.task),
        model=planned.model and spellings.shown("model", planned.model),
        protocol=spellings.shown("protocol", planned.protocol),
        explainers=[spellings.shown("explainer", name) for name in planned.explainers],
        metrics=[spellings.shown("metric", name) for name in planned.metrics],
    )


def select_planned(
    planned: Sequence[Planned], names: Mapping[str, Collection[str] | None]
) -> list[Planned]:
    """What remains of a plan under the filters of `xbench leaderboard`."""

    def kept(column: str, values: Sequence[str]) -> list[str]:
        wanted = names.get(column)
        return [value for value in values if not wanted or value in wanted]

    return [
        replace(one, explainers=kept("explainer", one.explainers), metrics=metrics)
        for one in planned
        if kept("protocol", [one.protocol])
        and any(covers(one.task, task) for task in names.get("task") or [one.task])
        # A plan may not name its model, so a filter by model cannot be applied to it.
        and not names.get("model")
        and ((metrics := kept("metric", one.metrics)) or not names.get("metric"))
    ]


def find_missing(boards: Sequence[Board], planned: Sequence[Planned]) -> list[MissingCell]:
    missing: dict[MissingCell, MissingCell] = {}
    # A cell that is both left out and in a part that has not been run shows the stated reason.
    for one in sorted(planned, key=lambda one: one.left_out is None):
        named = {other.model for other in planned if other.task == one.task}
        own: list[Board | None] = [
            board
            for board in boards
            if covers(one.task, board.task)
            and board.protocol == one.protocol
            and (board.model == one.model if one.model else board.model not in named)
            and (one.model or not board.is_changed)
        ]
        for board in own or [None]:
            family = [b for b in boards if board and board in (b, b.original)]
            for cell in _missing(one, board, family):
                missing.setdefault(replace(cell, reason=""), cell)
    return list(missing.values())


def _missing(
    planned: Planned, board: Board | None, family: Sequence[Board]
) -> Iterator[MissingCell]:
    task, split, model = planned.task, None, planned.model
    if board:
        task, split, model = board.task, board.split, board.model
    for name in planned.explainers:
        scored = {m for one in family for m, column in one.columns.items() if name in column.cells}
        lacking = tuple(metric for metric in planned.metrics if metric not in scored)
        if lacking or not scored:
            reason = planned.left_out or NOT_RUN
            metrics = lacking if scored else ()
            yield MissingCell(board, task, split, model, planned.protocol, name, metrics, reason)
