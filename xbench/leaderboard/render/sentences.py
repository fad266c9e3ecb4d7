"""Recommendations and the findings of an audit, in words that claim no more than they show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from xbench.leaderboard.names import CONTROL, FLOOR, TRUTH
from xbench.leaderboard.render.tables import duration, interval, number, version_notes
from xbench.leaderboard.verdicts.audit import BoardAudit
from xbench.leaderboard.verdicts.checks import UNCHANGED
from xbench.leaderboard.verdicts.contest import Contest
from xbench.leaderboard.verdicts.overview import status
from xbench.leaderboard.verdicts.recommend import Recommendation
from xbench.leaderboard.verdicts.truth import TruthAgreement
from xbench.store.schema import BY_CONSTRUCTION

# A tau nearer to 0 orders hardly more pairs of explainers rightly than wrongly, however sure it is.
_SUBSTANTIAL = 1 / 3
MARGIN = "The margin is a tenth of the way from a random explanation's score to the best."


def reason(found: Recommendation) -> str:
    """What `xbench recommend` says of a table, and what the table itself then repeats."""
    contest = found.contest
    if found.metric is None:
        return "Nothing is recommended, as no metric here ranks the explainers on common examples."
    if contest is None:
        return f"Nothing is recommended, as no example here has {found.metric} for every explainer."
    opening = f"On {found.metric}{_leaving_aside(contest)}"
    if found.best is None:
        return f"{opening}, nothing is recommended: {_obstacle(found, contest)}"
    parts = [
        f"{opening}, {_leader(found, contest, found.best)}",
        *_favour(found, found.metric, found.best),
        *_equals(found),
        *_doubts(found, contest),
        *_disagreement(found),
        *version_notes(found.audit.board, [found.best, *found.with_status("as good")]),
    ]
    return " ".join(parts)


def _leaving_aside(contest: Contest) -> str:
    names = defaultdict(list)
    for name, why in contest.set_aside.items():
        if why not in (FLOOR, CONTROL):
            names[why].append(name)
    parts = [f"{joined(own)} ({why})" for why, own in names.items()]
    return f", leaving aside {joined(parts)}" if parts else ""


def _obstacle(found: Recommendation, contest: Contest) -> str:
    if not contest.candidates:
        return "no explainer is left to choose."
    if fault := found.audit.board.columns[found.metric or ""].fault:
        return f"these scores are of the metric's old form, which {fault}."
    if hidden := found.hidden_hurdles:
        return f"the filter leaves out {joined(hidden)}, which a winner must beat."
    leader, parts = contest.candidates[0], []
    if contest.unbeaten:
        parts.append(
            f"the leading explainer ({leader}) is not clearly better than "
            f"{joined(contest.unbeaten, 'or')}"
        )
    if contest.saturating:
        parts.append(f"the metric is saturated, as {_saturation(contest)}")
    if parts:
        return ", and ".join(parts) + "." + _more(found, contest, " The evidence is too thin, and")
    if len(contest.candidates) == 1:
        return f"there is neither a floor nor another explainer to compare {leader} with."
    return "no floor was run, and no explainer is clearly ahead of another." + _more(
        found, contest, " The evidence is too thin, and"
    )


def _saturation(contest: Contest) -> str:
    return f"{joined(contest.saturating)} get practically the same value on nearly every example"


def _leader(found: Recommendation, contest: Contest, best: str) -> str:
    named, others = _with_cost(found, best), found.candidates[1:]
    not_run = f" Not compared: {found.not_run} more that the suite names." * bool(found.not_run)
    if found.filtered_out:
        not_run += f" The filter leaves out {len(found.filtered_out)} more, which may change this."
    if not others:
        hurdles = joined(contest.with_role(FLOOR, CONTROL))
        return f"{named} is clearly better than {hurdles}, and is the only candidate.{not_run}"
    if all(one.is_behind for one in others):
        whom = f"the {len(others)} other candidates" if others[1:] else others[0].explainer
        return f"the best explainer is {named}. It is clearly ahead of {whom}.{not_run}"
    return f"{named} has the best mean of {len(found.candidates)} candidates.{not_run}"


def _favour(found: Recommendation, metric: str, best: str) -> Iterator[str]:
    if found.audit.board.columns[metric].cells[best].selected_on == BY_CONSTRUCTION:
        yield f"This metric favours {best} by construction, so read the others too."


def _equals(found: Recommendation) -> Iterator[str]:
    good, costs = found.with_status("as good"), found.audit.board.costs
    others = [name for name in good if name != found.best]
    if not others:
        return
    yield f"As good{_within(found)}: {', '.join(others)}."
    if found.cheapest and found.cheapest != good[0]:
        yield f"The cheapest that is as good is {_with_cost(found, found.cheapest)}."
    elif any(costs[name].compares_with(costs[good[0]]) for name in good[1:]):
        yield f"None of them is clearly cheaper than {good[0]}."
    if found.cheapest and costs[found.cheapest].fit_seconds and found.cheapest_unfitted:
        yield f"Without a fit, the cheapest is {_with_cost(found, found.cheapest_unfitted)}."
    if apart := [name for name in good[1:] if not costs[name].compares_with(costs[good[0]])]:
        yield f"Not timed on the same hardware as {good[0]}, so not compared: {', '.join(apart)}."


def _doubts(found: Recommendation, contest: Contest) -> Iterator[str]:
    undecided = found.with_status("undecided")
    if others := [name for name in undecided if name != found.best]:
        verb = "are" if others[1:] else "is"
        question = f"as good{_within(found)}" if found.margin else "behind it"
        yield (
            f"The evidence is too thin to tell whether {joined(others)} {verb} {question}"
            + (f", or whether {found.best} really leads." if found.best in undecided else ".")
            + (_more(found, contest, "") or " A thousand times the examples might not settle it.")
        )
        # The overall answer counts these as failures, so the table must not seem to excuse them.
        trailing = [name for name in others if status(found, name) == "behind"]
        if trailing and found.margin:
            yield f"Clearly behind a rival, if perhaps within the margin: {', '.join(trailing)}."
        if weak := [name for name in others if contest.unbeaten_by(name)]:
            yield f"Not clearly above every floor and control: {', '.join(weak)}."
    if contest.floor is None:
        yield "No floor was run, so nothing shows that it beats chance" + (
            "." if found.margin else ", and there is no default margin within which to be as good."
        )


def _within(found: Recommendation) -> str:
    if not found.margin:
        return ""
    margin = number(found.margin) if found.margin >= 0.001 else f"{found.margin:.1g}"
    return f", within a margin of {margin}"


def _more(found: Recommendation, contest: Contest, start: str) -> str:
    if found.more_examples is None:
        return ""
    about = f"{start} about" if start else " About"
    if found.audit.board.n_repeats:
        # The count is of rows like the stored ones, but only new texts add evidence.
        texts = max(10, round(found.more_examples * contest.clusters / contest.n, -1))
        return f"{about} {texts:,.0f} more examples, with new texts, would settle it."
    return f"{about} {found.more_examples:,} more examples would settle it."


def _disagreement(found: Recommendation) -> Iterator[str]:
    if found.dissent:
        ahead = joined([f"{name} on {metric}" for metric, name in found.dissent.items()])
        yield f"The metrics disagree: {found.best} is clearly behind {ahead}."
    columns = found.audit.board.columns
    if truths := [metric for metric in found.dissent if columns[metric].role == TRUTH]:
        yield f"Of these, {joined(truths)} {'are' if truths[1:] else 'is'} the known truth itself."
    metrics = [m for m in (found.metric or "", *found.dissent) if m in found.support]
    if judged := {m: found.support[m] for m in metrics if columns[m].role != TRUTH}:
        yield f"Among the explainers that it scored, the known truth {stances(judged)}."
    bounds = {
        m: one for m in metrics if (one := found.support[m].interval) and columns[m].role != TRUTH
    }
    for metric, (low, _) in bounds.items():
        rivals = [high for other, (_, high) in bounds.items() if other != metric]
        if rivals and low > max(0, *rivals) and found.support[metric].value >= _SUBSTANTIAL:
            yield f"Of these metrics, it clearly agrees best with {metric}."


def stances(agreements: Mapping[str, TruthAgreement]) -> str:
    """What a known truth says of some metrics, as in "supports a (tau 0.8 [0.6, 0.9])"."""
    metrics = defaultdict(list)
    for metric, agreement in agreements.items():
        saturated, tables = agreement.n_saturated, len(agreement.taus)
        caveat = f", though saturated on {saturated} of {tables} tables" * bool(saturated)
        metrics[_stance(agreement)].append(f"{metric} (tau {_tau(agreement)}{caveat})")
    return ", and ".join(f"{stance} {joined(names)}" for stance, names in metrics.items())


def is_supported(agreement: TruthAgreement) -> bool:
    return _stance(agreement) == "supports"


def _stance(agreement: TruthAgreement) -> str:
    low, high = agreement.interval or (0, 0)
    if low > 0:
        return "supports" if agreement.value >= _SUBSTANTIAL else "agrees only weakly with"
    return (
        "contradicts"
        if high < 0 and agreement.value <= -_SUBSTANTIAL
        else "does not clearly support"
    )


def _tau(agreement: TruthAgreement) -> str:
    return f"{number(agreement.value, 2)} {interval(agreement.interval, 2)}".strip()


def _with_cost(found: Recommendation, explainer: str) -> str:
    cost = found.audit.board.costs[explainer]
    if cost.seconds is None:
        return explainer
    fit = f", after a fit of {duration(cost.fit_seconds)}" if cost.fit_seconds else ""
    return f"{explainer} ({duration(cost.seconds)} per example{fit})"


def flag_notes(audit: BoardAudit) -> Iterator[str]:
    """A sentence for each flag of a table."""
    for name, (constant, n) in audit.checks.constant.items():
        yield (
            f"{name} is constant: it gave every token the same score on {constant} of {n} "
            "examples, so its scores show only how ties are broken."
        )
    for metric, own in audit.metrics.items():
        if fault := audit.board.columns[metric].fault:
            yield f"{metric} is in its old form, which {fault}. Run it again for the present one."
        if own.contest and own.contest.saturating:
            yield f"{metric} is saturated: {_saturation(own.contest)}."
        if own.contest and own.contest.unbeaten:
            hurdles = [f"{n} ({own.contest.set_aside[n]})" for n in own.contest.unbeaten]
            yield (
                f"On {metric}, the leading explainer ({own.contest.candidates[0]}) does not "
                f"clearly beat {joined(hurdles, 'or')}."
            )
    if audit.checks.randomisation:
        results = [
            f"{label}: {', '.join(names)}."
            for label, names in (
                ("Passed", audit.checks.with_result("pass")),
                ("Failed", audit.checks.with_result("fail")),
                ("Undecided", audit.checks.with_result("undecided")),
            )
            if names
        ]
        yield (
            "An explainer fails the randomisation check if its explanation still correlates above "
            f"{UNCHANGED} when the model's weights are random. {' '.join(results)}"
        )


def figure_notes(audit: BoardAudit) -> Iterator[str]:
    """The audit's figures, short enough to stand under a leaderboard's table."""
    shares = [
        f"{metric} {number(own.diagnosticity.value, 2)} ({own.tie_share:.0%} ties)"
        for metric, own in audit.metrics.items()
        if own.diagnosticity
    ]
    if shares:
        yield f"Diagnosticity: {', '.join(shares)}."
    agreements = {name: own.agreement for name, own in audit.metrics.items() if own.agreement}
    if agreements:
        taus = ", ".join(f"{metric} {_tau(one)}" for metric, one in agreements.items())
        truth = next(iter(agreements.values())).truth
        yield f"Kendall's tau with the known truth ({truth}), without floors and controls: {taus}."


def joined(names: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
