"""Explainers that know nothing of how the model works, for others to be measured against."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xbench import catalogue
from xbench.explainers.criterion import Criterion, merits
from xbench.metrics.case import Case
from xbench.metrics.protocol import load_protocol
from xbench.models import Batch, Encoded, Model
from xbench.models.batch import pad
from xbench.models.targets.generation import generation
from xbench.models.units import Unit, Units
from xbench.settings import Budget, Settings
from xbench.tasks import UNSPACED

_CPU = torch.device("cpu")
# For a token of whitespace: positive, as every control's scores are, and too small to add up to 1.
_BLANK_LENGTH = 1e-6
# In a script without spaces, each character stands for a word.
_WORD = re.compile(rf"(?=\w)[{UNSPACED}]|[^\W{UNSPACED}]+")


def random(model: Model, batch: Batch, *, unit: Unit = "token") -> Tensor:
    """Uniform on (0, 1). Positive, so that a protocol's sign rule cannot shrink its top sets.

    A larger unit gets one draw, since the sum of its tokens' draws would rank it by its length.
    """

    def draw(item: Encoded) -> np.ndarray:
        units, draws = Units(item, unit), np.random.default_rng(item.seed).random(len(item))
        return units.spread(draws[[own[0] for own in units.positions]]) if len(units) else 0 * draws

    return pad([*map(draw, batch.inputs)], _CPU)


def first(model: Model, batch: Batch) -> Tensor:
    """Falls evenly from 1. Its preset pools by the maximum: a sum would favour long units."""
    ranks = [item.eligible[::-1].cumsum()[::-1] for item in batch.inputs]
    return _shares(ranks, batch)


def last(model: Model, batch: Batch) -> Tensor:
    """Rises evenly to 1, and is pooled as `first` is."""
    return _shares([item.eligible.cumsum() for item in batch.inputs], batch)


def _shares(ranks: list[np.ndarray], batch: Batch) -> Tensor:
    pairs = zip(ranks, batch.inputs, strict=True)
    return pad([own / max(1, own.max()) * item.eligible for own, item in pairs], _CPU)


def longest(model: Model, batch: Batch) -> Tensor:
    """Each token's characters, without whitespace, so that a unit's sum is its own length."""
    return pad([_characters(item) for item in batch.inputs], _CPU)


def _characters(item: Encoded) -> np.ndarray:
    lengths = np.zeros(len(item))
    for segment, text in enumerate((item.example.text, item.example.text_pair or "")):
        (own,) = np.nonzero(item.eligible & (item.segments == segment))
        spans = [slice(*item.offsets[position]) for position in own]
        # A byte-level tokenizer can cut one character into several tokens, which share it.
        sharers = np.zeros(len(text))
        for span in spans:
            sharers[span] += 1
        shares = np.array([not character.isspace() for character in text]) / sharers.clip(min=1)
        lengths[own] = [shares[span].sum() or _BLANK_LENGTH for span in spans]
    return lengths


def overlap(model: Model, batch: Batch, *, unit: Unit) -> Tensor:
    """How many different words a unit shares with the response."""

    def words(text: str) -> set[str]:
        return set(_WORD.findall(text.casefold()))

    def shared(item: Encoded) -> np.ndarray:
        said = words(generation(model).statements(item.row.focus)[item.target].text)
        units, scores = Units(item, unit), np.zeros(len(item))
        # All on a unit's first token, so that equal counts stay exactly equal when summed.
        for positions, (_, start, end) in zip(units.positions, units.spans, strict=True):
            scores[positions[0]] = len(said & words((item.example.text_pair or "")[start:end]))
        return scores

    return pad([*map(shared, batch.inputs)], _CPU)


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
        return pad([own[i] for own, i in zip(maps, best, strict=True)], _CPU)


def predicted_span(model: Model, batch: Batch) -> Tensor:
    """1 on the answer and 0 elsewhere. Masking an answer changes it, so this is hard to beat."""
    positions = torch.arange(batch.input_ids.shape[1], device=model.device)
    return ((batch.focus[:, :1] <= positions) & (positions <= batch.focus[:, 1:])).float()
