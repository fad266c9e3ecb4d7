"""The options that the commands and the Python functions share, as the user gave them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from xbench.catalogue import entries
from xbench.errors import UsageError, unknown
from xbench.tasks import Columns, Task, load_task
from xbench.tasks.shortcuts import read_plant

LARGEST_SEED = 2**63 - 1
_NUMBER = r"([0-9]{1,9}(?:\.[0-9]+)?)"
_DURATION = re.compile(rf"(?:{_NUMBER} ?h ?)?(?:{_NUMBER} ?m(?:in)? ?)?(?:{_NUMBER} ?s?)?")
T = TypeVar("T")


@dataclass(frozen=True)
class ShardShare:
    """Part `number` of `count`, counted from 1."""

    number: int
    count: int

    def of(self, things: Sequence[T]) -> Sequence[T]:
        """Dealt in turn, so that each keeps its share when more are added."""
        return things[self.number - 1 :: self.count]


@dataclass(frozen=True)
class Options:
    model: Any = None
    tokenizer: Any = None
    labels: Sequence[str] | None = None
    max_length: int | None = None
    device: str | None = None
    dtype: str | None = None
    prefix_cache: bool = True
    head: str | None = None
    special_tokens: str = "auto"
    allow_pickle: bool = False
    split: str | None = None
    limit: int | None = None
    data_dir: Path | None = None
    columns: Columns = field(default_factory=Columns)
    encoding: str | None = None
    fit_task: Any = None
    protocol: str = "standard"
    unit: str | None = None
    metrics: Sequence[Any] = ()  # Names, or functions.
    reference_model: str | None = None
    pairs: int | None = None
    ceiling: bool = False
    both_models: bool = False
    seeds: Sequence[int] = (0,)
    force: bool = False
    out: Path = Path("results")
    workers: int | None = None
    scheduler: str | None = None
    shard: str | None = None
    plant: str | None = None
    plant_seed: int = 0
    budget: str | float | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "pairs"):
            count = getattr(self, name)
            if count is not None and (not isinstance(count, int) or count < 1):
                raise UsageError(f"--{name} must be a whole number of at least 1, not {count!r}.")
        if not self.seeds or not all(
            isinstance(s, int) and 0 <= s <= LARGEST_SEED for s in self.seeds
        ):
            raise UsageError(f"--seed must be a whole number from 0 to {LARGEST_SEED}.")
        if self.workers is not None and (type(self.workers) is not int or self.workers < 1):
            raise UsageError(
                f"--workers must be a whole number of at least 1, not {self.workers!r}."
            )
        if self.scheduler is not None and not (isinstance(self.scheduler, str) and self.scheduler):
            raise UsageError("--scheduler must be an address, as in tcp://127.0.0.1:8786.")
        if self.workers and self.scheduler:
            raise UsageError("--workers starts a cluster and --scheduler joins one. Give only one.")
        if self.plant is not None:
            read_plant(self.plant)
        if type(self.plant_seed) is not int or not 0 <= self.plant_seed <= LARGEST_SEED:
            raise UsageError(f"--plant-seed must be a whole number from 0 to {LARGEST_SEED}.")
        if self.plant_seed and self.plant is None:
            raise UsageError(
                "--plant-seed seeds the training of a shortcut. Name one with --plant."
            )
        if self.seconds is not None and (self.workers or self.scheduler or self.share.count > 1):
            raise UsageError(
                "--budget keeps all explainers in step in one process, so it does not go with "
                "--workers, --scheduler or --shard. Leave those out, or use --limit in its place."
            )
        if self.share.count > 1 and self.force:
            raise UsageError(
                "With --force, each shard would undo the others' fits and results. Leave it out, "
                "and choose a new --out."
            )

    @property
    def share(self) -> ShardShare:
        if self.shard is None:
            return ShardShare(1, 1)
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", str(self.shard).strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UsageError(
                f"--shard must be I/N with I from 1 to N, as in 1/4, not {self.shard!r}."
            )
        return ShardShare(int(match[1]), int(match[2]))

    @property
    def seconds(self) -> float | None:
        """The time that `budget` allows. A number without a unit is in seconds."""
        if self.budget is None:
            return None
        match = _DURATION.fullmatch(str(self.budget).strip().lower())
        parts = zip(match.groups("0"), (3600, 60, 1), strict=True) if match else ()
        if (seconds := sum(float(number) * unit for number, unit in parts)) <= 0:
            raise UsageError(
                f"--budget must be a time above zero, as in 90s, 10m or 1h30m, not {self.budget!r}."
            )
        return seconds

    def task(self, source: Any) -> Task:
        where: dict[str, Any] = {"data_dir": self.data_dir, "encoding": self.encoding}
        return load_task(source, split=self.split, columns=self.columns, **where)

    def task_to_fit_on(self) -> Task | None:
        if self.fit_task is None:
            return None
        # The column options describe the user's files, not a bundled task.
        bundled = isinstance(self.fit_task, str) and self.fit_task.split("/")[0] in entries("tasks")
        own = not bundled or Path(self.fit_task).is_file()
        columns = self.columns if own else Columns()
        return replace(self, split=None, columns=columns).task(self.fit_task)

    def model_for(self, task: Task) -> Any:
        if self.model is None and task.model is None:
            raise UsageError(
                f"The task '{task.name}' has no default model. Name a model for it with "
                "--model, by hub name or folder."
            )
        return task.model if self.model is None else self.model


def class_names(labels: str | Sequence[str] | None) -> list[str] | None:
    """From a list, or from names separated by commas."""
    if labels is None:
        return None
    listed = [labels] if isinstance(labels, str) else [str(label) for label in labels]
    return listed[0].split(",") if len(listed) == 1 else listed


def column_names(columns: Mapping[str, str | None]) -> Columns:
    roles = [role.name for role in fields(Columns)]
    for role in columns.keys() - roles:
        raise unknown("column role", role, roles)
    return Columns(**columns)
