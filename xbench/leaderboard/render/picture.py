"""The picture of all explainers across the tasks."""

from __future__ import annotations

from collections.abc import Sequence

from xbench.leaderboard.render.sentences import MARGIN
from xbench.leaderboard.render.table_names import obstacle, table_name
from xbench.leaderboard.render.tables import ABSENT, TUNED, Heading, Table, TableEntry
from xbench.leaderboard.verdicts.overview import Overview, fails, mean_share, share, status
from xbench.leaderboard.verdicts.recommend import Recommendation

_MARKS = {"as good": "✓", "undecided": "?", "behind": "✗"}
_NOTES = [
    "100% is the best candidate of a table, and 0% its floor. ✓ Shown to be within the margin of "
    "every rival. ? Undecided. ✗ Clearly behind a rival, or not clearly above a floor or a "
    "control, on the table or on most of its subsets. ○ The table supports no winner. "
    f"{TUNED} Tuned on the metric, or favoured by it. {ABSENT} Not run, or no candidate. "
    f"The floor is what a random explanation scores. {MARGIN}",
    "Controls, illustrations and changed models are left out. Tasks that share their texts count "
    "once for each model, by their fullest table, and so do a task's subsets and protocols.",
]


def picture(kinds: Sequence[Overview]) -> Table:
    headings, order = [Heading("explainer")], dict[str, None]()
    for kind in kinds:
        headings += [Heading(table_name(kind, table), _detail(table)) for table in kind.tables]
        present = {one.explainer for table in kind.tables for one in table.candidates}
        # A high share on a few tables must not put an explainer above those that faced more.
        places = {
            name: (kind.is_widely_judged(name), mean_share(kind.decided, name))
            for name in sorted(present)
        }
        order |= dict.fromkeys(sorted(places, key=places.__getitem__, reverse=True))
    columns = [(kind, table) for kind in kinds for table in kind.tables]
    rows = [[TableEntry(n, explainer=n), *(_cell(*one, n) for one in columns)] for n in order]
    return Table("All explainers across the tasks", headings, rows, notes=_NOTES)


def _detail(table: Recommendation) -> str:
    n = f"n = {table.contest.n}" if table.contest else ""
    return ", ".join([table.metric or "", n, *[obstacle(table)] * (table.best is None)])


def _cell(kind: Overview, table: Recommendation, name: str) -> TableEntry:
    if (found := status(table, name)) is None:
        return TableEntry(ABSENT)
    tuned = TUNED * (name in table.audit.board.columns[table.metric or ""].tuned)
    has_failed = fails(table, name) or kind.mostly_fails(table, name)
    mark = _MARKS["behind"] if has_failed else _MARKS[found] if table.best else "○"
    # Without a winner, the way from the floor to the best may be mere noise.
    way = share(table.contest, name) if table.best else None
    text = mark if way is None else f"{round(100 * way)}% {mark}"
    return TableEntry(text, marks=tuned, value=way, shade=way)
