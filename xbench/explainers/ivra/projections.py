"""Every head's queries and keys, read during one forward pass that they do not change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import torch
from torch import Tensor

from xbench.models import Batch, Model
from xbench.models.counting import counted
from xbench.models.network import at_least_float32
from xbench.models.recording import recorded


class Heads(NamedTuple):
    layers: int
    per_layer: int
    size: int

    @classmethod
    def of(cls, model: Model) -> Heads:
        config = model.module.config
        count = config.num_attention_heads
        size = getattr(config, "head_dim", None) or config.hidden_size // count
        return cls(config.num_hidden_layers, count, size)


@dataclass(frozen=True)
class Reading:
    """Queries and keys are [example, layer, head, token, feature], before any rotary encoding."""

    queries: Tensor
    keys: Tensor
    real: Tensor  # [example, token]: not padding
    eligible: Tensor

    def detached(self) -> Reading:
        return replace(self, queries=self.queries.detach(), keys=self.keys.detach())

    def against_mean_query(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Query times key, averaged over real query positions: [example, layer, head, token]."""
        weights = (self.real / self.real.sum(1, keepdim=True)).to(queries.dtype)
        mean = weights[:, None, None, None, :] @ queries
        return (keys * mean).sum(-1)


def read(model: Model, batch: Batch) -> Reading:
    with counted(model, len(batch)):
        return _during(model.run, model, batch)[0]


def read_with_logits(model: Model, batch: Batch) -> tuple[Reading, Tensor]:
    if not model.target.is_one_pass:
        return read(model, batch), model.logits(batch)
    return _during(model.logits, model, batch)


def _during(forward: Callable[[Batch], Any], model: Model, batch: Batch) -> tuple[Reading, Any]:
    assert model.family and model.family.stack  # The need "projections" has been checked.
    stack, heads = model.family.stack, Heads.of(model)
    modules = [
        [layer.get_submodule(path) for path in stack.projections[:2]]
        for layer in model.module.base_model.get_submodule(stack.layers)
    ]
    with recorded(chain(*modules)) as recording:
        result = forward(batch)

    def by_head(projected: Tensor) -> Tensor:
        own = projected[:, -batch.input_ids.shape[1] :]  # A prompt's prefix may come first.
        split = at_least_float32(own).unflatten(-1, (-1, heads.size)).transpose(1, 2)
        # Grouped-query attention shares each key among neighbouring heads.
        return split.repeat_interleave(heads.per_layer // split.shape[1], dim=1)

    pairs = []
    for own in modules:
        outputs = [recording.output(module) for module in own]
        if len(outputs) == 1:
            outputs = stack.split(outputs[0], model.module.config)
        pairs.append(outputs[:2])
    queries, keys = (torch.stack([*map(by_head, side)], dim=1) for side in zip(*pairs, strict=True))
    return Reading(queries, keys, batch.attention_mask.bool(), batch.eligible), result
