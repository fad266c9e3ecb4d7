"""How the overall answer refers to a table, and to what keeps it from having a winner."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from xbench.leaderboard.board import Board
from xbench.leaderboard.render.sentences import joined
from xbench.leaderboard.spellings import short_name
from xbench.leaderboard.verdicts.overview import Overview, group_of
from xbench.leaderboard.verdicts.recommend import Recommendation


def table_name(kind: Overview, table: Recommendation) -> str:
    """Its task, with the split, model or protocol where the task's tables differ in them."""
    board, boards = table.audit.board, [one.audit.board for one in (*kind.tables, *kind.repeats)]
    first, *others = (one for one in boards if one.task == board.task)
    has_models = any(one.model != first.model for one in others)
    has_protocols = any(one.protocol != first.protocol for one in others)
    return "".join(
        [
            board.task,
            f" ({board.split})" * (board.split != first.split),
            f" with {short_name(board.model)}" * has_models,
            f" under {board.protocol}" * (has_protocols and board.protocol != "standard"),
        ]
    )


def table_names(kind: Overview, tables: Sequence[Recommendation]) -> str:
    """Several subsets of one group are only counted."""
    boards, names = [one.audit.board for one in kind.tables], defaultdict(list)
    for table in {one.audit.board: one for one in tables}.values():
        names[group_of(table.audit.board, boards) or table].append(table_name(kind, table))
    return joined(
        [
            f"{len(own)} subsets of {key.task}" if isinstance(key, Board) and own[1:] else own[0]
            for key, own in names.items()
        ]
    )


def obstacle(table: Recommendation) -> str:
    flags = table.audit.metrics[table.metric or ""].flags
    return ", ".join(flags) or "see its table"
