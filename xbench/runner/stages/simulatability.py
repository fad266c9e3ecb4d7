"""Computes the metrics for which students learn the model's answers, helped by explanations."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from xbench.console import note, progress
from xbench.errors import UsageError
from xbench.explainers.ivra.student import Student
from xbench.identity import keys
from xbench.identity.cache import cache_folder
from xbench.identity.hashing import derive_seed
from xbench.metrics.case import Score, Undefined, attempt
from xbench.metrics.simulatability import TaughtWith, taught_map
from xbench.runner.entry import Entry, Failure
from xbench.runner.job import Job, groups
from xbench.runner.stages.base import Advance, Piece, Stage, metrics_in
from xbench.runner.stages.students import Maps, Students
from xbench.store.schema import FAILED
from xbench.store.series import Store
from xbench.tasks import FitData, fitting_data

# The interval is at most the range of the students, which covers 94% with this many.
_ENOUGH_RUNS = 5


class StudentStage(Stage):
    units = ("students",)
    title, noun = "Teaching students on", "explainer"
    follows_shard = False
    needs_fit_data = True
    can_be_timed = False

    @staticmethod
    def check(job: Job) -> None:
        if job.fit_data is None:
            raise UsageError(
                "Students learn from explanations of training texts: use `xbench run`."
            )
        # Refuses a student that cannot learn from this model.
        Student(job.experiment.protocol.simulatability.student, job.experiment.model, 0)

    @property
    def sample(self) -> str:
        return self._students.key

    @property
    def runs_on_workers(self) -> bool:
        """Under --force, each worker would train the controls' students again."""
        return not self.job.options.force

    def calls(self, entry: Entry) -> bool:
        return bool(self.missing(entry))

    def pieces(self) -> list[Piece]:
        rules = self.experiment.protocol.simulatability
        source = self._data.description
        note(f"{rules.runs} students of {rules.student} per explainer learn from {source}.")
        if rules.runs < _ENOUGH_RUNS:
            note(
                f"With fewer than {_ENOUGH_RUNS} students, simulatability's interval is too narrow."
            )
        return groups(self.job.options.share.of(range(len(self.entries))), 1)

    def compute(self, piece: Piece, advance: Advance) -> None:
        examples = self.experiment.sample
        sources = [example.group or example.id for example in examples]
        for entry in (self.entries[number] for number in piece):
            for metric in sorted(
                metrics_in(self.missing(entry)), key=lambda m: m.role != "control"
            ):
                scores = attempt(metric.function, partial(self._teach, entry), sources)
                scores = [scores] * len(examples) if isinstance(scores, Score) else scores
                self.add(entry, examples, metric, scores)
            advance(1)

    @cached_property
    def _data(self) -> FitData:
        """--fit-task moves an explainer's fit. Students stay with the task, if it has data."""
        task, data = self.experiment.task, self.job.fit_data
        assert data
        if self.job.options.fit_task is None or task.fit is None:
            return data
        try:
            own = fitting_data(task)
        except UsageError:  # Its training split is not to be had, which is a use of --fit-task.
            return data
        return own if own.evaluated is task else data

    @cached_property
    def _students(self) -> Students:
        return Students(self.experiment, self._data, self.job.options.force)

    def _teach(self, entry: Entry, taught_with: TaughtWith) -> np.ndarray:
        """Run r has the same head, order of rows and dropout for every explainer and control."""
        students, protocol, agrees = self._students, self.experiment.protocol, []
        maps = self._explained(entry) if taught_with == "explanations" else None
        name = entry.explainer.name if maps else taught_with
        for run in range(protocol.simulatability.runs):
            seed = derive_seed(entry.seed, "student", run)
            if taught_with == "random explanations":
                draw = np.random.default_rng(seed).random
                maps = [taught_map(item, draw(len(item)), protocol) for item in students.rows]
            agrees.append(students.agreement(maps, seed, f"Student {run + 1}, with {name}"))
        return np.array(agrees)

    def _explained(self, entry: Entry) -> Maps:
        """These explanations are kept in the cache, since the results hold only evaluated texts."""
        experiment, engine, maps = self.experiment, self.experiment.model.engine, []
        key = keys.students_attributions(entry.key, self._students.rows_key)
        cache = Store(cache_folder("students", "explanations"), self.job.options.force)
        series = cache.series("attributions", key, experiment.names)
        inputs = engine.with_predictions(self._students.rows)
        title = f"Explaining for the students of {entry.explainer.name}"
        with progress(title, len(inputs), "example") as bar:
            for chunk in groups(inputs, experiment.target.chunk_size):
                with engine.scope():
                    rows = entry.attribute(chunk, series, bar.update)
                for item in chunk:
                    if isinstance(row := rows[item.example.id], Failure):
                        raise Undefined(f"{FAILED} on a text that the students learn from")
                    maps.append(taught_map(item, np.asarray(row["scores"]), experiment.protocol))
        return maps
