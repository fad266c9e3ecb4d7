"""The cells that a suite names and the results lack, each with its reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xbench.leaderboard.board import Board
from xbench.leaderboard.names import covers
from xbench.leaderboard.render.tables import Heading, Table, TableEntry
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


def missing_notes(board: Board, missing: Iterable[MissingCell]) -> list[str]:
    own = _by_reason(cell for cell in missing if cell.board is board)
    return [f"Left out ({reason.rstrip('.')}): {what}." for reason, what in own.items()]


def missing_boards(missing: Iterable[MissingCell]) -> Iterator[Table]:
    places = defaultdict(list)
    for cell in missing:
        if cell.board is None:
            places[cell.task, cell.model or "default", cell.protocol].append(cell)
    rows = [
        [*map(TableEntry, [*place, str(len({cell.explainer for cell in own}))])]
        for place, own in places.items()
    ]
    notes = [
        f"{task} · {model} · {protocol} ({reason.rstrip('.')}): {what}."
        for (task, model, protocol), own in places.items()
        for reason, what in _by_reason(own).items()
    ]
    if rows:
        headings = [*map(Heading, ["task", "model", "protocol", "explainers"])]
        yield Table("Left out altogether", headings, rows, notes=notes)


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


def _by_reason(missing: Iterable[MissingCell]) -> dict[str, str]:
    names: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for cell in missing:
        names[cell.reason][cell.metrics].append(cell.explainer)
    return {
        reason: "; ".join(
            (f"{', '.join(metrics)} for " if metrics else "") + ", ".join(explainers)
            for metrics, explainers in own.items()
        )
        for reason, own in names.items()
    }
