"""`xbench train`: from a task and a pretrained model to a folder that works as `--model`."""

from __future__ import annotations

import copy
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import nn

from xbench.console import note
from xbench.errors import RunError, UsageError, first_line
from xbench.identity import keys
from xbench.identity.cache import Cache, cache_path
from xbench.identity.weights import module_key
from xbench.kinds import KINDS
from xbench.models import Model, bcos, load_model
from xbench.models.classes import ClassNames
from xbench.models.files import reading
from xbench.models.heads import HEADS, check_head
from xbench.models.loading import for_examples
from xbench.models.machine import hardware, packages
from xbench.models.placement import is_quantised, is_spread
from xbench.tasks import Example, FitData, Task, examples_key, task_from_examples
from xbench.tasks.labels import NO_LABEL, split_labels
from xbench.training import record
from xbench.training.recipe import Trained, TrainingJob
from xbench.training.recipes import ChosenRecipe
from xbench.training.starting import name_classes, starting_classifier

# Stands for the evaluated data where a task is all for training.
NOTHING_EVALUATED = task_from_examples("", [Example("", "")])


class Trainer:
    """One training run. Everything that can be checked is checked on construction."""

    def __init__(
        self,
        chosen: ChosenRecipe,
        task: Task,
        data: FitData,
        source: str | Model,
        seed: int = 0,
        *,
        labels: Sequence[str] | None = None,
        device: str | None = None,
        max_length: int | None = None,
        force: bool = False,
        head: str | None = None,
        special_tokens: str = "auto",
        allow_pickle: bool = False,
    ) -> None:
        self._chosen, self._task, self.data, self._force = chosen, task, data, force
        self.recipe, self._labels = chosen.recipe, labels
        self._loading: dict[str, Any] = {"device": device, "max_length": max_length}
        self._loading |= {"special_tokens": special_tokens, "allow_pickle": allow_pickle}
        self._head = _head_to_train(chosen, task, head)
        self._source = source if isinstance(source, str) else source.name
        train, selection = self._usable(data.train), self._usable(data.selection)
        model, has_trained_head = self._start(source, train + selection, seed)
        if model.tokens.spelt_tokens(train + selection)[0]:
            model = for_examples(model, train + selection)
        has_classes = not chosen.recipe.models_language and model.kind == "classifier"
        class_of = self._class_of(model, train + selection) if has_classes else {}
        self._earlier = (
            record.read_record(source)
            if isinstance(source, str)
            else record.record_of(source.module)
        )
        data_keys = examples_key(train), examples_key(selection)
        self._data_key = keys.fitting_data(*data_keys)
        self.key = keys.trained_model(chosen.key, model.key, data_keys, class_of, seed)
        folder = cache_path("training", self.key)
        self.model = model
        self._job = TrainingJob(model, has_trained_head, train, selection, class_of, seed, folder)

    def _start(
        self, source: str | Model, examples: Sequence[Example], seed: int
    ) -> tuple[Model, bool]:
        """A model of this run's own, and whether its head is trained."""
        loading = self._loading
        if isinstance(source, Model):
            if is_quantised(source.module) or is_spread(source.module):
                raise UsageError(
                    f"{self._chosen.kind} trains a copy of {source.name}, which is quantised or "
                    "spread over devices. Load it plainly, on one device."
                )
            if source.n_outputs == 1:
                raise UsageError(
                    f"{source.name} has a single logit, and {self._chosen.kind} needs one for each "
                    f"class. Give it a new head with `xbench train {self._chosen.kind}`."
                )
            module, length = copy.deepcopy(source.module).float(), source.tokens.max_length
            name_classes(module.config, ClassNames.of(module.config, self._labels).names)
            head = source.kind if source.kind in HEADS else None
            reading_as: dict[str, Any] = {
                "head": head,
                "special_tokens": source.tokens.markers.choice,
            }
            return load_model(module, source.tokenizer, max_length=length, **reading_as), True
        if self.recipe.models_language:
            return load_model(source, **loading), True
        return starting_classifier(
            source,
            _class_names(self._task, examples, self._head),
            seed,
            labels=self._labels,
            aliases=self._task.label_aliases,
            head=self._head,
            **loading,
        )

    def _class_of(self, model: Model, examples: Sequence[Example]) -> dict[str, int]:
        classes = ClassNames.of(model.module.config, None, self._task.label_aliases)
        pairs = ((example.label, classes.gold(example)) for example in examples)
        return {label: index for label, index in pairs if label and index is not None}

    def _usable(self, examples: tuple[Example, ...]) -> tuple[Example, ...]:
        if not self.recipe.needs_labels:
            return examples
        missing = {None, *NO_LABEL} - {*self._task.labels, *map(str.casefold, self._labels or ())}
        labelled = tuple(example for example in examples if example.label not in missing)
        if not labelled:
            raise UsageError(
                f"{self._chosen.kind} trains on labels, and '{self._task.name}' has none. "
                "Add a `label` column, or name it with --label-column."
            )
        return labelled

    def is_done(self, destination: Path) -> bool:
        """Whether the folder holds this very model, whole, and it need not be trained again."""
        saved = record.read_record(destination)
        return not self._force and saved.get("key") == self.key and record.is_whole(destination)

    def save(self, destination: Path, name: str = "") -> dict[str, Any]:
        """Train, or go on from the last checkpoint, unless the folder already holds this model.

        A model in the cache, whose folder is xbench's own, has a `name` for tables to show.
        """
        with Cache("training", self._force).entry(self.key) as folder:
            if self.is_done(destination):
                shutil.rmtree(folder)
                return record.read_record(destination)
            if not name:
                _check_destination(destination, self.key, self._force)
            note(
                f"Training {self._chosen.kind} from {self._source}. Data: {self.data.description}."
            )
            for departure in self._chosen.departures:
                note(f"{self._chosen.kind}: {departure}")
            # Free of any seed, so that `xbench compare` can tell which models to pool.
            start_key = self._earlier.get("recipe_key") or _weights_key(self._job)
            trained = self.recipe.train(self._job)
            content = self._record(trained, start_key) | {"name": name}
            _write(destination, self._job.model, trained, content)
            shutil.rmtree(folder, ignore_errors=True)
        return record.read_record(destination)

    def _record(self, trained: Trained, start_key: str) -> dict[str, Any]:
        task, length = self._task, self._job.model.tokens.max_length
        seen = [record.split_name(task.name, task.fit.train)] if task.fit else []
        seen += [task.key] if self.data.evaluated is NOTHING_EVALUATED else []
        return {
            "key": self.key,
            "recipe_key": keys.training_condition(
                self._chosen.key, start_key, self._data_key, length
            ),
            "kind": self._chosen.kind,
            "settings": self.recipe.model_dump(mode="json"),
            "seed": self._job.seed,
            "model": self._source,
            "start_key": start_key,
            "max_length": length,
            "task": task.name,
            "data_key": self._data_key,
            "data": self.data.description,
            # What the starting model saw, and was guided by, holds for this one too.
            "trained_on": [*(self._earlier.get("trained_on") or ()), *seen],
            "guided": {**self._earlier.get("guided", {}), **trained.guided},
            "report": trained.report,
            "packages": packages(),
            "hardware": hardware(self._job.model.device),
        }


def _weights_key(job: TrainingJob) -> str:
    """Of the weights that were not just drawn at random."""
    module = job.model.module
    body = (part for name, part in module.base_model.named_children() if name != "pooler")
    return module_key(module if job.has_trained_head else nn.ModuleList(body))


def _head_to_train(chosen: ChosenRecipe, task: Task, asked: str | None) -> str:
    check_head(asked)
    head = asked or (task.kind if task.kind in HEADS else "classifier")
    if head not in chosen.recipe.trains:
        trained = ", ".join(KINDS[one].plural for one in chosen.recipe.trains)
        raise UsageError(
            f"{chosen.kind} trains {trained}, and not {KINDS[head].plural}. Choose another task."
        )
    return head


def _class_names(task: Task, examples: Sequence[Example], head: str) -> list[str]:
    if head == "regression":
        return ["output"]
    labels = {e.label for e in examples if e.label is not None}
    if head == "multi-label":
        labels = {name for label in labels for name in split_labels(label)}
        if all(map(str.isdecimal, labels)):  # Indices keep their places, even those never used.
            return list(task.labels or map(str, range(max(map(int, labels), default=0) + 1)))
    names = list(task.labels) or sorted(labels)
    if len(names) < 2:
        raise UsageError(
            f"A classifier needs two classes or more, and the training rows of '{task.name}' have "
            f"{len(names)}. Check the label column."
        )
    return names


def _check_destination(destination: Path, key: str, force: bool) -> None:
    saved = record.read_record(destination)
    if saved and saved.get("key") != key and not force:
        raise UsageError(
            f"{destination} holds another trained model. Choose another --save, or add --force."
        )
    if not saved and destination.exists() and (destination.is_file() or os.listdir(destination)):
        raise UsageError(f"{destination} exists and is not empty. Choose another --save.")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        _scratch(destination).mkdir(exist_ok=True)
        shutil.rmtree(_scratch(destination))
    except OSError as error:
        raise UsageError(
            f"Cannot write to {destination}: {error.strerror}. Choose another --save."
        ) from error


def _scratch(destination: Path) -> Path:
    whole = destination.resolve()
    return whole.with_name(f".{whole.name}.tmp")


def _write(destination: Path, model: Model, trained: Trained, content: dict[str, Any]) -> None:
    """The record comes first and lists the files, so a kill leaves a folder that is known to be
    incomplete. Files that are not the old model's stay.
    """
    scratch = _scratch(destination)
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        if bcos.is_bcos(model.module):
            bcos.save(model.module, scratch)
        else:
            with reading(str(scratch)):  # For its silence.
                model.module.save_pretrained(scratch)
        model.tokenizer.save_pretrained(scratch)
        for name, tensors in trained.extras.items():
            weights = {key: tensor.detach().cpu().contiguous() for key, tensor in tensors.items()}
            save_file(weights, scratch / f"{name}.safetensors")
        files = sorted(path.name for path in scratch.iterdir())
        record.write_record(
            scratch, content | {"files": files, "sha256": record.checksums(scratch)}
        )
        for name in record.read_record(destination).get("files", ()):
            (destination / Path(name).name).unlink(missing_ok=True)
        destination.mkdir(exist_ok=True)
        for name in (record.FILE, *files):
            (scratch / name).replace(destination / name)
    except Exception as error:  # safetensors and transformers each raise their own kinds.
        raise RunError(
            f"Cannot write {destination}: {first_line(error.__cause__ or error)}. The training is "
            "kept; make room or choose another --save, and run again."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
