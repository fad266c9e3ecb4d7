"""The comprehensiveness and sufficiency losses, and the mask that lets gradients cross top-k."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import torch
from torch import Tensor

from xbench.models import Batch, Model

Mask = Literal["soft", "straight-through"]
LossRemoval = Literal["replace", "hide"]
SufficiencyLoss = Literal["margin", "absolute", "kl"]

_TEMPERATURE = 0.5
# What is left of a hidden token's attention. At 0, its logarithm would have no gradient.
_LEAST_SHOWN = 1e-6


def top_mask(z: Tensor, eligible: Tensor, fractions: Tensor, kind: Mask) -> Tensor:
    """Selects the top max(1, floor(fraction n)) tokens of each example, [example, token]."""
    n = eligible.sum(-1, keepdim=True)
    centred = (z - (z * eligible).sum(-1, keepdim=True) / n) * eligible
    # The floor is far below AML's, since z differs by only 1e-3 or so while r is flat.
    standard = centred * (centred.square().sum(-1, keepdim=True) / n + 1e-12).rsqrt()
    size = (n * fractions.unsqueeze(-1) + 1e-4).long().clamp(min=1)
    ordered, order = standard.detach().masked_fill(~eligible, -torch.inf).sort(descending=True)
    hard = (order.argsort() < size).to(z.dtype)
    cut = (ordered.gather(1, size - 1) + ordered.gather(1, size.minimum(n - 1))) / 2
    soft = torch.sigmoid((standard - cut) / _TEMPERATURE) * eligible
    mask = soft if kind == "soft" else hard + (soft - soft.detach())
    return torch.where(size < n, mask, hard)


def masked_log_probs(model: Model, batch: Batch, shown: Tensor, baseline: str) -> Tensor:
    """With each eligible token blended into the baseline, as far as it is not `shown`."""
    words, reference = model.embed(batch), model.embed(model.with_baseline(batch, baseline))
    embeds = reference + shown.to(words.dtype).unsqueeze(-1) * (words - reference)
    with model.logits_only():
        return model.log_probs(model.logits(batch, embeds))


def can_hide(model: Model) -> bool:
    """These models add a mask of four dimensions to their attention's logits, as it is."""
    is_encoder = bool(model.family and model.family.encoder) and not model.is_decoder
    return is_encoder and model.kind == "classifier"


def hidden_log_probs(model: Model, batch: Batch, shown: Tensor) -> Tensor:
    """With the attention to each eligible token scaled by how far it is `shown`.

    At 0 this is deletion, except that the later tokens keep their positions.
    """
    bias = (shown + _LEAST_SHOWN).log().masked_fill(~batch.eligible, 0)
    bias = bias.masked_fill(batch.attention_mask == 0, -torch.inf).to(model.module.dtype)
    by_query = bias[:, None, None, :].expand(-1, 1, bias.shape[1], -1)
    with model.logits_only():
        return model.log_probs(model.logits(replace(batch, attention_mask=by_query)))


def cross_entropy(log_probs: Tensor, target: Tensor) -> Tensor:
    return -log_probs.gather(1, target.unsqueeze(1)).squeeze(1)


def comprehensiveness_loss(
    intact: Tensor, removed: Tensor, target: Tensor, margin: float
) -> Tensor:
    """Eq 10 for each example, from log-probabilities."""
    return (margin + cross_entropy(intact.detach(), target) - cross_entropy(removed, target)).relu()


def sufficiency_loss(
    intact: Tensor, kept: Tensor, target: Tensor, margin: float, kind: SufficiencyLoss
) -> Tensor:
    """Eq 11, 16 or 17 for each example, from log-probabilities."""
    intact = intact.detach()
    if kind == "kl":
        return (kept.exp() * (kept - intact)).sum(-1)
    rise = cross_entropy(kept, target) - cross_entropy(intact, target)
    return rise.abs() if kind == "absolute" else (margin + rise).relu()
