"""A suite: grids of tasks, models, protocols and explainers in a YAML file. Imports no torch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt

from xbench.errors import UsageError, unknown
from xbench.metrics.catalogue import metric_name
from xbench.metrics.protocol import load_protocol
from xbench.runner.options import Options
from xbench.settings import Settings, validate
from xbench.store.plans import Planned
from xbench.tasks.shortcuts import planted_model_name, planted_task_name
from xbench.yaml_files import read_yaml


def _flat(value: object) -> list[object]:
    """One value, or lists within lists, which is what YAML's aliases give."""
    return [one for item in value for one in _flat(item)] if isinstance(value, list) else [value]


Text = Annotated[str, Field(pattern=r"\S")]
Names = Annotated[list[Text], BeforeValidator(_flat), Field(min_length=1)]
Seeds = Annotated[list[NonNegativeInt], BeforeValidator(_flat), Field(min_length=1)]


class Combination(NamedTuple):
    """One choice from each of a grid's lists, apart from its explainers and their seeds."""

    task: str
    model: str | None
    protocol: str
    plant: str | None
    plant_seed: int

    def listed(self) -> tuple[str, str | None]:
        """The task and the model, as tables name them."""
        if self.plant is None:
            return self.task, self.model
        model = self.model and planted_model_name(self.model, self.plant, self.plant_seed)
        return planted_task_name(self.task, self.plant), model


class Grid(Settings):
    """Every explainer, on every combination of a task, a model, a protocol and a shortcut."""

    part: Text = "main"
    tasks: Names
    explainers: Names
    models: Names | None = None
    protocols: Names = Field(default_factory=lambda: ["standard"])
    metrics: Names | None = None
    seeds: Seeds = Field(default_factory=lambda: [0])
    plant: Names | None = None
    plant_seed: Seeds = Field(default_factory=lambda: [0])
    limit: PositiveInt | None = None
    split: Text | None = None
    max_length: PositiveInt | None = None
    labels: Names | None = None
    head: Text | None = None
    special_tokens: Text = "auto"
    fit_task: Text | None = None
    reference_model: Text | None = None
    pairs: PositiveInt | None = None
    ceiling: bool = False
    both_models: bool = False
    left_out: Text | None = None

    def combinations(self) -> Iterator[Combination]:
        models: Sequence[str | None] = self.models or [None]
        plants: Sequence[str | None] = self.plant or [None]
        lists = self.tasks, models, self.protocols, plants, self.plant_seed
        return itertools.starmap(Combination, itertools.product(*lists))


class _SuiteFile(Settings):
    description: str = ""
    # Only a home for anchors.
    lists: dict[str, Names] = Field(default_factory=dict)
    grids: list[Grid] = Field(min_length=1)


@dataclass(frozen=True)
class SuiteStep:
    """What one `xbench run` would do."""

    part: str
    task: str
    explainers: list[str]
    options: Options


@dataclass(frozen=True)
class Suite:
    name: str
    grids: list[Grid]

    def plan(self) -> list[Planned]:
        protocols = {source for grid in self.grids for source in grid.protocols}
        named = {source: load_protocol(source).name for source in protocols}
        return [
            Planned(*one.listed(), named[one.protocol], grid.explainers, metrics, grid.left_out)
            for grid in self.grids
            for metrics in [[*map(metric_name, grid.metrics or ())]]
            for one in grid.combinations()
        ]

    def steps(self, options: Options, parts: Sequence[str] = ()) -> list[SuiteStep]:
        """`options` say where and how to compute, and their limit caps each grid's."""
        grids = [grid for grid in self.grids if not grid.left_out]
        known = {grid.part for grid in grids}
        for part in sorted(set(parts) - known):
            if any(grid.part == part for grid in self.grids):
                raise UsageError(f"The part '{part}' is left out. To run it, remove `left_out`.")
            raise unknown("part", part, known)
        if not grids:
            raise UsageError(f"All of the suite '{self.name}' is left out. Remove a `left_out`.")
        return [
            SuiteStep(grid.part, one.task, grid.explainers, _options(options, grid, one))
            for grid in grids
            if grid.part in (parts or known)
            for one in grid.combinations()
        ]


def load_suite(path: Path) -> Suite:
    return Suite(path.stem, validate(_SuiteFile, read_yaml(path), str(path)).grids)


def _options(options: Options, grid: Grid, chosen: Combination) -> Options:
    shared = {"seeds", "split", "max_length", "labels", "fit_task", "reference_model", "ceiling"}
    shared |= {"head", "special_tokens", "pairs", "both_models"}
    return replace(
        options,
        **grid.model_dump(include=shared),
        model=chosen.model,
        protocol=chosen.protocol,
        plant=chosen.plant,
        plant_seed=chosen.plant_seed,
        metrics=grid.metrics or (),
        limit=min(filter(None, [grid.limit, options.limit]), default=None),
    )
