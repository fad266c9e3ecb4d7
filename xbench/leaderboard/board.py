"""A board: the explainers of one task, split, model and protocol, with every figure shown."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from xbench import catalogue
from xbench.leaderboard.costs import ExplainerCost, costs_of
from xbench.leaderboard.frames import distinct, grouped
from xbench.leaderboard.names import (
    APART,
    BOARD,
    CEILING,
    TRUTH,
    board_title,
    first_value,
    in_reading_order,
    original_models,
)
from xbench.leaderboard.run_records import RunWarnings, warnings_about
from xbench.leaderboard.statistics.bootstrap import Estimate, exact_interval
from xbench.leaderboard.statistics.groups import group_rows
from xbench.leaderboard.statistics.panel import COLUMNS, Panel
from xbench.leaderboard.statistics.ranking import Standings, rank
from xbench.plugins import split_settings
from xbench.store.migrations import OLD_FORMS

# A bootstrap cannot draw an outcome that it has not seen, and seldom draws a rare one. So scores of
# 0 or 1 get an exact interval if either value occurs less often than this.
_RARE = 10
# On fewer examples the interval stays as programs have always read it, and the table adds a note.
_EXACT_FROM = 7


@dataclass(frozen=True)
class MeanScore:
    """One explainer's score on one metric."""

    mean: float | None
    interval: tuple[float, float] | None
    n: int  # Examples behind the mean.
    n_undefined: int
    n_stored: int  # Includes examples that were left out because another explainer lacks them.
    reasons: dict[str, int]
    n_seeds: int
    seed_sd: float | None
    n_seed_sd: int  # The examples behind that spread, which all the seeds have a value for.
    partial_seeds: dict[int, int]  # The seeds that were left out, and their numbers of examples.
    same_examples: bool  # Whether the mean is over exactly the examples that all explainers share.
    selected_on: str | None


@dataclass(frozen=True, eq=False)
class MetricColumn:
    """One metric's scores."""

    higher_is_better: bool | None
    cells: dict[str, MeanScore]
    ranking: Standings | None
    n: int  # Examples that have a value for every explainer.
    role: str | None
    metric_key: str | None
    fault: str | None  # What is wrong with this form of the metric, if it is an old one.
    rows: pd.DataFrame  # Those that count.
    panel: Panel

    @property
    def is_apart(self) -> bool:
        """Whether the scores are the same under every explainer, as the model's accuracy is."""
        return self.role in APART

    @property
    def fullest(self) -> MeanScore:
        """The cell with most examples, which stands for a score that is apart."""
        return max(self.cells.values(), key=lambda cell: cell.n)

    @property
    def tuned(self) -> set[str]:
        """The explainers that were selected or trained on this metric."""
        return {name for name, cell in self.cells.items() if cell.selected_on}

    @property
    def tuned_on_test(self) -> set[str]:
        """The explainers that were tuned on the very examples that they are scored on."""
        return {name for name, cell in self.cells.items() if cell.selected_on == "test"}


@dataclass(frozen=True, eq=False)
class Board:
    """The scores that may be ranked together, and what each explainer cost."""

    task: str
    split: str
    model: str
    protocol: str
    is_slice: bool
    columns: dict[str, MetricColumn]
    costs: dict[str, ExplainerCost]
    coverage: dict[str, int]  # How many examples each explainer has in the store.
    roles: dict[str, str]  # Of the explainers that are a floor, a control or the ceiling.
    original_model: str  # Differs from `model` where an explainer changed the model.
    scores: pd.DataFrame
    warnings: Sequence[str] = ()  # Those that the runs gave about this table.
    # Whether the task is a group, and each score the mean of its subsets' scores.
    is_macro: bool = False
    # The board of `original_model`, if that is another model and has one.
    original: Board | None = None

    @property
    def title(self) -> str:
        return board_title(self.task, self.shown_split, self.model, self.protocol)

    @property
    def shown_split(self) -> str:
        split = f"a slice of {self.split or 'the data'}" if self.is_slice else self.split
        if self.is_macro:
            split += f", mean of {self.scores['subsets'].iloc[0]:.0f} subsets"
        return split

    @property
    def is_changed(self) -> bool:
        return self.original_model != self.model

    @property
    def unplanted_task(self) -> str:
        """`sst2` for the table of `sst2+token`."""
        has_truth = any(column.role == TRUTH for column in self.columns.values())
        return (has_truth and self.task.rpartition("+")[0]) or self.task

    @property
    def unplanted_model(self) -> str | None:
        """`bert` for the table of `bert+token-seed0`. None if a planted model's name hides it."""
        if self.is_changed or self.task == self.unplanted_task:
            return self.original_model
        shortcut = re.escape(self.task.removeprefix(self.unplanted_task))
        # The name is all that the results hold of the original. planted_model_name builds it.
        found = re.fullmatch(rf"(.+){shortcut}-seed\d+(:.*)?", self.model)
        return found[1] if found else None

    @cached_property
    def n_truncated(self) -> int | None:
        """How many stored examples the model saw only a part of. None where that is not stored."""
        known = self.scores[["example_id", "truncated"]].dropna()
        return known["example_id"][known["truncated"].eq(True)].nunique() if len(known) else None

    @cached_property
    def twin_agreement(self) -> dict[str, tuple[int, int]]:
        """For explainers of a twin: how often it gives the model's answer, and out of how many."""
        known = self.scores["twin_agrees"].notna()
        if not known.any():
            return {}
        rows = distinct(self.scores[known], ["explainer", "example_id", "twin_agrees"])
        groups = rows.groupby("explainer")["twin_agrees"]
        return {name: (int(own.sum()), len(own)) for name, own in groups}

    @cached_property
    def earlier_versions(self) -> dict[str, int]:
        """The explainers whose names now stand for a later preset, and the versions stored."""
        # Attributions from another tool have no cost, and may have any name.
        columns = ["explainer", "explainer_version"]
        own = self.scores.loc[self.scores["forward_rows"].notna(), columns]
        stored = distinct(own, columns).dropna().to_numpy()
        presets, found = catalogue.entries("explainers"), {}
        for name, version in stored:
            if (bare := split_settings(name)[0].lower()) in presets:
                preset = catalogue.read_preset(bare)
                # Versions that share a key differ only in the model that they make.
                if version < preset["version"] and (self.is_changed or "key_version" not in preset):
                    found[name] = int(version)
        return dict(sorted(found.items()))

    @property
    def n_repeats(self) -> int:
        """How many stored examples repeat the text of another stored one."""
        alike = self.scores[["example_id", "same_text"]].dropna()
        return alike["example_id"].nunique() - alike["same_text"].nunique()

    @property
    def timed_alike(self) -> set[str]:
        """The largest set of explainers whose times may be compared."""
        costs = self.costs
        sets = ({n for n in costs if costs[n].compares_with(own)} for own in costs.values())
        return max(sets, key=len, default=set())

    def with_role(self, *roles: str) -> list[str]:
        return sorted(name for name, role in self.roles.items() if role in roles)

    @property
    def rankings(self) -> dict[str, Standings]:
        return {name: column.ranking for name, column in self.columns.items() if column.ranking}

    @property
    def explainers(self) -> list[str]:
        """The ceiling, then the best first on the first metric that ranks them."""
        ranked = [name for one in self.rankings.values() for name in one.scores]
        return list(dict.fromkeys([*self.with_role(CEILING), *ranked, *sorted(self.costs)]))


def build_boards(
    scores: pd.DataFrame, metric_order: Sequence[str] = (), warnings: Sequence[RunWarnings] = ()
) -> list[Board]:
    """One board for each task, split, model and protocol. A group's follows its subsets'."""
    boards = [_board(names, rows, metric_order) for names, rows in grouped(scores, BOARD)]
    boards = [replace(one, warnings=warnings_about(one.scores, warnings)) for one in boards]
    for names, rows in group_rows(scores).groupby(BOARD):
        boards.append(replace(_board(names, rows, metric_order), is_macro=True))
    named = {(board.task, board.split, board.protocol, board.model): board for board in boards}
    boards = [
        replace(board, original=named.get((task, split, protocol, board.original_model)))
        if board.is_changed
        else board
        for (task, split, protocol, _), board in named.items()
    ]
    return sorted(boards, key=lambda board: board.task + "/\U0010ffff" * board.is_macro)


def _board(names: tuple[str, ...], rows: pd.DataFrame, metric_order: Sequence[str]) -> Board:
    needed = [*COLUMNS, "reason", "selected_on", "metric_role", "metric_key", "attribution_key"]
    by_metric = dict(list(rows[needed].groupby("metric")))
    order = dict.fromkeys([*metric_order, *in_reading_order(by_metric)])
    columns = {name: _column(by_metric[name]) for name in order if name in by_metric}
    coverage = rows.groupby("explainer")["example_id"].nunique().to_dict()
    task, split, model, protocol = names
    roles = rows.groupby("explainer")["explainer_role"].last().dropna().to_dict()
    is_slice, original = bool(rows["is_slice"].any()), original_models(rows)[model]
    costs = costs_of(rows)
    return Board(
        task, split, model, protocol, is_slice, columns, costs, coverage, roles, original, rows
    )


def _column(rows: pd.DataFrame) -> MetricColumn:
    rows, partial_seeds = _without_partial_seeds(rows)
    panel = Panel.of(rows)
    shared, compared = panel.shared, panel.compared
    # With no example in common each explainer keeps its own, unranked and marked.
    shown = shared if shared.any() else np.ones_like(shared)

    scores = panel.pooled(shown)
    reasons = _reasons(rows, set(panel.examples[shown]))
    is_tuned = rows["selected_on"].notna() & (rows["explainer_role"] != CEILING)
    tuned = distinct(rows[is_tuned], ["explainer", "selected_on"])
    selected_on = dict(zip(tuned["explainer"], tuned["selected_on"], strict=True))

    def cell(name: str) -> MeanScore:
        seeds, covered, score = panel.seeds(name), panel.covered(name), scores.get(name)
        used = shown & (seeds > 0)
        by_seed, n_by_seed = panel.by_seed(name, used) if score else (np.empty(0), 0)
        return MeanScore(
            mean=score.value if score else None,
            interval=_interval(score, panel.per_example([name], used)[0], panel.higher_is_better)
            if score
            else None,
            n=int(used.sum()),
            n_undefined=int((shown & covered & ~used).sum()),
            n_stored=int(covered.sum()),
            reasons=dict(sorted(reasons[name].items())),
            n_seeds=max(len(by_seed), int(seeds[used].max(initial=0))),
            seed_sd=float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
            n_seed_sd=n_by_seed,
            partial_seeds=partial_seeds.get(name, {}),
            same_examples=np.array_equal(used, compared) and len(np.unique(seeds[used])) <= 1,
            selected_on=selected_on.get(name),
        )

    cells = {name: cell(name) for name in panel.explainers}
    role, key = first_value(rows["metric_role"]), first_value(rows["metric_key"])
    ranking = None if role in APART else rank(panel)
    n, fault = int(compared.sum()), None if key else OLD_FORMS.get(rows["metric"].iloc[0])
    return MetricColumn(panel.higher_is_better, cells, ranking, n, role, key, fault, rows, panel)


def _without_partial_seeds(rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, dict[int, int]]]:
    """Leave out a seed that lacks some of the compared examples, if another seed has them all."""
    if rows["seed"].nunique() < 2:
        return rows, {}
    panel = Panel.of(rows)
    compared = rows["example_id"].isin(panel.examples[panel.shared])
    counts = compared.groupby([rows["explainer"], rows["seed"]]).sum()
    whole = counts == panel.shared.sum()
    partial = counts[~whole & whole.groupby("explainer").transform("any")]
    left_out: dict[str, dict[int, int]] = defaultdict(dict)
    for (explainer, seed), count in partial.items():
        left_out[explainer][int(seed)] = int(count)
    return rows[
        ~pd.MultiIndex.from_frame(rows[["explainer", "seed"]]).isin(partial.index)
    ], left_out


def _interval(
    score: Estimate, values: np.ndarray, higher_is_better: bool | None
) -> tuple[float, float] | None:
    """The bootstrap's, widened where it would be too sure, as of 20 correct answers in 20."""
    bounds, hits, misses = score.interval, (values == 1).sum(), (values == 0).sum()
    is_share = hits + misses == len(values) and 0 <= score.value <= 1
    # Nothing but ones may also be the best of ranks, whose doubt lies above 1.
    is_share = is_share and bool(misses or higher_is_better)
    if not bounds or not is_share or min(hits, misses) >= _RARE or len(values) < _EXACT_FROM:
        return bounds
    low, high = exact_interval(score.value, len(score.totals))
    return min(low, bounds[0]), max(high, bounds[1])


def _reasons(rows: pd.DataFrame, examples: set[str]) -> dict[str, Counter[str]]:
    """For each explainer, how many examples are undefined for each reason."""
    undefined = rows.loc[rows["value"].isna(), ["explainer", "example_id", "reason"]]
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for explainer, example, reason in set(map(tuple, undefined.to_numpy())):
        if example in examples:
            reasons[explainer][reason] += 1
    return reasons
