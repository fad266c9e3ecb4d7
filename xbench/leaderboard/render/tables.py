"""Boards as tables of plain text, which every format then lays out and escapes in its own way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from xbench.leaderboard.board import Board, ExplainerCost, MeanScore, MetricColumn
from xbench.leaderboard.names import CEILING, CONTROL, FLOOR
from xbench.leaderboard.statistics.ranking import Rank

ABSENT = "–"
ARROWS = {True: " ↑", False: " ↓", None: ""}
OTHER_EXAMPLES, TUNED = "†", "‡"
# "Validation data" would read as the scored examples under a title such as "sst2 (validation)".
_TUNING_DATA = {"test": "these very examples", "validation": "data held out for selection"}
_ROLE_LABELS = {CEILING: "search"}
_FOUR_DIGITS = ("probability_gap", "mrr_random")
LEGEND = (
    "Scores are means with 95% intervals. ↑ higher is better, ↓ lower is better. # is the rank: "
    "#1–3 is somewhere from first to third. Two ranks differ only if they do not overlap."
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


def duration(seconds: float) -> str:
    if seconds < 0.0001:
        return "<0.1 ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def interval(bounds: tuple[float, float] | None, digits: int = 3) -> str:
    return f"[{number(bounds[0], digits)}, {number(bounds[1], digits)}]" if bounds else ""


def board_table(board: Board, recommendation: str | None = None) -> Table:
    columns = {name: one for name, one in board.columns.items() if not one.role}
    names = board.explainers
    content = {Heading("explainer"): [TableEntry(_label(board, name)) for name in names]}
    for metric, column in columns.items():
        heading = Heading(metric + ARROWS[column.higher_is_better], _count(column), metric)
        content[heading] = _entries(column, names)
    coverage = [board.coverage[name] for name in names]
    content[Heading("examples", "stored")] = [TableEntry(str(n), value=n) for n in coverage]
    content |= _cost_columns([board.costs[name] for name in names])

    notes = [
        *_coverage_notes(board),
        *_power_notes(board),
        *_mark_notes(columns),
        *_control_notes(columns, board.with_role(CONTROL)),
        *_undefined_notes(columns),
        *_seed_notes(columns),
    ]
    # A metric such as mrr comes with a floor of its own.
    lacks_floor = any(f"{metric}_random" not in board.columns for metric in board.rankings)
    if lacks_floor and not board.with_role(FLOOR):
        notes.append("There is no floor to compare with. Add one with --explainer random.")
    return Table(
        board.title,
        list(content),
        [list(row) for row in zip(*content.values(), strict=True)],
        lead=[*_board_metrics(board), *_original(board), *filter(None, [recommendation])],
        notes=notes,
        scope={"task": board.task, "model": board.model, "protocol": board.protocol},
    )


def _label(board: Board, explainer: str) -> str:
    role = board.roles.get(explainer)
    return f"{explainer} ({_ROLE_LABELS.get(role, role)})" if role else explainer


def _count(column: MetricColumn) -> str:
    cells = [cell for cell in column.cells.values() if cell.same_examples]
    undefined = {cell.n_undefined for cell in cells}
    if not column.n and any(cell.n for cell in column.cells.values()):
        return "n differs"
    detail = f", {max(undefined)} undefined" if any(undefined) else ""
    return f"n = {column.n}{detail}"


def _entries(column: MetricColumn, explainers: list[str]) -> list[TableEntry]:
    ranks = column.ranking.ranks() if column.ranking else {}

    def entry(name: str) -> TableEntry:
        cell = column.cells.get(name)
        if cell is None or cell.mean is None:
            return TableEntry("undefined" if cell and cell.n_undefined else ABSENT)
        marks = OTHER_EXAMPLES * (not cell.same_examples) + TUNED * bool(cell.selected_on)
        rank = ranks.get(name)
        # Where nothing beats anything, there is nothing to stress.
        unbeaten = bool(rank and rank.best == 1 and column.ranking and column.ranking.wins)
        return TableEntry(
            number(cell.mean), interval(cell.interval), rank, marks, cell.mean, unbeaten
        )

    return [entry(name) for name in explainers]


def _cost_columns(costs: list[ExplainerCost]) -> dict[Heading, list[TableEntry]]:
    def time(seconds: float | None) -> TableEntry:
        return TableEntry(ABSENT if seconds is None else duration(seconds), value=seconds)

    def passes(rows: float | None) -> TableEntry:
        return TableEntry(ABSENT if rows is None else f"{round(rows, 1):g}", value=rows)

    columns = {
        Heading("time", "/example"): [time(cost.seconds) for cost in costs],
        Heading("passes", "/example"): [passes(cost.forward_rows) for cost in costs],
    }
    if any(cost.fit_seconds for cost in costs):
        columns[Heading("fit", "once")] = [time(cost.fit_seconds or None) for cost in costs]
    return columns


def _board_metrics(board: Board) -> Iterator[str]:
    for metric, column in board.columns.items():
        if column.role:
            cell = max(column.cells.values(), key=lambda cell: cell.n)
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
            "of these explainers apart. Raise --limit, or compare fewer explainers."
        )


def _coverage_notes(board: Board) -> Iterator[str]:
    cells = [cell for column in board.columns.values() for cell in column.cells.values()]
    if any(cell.n + cell.n_undefined < cell.n_stored for cell in cells):
        yield (
            "The explainers were run on different examples, and each metric uses only those that "
            "all of them have. To use more, pick explainers with `xbench leaderboard --explainer`."
        )


def _mark_notes(columns: dict[str, MetricColumn]) -> Iterator[str]:
    def describe(name: str, cell: MeanScore) -> str:
        undefined = f", {cell.n_undefined} undefined" if cell.n_undefined else ""
        return f"{name} (n = {cell.n}{undefined})"

    tuned = defaultdict(list)
    for metric, column in columns.items():
        cells = {name: cell for name, cell in column.cells.items() if cell.n}
        if others := [describe(*item) for item in cells.items() if not item[1].same_examples]:
            ranks = f" Ranks use the {column.n} in common." if column.ranking else ""
            yield (
                f"{OTHER_EXAMPLES} {metric}: the examples, or their seeds, differ for "
                f"{', '.join(others)}.{ranks}"
            )
        for name, cell in cells.items():
            if cell.selected_on:
                tuned[cell.selected_on].append(name)
    for data, names in sorted(tuned.items()):
        where = _TUNING_DATA.get(data, f"{data} data")
        yield f"{TUNED} Tuned on this metric, using {where}: {_listed(names)}."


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
    spreads = defaultdict(list)
    for metric, column in columns.items():
        for name, cell in column.cells.items():
            if cell.seed_sd is not None:
                spreads[name, cell.n_seeds].append(f"{metric} {number(cell.seed_sd)}")
    for (name, seeds), parts in spreads.items():
        yield f"{name}, standard deviation between {seeds} seeds: {', '.join(parts)}."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
