"""`xbench audit`: how far each metric of a table can be believed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xbench.errors import UsageError, unknown
from xbench.leaderboard.board import Board
from xbench.leaderboard.names import BOARD, CHECK, CONTROL, FLOOR, TRUTH, in_reading_order
from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE, Estimate, estimate
from xbench.leaderboard.verdicts.checks import ExplainerChecks
from xbench.leaderboard.verdicts.contest import Contest, contest_on
from xbench.leaderboard.verdicts.truth import TruthAgreement, pooled, truth_agreement

# The flags. The first four are about a metric, and the last two about an explainer.
OLD_FORM, SATURATED = "old form", "saturated"
NOT_BEATEN = {FLOOR: "floor not beaten", CONTROL: "control not beaten"}
CONSTANT, FAILS_RANDOMISATION = "constant", "fails randomisation"
# Tables are pooled if they share these: task without the shortcut, split, original model, protocol.
_Pool = tuple[str, str, str | None, str]


@dataclass(frozen=True, eq=False)
class MetricAudit:
    """The findings on one metric of one table. All are empty for a metric that ranks nothing."""

    contest: Contest | None = None
    flags: tuple[str, ...] = ()
    # How often the metric prefers a candidate to the floor on one example, a tie counting half.
    diagnosticity: Estimate | None = None
    tie_share: float | None = None
    agreement: TruthAgreement | None = None

    def figures(self) -> dict[str, Any]:
        """The keys that the rows of `audit` and of `leaderboard` share."""
        return {
            **_with_bounds("diagnosticity", self.diagnosticity),
            "tie_share": self.tie_share,
            **_with_bounds("truth_agreement", self.agreement),
            "truth_metric": self.agreement.truth if self.agreement else None,
        }


@dataclass(frozen=True, eq=False)
class BoardAudit:
    """The findings on one table."""

    board: Board
    checks: ExplainerChecks
    metrics: dict[str, MetricAudit]  # Those that depend on the explainer, in reading order.

    @property
    def contests(self) -> dict[str, Contest]:
        return {name: one.contest for name, one in self.metrics.items() if one.contest}

    def explainer_flags(self, *names: str) -> list[str]:
        found = {
            CONSTANT: self.checks.constant,
            # A floor or a control is meant to ignore the model.
            FAILS_RANDOMISATION: set(self.checks.with_result("fail")) - set(self.board.roles),
        }
        return [flag for flag, flagged in found.items() if any(one in flagged for one in names)]

    def rows(self) -> Iterator[dict[str, Any]]:
        for metric, own in self.metrics.items():
            column, contest = self.board.columns[metric], own.contest
            if column.higher_is_better is not None or column.role == CHECK:
                yield _row({name: getattr(self.board, name) for name in BOARD}, metric, own) | {
                    "flags": [*own.flags, *self.explainer_flags(*column.cells)],
                    "n": contest.n if contest else column.n,
                    "saturated_by": contest.saturating if contest else [],
                    "not_beaten": contest.unbeaten if contest else [],
                    "constant": [name for name in self.checks.constant if name in column.cells],
                    "randomisation": self.checks.randomisation,
                }


@dataclass(frozen=True, eq=False)
class PooledAudit:
    """Each metric's agreement with the truth, over the shortcuts and training seeds of one task."""

    task: str  # Without the shortcut's name.
    split: str
    model: str | None  # The one that the planted models were made from, where that is known.
    protocol: str
    agreements: dict[str, TruthAgreement]
    truths: frozenset[str]  # The metrics that are themselves scores against a known answer.

    def bears_on(self, board: Board) -> bool:
        """Whether the board is one of the pooled ones, or that of their task without a shortcut."""
        is_related = self.task in (board.task, board.unplanted_task)
        is_same_model = self.model in (None, board.unplanted_model)
        return is_related and is_same_model and self.protocol == board.protocol

    @property
    def n_tables(self) -> int:
        return max(len(one.taus) for one in self.agreements.values())

    def rows(self) -> Iterator[dict[str, Any]]:
        names = {name: getattr(self, name) for name in BOARD} | {"task": f"{self.task}+*"}
        for metric, agreement in self.agreements.items():
            own = {"pooled": True, "flags": [SATURATED] * agreement.is_mostly_saturated}
            yield _row(names, metric, MetricAudit(agreement=agreement)) | own


def audit_boards(boards: Sequence[Board], truth: str | None = None) -> list[BoardAudit]:
    """`truth` names the metric that stands for it. By default that is each table's first such."""
    known = _truths(boards)
    if truth is not None and not known:
        raise UsageError(
            "These results have no score against a known answer. Run a task with --plant, or "
            "leave out --truth."
        )
    if truth is not None and truth not in known:
        raise unknown("truth metric", truth, known)
    return [_audit(board, truth) for board in boards]


def pooled_audits(audits: Sequence[BoardAudit]) -> list[PooledAudit]:
    # By family of tables, metric and shortcut.
    found: dict[_Pool, dict[str, dict[str, list[TruthAgreement]]]] = defaultdict(dict)
    versions: dict[Any, tuple[str | None, str]] = {}
    for audit in audits:
        board = audit.board
        family = board.unplanted_task, board.split, board.unplanted_model, board.protocol
        for metric, own in audit.metrics.items():
            if own.agreement and not board.is_macro and OLD_FORM not in own.flags:
                # Two versions of a metric, or two kinds of truth, are never averaged.
                version = board.columns[metric].metric_key, own.agreement.truth
                if versions.setdefault((family, metric), version) == version:
                    by_shortcut = found[family].setdefault(metric, {})
                    by_shortcut.setdefault(board.task, []).append(own.agreement)
    truths = frozenset(_truths([audit.board for audit in audits]))
    return [
        PooledAudit(*family, {name: pooled(each.values()) for name, each in own.items()}, truths)
        for family, own in found.items()
    ]


def _truths(boards: Sequence[Board]) -> set[str]:
    return {name for b in boards for name, column in b.columns.items() if column.role == TRUTH}


def _audit(board: Board, truth: str | None) -> BoardAudit:
    checks = ExplainerChecks.of(board)
    columns = {name: column for name, column in board.columns.items() if not column.is_apart}
    contests = {name: contest_on(board, name, checks) for name in columns}
    # In reading order, so that the order of --metric does not choose the truth.
    truths = [name for name in columns if columns[name].role == TRUTH and contests[name]]
    truth = truth or next(iter(in_reading_order(truths)), "")
    answer = contests.get(truth)
    metrics = {}
    for name, contest in contests.items():
        flags = [OLD_FORM] if columns[name].fault else []
        if contest is None:
            metrics[name] = MetricAudit(flags=tuple(flags))
            continue
        flags += [SATURATED] * bool(contest.saturating)
        flags += dict.fromkeys(NOT_BEATEN[contest.set_aside[one]] for one in contest.unbeaten)
        agreement = truth_agreement(contest, answer, truth) if answer and name != truth else None
        metrics[name] = MetricAudit(contest, tuple(flags), *_diagnosticity(contest), agreement)
    return BoardAudit(board, checks, metrics)


def _diagnosticity(contest: Contest) -> tuple[Estimate | None, float | None]:
    """Chan et al. (2022), over every candidate and example, and the share of those that tie."""
    floors = contest.with_role(FLOOR)
    if not floors or not contest.candidates:
        return None, None
    leads = (
        np.array([contest.values[one] for one in contest.candidates]) - contest.values[floors[0]]
    )
    tied = np.abs(leads) <= NEGLIGIBLE
    preferred = np.where(tied, 0.5, leads > 0).mean(0)
    clusters = contest.panel.clusters[contest.examples]
    (share,) = estimate(preferred[None, :, None], np.ones((1, contest.n)), clusters)
    return share, float(tied.mean())


def _with_bounds(name: str, figure: Estimate | TruthAgreement | None) -> dict[str, float | None]:
    low, high = (figure and figure.interval) or (None, None)
    return {name: figure.value if figure else None, f"{name}_low": low, f"{name}_high": high}


def _row(names: dict[str, Any], metric: str, audit: MetricAudit) -> dict[str, Any]:
    agreement = audit.agreement
    return {
        **names,
        "metric": metric,
        **audit.figures(),
        "flags": [],
        "n": None,
        "saturated_by": [],
        "not_beaten": [],
        "constant": [],
        "randomisation": {},
        "truth_explainers": agreement.n_explainers if agreement else None,
        "truth_by_table": agreement.taus if agreement else [],
        "pooled": False,
    }
