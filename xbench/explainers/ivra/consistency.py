"""The consistency losses, over all pairs of a batch. The paper does not say how texts align."""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from xbench.models import Batch

ConsistencyLoss = Literal["kl", "kl-by-position", "clustering"]

_SMOOTHING = 0.01
_NEAREST = 1e-3  # The paper's epsilon.
_LEAST_MASS = 1e-6  # Sparsemax may put all of a text's weight past the cut.


def by_vocabulary(weights: Tensor, batch: Batch) -> Tensor:
    """Each example's total weight on each token id, [example, id in the batch]."""
    ids, places = batch.input_ids.unique(return_inverse=True)
    return weights.new_zeros(len(batch), len(ids)).scatter_add(1, places, weights * batch.eligible)


def kl_loss(distribution: Tensor, batch: Batch, states: Tensor) -> Tensor:
    """Eq 13, made symmetric, over vocabulary ids. `states` are [example, width]."""
    pairs = first, second = _pairs(batch)
    occurs = by_vocabulary(torch.ones_like(distribution), batch) > 0
    shares = by_vocabulary(distribution, batch)[pairs]
    return _divergence_over_distance(shares, occurs[first] | occurs[second], states[pairs])


def kl_by_position(distribution: Tensor, batch: Batch, states: Tensor) -> Tensor:
    """The same, with two texts aligned as the metric aligns them: by position, to the shorter."""
    pairs, lengths = _pairs(batch), batch.eligible.sum(1)
    in_front = distribution.gather(1, (~batch.eligible).long().argsort(dim=1, stable=True))
    positions = torch.arange(in_front.shape[1], device=in_front.device)
    in_both = positions < lengths[pairs].amin(0).unsqueeze(1)
    shares = functional.normalize(in_front[pairs] * in_both, p=1, dim=-1, eps=_LEAST_MASS)
    return _divergence_over_distance(shares, in_both, states[pairs])


def _divergence_over_distance(shares: Tensor, compared: Tensor, states: Tensor) -> Tensor:
    """`shares` and `states` are [side, pair, ...], and `compared` is [pair, place]."""
    # Places that are not compared get the same floor on both sides, and so add nothing.
    one, other = (1 - _SMOOTHING) * shares + _SMOOTHING / compared.sum(1, keepdim=True)
    divergence = ((one - other) * (one.log() - other.log())).sum(1) / 2
    # With a gradient here, the model could simply spread its states apart.
    distance = (states[0] - states[1]).detach().norm(dim=1)
    return _mean(divergence / (distance + _NEAREST))


def clustering_loss(distribution: Tensor, batch: Batch, classes: Tensor) -> Tensor:
    """Eq 20, with its second sign corrected: classes attract their own and repel the others."""
    first, second = _pairs(batch)
    shares = by_vocabulary(distribution, batch)
    squared = (shares[first] - shares[second]).square().sum(1)
    same = classes[first] == classes[second]
    return _mean(squared[same]) - _mean(squared[~same])


def _pairs(batch: Batch) -> Tensor:
    return torch.triu_indices(len(batch), len(batch), 1, device=batch.input_ids.device)


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(1, len(values))
