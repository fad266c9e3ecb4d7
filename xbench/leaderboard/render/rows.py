"""The leaderboard as flat rows, from which JSON, CSV and the DataFrame are made."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from xbench.leaderboard.missing import MissingCell
from xbench.leaderboard.names import BOARD
from xbench.leaderboard.verdicts.against import Differences
from xbench.leaderboard.verdicts.audit import MetricAudit
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.review import Review

# A new key goes at the end, so that the columns of a CSV file stay where they are.
_KEYS = [
    *("task", "model", "explainer", "protocol", "metric", "mean", "ci_low", "ci_high", "n"),
    *("n_undefined", "n_stored", "same_examples", "split", "is_slice", "higher_is_better"),
    *("rank_best", "rank_worst", "n_ranked", "selected_on", "n_seeds", "seed_sd"),
    *("seconds", "forward_rows", "fit_seconds", "left_out", "explainer_role", "metric_role"),
    *("recommended", "flags", *MetricAudit().figures(), "randomisation"),
    *("hardware", "n_truncated", "warnings", "twin_agreement"),
]
_DIFFERENCE_KEYS = ("difference", "difference_low", "difference_high", "p_value", "n_paired")


def scored_rows(review: Review) -> Iterator[dict[str, Any]]:
    for found in review.recommendations():
        yield from board_rows(
            found, review.differences[found.audit.board] if review.against else None
        )


def missing_rows(review: Review) -> Iterator[dict[str, Any]]:
    further = dict.fromkeys(_DIFFERENCE_KEYS if review.against else ())
    for cell in review.missing:
        yield from (_missing_row(cell, metric) | further for metric in cell.metrics or [None])


def _missing_row(cell: MissingCell, metric: str | None) -> dict[str, Any]:
    names = {name: getattr(cell, name) for name in (*BOARD, "explainer")}
    counts = dict.fromkeys(["n", "n_undefined", "n_stored", "n_seeds"], 0)
    own: dict[str, Any] = {"metric": metric, "left_out": cell.reason, "flags": [], "warnings": []}
    return dict.fromkeys(_KEYS) | names | counts | own


def board_rows(found: Recommendation, differences: Differences | None) -> Iterator[dict[str, Any]]:
    audit, board = found.audit, found.audit.board
    ranks = {metric: ranking.ranks() for metric, ranking in board.rankings.items()}
    findings = {metric: own.figures() for metric, own in audit.metrics.items()}
    advice = dict.fromkeys(found.with_status("as good"), "as good") if found.best else {}
    if found.best:
        advice[found.best] = "best" if found.best in advice else "best mean"
    for explainer in board.explainers:
        cost, flags = board.costs[explainer], audit.explainer_flags(explainer)
        agreeing, compared = board.twin_agreement.get(explainer, (0, 0))
        for metric, column in board.columns.items():
            if (cell := column.cells.get(explainer)) is None:
                continue
            low, high = cell.interval or (None, None)
            rank = ranks.get(metric, {}).get(explainer)
            yield dict.fromkeys(_KEYS) | {
                **{name: getattr(board, name) for name in (*BOARD, "is_slice", "n_truncated")},
                **{name: getattr(cell, name) for name in _KEYS if hasattr(cell, name)},
                **{
                    name: getattr(cost, name) for name in ("seconds", "forward_rows", "fit_seconds")
                },
                **findings.get(metric, {}),
                "explainer": explainer,
                "metric": metric,
                "ci_low": low,
                "ci_high": high,
                "higher_is_better": column.higher_is_better,
                "rank_best": rank.best if rank else None,
                "rank_worst": rank.worst if rank else None,
                "n_ranked": column.n if rank else None,
                "explainer_role": board.roles.get(explainer),
                "metric_role": column.role,
                "recommended": advice.get(explainer) if metric == found.metric else None,
                "flags": [] if column.is_apart else [*audit.metrics[metric].flags, *flags],
                "randomisation": audit.checks.randomisation.get(explainer),
                "hardware": cost.timed_on,
                "warnings": list(board.warnings),
                "twin_agreement": agreeing / compared if compared else None,
                **_difference(differences, metric, explainer),
            }


def _difference(differences: Differences | None, metric: str, explainer: str) -> dict[str, Any]:
    """The keys that `--against` adds."""
    if differences is None:
        return {}
    if explainer not in differences.get(metric, {}):
        return dict.fromkeys(_DIFFERENCE_KEYS)
    own, n = differences[metric][explainer]
    values = own.value, *(own.interval or (None, None)), own.p_value, n
    return dict(zip(_DIFFERENCE_KEYS, values, strict=True))
