"""AttnLRP and its relatives, as input times gradient under changed backward rules."""

from __future__ import annotations

from functools import partial

import torch
from pydantic import PositiveFloat
from torch import Tensor

from xbench.explainers.decomposition.rules import Factors, Slopes, backward_rules, with_gradient_of
from xbench.models import Batch, Model
from xbench.models.attention import softmax_rule
from xbench.models.network import Site

# Each product of two states gives half of its relevance to each. Values pass through one such
# product, and queries and keys through two.
_UNIFORM_RULE = Factors(query=1 / 4, key=1 / 4, value=1 / 2, gated_product=1 / 2)
_VALUES_ONLY = Factors(query=0, key=0, value=1)


def attnlrp(model: Model, batch: Batch, *, site: Site) -> Tensor:
    """Achtibat et al. (2024).

    Biases and the softmax absorb relevance, so the scores do not sum to the logit.
    """
    return _relevance(model, batch, site, _UNIFORM_RULE, "origin")


def cp_lrp(model: Model, batch: Batch, *, site: Site) -> Tensor:
    """Ali et al. (2022). Attention weights and gates are constants; only biases absorb any."""
    return _relevance(model, batch, site, _VALUES_ONLY, "frozen-gates")


def gim(
    model: Model, batch: Batch, *, temperature: PositiveFloat, baseline: str, site: Site
) -> Tensor:
    """Edin et al. (2025): AttnLRP's norms and products, and a softer softmax on the way back."""
    start = model.embed(model.with_baseline(batch, baseline), site)
    with softmax_rule(model.module, partial(_softened, temperature)):
        return _relevance(model, batch, site, _UNIFORM_RULE, "true", start)


def _softened(temperature: float, scores: Tensor, weights: Tensor) -> Tensor:
    """The gradient is s (g - sum of g s) for s = softmax(z / T), with no further factor 1 / T."""
    scores = scores.to(weights.dtype)
    # From the row's peak, so that a small T cannot overflow. A masked score may be infinite.
    finite = scores.clamp(min=torch.finfo(scores.dtype).min)
    cooled = (finite - finite.amax(-1, keepdim=True)).detach() / temperature
    return with_gradient_of(with_gradient_of(finite, cooled).softmax(-1), weights)


def _relevance(
    model: Model,
    batch: Batch,
    site: Site,
    factors: Factors,
    slopes: Slopes,
    start: Tensor | float = 0,
) -> Tensor:
    """(embedding - start) . gradient, [example, token]."""
    embeds = model.embed(batch, site).requires_grad_()
    with model.logits_only(), backward_rules(model, factors, slopes):
        logit = model.target_logit(embeds, batch, site)
        (gradient,) = torch.autograd.grad(logit.sum(), embeds)
    return (gradient * (embeds.detach() - start)).sum(-1, dtype=logit.dtype)
