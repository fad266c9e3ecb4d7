"""Logit and ALTI-Logit (Ferrando et al. 2023): what attention adds to the next token's logit.

Feed-forward blocks and biases are credited to no token, so the scores do not sum to the logit.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from xbench.explainers.attribution import Attribution
from xbench.explainers.decomposition.linearised import FrozenNorm
from xbench.explainers.decomposition.mixing import Mixing, blocks
from xbench.explainers.decomposition.rollouts import normalise_rows, proximity, roll_out
from xbench.models import Batch, Model
from xbench.models.kernels import weight_of
from xbench.models.recording import recorded
from xbench.models.targets.next_token import NextToken


@dataclass(frozen=True)
class _Attention:
    """One layer's attention block on a batch."""

    inputs: Tensor  # [example, position, width], before the norm
    weights: Tensor  # [example, head, position, source]
    values: Tensor  # [example, source, head, head width], with their bias
    output: Any

    def updates(self, directions: Tensor, last: Tensor) -> Tensor:
        """e_l: what each source adds to the last state along a direction, [example, source]."""
        per_head = (directions @ weight_of(self.output)).unflatten(1, self.values.shape[2:])
        weights = self.weights[range(len(last)), :, last]
        return (weights * torch.einsum("bjhe,bhe->bhj", self.values, per_head)).sum(1)

    def alti_matrices(self, lengths: list[int], budget: int) -> list[Tensor]:
        """Each example's, as ALTI's, but no norm follows the block in a pre-norm model."""
        per_head = weight_of(self.output).unflatten(1, self.values.shape[2:])
        messages = torch.einsum("bjhe,dhe->bjhd", self.values, per_head).contiguous()
        bias = 0 if self.output.bias is None else self.output.bias
        matrices = []
        for index, n in enumerate(lengths):
            weights, inputs = self.weights[index, :, :n, :n], self.inputs[index, :n]
            mixing = Mixing(weights, messages[index, :n], inputs)
            parts = (mixing[block] for block in blocks(n, n, budget))
            rows = [proximity(part, part.sum(1) + bias) for part in parts]
            matrices.append(normalise_rows(torch.cat(rows)))
        return matrices


def logit(model: Model, batch: Batch) -> Attribution:
    """Each layer's update is credited to the position that it was read from."""
    return _explain(model, batch, traces_back=False)


def alti_logit(model: Model, batch: Batch) -> Attribution:
    """Each update goes on to the input tokens that ALTI finds mixed into that position."""
    return _explain(model, batch, traces_back=True)


@torch.no_grad()
def _explain(model: Model, batch: Batch, traces_back: bool) -> Attribution:
    lengths = batch.attention_mask.sum(1)
    examples, last = range(len(batch)), lengths - 1
    layers, directions = _trace(model, batch, last)
    # [example, layer, source]
    updates = torch.stack([layer.updates(directions, last) for layer in layers], 1).cpu().double()
    if traces_back:
        mixed = [layer.alti_matrices(lengths.tolist(), model.token_budget) for layer in layers[:-1]]
        for example, own in enumerate(updates):
            for index, flow in enumerate(roll_out(each[example] for each in mixed), start=1):
                own[index, : len(flow)] = own[index, : len(flow)] @ flow
    embedding_term = (directions * layers[0].inputs[examples, last]).sum(1)  # e_0
    updates[examples, 0, last.cpu()] += embedding_term.cpu()
    so_far = updates.cumsum(1)
    return Attribution(so_far[:, -1], layers=so_far)


def _trace(model: Model, batch: Batch, last: Tensor) -> tuple[list[_Attention], Tensor]:
    """The layers, and each example's vector whose product with a state v is w . Nf(v)."""
    assert model.family and model.family.stack and model.family.decoder
    stack, paths, body = model.family.stack, model.family.decoder, model.module.base_model
    parts = paths.attention_norm, stack.projections[-1], paths.attention_output
    modules = [[*map(layer.get_submodule, parts)] for layer in body.get_submodule(stack.layers)]
    final_norm = body.get_submodule(paths.final_norm)
    watched = [final_norm, *(module for layer in modules for module in layer[:2])]
    with recorded(watched) as recording:
        attentions = model.attentions(batch)

    heads, layers = attentions.shape[2], []
    for (norm, value, output), weights in zip(modules, attentions, strict=True):
        values = recording.output(value)
        if len(stack.projections) == 1:
            values = stack.split(values, model.module.config)[-1]
        values = values.unflatten(2, (-1, weight_of(output).shape[1] // heads))
        # Neighbouring query heads can share one value head.
        values = values.repeat_interleave(heads // values.shape[2], dim=2)
        layers.append(_Attention(recording.input(norm), weights.to(values.dtype), values, output))
    frozen = FrozenNorm.at(final_norm, recording.input(final_norm)[range(len(batch)), last])
    assert isinstance(model.target, NextToken)
    return layers, frozen.transposed(model.target.direction(batch))
