"""The tables and rows of `xbench recommend`, `xbench audit` and `--against`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from xbench.leaderboard.board import Board
from xbench.leaderboard.names import BOARD, data_title
from xbench.leaderboard.render.sentences import flag_notes, reason
from xbench.leaderboard.render.tables import (
    ABSENT,
    ARROWS,
    Heading,
    Table,
    TableEntry,
    cost_columns,
    hardware_notes,
    interval,
    number,
    rows_of,
    span,
)
from xbench.leaderboard.statistics.bootstrap import Estimate, PairedDifference
from xbench.leaderboard.verdicts.against import Differences
from xbench.leaderboard.verdicts.audit import BoardAudit, PooledAudit
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.review import Review
from xbench.leaderboard.verdicts.truth import TruthAgreement

_GAP_LEGEND = (
    "A gap is the leader's lead on the same examples, with its 95% interval, so positive means "
    "behind. To be as good, a candidate must stay inside the margin against every other one, with "
    "the interval widened for the number of candidates and for failures too rare to have been "
    "seen. To be behind, its gap must hold after allowing for all pairs of candidates."
)
_AUDIT_LEGEND = (
    "Diagnosticity is how often a metric prefers an explainer to the floor on one example. A tie "
    "counts half, so 0.5 is chance. Intervals are 95%, over the choice of examples."
)
_TAU_LEGEND = (
    "Agreement is Kendall's tau between the explainers' order by the metric and by the known "
    "truth: 1 is the same order, and -1 the reverse. Floors and controls are left out."
)


def recommendation_row(found: Recommendation) -> dict[str, Any]:
    board, candidates = found.audit.board, []
    for one in found.candidates:
        low, high = one.gap.interval or (None, None)
        cost = board.costs[one.explainer]
        candidates.append(
            {"explainer": one.explainer, "gap": one.gap.value, "gap_low": low, "gap_high": high}
            | {"as_good": one.status == "as good", "status": one.status, "seconds": cost.seconds}
            | {"fit_seconds": cost.fit_seconds, "hardware": cost.timed_on}
        )
    own = found.audit.metrics.get(found.metric or "")
    return {
        **{name: getattr(board, name) for name in BOARD},
        **{name: getattr(found, name) for name in ("metric", "margin", "best", "cheapest")},
        "reason": reason(found),
        "candidates": candidates,
        "n": found.contest.n if found.contest else 0,
        "more_examples": found.more_examples,
        "flags": list(own.flags) if own else [],
        "set_aside": dict(found.contest.set_aside) if found.contest else {},
        "disagreeing": dict(found.dissent),
        "warnings": list(board.warnings),
    }


def recommendation_tables(recommendations: Sequence[Recommendation]) -> list[Table]:
    return _with_legend([*map(_recommendation_table, recommendations)], [_GAP_LEGEND])


def _recommendation_table(found: Recommendation) -> Table:
    board, names = found.audit.board, [one.explainer for one in found.candidates]
    n = f"n = {found.contest.n}" if found.contest else ""

    def verdict(name: str, status: str) -> TableEntry:
        if found.best is None and status != "behind":
            return TableEntry(ABSENT)
        return TableEntry("best mean" if name == found.best else status)

    content = {
        Heading("explainer"): [*map(TableEntry, names)],
        Heading("gap", n, "gap"): [_figure(one.gap) for one in found.candidates],
        Heading("verdict", "", "verdict"): [
            verdict(c.explainer, c.status) for c in found.candidates
        ],
        **cost_columns(board, names),
    }
    rows = rows_of(content)
    notes = [*hardware_notes(board), *(f"The run noted: {text}" for text in board.warnings)]
    return Table(board.title, list(content), rows, [reason(found)], notes)


def audit_rows(review: Review) -> list[dict[str, Any]]:
    pooled = (row for one in review.pooled if one.n_tables > 1 for row in one.rows())
    return [*(row for audit in review.audits for row in audit.rows()), *pooled]


def audit_tables(review: Review) -> list[Table]:
    no_truth = "No agreement with a known truth is stored. It takes a task that was run with "
    no_truth += "--plant, and three explainers that the truth does not all tie."
    legends = [_AUDIT_LEGEND, _TAU_LEGEND if review.pooled else no_truth]
    return [*_with_legend([*map(_audit_table, review.audits)], legends), *pooled_tables(review)]


def _audit_table(audit: BoardAudit) -> Table:
    board = audit.board
    metrics = {
        name + ARROWS[direction]: own
        for name, own in audit.metrics.items()
        if (direction := board.columns[name].higher_is_better) is not None
    }
    audits = metrics.values()
    content = {
        Heading("metric"): [*map(TableEntry, metrics)],
        Heading("n"): [TableEntry(str(one.contest.n if one.contest else 0)) for one in audits],
        Heading("diagnosticity", "", "share"): [_figure(one.diagnosticity) for one in audits],
        Heading("ties"): [
            TableEntry(ABSENT if one.tie_share is None else f"{one.tie_share:.0%}")
            for one in audits
        ],
    }
    if agreement := next((one.agreement for one in audits if one.agreement), None):
        heading = Heading("agreement", f"with {agreement.truth}", "tau")
        content[heading] = [_figure(one.agreement) for one in audits]
    content[Heading("flags", "", "flags")] = [
        TableEntry(", ".join(one.flags) or ABSENT) for one in audits
    ]
    notes = list(flag_notes(audit))
    if any(one.contest and one.contest.floor is None for one in audits):
        notes.append("Diagnosticity needs a floor. Add one with --explainer random.")
    rows = rows_of(content)
    return Table(board.title, list(content), rows, notes=notes)


def pooled_tables(review: Review) -> Iterator[Table]:
    """One for each task with several planted tables."""
    return (_pooled_table(one) for one in review.pooled if one.n_tables > 1)


def _pooled_table(pooled: PooledAudit) -> Table:
    headings = [Heading("metric"), Heading("agreement", "mean", "agreement")]
    headings += map(Heading, ["lowest", "highest", "tables", "saturated on", "explainers"])
    rows = [
        [
            TableEntry(metric),
            _figure(one),
            *(TableEntry(number(tau), value=tau) for tau in (min(one.taus), max(one.taus))),
            *(
                TableEntry(str(count), value=count)
                for count in (len(one.taus), one.n_saturated, one.n_explainers)
            ),
        ]
        for metric, one in pooled.agreements.items()
    ]
    truths = ", ".join(dict.fromkeys(one.truth for one in pooled.agreements.values()))
    where = [data_title(pooled.task, pooled.split), pooled.model, f"{pooled.protocol} protocol"]
    title = " · ".join(filter(None, [f"Agreement with {truths}, over shortcuts and seeds", *where]))
    spread = (
        "The interval covers the choice of examples and, where a shortcut has several, of training "
        "seeds. It holds for these explainers and shortcuts only."
    )
    scope = {"protocol": pooled.protocol}
    return Table(title, headings, rows, notes=[_TAU_LEGEND, spread], scope=scope)


def difference_table(board: Board, against: str, differences: Differences) -> Table:
    names = [name for name in board.explainers if name != against]
    content = {Heading("explainer"): [*map(TableEntry, names)]}
    for metric, own in differences.items():
        n = span([n for name, (_, n) in own.items() if name != against] or [0])
        heading = Heading(
            metric + ARROWS[board.columns[metric].higher_is_better], f"n = {n}", metric
        )
        content[heading] = [_figure(own[name][0] if name in own else None) for name in names]
        content[Heading("p", metric, metric)] = [
            _p_value(own[name][0].p_value) if name in own else TableEntry(ABSENT) for name in names
        ]
    note = (
        f"Each score less that of {against}, on the same examples, with its 95% interval. The "
        "p-values are two-sided, and not corrected for the number of comparisons. A large one does "
        "not show that the two are equal."
    )
    return Table(
        f"Difference from {against} · {board.title}",
        list(content),
        rows_of(content) if differences else [],
        notes=[note if differences else f"{against} has no scores in this table."],
        scope={"task": board.task, "model": board.model, "protocol": board.protocol},
    )


def _p_value(p: float) -> TableEntry:
    return TableEntry("<0.001" if p < 0.001 else number(p), value=p)


def _figure(figure: Estimate | PairedDifference | TruthAgreement | None) -> TableEntry:
    if figure is None:
        return TableEntry(ABSENT)
    return TableEntry(number(figure.value), interval(figure.interval), value=figure.value)


def _with_legend(tables: list[Table], legends: list[str]) -> list[Table]:
    return [*tables[:-1], *(replace(one, notes=[*one.notes, *legends]) for one in tables[-1:])]
