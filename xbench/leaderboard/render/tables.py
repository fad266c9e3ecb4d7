"""Boards as tables of plain text, which every format then lays out and escapes in its own way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from xbench.leaderboard.board import Board, MeanScore, MetricColumn
from xbench.leaderboard.names import CEILING, CHECK, CONTROL, FLOOR
from xbench.leaderboard.statistics.bootstrap import NEGLIGIBLE
from xbench.leaderboard.statistics.ranking import Rank
from xbench.leaderboard.verdicts.audit import BoardAudit
from xbench.plugins import split_settings
from xbench.store.schema import BY_CONSTRUCTION

ABSENT = "–"
ARROWS = {True: " ↑", False: " ↓", None: ""}
OTHER_EXAMPLES, TUNED, OTHER_HARDWARE = "†", "‡", "§"
MARK_MEANINGS = {
    TUNED: "The explainer was tuned on this metric, or the metric favours it by construction.",
    OTHER_EXAMPLES: "The mean is over other examples than the rest of its column.",
    OTHER_HARDWARE: "Timed on other hardware, and so not compared.",
}
# "Validation data" would read as the scored examples under a title such as "sst2 (validation)".
_TUNING_DATA = {"test": "these very examples", "validation": "data held out for selection"}
_ROLE_LABELS = {CEILING: "search"}
_FOUR_DIGITS = ("probability_gap", "mrr_random")
LEGEND = (
    "Scores are means with 95% intervals. ↑ higher is better, ↓ lower is better. # is the rank: "
    "#1–3 is somewhere from first to third. Two ranks differ only if they do not overlap. "
    "Diagnosticity is how often a metric prefers an explainer to the floor, and 0.5 is chance."
)


@dataclass(frozen=True)
class TableEntry:
    """What stands in one cell of a table."""

    text: str
    interval: str = ""
    rank: Rank | None = None
    marks: str = ""
    value: float | None = None  # What the report sorts by.
    unbeaten: bool = False
    explainer: str = ""  # In a row's first cell: whose row it is.
    is_hurdle: bool = False  # Likewise: whether that is a floor or a control.
    shade: float | None = None  # From 0 to 1, how strongly the report colours the cell.

    @property
    def standing(self) -> str:
        return (f"#{self.rank}" if self.rank else "") + self.marks


@dataclass(frozen=True)
class Heading:
    text: str
    detail: str = ""
    metric: str = ""


@dataclass(frozen=True)
class Table:
    """A table before it is laid out in some format. The first column names the rows."""

    title: str
    headings: list[Heading]
    rows: list[list[TableEntry]]
    lead: list[str] = field(default_factory=list)  # Sentences that go above the table,
    notes: list[str] = field(default_factory=list)  # and below it.
    scope: dict[str, str] = field(default_factory=dict)  # What the report filters by.


def number(value: float, digits: int = 3) -> str:
    # Adding zero turns the -0.0 of a tiny negative value into 0.0.
    return f"{round(value, digits) + 0.0:.{digits}f}"


def rows_of(columns: Mapping[Heading, list[TableEntry]]) -> list[list[TableEntry]]:
    return [list(row) for row in zip(*columns.values(), strict=True)]


def span(values: Collection[Any], shown: Callable[[Any], str] = str) -> str:
    """As in "3 to 7", or "3" if both ends read the same."""
    return " to ".join(dict.fromkeys([shown(min(values)), shown(max(values))]))


def duration(seconds: float) -> str:
    if seconds < 0.0001:
        return "<0.1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if seconds < 0.00995 else 0}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def interval(bounds: tuple[float, float] | None, digits: int = 3) -> str:
    return f"[{number(bounds[0], digits)}, {number(bounds[1], digits)}]" if bounds else ""


def board_table(audit: BoardAudit) -> Table:
    board = audit.board
    columns = {name: one for name, one in board.columns.items() if not one.is_apart}
    names = board.explainers
    hurdles = board.with_role(FLOOR, CONTROL)
    labels = [TableEntry(_label(audit, n), explainer=n, is_hurdle=n in hurdles) for n in names]
    content = {Heading("explainer"): labels}
    for metric, column in columns.items():
        detail = ", ".join([_count(column), *audit.metrics[metric].flags])
        heading = Heading(metric + ARROWS[column.higher_is_better], detail, metric)
        content[heading] = _entries(column, names, _stressed(audit, metric))
        if column.role == CHECK:
            results = (audit.checks.randomisation.get(name, "") for name in names)
            content[heading] = [*map(_with_result, content[heading], results)]
    coverage = [board.coverage[name] for name in names]
    stored = "stored" + f", {board.n_truncated} truncated" * bool(board.n_truncated)
    content[Heading("examples", stored)] = [TableEntry(str(n), value=n) for n in coverage]
    content |= cost_columns(board, names)

    notes = [
        *(f"The run noted: {text}" for text in board.warnings),
        *version_notes(board, names),
        *_coverage_notes(board),
        *hardware_notes(board),
        *_power_notes(board),
        *_mark_notes(columns),
        *_control_notes(columns, board.with_role(CONTROL)),
        *_undefined_notes(columns),
        *_seed_notes(columns),
    ]
    # A metric such as mrr comes with a floor of its own.
    contests = [one for metric, one in audit.contests.items() if metric in board.rankings]
    lacks_floor = any(contest.floor is None for contest in contests)
    if lacks_floor and not board.with_role(FLOOR):
        notes.append("There is no floor to compare with. Add one with --explainer random.")
    return Table(
        board.title,
        list(content),
        rows_of(content),
        lead=[*_board_metrics(board), *_original(board)],
        notes=notes,
        scope={"task": board.task, "model": board.model, "protocol": board.protocol},
    )


def _label(audit: BoardAudit, explainer: str) -> str:
    role = audit.board.roles.get(explainer, "")
    labels = ", ".join(filter(None, [_ROLE_LABELS.get(role, role), *caveats(audit, explainer)]))
    return f"{explainer} ({labels})" if labels else explainer


def caveats(audit: BoardAudit, explainer: str) -> list[str]:
    """What has to stand beside an explainer's name."""
    version = audit.board.earlier_versions.get(explainer)
    return [f"version {version}"] * bool(version) + audit.explainer_flags(explainer)


def version_notes(board: Board, explainers: Collection[str | None]) -> Iterator[str]:
    for name, version in board.earlier_versions.items():
        if name in explainers:
            preset = split_settings(name)[0]
            yield (
                f"These scores of {name} are from an earlier version, which now runs as "
                f"{preset}@{version}{name.removeprefix(preset)}."
            )


def _stressed(audit: BoardAudit, metric: str) -> set[str]:
    """The candidates that no other beats, and that beat the floors, the controls and something.

    They end at the first that fails, since a bold score below a plain one looks like favour.
    """
    column, own = audit.board.columns[metric], audit.metrics[metric]
    if not column.ranking or not own.contest or own.flags:
        return set()
    wins, candidates = column.ranking.wins, own.contest.candidates
    hurdles = [name for name in own.contest.with_role(FLOOR, CONTROL) if name in column.cells]

    def stands(name: str) -> bool:
        return (
            not any((other, name) in wins for other in candidates)
            and all((name, hurdle) in wins for hurdle in hurdles)
            and any(winner == name for winner, _ in wins)
        )

    # A mean over other examples than its rank's may be the worst one shown.
    return {*takewhile(stands, (name for name in candidates if column.cells[name].same_examples))}


def _count(column: MetricColumn) -> str:
    cells = [cell for cell in column.cells.values() if cell.same_examples]
    undefined = {cell.n_undefined for cell in cells}
    if not column.n and any(cell.n for cell in column.cells.values()):
        return "n differs"
    detail = f", {max(undefined)} undefined" if any(undefined) else ""
    return f"n = {column.n}{detail}"


def _entries(column: MetricColumn, explainers: list[str], stressed: set[str]) -> list[TableEntry]:
    ranks = column.ranking.ranks() if column.ranking else {}

    def entry(name: str) -> TableEntry:
        cell = column.cells.get(name)
        if cell is None or cell.mean is None:
            return TableEntry("undefined" if cell and cell.n_undefined else ABSENT)
        marks = OTHER_EXAMPLES * (not cell.same_examples) + TUNED * bool(cell.selected_on)
        rank = ranks.get(name)
        return TableEntry(
            number(cell.mean), interval(cell.interval), rank, marks, cell.mean, name in stressed
        )

    return [entry(name) for name in explainers]


def _with_result(entry: TableEntry, result: str) -> TableEntry:
    """A check's figure, after its outcome."""
    return entry if entry.value is None else replace(entry, text=f"{result} {entry.text}")


def cost_columns(board: Board, explainers: list[str]) -> dict[Heading, list[TableEntry]]:
    usual = board.timed_alike

    def time(name: str, seconds: float | None) -> TableEntry:
        if seconds is None:
            return TableEntry(ABSENT)
        if name not in usual:  # Without a value, the report does not sort it among the others.
            return TableEntry(duration(seconds), marks=OTHER_HARDWARE)
        return TableEntry(duration(seconds), value=seconds)

    def passes(rows: float | None) -> TableEntry:
        return TableEntry(ABSENT if rows is None else f"{round(rows, 1):g}", value=rows)

    costs = [(name, board.costs[name]) for name in explainers]
    columns = {
        Heading("time", "/example"): [time(name, cost.seconds) for name, cost in costs],
        Heading("passes", "/example"): [passes(cost.forward_rows) for _, cost in costs],
    }
    if any(cost.fit_seconds for _, cost in costs):
        columns[Heading("fit", "once")] = [time(n, cost.fit_seconds or None) for n, cost in costs]
    return columns


def hardware_notes(board: Board) -> Iterator[str]:
    timed = {name: cost for name, cost in board.costs.items() if cost.seconds is not None}
    if timed.keys() - board.timed_alike:
        names = defaultdict(list)
        for name, cost in timed.items():
            names[cost.timed_on or "unknown hardware"].append(name)
        where = "; ".join(f"{_listed(own)} on {machine}" for machine, own in names.items())
        yield f"{OTHER_HARDWARE} Times from different hardware are not compared: {where}."


def _board_metrics(board: Board) -> Iterator[str]:
    for metric, column in board.columns.items():
        if column.is_apart:
            cell = column.fullest
            digits = 4 if metric in _FOUR_DIGITS else 3
            mean = "undefined" if cell.mean is None else number(cell.mean, digits)
            score = f"{mean} {interval(cell.interval, digits)}".strip()
            undefined = "".join(f"; {n} undefined: {why}" for why, n in cell.reasons.items())
            yield f"{metric} {score} (n = {cell.n}{undefined.rstrip('.')})"


def _original(board: Board) -> Iterator[str]:
    scores = ""
    if board.original:
        columns = {
            name: column
            for name, column in board.original.columns.items()
            if column.higher_is_better is not None
        }
        scores = ", ".join(_board_metrics(replace(board.original, columns=columns)))
    if board.is_changed:
        yield "This is a changed model." + f" The original has {scores}." * bool(scores)


def _control_notes(columns: dict[str, MetricColumn], all_controls: list[str]) -> Iterator[str]:
    for metric, column in columns.items():
        means = {
            name: number(cell.mean)
            for name, cell in column.cells.items()
            if name in column.tuned_on_test and cell.mean is not None
        }
        controls = [name for name in means if name in all_controls]
        for name in sorted(means.keys() - set(controls)):
            yield (
                f"{name} scores {means[name]} on {metric}. Choosing among random maps in the same "
                f"way ({controls[0]}) scores {means[controls[0]]}."
                if controls
                else f"{name} has no control on {metric}. Add one with --explainer best-of-random."
            )


def _power_notes(board: Board) -> Iterator[str]:
    metrics = defaultdict(list)
    for metric, ranking in board.rankings.items():
        if ranking.has_too_few_clusters:
            metrics[ranking.clusters].append(metric)
    for clusters, names in metrics.items():
        yield (
            f"{_listed(names)}: too few independent examples or batches ({clusters}) to tell any "
            "of these explainers apart. Raise --limit, add texts, or compare fewer explainers."
        )


def _coverage_notes(board: Board) -> Iterator[str]:
    cells = [cell for column in board.columns.values() for cell in column.cells.values()]
    for name, (agreeing, n) in board.twin_agreement.items():
        yield (
            f"{name} explains a twin, which gives the model's answer on {agreeing} of {n} examples."
        )
    if repeats := board.n_repeats:
        yield (
            f"{repeats} of the stored examples repeat{'s' * (repeats == 1)} the text of another. "
            "Repeats are resampled together, and count once for the cost."
        )
    if any(cell.interval and cell.interval[0] == cell.interval[1] for cell in cells):
        yield (
            "An interval of no width says only that these examples all had the same value. "
            "Others may not."
        )
    if any(cell.n + cell.n_undefined < cell.n_stored for cell in cells):
        yield (
            "The explainers were run on different examples, and each metric uses only those that "
            "all of them have. To use more, pick explainers with `xbench leaderboard --explainer`."
        )


def _mark_notes(columns: dict[str, MetricColumn]) -> Iterator[str]:
    def describe(name: str, cell: MeanScore) -> str:
        undefined = f", {cell.n_undefined} undefined" if cell.n_undefined else ""
        return f"{name} (n = {cell.n}{undefined})"

    tuned, favoured = defaultdict(list), defaultdict(list)
    for metric, column in columns.items():
        cells = {name: cell for name, cell in column.cells.items() if cell.n}
        if others := [describe(*item) for item in cells.items() if not item[1].same_examples]:
            ranks = f" Ranks use the {column.n} in common." if column.ranking else ""
            yield (
                f"{OTHER_EXAMPLES} {metric}: the examples, or their seeds, differ for "
                f"{', '.join(others)}.{ranks}"
            )
        for name, cell in cells.items():
            if cell.selected_on == BY_CONSTRUCTION:
                favoured[metric].append(name)
            elif cell.selected_on:
                tuned[cell.selected_on].append(name)
    for data, names in sorted(tuned.items()):
        where = _TUNING_DATA.get(data, f"{data} data")
        yield f"{TUNED} Tuned on this metric, using {where}: {_listed(names)}."
    if favoured:
        parts = [f"{metric} favours {_listed(names)}" for metric, names in favoured.items()]
        yield f"{TUNED} By construction, {'; '.join(parts)}."


def _undefined_notes(columns: dict[str, MetricColumn]) -> Iterator[str]:
    metrics = defaultdict(list)
    for metric, column in columns.items():
        explainers = defaultdict(list)
        for name, cell in column.cells.items():
            for reason_and_count in cell.reasons.items():
                explainers[reason_and_count].append(name)
        for (reason, count), names in explainers.items():
            whose = "" if len(names) == len(column.cells) else f" of {_listed(names)}"
            metrics[reason, count, whose].append(metric)
    for (reason, count, whose), names in metrics.items():
        yield f"{count} undefined for {_listed(names)}{whose}: {reason.rstrip('.')}."


def _seed_notes(columns: dict[str, MetricColumn]) -> Iterator[str]:
    spreads, partial, varying = defaultdict(list), defaultdict(list), set()
    for metric, column in columns.items():
        for name, cell in column.cells.items():
            if cell.seed_sd is not None:
                fewer = f" (on {cell.n_seed_sd} examples)" * (cell.n_seed_sd != cell.n)
                spreads[name, cell.n_seeds].append(f"{metric} {number(cell.seed_sd)}{fewer}")
                if cell.seed_sd > NEGLIGIBLE:
                    varying.add(name)
            for seed, n in cell.partial_seeds.items():
                partial[seed, n, cell.n + cell.n_undefined].append(name)
    for (seed, n, total), names in partial.items():
        yield f"Seed {seed} of {_listed(names)} is left out, as it has {n} of the {total} examples."
    for (name, seeds), parts in spreads.items():
        if name in varying:
            yield f"{name}, standard deviation between {seeds} seeds: {', '.join(parts)}."
        else:
            yield f"{name} has the same scores with all {seeds} seeds, and may not use the seed."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
