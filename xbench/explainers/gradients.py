"""Gradient explainers, from Captum. All explain the target's logit."""

from __future__ import annotations

from functools import partial
from math import ceil
from typing import Annotated

import numpy as np
import torch
from captum.attr import InputXGradient, IntegratedGradients, Saliency
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from xbench.explainers.attribution import Attribution
from xbench.explainers.stopping import until_stable
from xbench.models import Batch, Encoded, Model
from xbench.models.network import Site

_FEWEST_STEPS = 4


def input_x_gradient(model: Model, batch: Batch, *, site: Site) -> Tensor:
    """Summed over dimensions, and not a norm: evidence against the target stays negative."""
    embeds = model.embed(batch, site).requires_grad_()
    with model.logits_only():
        method = InputXGradient(lambda embeds: model.target_logit(embeds, batch, site))
        return method.attribute(embeds).sum(-1)


def gradient_norm(model: Model, batch: Batch, *, site: Site, order: PositiveInt) -> Tensor:
    """The L1 or L2 norm of each token's gradient. Unsigned."""
    embeds = model.embed(batch, site).requires_grad_()
    with model.logits_only():
        method = Saliency(lambda embeds: model.target_logit(embeds, batch, site))
        return torch.linalg.vector_norm(method.attribute(embeds, abs=False), order, dim=-1)


def integrated_gradients(
    model: Model,
    batch: Batch,
    *,
    steps: Annotated[int, Field(gt=0, le=10_000)],  # Finding the nodes takes steps^2 of memory.
    tolerance: NonNegativeFloat,
    baseline: str,
    site: Site,
) -> Attribution:
    """Sundararajan et al. (2017), by Gauss-Legendre quadrature. Special tokens stay in place."""
    scores = torch.zeros_like(batch.input_ids, dtype=torch.float64, device="cpu")
    # One example's path is already a full batch, and needs no padding.
    for index, item in enumerate(batch.inputs):
        integral = partial(_path_integral, model, item, baseline, site)
        scores[index, : len(item)] = until_stable(integral, _FEWEST_STEPS, steps, tolerance)

    token_id = model.tokens.id_of(baseline)
    changes = []
    for item in batch.inputs:
        rows = [item.row, item.row.replacing(item.eligible, token_id)]
        changes.append(np.subtract(*model.engine.target_logits(rows, item.target)))
    return Attribution(scores, completeness_error=scores.sum(1) - torch.tensor(changes))


def _path_integral(model: Model, item: Encoded, baseline: str, site: Site, steps: int) -> Tensor:
    single = model.batch([item])
    start = model.embed(model.with_baseline(single, baseline), site)
    method = IntegratedGradients(
        lambda points: model.target_logit(points, model.batch([item] * len(points)), site)
    )
    # Parts of equal size, since a small last one would waste a pass.
    parts = ceil(steps / max(1, model.token_budget // len(item)))
    with model.logits_only():
        path = method.attribute(
            model.embed(single, site), start, n_steps=steps, internal_batch_size=ceil(steps / parts)
        )
    return path[0].detach().sum(-1, dtype=torch.promote_types(path.dtype, torch.float32)).cpu()
