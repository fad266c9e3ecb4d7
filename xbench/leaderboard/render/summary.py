"""What the boards say together: ranks across tasks and across protocols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from xbench.leaderboard.board import Board
from xbench.leaderboard.missing import MissingCell
from xbench.leaderboard.names import CEILING, board_title, in_reading_order
from xbench.leaderboard.render.sentences import figure_notes, flag_notes, reason
from xbench.leaderboard.render.tables import (
    ABSENT,
    LEGEND,
    TUNED,
    Heading,
    Table,
    TableEntry,
    board_table,
    number,
)
from xbench.leaderboard.render.verdicts import difference_table, pooled_tables
from xbench.leaderboard.statistics.agreement import tau_b
from xbench.leaderboard.statistics.panel import COLUMNS, Panel
from xbench.leaderboard.statistics.ranking import Standings, rank
from xbench.leaderboard.verdicts.audit import BoardAudit
from xbench.leaderboard.verdicts.overview import independent
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.review import Review


def all_tables(review: Review, order: Sequence[Board] = ()) -> list[Table]:
    by_board = board_tables(review)
    tables = [table for board in order or by_board for table in by_board[board]]
    if tables:
        tables[-1] = replace(tables[-1], notes=[*tables[-1].notes, LEGEND])
    return [*tables, *summaries(review)]


def board_tables(review: Review) -> dict[Board, list[Table]]:
    """Each board's own table, and after it that of `--against`."""
    tables = {}
    for found in review.recommendations():
        board = found.audit.board
        tables[board] = [own_table(found.audit, review.missing, found)]
        if review.against:
            tables[board].append(difference_table(board, review.against, review.differences[board]))
    return tables


def own_table(audit: BoardAudit, missing: Sequence[MissingCell], found: Recommendation) -> Table:
    """With the recommendation, the audit's findings and a note on the cells that it lacks."""
    table = board_table(audit)
    lacking = _by_reason(cell for cell in missing if cell.board is audit.board)
    notes = [f"Left out ({why}): {what}." for why, what in lacking.items()]
    notes += [*flag_notes(audit), *table.notes, *figure_notes(audit)]
    verdict = [reason(found)] if found.is_comparison else []
    return replace(table, lead=[*table.lead, *verdict], notes=notes)


def summaries(review: Review) -> list[Table]:
    return [
        *across_tasks(review.audits),
        *across_protocols(review.boards),
        *pooled_tables(review),
        *_missing_boards(review.missing),
    ]


def across_tasks(audits: Sequence[BoardAudit]) -> Iterator[Table]:
    """For each protocol, the mean rank of the explainers that are on all of a metric's boards."""
    findings = {audit.board: audit.metrics for audit in audits}
    boards = list(findings)
    for protocol in sorted({board.protocol for board in boards}):
        own = [board for board in boards if board.protocol == protocol]
        columns, mixed, flagged = {}, [], []
        for metric in in_reading_order(name for board in own for name in board.rankings):
            if not (ranked := independent([board for board in own if metric in board.rankings])):
                continue
            tasks = {board.task for board in ranked}
            means = _mean_ranks([board.rankings[metric] for board in ranked])
            tuned = {name for board in ranked for name in board.columns[metric].tuned}
            if len({board.columns[metric].metric_key for board in ranked}) > 1:
                mixed.append(metric)
            elif len(tasks) > 1 and len(means) > 1:
                columns[Heading(metric, f"{len(tasks)} tasks", metric)] = {
                    name: TableEntry(f"{mean:.2f}", marks=TUNED * (name in tuned), value=mean)
                    for name, mean in means.items()
                }
                flagged += [
                    f"{metric} on {board.task} ({', '.join(flags)})"
                    for board in ranked
                    if (flags := findings[board][metric].flags)
                ]
        if columns:
            absent = {name for board in independent(own) for name in board.costs}
            absent = absent.difference(*columns.values(), *(b.with_role(CEILING) for b in own))
            notes = [
                "Lower is better. A shared rank counts as its middle, so #1–3 counts as 2. Each "
                "metric ranks only the explainers that have it on all of its tasks. Tasks that "
                "share their texts count once for each model, and an illustration does not count.",
                *_tuned_note(columns),
            ]
            if absent:
                notes.append(f"Not on all tasks: {', '.join(sorted(absent))}.")
            if flagged:
                notes.append(f"These count, though they are flagged: {', '.join(flagged)}.")
            if mixed:
                notes.append(f"Left out, as the tasks have different versions: {', '.join(mixed)}.")
            title = f"Mean rank across tasks · {protocol} protocol"
            yield Table(title, *_grid(columns), notes=notes, scope={"protocol": protocol})


def _mean_ranks(rankings: list[Standings]) -> dict[str, float]:
    everywhere = set.intersection(*(set(ranking.scores) for ranking in rankings))
    ranks = [ranking.ranks(everywhere) for ranking in rankings]
    means = {name: float(np.mean([one[name].middle for one in ranks])) for name in ranks[0]}
    return dict(sorted(means.items(), key=lambda item: item[1]))


def across_protocols(boards: Sequence[Board]) -> Iterator[Table]:
    """How each protocol reorders the explainers of `standard`, or of the first one by name."""
    siblings = defaultdict(list)
    for board in sorted(boards, key=lambda board: board.protocol != "standard"):
        siblings[board.task, board.split, board.model].append(board)
    for first, *others in siblings.values():
        yield from filter(None, (_protocol_change(first, other) for other in others))


def _protocol_change(first: Board, second: Board) -> Table | None:
    # Ranked afresh on what the two share, so that only the protocol differs.
    link = ["explainer", "seed", "attribution_key", "example_id", "metric", "metric_key"]
    both = pd.merge(
        *(
            board.scores[link].reset_index(names=side).dropna(subset="attribution_key")
            for side, board in (("first", first), ("second", second))
        )
    )
    before = _rankings(first, both["first"])
    after = _rankings(second, both["second"])

    columns, agreement = {}, [TableEntry("Kendall's tau")]
    for metric in in_reading_order(before.keys() & after.keys()):
        names = [name for name in before[metric].scores if name in after[metric].scores]
        if len(names) < 2:
            continue
        old, new = before[metric].ranks(names), after[metric].ranks(names)
        counts = dict.fromkeys(str(one[metric].n) for one in (before, after))
        tuned = first.columns[metric].tuned | second.columns[metric].tuned
        columns[Heading(metric, f"n = {' → '.join(counts)}", metric)] = {
            name: TableEntry(
                f"{old[name]} → {new[name]}", marks=TUNED * (name in tuned), value=new[name].middle
            )
            for name in names
        }
        tau = tau_b(*(np.array([one[metric].scores[n] for n in names]) for one in (before, after)))
        agreement.append(TableEntry(ABSENT if tau is None else number(tau)))
    if not columns:
        return None

    notes = [
        "Ranks on the same attributions. Kendall's tau compares the two orders of the means: "
        "1 is the same order, -1 the reverse.",
        *_tuned_note(columns),
    ]
    in_both = first.costs.keys() & second.costs.keys()
    if absent := in_both - {*first.with_role(CEILING), *both["explainer"].unique()}:
        notes.append(f"Left out, as their attributions differ: {', '.join(sorted(absent))}.")
    headings, rows = _grid(columns)
    where = board_title(first.task, first.split, first.model)
    title = f"Rank under {first.protocol} → under {second.protocol} · {where}"
    scope = {"task": first.task, "model": first.model, "protocol": second.protocol}
    return Table(title, headings, [*rows, agreement], notes=notes, scope=scope)


def _rankings(board: Board, rows: pd.Series) -> dict[str, Standings]:
    return {
        metric: ranking
        for metric, own in board.scores.loc[rows, COLUMNS].groupby("metric")
        if not board.columns[metric].is_apart and (ranking := rank(Panel.of(own)))
    }


def _tuned_note(columns: dict[Heading, dict[str, TableEntry]]) -> Iterator[str]:
    if any(entry.marks for entries in columns.values() for entry in entries.values()):
        yield f"{TUNED} Tuned on this metric."


def _grid(
    columns: dict[Heading, dict[str, TableEntry]],
) -> tuple[list[Heading], list[list[TableEntry]]]:
    names = dict.fromkeys(name for entries in columns.values() for name in entries)
    rows = [
        [TableEntry(name), *(entries.get(name, TableEntry(ABSENT)) for entries in columns.values())]
        for name in names
    ]
    return [Heading("explainer"), *columns], rows


def _missing_boards(missing: Iterable[MissingCell]) -> Iterator[Table]:
    places = defaultdict(list)
    for cell in missing:
        if cell.board is None:
            places[cell.task, cell.model or "default", cell.protocol].append(cell)
    rows = [
        [*map(TableEntry, [*place, str(len({cell.explainer for cell in own}))])]
        for place, own in places.items()
    ]
    notes = [
        f"{task} · {model} · {protocol} ({why}): {what}."
        for (task, model, protocol), own in places.items()
        for why, what in _by_reason(own).items()
    ]
    if rows:
        headings = [*map(Heading, ["task", "model", "protocol", "explainers"])]
        yield Table("Left out altogether", headings, rows, notes=notes)


def _by_reason(missing: Iterable[MissingCell]) -> dict[str, str]:
    names: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for cell in missing:
        names[cell.reason.rstrip(".")][cell.metrics].append(cell.explainer)
    return {
        why: "; ".join(
            (f"{', '.join(metrics)} for " if metrics else "") + ", ".join(explainers)
            for metrics, explainers in own.items()
        )
        for why, own in names.items()
    }
