"""Timing an explainer or a metric in about a second, however long the real work would take."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from xbench.explainers.calling import call
from xbench.explainers.resolve import ExplainerSpec
from xbench.metrics.erasure import evaluate
from xbench.metrics.metric import Metric
from xbench.models import Engine, Model, Row
from xbench.models.targets.base import Output
from xbench.runner.experiment import Experiment
from xbench.runner.predictions import cases_of
from xbench.tasks import Example

_SHORT_WORDS, _SHORT_CHARACTERS = 12, 100
_BATCH = 8
_TOKENS_TIMED = 400


class _CountingEngine(Engine):
    """Notes the rows that it is asked for, runs only one, and gives its answer for all of them."""

    def __init__(self, model: Model, answers: dict[str, np.ndarray]) -> None:
        super().__init__(model, model.target)
        self._answers = answers
        self.lengths: dict[bytes, int] = {}

    def read(self, rows: Sequence[Row], output: Output, pruned: bool = True) -> list[np.ndarray]:
        self.lengths |= {row.key: len(row) for row in rows}
        if rows and output.__name__ not in self._answers:
            (self._answers[output.__name__],) = super().read(rows[:1], output, pruned)
        return [self._answers[output.__name__] for _ in rows]


class Timer:
    """Seconds per example on one experiment.

    Gradients are timed on a text cut short, and scaled by length. Forward passes, of which a
    sampler makes thousands, are counted on a typical text and not made.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._protocol, self._model = experiment.protocol, experiment.model
        lengths = np.array([experiment.lengths[example.id] for example in experiment.sample])
        self._lengths = lengths
        # A sampler's cost grows with the square of the length.
        typical = experiment.sample[np.abs(lengths - np.sqrt(np.mean(lengths**2))).argmin()]
        with self._model.session():
            (self._typical,) = cases_of(experiment, [typical])
            (self._short,) = cases_of(experiment, [_shortened(typical)])
            self._answers = {"logits": self._model.engine.logits([self._typical.item.row])[0]}

    def answering(self) -> float:
        return self._lengths.mean() * self._seconds_per_token

    def explaining(self, explainer: ExplainerSpec) -> float:
        inputs = [self._short.item] * (1 if explainer.preset.one_at_a_time else _BATCH)
        seconds, lengths = self._timed(lambda model: call(explainer.unfitted, model, inputs))
        if len(lengths) <= 1:
            power = 2 if explainer.preset.quadratic else 1
            return seconds / len(inputs) * np.mean((self._lengths / len(inputs[0])) ** power)
        typical = [self._typical.item]
        seconds, lengths = self._timed(lambda model: call(explainer.unfitted, model, typical))
        return seconds + sum(lengths) * self._seconds_per_token

    def scoring(self, metrics: Sequence[Metric]) -> float:
        length = len(self._typical.item)
        case = replace(self._typical, scores=np.random.default_rng(0).random(length))
        requests = [(metric.function, case) for metric in metrics if metric.unit == "perturbation"]
        _, lengths = self._timed(lambda model: evaluate(model, requests, self._protocol))
        # The intact input is run once for all explainers.
        return max(0, sum(lengths) - length) * self._seconds_per_token

    @cached_property
    def _seconds_per_token(self) -> float:
        model, row = self._model, self._typical.item.row
        rows = [row] * -(-_TOKENS_TIMED // len(row))
        with model.session(), torch.no_grad(), model.logits_only():
            started = time.perf_counter()
            for batch in [rows] if model.takes_padding else [[row] for row in rows]:
                model.logits(model.batch_rows(batch)).cpu()
            return (time.perf_counter() - started) / sum(map(len, rows))

    def _timed(self, work: Callable[[Model], Any]) -> tuple[float, list[int]]:
        """Its seconds without the engine's passes, and the length of each row that it asked for."""
        counted = copy.copy(self._model)
        counted.engine = engine = _CountingEngine(self._model, self._answers)
        with self._model.session():
            started = time.perf_counter()
            work(counted)
            return time.perf_counter() - started, list(engine.lengths.values())


def _shortened(example: Example) -> Example:
    def cut(text: str) -> str:
        return " ".join(text.split()[:_SHORT_WORDS])[:_SHORT_CHARACTERS]

    pair = example.text_pair and cut(example.text_pair)
    return replace(example, text=cut(example.text), text_pair=pair, rationale=None, entity=None)
