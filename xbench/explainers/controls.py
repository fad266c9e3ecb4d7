"""Explainers that know nothing of how the model works, for others to be measured against."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from xbench import catalogue
from xbench.explainers.criterion import Criterion, merits
from xbench.metrics.case import Case
from xbench.metrics.protocol import load_protocol
from xbench.models import Batch, Model
from xbench.models.batch import pad
from xbench.settings import Budget, Settings


def random(model: Model, batch: Batch) -> Tensor:
    """Uniform on (0, 1). Positive, so that a protocol's sign rule cannot shrink its top sets."""
    draws = [np.random.default_rng(i.seed).random(len(i)) * i.eligible for i in batch.inputs]
    return pad(draws, torch.device("cpu"))


class BestOfRandom(Settings):
    """What `faml`'s choice among its maps earns when the maps know nothing."""

    candidates: Budget
    metric: Criterion
    protocol: str

    @property
    def selected_on(self) -> dict[str, str]:
        return dict.fromkeys(self.metric.split("-"), "test")

    def file_contents(self) -> list[Any]:
        """A bundled protocol's first version is known by its name, and any other by its rules."""
        protocol = load_protocol(self.protocol)
        is_known = self.protocol in catalogue.entries("metrics") and protocol.version == 1
        return [] if is_known else [protocol.rules(), protocol.kinds]

    def __call__(self, model: Model, batch: Batch, /, **_settings: Any) -> Tensor:
        """Each example's first candidate is the map that `random` gives it."""
        maps = [
            np.random.default_rng(item.seed).random((self.candidates, len(item))) * item.eligible
            for item in batch.inputs
        ]
        cases = [
            Case(item, one, item.target)
            for item, own in zip(batch.inputs, maps, strict=True)
            for one in own
        ]
        values = merits(model, cases, self.metric, load_protocol(self.protocol))
        best = np.nan_to_num(values, nan=-np.inf).reshape(len(maps), -1).argmax(1)
        return pad([own[i] for own, i in zip(maps, best, strict=True)], torch.device("cpu"))


def predicted_span(model: Model, batch: Batch) -> Tensor:
    """1 on the answer and 0 elsewhere. Masking an answer changes it, so this is hard to beat."""
    positions = torch.arange(batch.input_ids.shape[1], device=model.device)
    return ((batch.focus[:, :1] <= positions) & (positions <= batch.focus[:, 1:])).float()
