"""The overall answer in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from xbench.kinds import KINDS
from xbench.leaderboard.render.picture import picture
from xbench.leaderboard.render.sentences import MARGIN, is_supported, joined, stances
from xbench.leaderboard.render.table_names import obstacle, table_name, table_names
from xbench.leaderboard.render.tables import (
    Table,
    duration,
    span,
    version_notes,
)
from xbench.leaderboard.spellings import short_name
from xbench.leaderboard.verdicts.audit import SATURATED, PooledAudit
from xbench.leaderboard.verdicts.overview import (
    Overview,
    clears,
    overviews,
    status,
)
from xbench.leaderboard.verdicts.recommend import Recommendation, dissent_from, recommend
from xbench.leaderboard.verdicts.review import Review
from xbench.leaderboard.verdicts.truth import TruthAgreement
from xbench.store.schema import BY_CONSTRUCTION

_KINDS_FIRST, _LEVEL_NAMED = 3, 3
_NOTHING = "nothing is recommended"


@dataclass(frozen=True)
class Advice:
    headline: str
    grounds: Sequence[str]
    reservations: Sequence[str] = ()
    doubts: Sequence[str] = ()  # About its metrics. These outweigh the other reservations.
    explainers: Sequence[str] = ()  # Those that it puts forward, and the controls in their way.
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
    return OverallAnswer([*first, _truth(review.pooled)], picture(kinds), further)


def _advice(kind: Overview, review: Review) -> Advice:
    model = short_name(kind.tables[0].audit.board.model)
    subject = f"For {KINDS[kind.kind].plural if kind.kind else model}"
    metrics = kind.metrics
    undecided = [_no_winner(kind, table) for table in kind.tables if table not in kind.decided]
    if (choice := kind.choice) is None:
        grounds = [*_why_none(kind), *undecided]
        return Advice(f"{subject}, {_NOTHING}.", grounds, metrics=metrics)
    named, grounds = _tied(kind, choice) if kind.level_with_choice else _alone(kind, choice)
    boards = (table.audit.board for table in kind.decided)
    earlier = dict.fromkeys(one for own in boards for one in version_notes(own, named))
    leaders = _leading(kind, choice)
    dissenting = {} if kind.level_with_choice else _dissent(kind, choice)
    return Advice(
        f"{subject}, {_verdict(kind, choice)}.",
        grounds,
        reservations=[*earlier, *_reservations(kind, leaders), *undecided],
        doubts=[*_doubts(kind, review)],
        explainers=[*named, *_hurdles(choice, kind.failures(choice))],
        metrics=[*metrics, *_sounder(kind, review.pooled)],
        other_metrics=[*dissenting],
    )


def _leading(kind: Overview, choice: str) -> list[str]:
    """The choice and those level with it, by name, since the evidence gives them no order."""
    return sorted([choice, *kind.level_with_choice[:_LEVEL_NAMED]])


def _tied(kind: Overview, choice: str) -> tuple[list[str], list[str]]:
    """The explainers that are put forward and the grounds, where several are level."""
    named = [*dict.fromkeys(filter(None, [*_leading(kind, choice), kind.cheaper]))]
    first = (
        f"By {joined(kind.metrics)}, they fail or are untested on equally few tables. "
        "They are listed by name."
    )
    return named, [first, *(_in_brief(kind, name) for name in named)]


def _alone(kind: Overview, choice: str) -> tuple[list[str], list[str]]:
    """The same where one leads. Cheaper ones are named after it."""
    grounds = [f"By {joined(kind.metrics)}, {choice} {_record(kind, choice)}."]
    grounds += [f"It {one}." for one in _failures_elsewhere(kind, choice)]
    grounds.append(f"It takes {_cost(kind, choice)}.")
    unfitted = kind.cheapest_unfitted if kind.needs_fit(choice) else None
    others = [*dict.fromkeys(filter(None, [kind.cheaper, unfitted]))]
    grounds += [_in_brief(kind, name) for name in others]
    if not others and (quick := kind.best_quick):
        others = [quick]
        grounds.append(
            f"In a tenth of that time and without a fit, {quick} does best by mean. It takes "
            f"{_cost(kind, quick)}, and {_record(kind, quick)}."
        )
    return [choice, *others], grounds


def _in_brief(kind: Overview, name: str) -> str:
    elsewhere = "".join(f" It also {one}." for one in _failures_elsewhere(kind, name))
    return f"{name} takes {_cost(kind, name)}, and {_record(kind, name)}.{elsewhere}"


def _failures_elsewhere(kind: Overview, name: str) -> list[str]:
    """On the tables that can only speak against it."""
    return _how_it_fails(kind, name, [t for t in kind.failures(name) if t not in kind.decided])


def _how_it_fails(kind: Overview, name: str, tables: Sequence[Recommendation]) -> list[str]:
    uncleared = [one for one in tables if not clears(one, name)]
    hurdles = ", ".join(_hurdles(name, uncleared))
    failures = {
        "is clearly behind a rival": [one for one in tables if one not in uncleared],
        f"is not clearly above a floor or a control ({hurdles})": uncleared,
    }
    return [f"{how} on {table_names(kind, own)}" for how, own in failures.items() if own]


def _hurdles(name: str, tables: Sequence[Recommendation]) -> list[str]:
    """The floors and controls that it does not clearly beat on one of the tables."""
    return sorted({one for t in tables if t.contest for one in t.contest.unbeaten_by(name)})


def _doubts(kind: Overview, review: Review) -> Iterator[str]:
    support = _support(review.pooled)
    if own := [metric for metric in kind.metrics if support.get(metric) is False]:
        checks = [
            (each, one) for each in review.pooled for m, one in _judged(each).items() if m in own
        ]
        tasks = joined([*dict.fromkeys(each.task for each, _ in checks)])
        is_mixed = any(is_supported(one) for _, one in checks)
        yield (
            f"Checks on {tasks} against a known truth, such as a planted shortcut, do not "
            f"{'all ' * is_mixed}support {joined(own)} well."
        )
    boards = {table.audit.board for table in kind.tables}
    for metric in _sounder(kind, review.pooled):
        for other in overviews(review.recommendations(metric)):
            if boards & {table.audit.board for table in (*other.tables, *other.repeats)}:
                yield from _by_sounder(other, metric, review)


def _by_sounder(kind: Overview, metric: str, review: Review) -> Iterator[str]:
    """The verdict by a metric that the truth supports, and what speaks against that verdict."""
    choice = kind.choice
    yield f"By {metric}, which they support, {_verdict(kind, choice) if choice else _NOTHING}."
    if choice is None:
        return
    planted = _planted(kind, review)
    for name in _leading(kind, choice):
        yield from _tuning(kind, name)
        lost = (one for one in planted if status(one, name) == "behind")
        if where := joined([*dict.fromkeys(one.audit.board.task for one in lost)]):
            yield f"But at finding the shortcuts, {name} is clearly behind a rival on {where}."


def _planted(kind: Overview, review: Review) -> list[Recommendation]:
    """The tables of shortcuts planted in this kind's models, judged by the truth itself."""
    boards = [table.audit.board for table in kind.tables]
    tasks = {board.task for board in boards}
    # A planted model whose name hides its original may come from any model of the task.
    origins = {(board.task, model) for board in boards for model in (board.model, None)}
    truths = {metric for one in review.pooled for metric in one.truths}
    return [
        recommend(audit, metric)
        for audit in review.audits
        if audit.board.task not in tasks
        and (audit.board.unplanted_task, audit.board.unplanted_model) in origins
        for metric in audit.contests
        if metric in truths
    ]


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
        names = [*_leading(kind, choice), *[f"{more} more"] * bool(more)]
        return f"{joined(names)} come closest, but none is shown to hold on every table"
    if kind.failures(choice):
        return f"{choice} comes closest, but does not hold on every table"
    return f"{'use' if kind.is_sure else 'start with'} {choice}"


def _why_none(kind: Overview) -> Iterator[str]:
    if not any(table.candidates[1:] for table in kind.decided):
        yield from (f"{one.best} has no rival on {table_name(kind, one)}." for one in kind.decided)
        return
    yield (
        "To be advised, an explainer must have run on most tables, beat their floors and controls, "
        "and hold on at least half of the tables and subsets. None does. "
        f"Leading by mean: {_best_by_mean(kind, kind.decided)}."
    )
    for table in kind.decided:
        if table.best and kind.mostly_fails(table, table.best):
            failed, subsets = kind.failed_subsets(table, table.best), kind.subsets(table)
            yield (
                f"{table.best} fails on {len(failed)} of the {len(subsets)} subsets of "
                f"{table_name(kind, table)}. It {joined(_how_it_fails(kind, table.best, failed))}."
            )


def _best_by_mean(kind: Overview, tables: Sequence[Recommendation]) -> str:
    led = defaultdict(list)
    for table in tables:
        led[table.best].append(table)
    return "; ".join(f"{name} on {table_names(kind, own)}" for name, own in led.items())


def _no_winner(kind: Overview, table: Recommendation) -> str:
    """Where a tie is all that stands in the way of any advice, the tied explainers are named."""
    by = f" by {table.metric}" * (table.metric not in kind.metrics)
    said = f"{table_name(kind, table)} supports no winner{by} ({obstacle(table)})."
    if kind.choice is None and table.contest and obstacle(table) == SATURATED:
        tied = joined(table.contest.saturating)
        return f"{said} {table.metric} cannot tell its leaders apart: {tied}."
    return said


def _record(kind: Overview, name: str) -> str:
    def with_rivals(table: Recommendation) -> str:
        rivals = len(table.candidates) - 1
        return f"{table_name(kind, table)} ({rivals or 'no'} rival{'s' * (rivals != 1)})"

    as_good, undecided = kind.where(name, "as good"), kind.where(name, "undecided")
    where = {
        "is shown to be best, or within the margin,": joined([*map(with_rivals, as_good)]),
        "has the best mean but no sure lead": table_names(
            kind, [t for t in undecided if t.best == name]
        ),
        "may be as good as the best": table_names(kind, [t for t in undecided if t.best != name]),
        "is clearly behind": table_names(kind, kind.where(name, "behind")),
        "is untested": table_names(kind, kind.missed(name)),
    }
    return "; ".join(f"{how} on {tables}" for how, tables in where.items() if tables)


def _cost(kind: Overview, name: str) -> str:
    costs = [table.audit.board.costs[name] for table in kind.tables if status(table, name)]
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


def _reservations(kind: Overview, leaders: Sequence[str]) -> Iterator[str]:
    for name in leaders:
        yield from _tuning(kind, name)
    if disagreement := _disagreement(kind, leaders):
        yield f"Other metrics disagree: a rival is clearly ahead of {disagreement}."
    if floorless := [one for one in kind.decided if one.contest and one.contest.floor is None]:
        where = table_names(kind, floorless)
        yield f"No floor was run on {where}, so it may not beat chance there."
    elif any(kind.where(name, "as good") for name in leaders):
        yield MARGIN
    if kind.is_partial:
        yield "Explainers that were left out may do better."
    unnamed = (one for one in kind.decided if one.best not in leaders)
    if absent := [one for one in unnamed if kind.missed(one.best or "")]:
        yield f"Leading by mean, but not compared on every table: {_best_by_mean(kind, absent)}."


def _tuning(kind: Overview, name: str) -> list[str]:
    tuned = {}
    for table in kind.judged_on(name):
        metric = table.metric or ""
        if selected_on := table.audit.board.columns[metric].cells[name].selected_on:
            tuned[metric] = (
                f"{metric} favours {name} by construction."
                if selected_on == BY_CONSTRUCTION
                else f"{name} is tuned on {metric}."
            )
    return [*tuned.values()]


def _disagreement(kind: Overview, leaders: Sequence[str]) -> str:
    """For one leader the metrics are named. For several, the tables are only counted."""
    name, *others = leaders
    if not others:
        behind = _dissent(kind, name)
        parts = [f"{metric} ({table_names(kind, tables)})" for metric, tables in behind.items()]
        return f"{name} on {joined(parts)}" if parts else ""
    lost = {one: {*chain(*_dissent(kind, one).values())} for one in leaders}
    return joined(
        [
            f"{one} on {len(tables)} of its {len(kind.judged_on(one))} tables"
            for one, tables in lost.items()
            if tables
        ]
    )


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
