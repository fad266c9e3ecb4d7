"""A study: the models that a paper trains, the runs on them, and its tables and claims."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from xbench.errors import unknown
from xbench.identity.hashing import content_key
from xbench.settings import Settings, validate
from xbench.yaml_files import read_yaml

SCALES = ("small", "paper")


class StudyModel(Settings):
    """One condition of training, as `xbench train` takes it."""

    kind: str
    preset: str = "default"
    set: dict[str, Any] = Field(default_factory=dict)
    # Another of the study's models to start from, in place of the pretrained one.
    start: str | None = None
    # It is trained only in the parts of these tasks and seeds. None is all of them.
    tasks: list[str] | None = None
    seeds: list[NonNegativeInt] | None = None
    # The task that it learns, if that is not its part's.
    learns: str | None = None
    # Added to its part's seed, for a second run of one condition.
    seed_offset: NonNegativeInt = 0
    # For the estimate: what a training row costs, in forward passes.
    passes: PositiveFloat = 3


class StudyRun(Settings):
    """What `xbench run` does on each of several models. Its scores are compared with each other."""

    explainers: dict[str, list[str]]  # By model.
    metrics: list[str]
    protocol: str = "standard"
    # The evaluated tasks, by the part's. By default it is the part's alone.
    tasks: dict[str, list[str]] | None = None
    limit: PositiveInt | None = None
    pairs: PositiveInt | None = None
    reference: str | None = None  # The model that chooses SeqPG's pairs.
    # Explainers that cost so much that they meet only the models of the first seed.
    first_seed_only: list[str] = Field(default_factory=list)
    # The model with whose attributions those of the others are compared, as the metric `agreement`.
    agreement_with: str | None = None


class Cell(NamedTuple):
    """Names one figure. A score of the model itself has no explainer."""

    model: str = ""
    explainer: str = ""
    task: str = ""
    metric: str = ""


CellField = Literal["model", "explainer", "task", "metric"]


class StudyTable(Settings):
    title: str
    source: str = ""  # Where the paper's values are from.
    runs: list[str]  # A cell's scores come from the first of these that has any.
    # A row's name is a value for each of these, with "/" between them.
    rows_are: list[CellField]
    columns: dict[CellField, list[str]]  # There is one for each combination.
    # Each row has the paper's value for each column, or null, or no values at all.
    rows: dict[str, list[float | None]]
    # "rows" also draws each column along the rows. "curves" draws the scores' curves instead.
    plot: Literal["rows", "curves"] | None = None

    def column_cells(self) -> list[Cell]:
        chosen = itertools.product(*self.columns.values())
        return [Cell(**dict(zip(self.columns, one, strict=True))) for one in chosen]

    def headings(self) -> list[str]:
        """For each column, what sets it apart from the others."""
        lists = [*self.columns.values()]
        varying = [values for values in lists if len(values) > 1] or lists
        return [", ".join(one) for one in itertools.product(*varying)]

    def subject(self) -> str:
        """What all the columns share."""
        return ", ".join(values[0] for values in self.columns.values() if len(values) == 1)

    def cells(self, row: str) -> list[Cell]:
        own = dict(zip(self.rows_are, row.split("/"), strict=False))
        return [column._replace(**own) for column in self.column_cells()]


class Claim(Settings):
    """Each of `first` stands to each of `second` as it says, on every task and metric."""

    claim: str
    run: str
    first: list[str]  # A model, or a model and its explainer with "/" between them.
    says: Literal["better", "worse", "higher", "lower", "same", "no worse"]
    second: list[str]
    tasks: list[str]
    metrics: list[str]
    explainers: list[str] = Field(default_factory=lambda: [""])  # For the sides that name none.
    margin: NonNegativeFloat = 0  # Of "same" and "no worse".

    def comparisons(self) -> Iterator[tuple[Cell, Cell]]:
        lists = self.tasks, self.metrics, self.explainers, self.first, self.second
        for task, metric, explainer, *sides in itertools.product(*lists):
            names = (side.partition("/") for side in sides)
            first, second = (Cell(model, own or explainer, task, metric) for model, _, own in names)
            yield first, second


@dataclass(frozen=True)
class StudyPart:
    """The models of one task and training seed, and the runs on them. It is done as a whole."""

    task: str
    seed: int
    start: str
    max_length: int | None
    models: dict[str, StudyModel]
    runs: dict[str, StudyRun]
    protocols: dict[str, dict[str, Any]]

    @property
    def name(self) -> str:
        return f"{self.task}-{self.seed}"

    @property
    def key(self) -> str:
        models = {name: one.model_dump(exclude={"passes"}) for name, one in self.models.items()}
        runs = {name: one.model_dump() for name, one in self.runs.items()}
        return content_key(self.name, self.start, self.max_length, models, runs, self.protocols)

    def tasks_of(self, run: StudyRun) -> list[str]:
        return [self.task] if run.tasks is None else run.tasks[self.task]


class Study(Settings):
    title: str
    about: str
    caveats: list[str] = Field(default_factory=list)  # They are shown wherever the verdicts are.
    start: str  # The pretrained model.
    tasks: dict[str, PositiveInt | None]  # Each with the length at which its texts are cut.
    seeds: list[NonNegativeInt]
    # Protocols of the study's own, as their files would hold them.
    protocols: dict[str, dict[str, Any]] = Field(default_factory=dict)
    models: dict[str, StudyModel]
    runs: dict[str, StudyRun]
    tables: list[StudyTable]
    claims: list[Claim]

    def parts(self) -> list[StudyPart]:
        return [self._part(task, seed) for seed in self.seeds for task in self.tasks]

    def _part(self, task: str, seed: int) -> StudyPart:
        models = {
            name: one
            for name, one in self.models.items()
            if one.tasks is None or task in one.tasks
            if one.seeds is None or seed in one.seeds
        }
        runs = {}
        for name, run in self.runs.items():
            skipped = run.first_seed_only if seed != self.seeds[0] else []
            explainers = {
                model: kept
                for model, listed in run.explainers.items()
                if model in models and (kept := [one for one in listed if one not in skipped])
            }
            if explainers and task in (run.tasks or [task]):
                runs[name] = run.model_copy(update={"explainers": explainers})
        return StudyPart(task, seed, self.start, self.tasks[task], models, runs, self.protocols)


def bundled_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.yaml"))}


def load_study(name: str, scale: str) -> Study:
    if name not in (known := bundled_studies()):
        raise unknown("study", name, known)
    content = at_scale(read_yaml(known[name]), scale)
    content.pop("lists", None)  # Only a home for anchors.
    return validate(Study, content, f"The study {name}")


def at_scale(value: Any, scale: str) -> Any:
    """Wherever `{small: a, paper: b}` stands, one of the two takes its place."""
    if isinstance(value, dict) and value.keys() == {*SCALES}:
        return at_scale(value[scale], scale)
    if isinstance(value, dict):
        return {key: at_scale(one, scale) for key, one in value.items()}
    return [at_scale(one, scale) for one in value] if isinstance(value, list) else value
