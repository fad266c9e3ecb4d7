"""Models that xbench trains: on request, as a task's default, or for an explainer's sake."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xbench.console import note
from xbench.errors import UsageError
from xbench.explainers.bcos import BcosExplainer
from xbench.explainers.ivra import saved
from xbench.explainers.resolve import Explainer, resolve
from xbench.identity.cache import cache_folder
from xbench.models import Model, bcos
from xbench.runner import matching
from xbench.runner.options import Options
from xbench.runner.trainer import NOTHING_EVALUATED, Trainer
from xbench.tasks import FitData, Task, fitting_data, load_task
from xbench.training.plan import plan
from xbench.training.record import record_of, split_name

Load = Callable[[Any], Model]


def train(
    kind: str,
    task_source: Any,
    save: Path,
    preset: str,
    changes: Mapping[str, Any],
    options: Options,
) -> dict[str, Any]:
    """Train a model into `save`, and return its record."""
    plan(kind, preset)  # Misspelt names first.
    task, (seed,) = options.task(task_source), options.seeds
    untrained = task.recipe.start if task.recipe and options.model is None else None
    source = os.fspath(untrained or options.model_for(task))
    # Data in one piece are all for training; `lineups` warns if they are evaluated later.
    whole = task.fit is None or task.fit.train == task.split
    data = fitting_data(NOTHING_EVALUATED, task) if whole else fitting_data(task)
    trainer = Trainer(plan(kind, preset, changes, source), task, data, source, options, seed)
    return trainer.save(save, options.force)


def source_for(task: Task, options: Options) -> Any:
    """What to load for a task: `--model`, or the task's default, trained first if need be."""
    recipe = task.recipe
    if recipe is None or options.model is not None or task.model is not None:
        return options.model_for(task)
    # One default model, whichever split is evaluated and however it is read.
    usual = load_task(task.name, data_dir=options.data_dir)
    finetune, plain = plan("finetune", changes=recipe.settings), Options(device=options.device)
    trainer = Trainer(finetune, usual, fitting_data(usual), recipe.start, plain, seed=0)
    announcement = (
        f"{task.name} has no published model, so {recipe.start} is fine-tuned on it once and "
        f"cached. That takes about {recipe.minutes} minutes on two cores; --model skips it."
    )
    return _cached(trainer, f"{recipe.start}+{task.name}", announcement)


def _cached(trainer: Trainer, name: str, announcement: str, force: bool = False) -> str:
    folder = cache_folder("models") / trainer.key
    if force or not trainer.is_in(folder):
        note(announcement)
    trainer.save(folder, force, name)
    return str(folder)


@dataclass(frozen=True)
class Lineup:
    """A model, the part of a task that it is judged on, and the explainers that run on it."""

    model: Model
    task: Task
    explainers: Sequence[Explainer]
    # Chooses SeqPG's pairs, unless --reference-model does.
    judge: Model
    # It is listed only to show what a changed model's accuracy compares with.
    accuracy_only: bool = False


def lineups(
    task: Task, explainers: Sequence[Explainer], options: Options, load: Load
) -> Iterator[Lineup]:
    """The task's model, and any that an explainer has to derive from it."""
    model = load(source_for(task, options))
    record = record_of(model.module)
    if {task.key, split_name(task.name, task.split)}.intersection(record.get("trained_on") or ()):
        warning = f"{model.name} was trained on these very examples, which flatters its scores."
        task = replace(task, notes=(*task.notes, warning))
    posed = matching.model_for(task, model, options)
    explainers = [saved.adopt(explainer, posed) for explainer in explainers]
    for explainer in explainers:
        explainer.check(posed)
    converting = [explainer for explainer in explainers if converts(explainer, model)]
    others = [
        replace(explainer, guided=record.get("guided", {}).get(_preset_name(explainer), ()))
        for explainer in explainers
        if not converts(explainer, model)
    ]
    if not converting:
        yield Lineup(model, task, others, model)
        return
    data = fitting_data(task, options.task_to_fit_on())
    floors = [e for e in others if _preset_name(e) == "random"]
    # A fit stage sets aside the same share by itself.
    own_task = task if any(explainer.fits for explainer in others) else data.evaluated
    yield Lineup(model, own_task, others or [resolve("random")], model, accuracy_only=not others)
    for explainer in converting:
        changed = load(_converted(model, explainer, task, data, options))
        note(f"{explainer.name} explains a new model, and is listed under {changed.name}.")
        yield Lineup(changed, data.evaluated, [explainer, *floors], model)


def explained_model(
    model: Model, explainer: Explainer, fit_task: Task | None, options: Options, load: Load
) -> Model:
    """For one text: the model itself, or the one that the explainer derives from it."""
    if not converts(explainer, model):
        return model
    if fit_task is None:
        raise UsageError(
            f"{model.name} is not a B-cos model. Name labelled data to convert it on with "
            "--fit-task, or make one with `xbench train bcos`."
        )
    changed = load(_converted(model, explainer, fit_task, fitting_data(fit_task), options))
    note(f"{explainer.name} explains a new model, {changed.name}.")
    return changed


def _preset_name(explainer: Explainer) -> str | None:
    return explainer.name.partition(":")[0].strip().lower() if explainer.preset.method else None


def converts(explainer: Explainer, model: Model) -> bool:
    """Whether the explainer needs a B-cos copy of the model."""
    if not isinstance(explainer.method, BcosExplainer):
        return False
    if bcos.is_bcos(model.module) and (given := explainer.method.conversion):
        raise UsageError(
            f"{model.name} is a B-cos model already, so {min(given)} has no effect. Leave it out."
        )
    return not bcos.is_bcos(model.module)


def _converted(
    model: Model, explainer: Explainer, task: Task, data: FitData, options: Options
) -> str:
    if model.kind != "classifier":
        raise UsageError(
            f"Only a classifier is converted by itself, and {model.name} is none. Make a B-cos "
            "language model with `xbench train bcos`, and name its folder with --model."
        )
    changes = explainer.method.conversion
    suffix = ",".join(f"{key}={value}" for key, value in changes.items())
    seed = changes.pop("seed", 0)
    trainer = Trainer(plan("bcos", changes=changes), task, data, model, options, seed)
    name = f"{model.name}+bcos" + (f":{suffix}" if suffix else "")
    announcement = (
        f"{model.name} is not a B-cos model, so a copy is converted and fine-tuned, once, and "
        "cached. With the defaults, DistilBERT takes 5 to 20 minutes on a CPU."
    )
    return _cached(trainer, name, announcement, options.force)
