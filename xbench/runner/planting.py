"""`--plant`: from a task and a classifier to the synthetic rows and the copy that follows them."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from xbench.errors import UsageError
from xbench.kinds import only_for
from xbench.models import Model
from xbench.runner.model_source import ModelSource
from xbench.runner.options import Options
from xbench.tasks import Example, FitData, Task, examples_key, fitting_data
from xbench.tasks.shortcuts import PlantedTask, Shortcut, planted_task_name, read_plant
from xbench.training.planter import Planter


@dataclass(frozen=True, eq=False)
class Planting:
    """One shortcut, in one task and one model."""

    original: Model
    model: Model  # The copy, or its stand-in until that is trained.
    real: FitData  # Its `evaluated` task has the texts that the copy never learned from.
    gold: dict[str, int | None]  # The real classes of those texts, by id.
    planter: Planter

    @cached_property
    def task(self) -> PlantedTask:
        """The same rows for every seed of the training, so that their tables can be compared."""
        real, shortcut = self.real.evaluated, self.planter.shortcut
        rows = tuple(map(self.planter.synthetic, real.examples))
        kept: dict[str, Any] = {one.name: getattr(real, one.name) for one in fields(Task)}
        kept |= {"name": planted_task_name(real.name, shortcut.kind), "key": examples_key(rows)}
        kept |= {"examples": rows, "labels": shortcut.classes, "load_split": None}
        return PlantedTask(**kept, shortcut=shortcut)

    def fit_data(self) -> FitData:
        """Whatever is fitted on a planted task meets a mixture like the one that the model met."""

        def mixed(examples: tuple[Example, ...]) -> tuple[Example, ...]:
            return tuple(self.planter.mixed(example) for example in examples)

        real = self.real
        return replace(
            real,
            train=mixed(real.train),
            selection=mixed(real.selection),
            evaluated=self.task,
            description=f"{real.description}, some of them with the shortcut",
        )


def plant(task: Task, model: Model, models: ModelSource, options: Options) -> Planting:
    """It trains nothing. A copy that the cache lacks is left in `models.pending`."""
    if reason := only_for(("classifier",), model.kind):
        raise UsageError(
            f"--plant cannot be used with {model.name} on '{task.name}': {reason}. It trains a "
            "head to give the class that a shortcut names. Choose a classifier and a "
            "classification task, or leave out --plant."
        )
    target = model.target.with_labels(options.labels, task.label_aliases)
    shortcut = Shortcut(read_plant(options.plant)[0], target.classes)
    data = fitting_data(task, options.task_to_fit_on())
    gold = {example.id: target.gold(example) for example in data.evaluated.examples}
    planted = models.planted(model, shortcut, task, data)
    return Planting(model, planted, data, gold, Planter(shortcut, planted.tokens))
