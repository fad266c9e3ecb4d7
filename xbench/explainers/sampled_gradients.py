"""Explainers that average the target logit's gradient over random points near the input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from xbench.explainers.attribution import Attribution
from xbench.models import Batch, Encoded, Model
from xbench.models.batch import pad
from xbench.models.network import Site, at_least_float32

# Each is a backward pass, so the limit is that of `ig`'s steps.
Draws = Annotated[int, Field(gt=0, le=10_000)]


def smoothgrad(
    model: Model,
    batch: Batch,
    *,
    samples: Draws,
    noise: Annotated[float, Field(ge=0, le=10)],
    site: Site,
) -> Tensor:
    """Smilkov et al. (2017), times the input. Special tokens get no noise."""

    def explain(item: Encoded) -> np.ndarray:
        single, rng = model.batch([item]), np.random.default_rng(item.seed)
        embeds = model.embed(single, site)
        own = embeds[single.eligible]  # [token, width]
        deviation = noise * (own.max() - own.min()) if len(own) else 0

        def points(count: int) -> Tensor:
            draws = torch.from_numpy(rng.standard_normal((count, *embeds.shape[1:]), np.float32))
            return embeds + draws.to(embeds) * deviation * single.eligible.unsqueeze(-1)

        return _along(embeds, _mean_gradient(model, item, site, points, samples))

    return pad([*map(explain, batch.inputs)], torch.device("cpu"))


def gradient_shap(
    model: Model, batch: Batch, *, samples: Draws, baseline: str, site: Site
) -> Attribution:
    """The mean of (x - b) . gradient at b + a (x - b), for a uniform on (0, 1)."""
    token_id = model.tokens.id_of(baseline)

    def explain(item: Encoded) -> np.ndarray:
        single, rng = model.batch([item]), np.random.default_rng(item.seed)
        start = model.embed(model.with_baseline(single, baseline), site)
        path = model.embed(single, site) - start

        def points(count: int) -> Tensor:
            return start + torch.from_numpy(rng.random((count, 1, 1))).to(path) * path

        return _along(path, _mean_gradient(model, item, site, points, samples))

    def change(item: Encoded) -> float:
        rows = [item.row, item.row.replacing(item.eligible, token_id)]
        return np.subtract(*model.engine.target_logits(rows, item.target))

    scores = pad([*map(explain, batch.inputs)], torch.device("cpu"))
    changes = torch.tensor([*map(change, batch.inputs)])
    return Attribution(scores, completeness_error=scores.sum(1) - changes)


def _mean_gradient(
    model: Model, item: Encoded, site: Site, points: Callable[[int], Tensor], samples: int
) -> Tensor:
    """[token, width]. `points` gives its next so many, so that the token budget moves no draw."""
    parts = -(-samples // max(1, model.token_budget // len(item)))
    total = torch.zeros((), device=model.device)
    for count in map(len, np.array_split(np.arange(samples), parts)):
        embeds = points(count).requires_grad_()
        with model.logits_only():
            logits = model.target_logit(embeds, model.batch([item] * count), site)
            (gradient,) = torch.autograd.grad(logits.sum(), embeds)
        total = total + at_least_float32(gradient).sum(0)
    return total / samples


def _along(direction: Tensor, gradient: Tensor) -> np.ndarray:
    return (direction[0] * gradient).sum(-1).cpu().double().numpy()
