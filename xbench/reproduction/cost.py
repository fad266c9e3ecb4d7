"""Roughly what a study's parts will cost, timed on the untrained model that they start from."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch

from xbench.catalogue import read_preset
from xbench.console import withheld
from xbench.metrics.protocol import load_protocol
from xbench.reproduction.folder import StudyFolder
from xbench.reproduction.running import run_options, trainer
from xbench.reproduction.study import StudyPart, StudyRun
from xbench.runner.options import Options
from xbench.runner.suites.definition import SuiteStep
from xbench.runner.suites.estimate import estimate
from xbench.training.recipes import load_recipe

_ROWS_TIMED, _ROWS_MEASURED = 16, 200
# A step of training is a forward pass, and a backward pass that costs two.
_PASSES_PER_STEP = 3


def seconds_of(parts: Sequence[StudyPart], options: Options) -> dict[str, tuple[float, float]]:
    """For each part, the seconds of its training and of its runs."""
    timers: dict[str, _TaskTimer] = {}
    seconds = {}
    with withheld(), TemporaryDirectory() as scratch:  # The work itself will give the notes.
        for part in parts:
            if part.task not in timers:
                timers[part.task] = _TaskTimer(part, replace(options, out=Path(scratch)))
            timer = timers[part.task]
            runs = sum(timer.running(part, name) for name in part.runs)
            seconds[part.name] = timer.training(part), runs
    return seconds


class _TaskTimer:
    """Serves all the parts of one task."""

    def __init__(self, part: StudyPart, options: Options) -> None:
        first = trainer(part, next(iter(part.models)), part.start, options)
        self._model, self._all_rows, self._options = first.model, len(first.data.train), options
        self._explaining: dict[tuple[str, str], float] = {}
        self._answering: dict[str, float] = {}  # By run, for one model.
        measured = self._model.encode(first.data.train[:_ROWS_MEASURED])
        inputs = measured[:_ROWS_TIMED]
        with torch.no_grad():
            for _ in range(2):  # The first pass is slower.
                started = time.perf_counter()
                self._model.logits(self._model.batch(inputs)).cpu()
        # This batch is padded to its longest text. Training batches texts of like length.
        per_token = (time.perf_counter() - started) / (len(inputs) * max(map(len, inputs)))
        self._per_row = per_token * fmean(map(len, measured))

    def training(self, part: StudyPart) -> float:
        passes = 0.0
        for model in part.models.values():
            recipe = load_recipe(model.kind, model.preset, model.set, task=part.task).recipe
            rows = self._all_rows if recipe.rows == "all" else min(recipe.rows, self._all_rows)
            passes += rows * recipe.epochs * model.passes
        return passes * self._per_row

    def running(self, part: StudyPart, name: str) -> float:
        run = part.runs[name]
        options = run_options(part, run, StudyFolder(self._options.out), self._options)
        explainers = [_timed_as(one) for own in run.explainers.values() for one in own]
        if untimed := [*dict.fromkeys(e for e in explainers if (name, e) not in self._explaining)]:
            own = replace(options, model=self._model.module, tokenizer=self._model.tokenizer)
            steps = [SuiteStep(name, task, untimed, own) for task in part.tasks_of(run)]
            cost = estimate(steps)[name]
            self._explaining |= {(name, one): cost.seconds[one] for one in untimed}
            self._answering[name] = cost.answering
        explaining = sum(self._explaining[name, one] for one in explainers)
        return (
            len(run.explainers) * self._answering[name] + explaining + self._students(run, options)
        )

    def _students(self, run: StudyRun, options: Options) -> float:
        """They are taken to be as large as the model. Each model has two controls."""
        if "simulatability" not in run.metrics:
            return 0
        rules = load_protocol(options.protocol).simulatability
        students = rules.runs * sum(len(own) + 2 for own in run.explainers.values())
        return students * rules.rows * rules.epochs * _PASSES_PER_STEP * self._per_row


def _timed_as(explainer: str) -> str:
    """An explainer that comes with a trained model costs no more than one gradient."""
    needs = read_preset(explainer.partition(":")[0]).get("needs", ())
    return "ixg" if {"bcos", "fitting"} & {*needs} else explainer
