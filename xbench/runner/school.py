"""Training the students of simulatability. Each is trained once, and its verdicts are cached."""

from __future__ import annotations

import json
import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from torch import Tensor

from xbench.errors import RunError
from xbench.explainers.fitting import longest_first
from xbench.explainers.ivra.student import Student, student_key, with_answers
from xbench.files import atomic_write
from xbench.identity.cache import cache_folder, locked
from xbench.identity.hashing import content_key
from xbench.metrics.catalogue import SCORING_VERSION
from xbench.models import Encoded
from xbench.models.batch import pad
from xbench.models.kernels import fast_linear_layers
from xbench.runner.bench import Bench
from xbench.tasks import FitData, examples_key
from xbench.training import Check, Schedule, Training

# For each training row, a distribution over the teacher's tokens.
Maps = Sequence[np.ndarray]

_WARMUP = 0.1


@dataclass(frozen=True)
class Course:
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


class School:
    """What all the students of one bench share: their start, their texts and their exam."""

    def __init__(self, bench: Bench, data: FitData) -> None:
        self._bench, self._rules = bench, bench.protocol.simulatability
        model, rules = bench.model, self._rules
        # From the end, since explainers are fitted on rows from the start.
        self.rows, self._selection = (
            longest_first(model, examples[::-1], count, rules.min_words)
            for examples, count in (
                (data.train, rules.rows),
                (data.selection, rules.selection_rows),
            )
        )
        self.rows_key = examples_key([item.example for item in self.rows])
        self.key = content_key(
            SCORING_VERSION,
            model.key,
            student_key(rules.student),
            rules.model_dump(exclude={"student", "runs"}),
            self.rows_key,
            examples_key([item.example for item in self._selection]),
            examples_key(bench.sample),
        )
        self._retrained: set[Path] = set()

    def agreement(self, maps: Maps | None, seed: int, description: str) -> list[bool]:
        """For each example of the sample, whether this student gives the model's answer."""
        key = content_key(self.key, seed, maps and [one.tolist() for one in maps])
        folder = cache_folder("students") / key
        verdicts = folder.with_suffix(".json")
        with locked(folder):
            if self._bench.options.force and folder not in self._retrained:
                self._retrained.add(folder)
                shutil.rmtree(folder, ignore_errors=True)
                verdicts.unlink(missing_ok=True)
            if not verdicts.exists():
                agrees = self._train(maps, seed, folder, description)
                with atomic_write(verdicts) as scratch:
                    scratch.write_text(json.dumps(agrees.tolist()))
                shutil.rmtree(folder)
            return json.loads(verdicts.read_text())

    @cached_property
    def _answered(self) -> list[list[Encoded]]:
        """The training, selection and test inputs, with the model's answers as targets."""
        model = self._bench.model
        parts = self.rows, self._selection, model.encode(self._bench.sample)
        return [with_answers(model, inputs) for inputs in parts]

    def _train(self, maps: Maps | None, seed: int, folder: Path, description: str) -> np.ndarray:
        rules = self._rules
        student = Student(rules.student, self._bench.model, seed)
        train, selection, test = map(student.lessons, self._answered)
        pairs = zip(self.rows, maps, strict=True) if maps else ()
        course = Course(student, {i.example.id: (i, m) for i, m in pairs}, rules.beta, selection)
        per_epoch = math.ceil(len(train) / rules.batch)
        schedule = Schedule(rules.epochs * per_epoch, rules.batch, rules.rate, per_epoch, _WARMUP)
        training = Training(course, train, schedule, seed, folder)
        with fast_linear_layers(student):
            training.run(description)
            if training.failure:
                raise RunError(
                    f"{description}: {training.failure}. Lower the protocol's simulatability.rate."
                )
            training.load_best()
            return student.agrees(test)
