"""A study's report: a verdict on each claim, and the paper's tables and figures beside ours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import isfinite
from statistics import fmean, stdev

from xbench.files import write_output
from xbench.leaderboard.render.formats import markdown, markdown_text
from xbench.leaderboard.render.tables import ABSENT, Heading, Table, TableEntry, interval, number
from xbench.reproduction.claims import THE_TEST, Trial, trials, verdict
from xbench.reproduction.evidence import (
    BySeed,
    Column,
    Evidence,
    mixes_seeds,
    on_shared_seeds,
    score,
)
from xbench.reproduction.figures import figure, shown
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.study import Cell, Claim, Study, StudyTable

REPORT = "report.md"
_HOW_TO_READ = (
    "Scores are multiplied by 100, except for entropy. A cell has the mean and the standard "
    "deviation over training seeds, and then the paper's value in brackets. A cell without a "
    "deviation rests on one seed. A figure has only the seeds that all of its rows have. The "
    "papers' models are larger, so compare orders and not sizes."
)
_MIXED = (
    "Some rows rest on fewer seeds than others, and seeds can differ more than rows do. Compare "
    "such rows in the next table."
)


def write_report(study: Study, folder: StudyFolder) -> Table:
    """Write the report and its figures, and return the table of verdicts."""
    evidence = Evidence(study, folder)
    tested = [(claim, trials(claim, evidence)) for claim in study.claims]
    verdicts = Table(
        "Claims",
        [*map(Heading, ["claim", "verdict", "comparisons that hold", "that do not"])],
        [_verdict_row(claim, own) for claim, own in tested],
        notes=[*_gaps(evidence), *study.caveats],
    )
    sections = [f"# {study.title}", markdown_text(study.about), markdown([verdicts])]
    sections += [THE_TEST, "## Tables and figures", _HOW_TO_READ]
    for count, table in enumerate(study.tables, start=1):
        columns = evidence.columns(table)
        if table.plot != "curves":
            sections.append(markdown(_tables(table, columns)))
        if table.plot and (drawn := figure(table, [*map(on_shared_seeds, columns)])):
            write_output(folder.path / f"figure-{count}.svg", drawn.save("svg", opaque=True))
            title = markdown_text(table.title)
            sections += [f"### {title}"] * (table.plot == "curves")
            sections.append(f"![{title}](figure-{count}.svg)")
    sections += ["## Every comparison", markdown([_comparisons(*one) for one in tested])]
    write_output(folder.path / REPORT, "\n\n".join(sections) + "\n")
    return verdicts


def as_sentences(verdicts: Table) -> Table:
    """For a terminal, in which a claim leaves no room for columns beside it."""
    rows = ([entry.text for entry in row] for row in verdicts.rows)
    lead = [
        f"{outcome.upper()}: {claim} Comparisons that hold: {held}. That do not: {failed}."
        for claim, outcome, held, failed in rows
    ]
    return replace(verdicts, lead=lead, rows=[])


def _verdict_row(claim: Claim, own: list[Trial]) -> list[TableEntry]:
    outcomes = [trial.outcome for trial in own]
    counts = f"{outcomes.count('holds')} of {len(own)}", str(outcomes.count("does not hold"))
    return [*map(TableEntry, [claim.claim, verdict(own), *counts])]


def _gaps(evidence: Evidence) -> Iterator[str]:
    if unfinished := [name for name, record in evidence.records.items() if not record]:
        yield f"These parts have not been run, and count for nothing: {', '.join(unfinished)}."
    for name, record in evidence.records.items():
        for model, reason in (record["failures"] if record else {}).items():
            yield f"{name} lacks {model}, and a mean over the other seeds flatters it. {reason}"


def _tables(table: StudyTable, columns: list[Column]) -> list[Table]:
    whole = _table(table, columns)
    if not any(map(mixes_seeds, columns)):
        return [whole]
    shared = _table(table, [*map(on_shared_seeds, columns)])
    return [
        replace(whole, notes=[*whole.notes, _MIXED]),
        replace(shared, title=f"{table.title}, on the seeds that every row has"),
    ]


def _table(table: StudyTable, columns: list[Column]) -> Table:
    headings = [*map(Heading, [" and ".join(table.rows_are), *table.headings()])]
    rows = []
    for name, theirs in table.rows.items():
        places = zip(table.cells(name), columns, theirs or [None] * len(columns), strict=True)
        entries = [_entry(cell, column[cell], value) for cell, column, value in places]
        rows.append([TableEntry(name), *entries])
    notes = [f"The paper's values are from its {table.source}."] * bool(table.source)
    lead = [f"Throughout: {table.subject()}."] * (table.subject() not in table.title.lower())
    return Table(table.title, headings, rows, lead, notes)


def _entry(cell: Cell, by_seed: BySeed, theirs: float | None) -> TableEntry:
    values = [shown(cell.metric, score(rows)) for rows in by_seed.values()]
    digits = _digits(cell.metric)
    spread = [f"± {number(stdev(values), digits)}"] if len(values) > 1 else []
    paper = [] if theirs is None else [f"({number(theirs, digits)})"]
    return TableEntry(
        " ".join([number(fmean(values), digits) if values else ABSENT, *spread, *paper])
    )


def _comparisons(claim: Claim, own: list[Trial]) -> Table:
    headings = ["first", "second", "task and metric", "difference", "seeds", "examples", "verdict"]
    rows = []
    for trial in own:
        sides = [_named(one._replace(task="", metric="")) for one in (trial.first, trial.second)]
        where = _named(trial.first._replace(model="", explainer=""))
        rows.append([*map(TableEntry, [*sides, where, *_figures(trial), trial.outcome])])
    margin = f", within {shown(claim.metrics[0], claim.margin):g}" * bool(claim.margin)
    lead = f"What it says of the first, against the second: {claim.says}{margin}."
    return Table(claim.claim, [*map(Heading, headings)], rows, lead=[lead])


def _figures(trial: Trial) -> list[str]:
    if (found := trial.difference) is None:
        return [ABSENT] * 3
    metric = trial.first.metric
    value, low, high = (shown(metric, one) for one in (found.value, *found.interval()))
    bounds = interval((low, high), _digits(metric)) if isfinite(low) else "(no interval)"
    return [f"{number(value, _digits(metric))} {bounds}", str(found.seeds), str(found.examples)]


def _named(cell: Cell) -> str:
    return ", ".join(filter(None, cell))


def _digits(metric: str) -> int:
    return 2 if shown(metric, 1) == 1 else 1
