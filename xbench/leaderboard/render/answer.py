"""The overall answer in words, and the picture of all explainers across the tasks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xbench.kinds import KINDS
from xbench.leaderboard.board import Board
from xbench.leaderboard.render.sentences import is_supported, joined, stances
from xbench.leaderboard.render.tables import (
    ABSENT,
    TUNED,
    Heading,
    Table,
    TableEntry,
    duration,
    span,
    version_notes,
)
from xbench.leaderboard.spellings import short_name
from xbench.leaderboard.verdicts.audit import SATURATED, PooledAudit
from xbench.leaderboard.verdicts.overview import (
    Overview,
    fails,
    group_of,
    mean_share,
    overviews,
    share,
    status,
)
from xbench.leaderboard.verdicts.recommend import Recommendation, dissent_from
from xbench.leaderboard.verdicts.review import Review
from xbench.leaderboard.verdicts.truth import TruthAgreement
from xbench.store.schema import BY_CONSTRUCTION

_KINDS_FIRST, _LEVEL_NAMED = 3, 3
_MARKS = {"as good": "✓", "undecided": "?", "behind": "✗"}
_FAILS = "clearly behind a rival, or not clearly above a floor or a control"
_MARGIN = "The margin is a tenth of the way from a random explanation's score to the best."
_NOTHING = "nothing is recommended"
_PICTURE_NOTES = [
    "100% is the best candidate of a table, and 0% its floor. ✓ Shown to be within the margin of "
    "every rival. ? Undecided. ✗ Clearly behind a rival, or not clearly above a floor or a "
    "control, on the table or on most of its subsets. ○ The table supports no winner. "
    f"{TUNED} Tuned on the metric, or favoured by it. {ABSENT} Not run, or no candidate. "
    f"The floor is what a random explanation scores. {_MARGIN}",
    "Controls, illustrations and changed models are left out. Tasks that share their texts count "
    "once for each model, by their fullest table, and so do a task's subsets and protocols.",
]


@dataclass(frozen=True)
class Advice:
    headline: str
    grounds: Sequence[str]
    reservations: Sequence[str] = ()
    explainers: Sequence[str] = ()  # Those that it puts forward.
    metrics: Sequence[str] = ()  # Those that it goes by.
    other_metrics: Sequence[str] = ()  # Those that only its reservations name.


@dataclass(frozen=True)
class OverallAnswer:
    advice: list[Advice]  # For the kinds of model with most tables, and then about the metrics.
    picture: Table
    further: list[Advice]  # For the other kinds, which would crowd the first screen.


def overall_answer(review: Review, found: Sequence[Recommendation]) -> OverallAnswer | None:
    """None where there is one table, which gives its own answer, or none that compares anything."""
    kinds = overviews(found)
    if len(review.boards) < 2 or not kinds:
        return None
    advice = [_advice(kind, review) for kind in kinds]
    first, further = advice[:_KINDS_FIRST], advice[_KINDS_FIRST:]
    return OverallAnswer([*first, _truth(review.pooled)], _picture(kinds), further)


def _name(kind: Overview, table: Recommendation) -> str:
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


def _names(kind: Overview, tables: Sequence[Recommendation]) -> str:
    """Several subsets of one group are only counted."""
    boards, names = [one.audit.board for one in kind.tables], defaultdict(list)
    for table in {one.audit.board: one for one in tables}.values():
        names[group_of(table.audit.board, boards) or table].append(_name(kind, table))
    return joined(
        [
            f"{len(own)} subsets of {key.task}" if isinstance(key, Board) and own[1:] else own[0]
            for key, own in names.items()
        ]
    )


def _advice(kind: Overview, review: Review) -> Advice:
    model = short_name(kind.tables[0].audit.board.model)
    subject = f"For {KINDS[kind.kind].plural if kind.kind else model}"
    metrics = kind.metrics
    undecided = [_no_winner(kind, table) for table in kind.tables if table not in kind.decided]
    if (choice := kind.choice) is None:
        grounds = [*_why_none(kind), *undecided]
        return Advice(f"{subject}, {_NOTHING}.", grounds, metrics=metrics)
    grounds = [f"By {joined(metrics)}, {choice} {_record(kind, choice)}."]
    if elsewhere := [one for one in kind.failures(choice) if one not in kind.decided]:
        grounds.append(f"It is {_FAILS}, on {_names(kind, elsewhere)}.")
    grounds.append(f"It takes {_cost(kind, choice)}.")
    unfitted = kind.cheapest_unfitted if kind.needs_fit(choice) else None
    level = kind.level_with_choice[:_LEVEL_NAMED]
    others = dict.fromkeys(filter(None, [*level, kind.cheaper, unfitted]))
    grounds += [f"{one} takes {_cost(kind, one)}, and {_record(kind, one)}." for one in others]
    if not others and (quick := kind.best_quick):
        others = {quick: None}
        grounds.append(
            f"In a tenth of that time and without a fit, {quick} does best by mean. It takes "
            f"{_cost(kind, quick)}, and {_record(kind, quick)}."
        )
    boards = (table.audit.board for table in kind.decided)
    earlier = dict.fromkeys(one for own in boards for one in version_notes(own, [choice, *others]))
    reservations = [*earlier, *_doubts(kind, review), *_reservations(kind, choice), *undecided]
    headline = f"{subject}, {_verdict(kind, choice)}."
    named = [*_sounder(kind, review.pooled), *_dissent(kind, choice)]
    return Advice(headline, grounds, reservations, [choice, *others], metrics, named)


def _doubts(kind: Overview, review: Review) -> Iterator[str]:
    support = _support(review.pooled)
    if own := [metric for metric in kind.metrics if support.get(metric) is False]:
        yield f"A known truth does not always support {joined(own)}: see which metrics to believe."
    boards = {table.audit.board for table in kind.tables}
    for metric in _sounder(kind, review.pooled):
        for other in overviews(review.recommendations(metric)):
            if boards & {table.audit.board for table in (*other.tables, *other.repeats)}:
                verdict = _verdict(other, other.choice) if other.choice else _NOTHING
                yield f"By {metric}, which that truth supports, {verdict}."


def _support(pooled: Sequence[PooledAudit]) -> dict[str, bool]:
    """A metric that the truth failed to support on any task is in doubt on all of them."""
    support: dict[str, bool] = {}
    for one in pooled:
        for metric, agreement in _judged(one).items():
            support[metric] = support.get(metric, True) and is_supported(agreement)
    return support


def _sounder(kind: Overview, pooled: Sequence[PooledAudit]) -> list[str]:
    """Where a metric of the advice is in doubt, the other metrics of its tables that are not."""
    support = _support(pooled)
    if all(support.get(metric, True) for metric in kind.metrics):
        return []
    at_hand = dict.fromkeys(metric for table in kind.decided for metric in table.audit.contests)
    return [metric for metric in at_hand if support.get(metric) and metric not in kind.metrics]


def _verdict(kind: Overview, choice: str) -> str:
    if level := kind.level_with_choice:
        more = len(level[_LEVEL_NAMED:])
        names = [choice, *level[:_LEVEL_NAMED], *[f"{more} more"] * bool(more)]
        return f"{joined(names)} come closest, but none is shown to hold on every table"
    if kind.failures(choice):
        return f"{choice} comes closest, but does not hold on every table"
    return f"{'use' if kind.is_sure else 'start with'} {choice}"


def _why_none(kind: Overview) -> Iterator[str]:
    if not any(table.candidates[1:] for table in kind.decided):
        yield from (f"{one.best} has no rival on {_name(kind, one)}." for one in kind.decided)
        return
    yield (
        "To be advised, an explainer must have run on most tables, beat their floors and controls, "
        "and hold on at least half of the tables and subsets. None does. "
        f"Leading by mean: {_leaders(kind, kind.decided)}."
    )
    for table in kind.decided:
        if table.best and kind.mostly_fails(table, table.best):
            failed, subsets = kind.failed_subsets(table, table.best), kind.subsets(table)
            yield (
                f"On {len(failed)} of the {len(subsets)} subsets of {_name(kind, table)}, "
                f"{table.best} is {_FAILS}."
            )


def _leaders(kind: Overview, tables: Sequence[Recommendation]) -> str:
    led = defaultdict(list)
    for table in tables:
        led[table.best].append(table)
    return "; ".join(f"{name} on {_names(kind, own)}" for name, own in led.items())


def _no_winner(kind: Overview, table: Recommendation) -> str:
    """Where a tie is all that stands in the way of any advice, the tied explainers are named."""
    said = f"{_name(kind, table)} supports no winner ({_obstacle(table)})."
    if kind.choice is None and table.contest and _obstacle(table) == SATURATED:
        tied = joined(table.contest.saturating)
        return f"{said} {table.metric} cannot tell its leaders apart: {tied}."
    return said


def _obstacle(table: Recommendation) -> str:
    flags = table.audit.metrics[table.metric or ""].flags
    return ", ".join(flags) or "see its table"


def _record(kind: Overview, name: str) -> str:
    def with_rivals(table: Recommendation) -> str:
        rivals = len(table.candidates) - 1
        return f"{_name(kind, table)} ({rivals or 'no'} rival{'s' * (rivals != 1)})"

    undecided = kind.where(name, "undecided")
    where = {
        "is ahead, or within the margin,": joined([*map(with_rivals, kind.where(name, "as good"))]),
        "has the best mean but no sure lead": _names(
            kind, [t for t in undecided if t.best == name]
        ),
        "may be as good as the best": _names(kind, [t for t in undecided if t.best != name]),
        "is clearly behind": _names(kind, kind.where(name, "behind")),
        "is untested": _names(kind, kind.missed(name)),
    }
    return "; ".join(f"{how} on {tables}" for how, tables in where.items() if tables)


def _cost(kind: Overview, name: str) -> str:
    costs = [table.audit.board.costs[name] for table in kind.judged_on(name)]
    times = [cost.seconds for cost in costs if cost.seconds is not None]
    fits = [cost.fit_seconds for cost in costs if cost.fit_seconds]
    fit = f", after a fit of {span(fits, duration)}" if fits else ""
    return f"{span(times, duration)} per example{fit}" if times else "a time that was not stored"


def _dissent(kind: Overview, name: str) -> dict[str, list[Recommendation]]:
    """For each other metric, the tables on which it puts a rival clearly ahead."""
    behind = defaultdict(list)
    for table in kind.judged_on(name):
        for other in dissent_from(table.audit, table.metric or "", name):
            behind[other].append(table)
    return behind


def _reservations(kind: Overview, name: str) -> Iterator[str]:
    tuned = {}
    for table in kind.judged_on(name):
        metric = table.metric or ""
        if selected_on := table.audit.board.columns[metric].cells[name].selected_on:
            tuned[metric] = "favoured by" if selected_on == BY_CONSTRUCTION else "tuned on"
    yield from (f"{name} is {how} {metric}." for metric, how in tuned.items())
    if behind := _dissent(kind, name):
        parts = [f"{metric} ({_names(kind, tables)})" for metric, tables in behind.items()]
        yield f"Other metrics disagree: a rival is clearly ahead of {name} on {joined(parts)}."
    if floorless := [one for one in kind.decided if one.contest and one.contest.floor is None]:
        yield f"No floor was run on {_names(kind, floorless)}, so it may not beat chance there."
    elif kind.where(name, "as good"):
        yield _MARGIN
    if kind.is_partial:
        yield "Explainers that were left out may do better."
    if absent := [one for one in kind.decided if one.best != name and kind.missed(one.best or "")]:
        yield f"Leading by mean, but not compared on every table: {_leaders(kind, absent)}."


def _judged(pooled: PooledAudit) -> dict[str, TruthAgreement]:
    """An order that a saturated metric gives is noise, and one truth does not test another."""
    return {
        metric: agreement
        for metric, agreement in pooled.agreements.items()
        if not agreement.is_mostly_saturated and metric not in pooled.truths
    }


def _truth(pooled: Sequence[PooledAudit]) -> Advice:
    grounds: list[str] = []
    metrics: list[str] = []
    for one in pooled:
        judged = _judged(one)
        where = one.task + f" with {short_name(one.model or '')}" * bool(one.model)
        grounds += [f"On {where}, the known truth {stances(judged)}."] * bool(judged)
        metrics += judged
    if not grounds:
        return Advice(
            "No metric here has been checked against a known truth.",
            ["The advice holds by the metrics named, which may not measure what you need."],
        )
    terms = [
        "A known truth is evidence that is right by construction, such as a shortcut that a copy "
        "of the model was trained on.",
        "A tau of 1 means that a metric orders the explainers as the truth does.",
    ]
    return Advice("Which metrics to believe.", grounds, terms, metrics=metrics)


def _picture(kinds: Sequence[Overview]) -> Table:
    headings, order = [Heading("explainer")], dict[str, None]()
    for kind in kinds:
        headings += [Heading(_name(kind, table), _detail(table)) for table in kind.tables]
        present = {one.explainer for table in kind.tables for one in table.candidates}
        # A high share on a few tables must not put an explainer above those that faced more.
        places = {
            name: (kind.is_widely_judged(name), mean_share(kind.decided, name))
            for name in sorted(present)
        }
        order |= dict.fromkeys(sorted(places, key=places.__getitem__, reverse=True))
    columns = [(kind, table) for kind in kinds for table in kind.tables]
    rows = [[TableEntry(n, explainer=n), *(_cell(*one, n) for one in columns)] for n in order]
    return Table("All explainers across the tasks", headings, rows, notes=_PICTURE_NOTES)


def _detail(table: Recommendation) -> str:
    n = f"n = {table.contest.n}" if table.contest else ""
    return ", ".join([table.metric or "", n, *[_obstacle(table)] * (table.best is None)])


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
