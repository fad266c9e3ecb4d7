"""The cells that a suite names and the results lack, each with its reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from xbench.leaderboard.board import Board
from xbench.leaderboard.names import covers
from xbench.leaderboard.tables import Entry, Heading, Table
from xbench.store.plans import Planned

NOT_RUN = "not run yet"


@dataclass(frozen=True)
class Gap:
    board: Board | None  # None where nothing of the task, model and protocol has been run.
    task: str
    split: str | None
    model: str | None
    protocol: str
    explainer: str
    metrics: tuple[str, ...]  # Empty where the explainer has no score at all.
    reason: str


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
        # A filter by model names no default, and could hide the changed model that has the cell.
        and not names.get("model")
        and ((metrics := kept("metric", one.metrics)) or not names.get("metric"))
    ]


def find_gaps(boards: Sequence[Board], planned: Sequence[Planned]) -> list[Gap]:
    gaps: dict[Gap, Gap] = {}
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
            for gap in _gaps(one, board, family):
                gaps.setdefault(replace(gap, reason=""), gap)
    return list(gaps.values())


def gap_notes(board: Board, gaps: Iterable[Gap]) -> list[str]:
    own = _by_reason(gap for gap in gaps if gap.board is board)
    return [f"Left out ({reason.rstrip('.')}): {what}." for reason, what in own.items()]


def gaps_without_board(gaps: Iterable[Gap]) -> Iterator[Table]:
    places = defaultdict(list)
    for gap in gaps:
        if gap.board is None:
            places[gap.task, gap.model or "default", gap.protocol].append(gap)
    rows = [
        [*map(Entry, [*place, str(len({gap.explainer for gap in own}))])]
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


def _gaps(planned: Planned, board: Board | None, family: Sequence[Board]) -> Iterator[Gap]:
    task, split, model = planned.task, None, planned.model
    if board:
        task, split, model = board.task, board.split, board.model
    for name in planned.explainers:
        scored = {m for one in family for m, column in one.columns.items() if name in column.cells}
        lacking = tuple(metric for metric in planned.metrics if metric not in scored)
        if lacking or not scored:
            reason = planned.left_out or NOT_RUN
            metrics = lacking if scored else ()
            yield Gap(board, task, split, model, planned.protocol, name, metrics, reason)


def _by_reason(gaps: Iterable[Gap]) -> dict[str, str]:
    names: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for gap in gaps:
        names[gap.reason][gap.metrics].append(gap.explainer)
    return {
        reason: "; ".join(
            (f"{', '.join(metrics)} for " if metrics else "") + ", ".join(explainers)
            for metrics, explainers in own.items()
        )
        for reason, own in names.items()
    }
