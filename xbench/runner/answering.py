"""One batch's predictions and attributions, from a single pass where the explainer allows it.

An explanation shows the model's logits, and by default explains the predicted class. A pass of its
own for these would add half to the cost of a method that makes only one pass forward and one back.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xbench.explainers.calling import Explained, Method, call
from xbench.explainers.resolve import ExplainerSpec
from xbench.models import Batch, Encoded, Model
from xbench.models.batch import Row
from xbench.models.network import Site
from xbench.models.targets.base import Output, Target

# Each of these calls `target_logit` once, on the intact input, and uses the target nowhere else.
_ONE_INTACT_PASS = {
    "xbench.explainers.gradients:input_x_gradient",
    "xbench.explainers.gradients:gradient_norm",
    "xbench.explainers.attnlrp:attnlrp",
}
# Some inputs, each with the output that the user asked for, or None for the predicted one.
AskedOutputs = Mapping[Encoded, int | None]


@dataclass(frozen=True)
class Answered:
    """An input with its target settled, the model's logits for it, and its scores."""

    item: Encoded
    logits: np.ndarray
    explained: Explained


def can_share_a_pass(explainer: ExplainerSpec, model: Model) -> bool:
    """Whether `in_one_pass` gives what `in_separate_passes` does."""
    picks_a_logit = type(model.target).target_logit is Target.target_logit
    is_one_pass = explainer.preset.method in _ONE_INTACT_PASS
    return is_one_pass and picks_a_logit and not model.target.predicts_focus


def in_separate_passes(method: Method, model: Model, asked: AskedOutputs) -> list[Answered]:
    """Predict first, and then explain. It suits every explainer."""
    items = [*map(_aimed, model.engine.with_predictions(list(asked)), asked.values())]
    explained = call(method, model, items)  # First, since a sampler runs the intact inputs anyway.
    return [*map(Answered, items, model.engine.logits([item.row for item in items]), explained)]


def in_one_pass(method: Method, model: Model, asked: AskedOutputs) -> list[Answered]:
    """Settle each target inside the explainer's own pass, just before it differentiates."""
    settled: dict[Encoded, tuple[Encoded, np.ndarray]] = {}

    def target_logit(embeds: Tensor, batch: Batch, site: Site = "word") -> Tensor:
        logits = model.logits(batch, embeds, site)
        values = zip(batch.inputs, logits.detach().cpu().double().numpy(), strict=True)
        known = {("logits", item.row.key): own for item, own in values}

        def read(rows: Sequence[Row], output: Output) -> list[np.ndarray]:
            return [known[output.__name__, row.key] for row in rows]

        predictions = model.target.predict(batch.inputs, read)
        for item, (predicted, _) in zip(batch.inputs, predictions, strict=True):
            settled[item] = _aimed(predicted, asked[item]), known["logits", predicted.row.key]
        targets = [[settled[item][0].target] for item in batch.inputs]
        return logits.gather(1, torch.tensor(targets, device=logits.device)).squeeze(1)

    view: Any = copy.copy(model)
    view.target_logit = target_logit
    explained = call(lambda _, batch: method(view, batch), model, list(asked))
    return [Answered(*settled[item], own) for item, own in zip(asked, explained, strict=True)]


def _aimed(predicted: Encoded, asked: int | None) -> Encoded:
    return predicted if asked is None else replace(predicted, target=asked)
