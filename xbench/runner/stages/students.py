"""Training the students of simulatability. Each is trained once, and its verdicts are cached."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor

from xbench.errors import RunError
from xbench.explainers.fitting import longest_first
from xbench.explainers.ivra.student import Student, student_key, with_answers
from xbench.identity import keys
from xbench.identity.cache import Cache
from xbench.models import Encoded
from xbench.models.batch import pad
from xbench.models.kernels import fast_linear_layers
from xbench.runner.experiment import Experiment
from xbench.tasks import FitData, examples_key
from xbench.training import Check, Schedule, Training

# For each training row, a distribution over the teacher's tokens.
Maps = Sequence[np.ndarray]

_WARMUP = 0.1


@dataclass(frozen=True)
class StudentObjective:
    """One student's objective. Explanations are used in training only."""

    module: Student
    # By example id: the teacher's input, and its map.
    taught: Mapping[str, tuple[Encoded, np.ndarray]]
    beta: float
    selection: Sequence[Encoded]

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        student, batch = self.module, self.module.model.batch(inputs)
        if not self.taught:
            return student(batch)
        items, maps = zip(*(self.taught[item.example.id] for item in inputs), strict=True)
        weights = pad([one.astype(np.float32) for one in maps], student.model.device)
        return student(batch, student.carry(weights, items, inputs), self.beta)

    def validate(self) -> Check:
        return self.module.check(self.selection)


class Students:
    """What all the students of one experiment share: their pretrained start, and their texts."""

    def __init__(self, experiment: Experiment, data: FitData, force: bool) -> None:
        self._experiment, self._rules = experiment, experiment.protocol.simulatability
        self._cache = Cache("students", force)
        model, rules = experiment.model, self._rules
        # From the end, since explainers are fitted on rows from the start.
        self.rows, self._selection = (
            longest_first(model, examples[::-1], count, rules.min_words)
            for examples, count in (
                (data.train, rules.rows),
                (data.selection, rules.selection_rows),
            )
        )
        self.rows_key = examples_key([item.example for item in self.rows])
        self.key = keys.students(
            model.key,
            student_key(rules.student),
            rules.model_dump(exclude={"student", "runs"}, exclude_defaults=True),
            self.rows_key,
            examples_key([item.example for item in self._selection]),
            examples_key(experiment.sample),
        )

    def agreement(self, maps: Maps | None, seed: int, description: str) -> list[bool]:
        """For each example of the sample, whether this student gives the model's answer."""
        key = keys.student(self.key, seed, maps and [one.tolist() for one in maps])
        return self._cache.value(key, lambda at: self._train(maps, seed, at, description).tolist())

    @cached_property
    def _answered(self) -> list[list[Encoded]]:
        """The training, selection and test inputs, with the model's answers as targets."""
        model = self._experiment.model
        parts = self.rows, self._selection, model.encode(self._experiment.sample)
        return [with_answers(model, inputs) for inputs in parts]

    def _train(self, maps: Maps | None, seed: int, folder: Path, description: str) -> np.ndarray:
        rules = self._rules
        student = Student(rules.student, self._experiment.model, seed)
        train, selection, test = map(student.lessons, self._answered)
        pairs = zip(self.rows, maps, strict=True) if maps else ()
        taught = {item.example.id: (item, one) for item, one in pairs}
        objective = StudentObjective(student, taught, rules.beta, selection)
        per_epoch = math.ceil(len(train) / rules.batch)
        schedule = Schedule(rules.epochs * per_epoch, rules.batch, rules.rate, per_epoch, _WARMUP)
        training = Training(objective, train, schedule, seed, folder)
        with fast_linear_layers(student):
            training.run(description)
            if training.failure:
                raise RunError(
                    f"{description}: {training.failure}. Lower the protocol's simulatability.rate."
                )
            training.load_best()
            return student.agrees(test)
