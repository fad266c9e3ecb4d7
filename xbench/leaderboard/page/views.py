"""What a table says under each choice of metric, worked out here so that no script judges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

from xbench.leaderboard.render.summary import own_table
from xbench.leaderboard.render.tables import Table
from xbench.leaderboard.statistics.bootstrap import difference
from xbench.leaderboard.verdicts.audit import BoardAudit
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.review import Review

# The view in which no metric is chosen. Every other one has its metric's name.
ALL_METRICS = ""


def table_under(review: Review, found: Recommendation) -> Table:
    """With the sentences and notes that bear on the recommendation's metric alone."""
    audit, metric = found.audit, found.metric or ""
    board = audit.board
    columns = {name: one for name, one in board.columns.items() if one.is_apart or name == metric}
    narrow = replace(board, columns=columns)
    missing = [
        replace(cell, board=narrow, metrics=())
        for cell in review.missing
        if cell.board is board and metric in (cell.metrics or [metric])
    ]
    narrowed = replace(audit, board=narrow, metrics={metric: audit.metrics[metric]})
    return own_table(narrowed, missing, found)


def views_of(sentences: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """From the sentences of each view to the views of each sentence, which is then written once."""
    views = defaultdict(list)
    for view, own in sentences.items():
        for sentence in own:
            views[sentence].append(view)
    return views


def paired_differences(audit: BoardAudit) -> dict[str, Any]:
    """For each metric, every two explainers' difference on the examples that rank them.

    A pair is [first, second, whether the ranks' test tells them apart, difference, low, high].
    The first two are indices into `names`, and one example gives no low and high.
    """
    found = {}
    for metric, contest in audit.contests.items():
        column = audit.board.columns[metric]
        wins = column.ranking.wins if column.ranking else set()
        sign = 1 if column.higher_is_better else -1  # A contest turns every score upwards.
        names = [name for name in contest.estimates if name in column.cells]
        pairs = []
        for (i, first), (j, second) in combinations(enumerate(names), 2):
            lead = difference(contest.estimates[first], contest.estimates[second])
            figures = [sign * lead.value, *sorted(sign * end for end in lead.interval or ())]
            rounded = [round(one, 3) + 0.0 for one in figures]
            pairs.append([i, j, int((first, second) in wins), *rounded])
        found[metric] = {"names": names, "n": contest.n, "pairs": pairs}
    return found
