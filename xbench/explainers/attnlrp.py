"""AttnLRP (Achtibat et al. 2024), as input times gradient under changed backward rules."""

from __future__ import annotations

import torch
from torch import Tensor

from xbench.explainers.decomposition.rules import Factors, backward_rules
from xbench.models import Batch, Model
from xbench.models.network import Site

# Each product of two states gives half of its relevance to each. Values pass through one such
# product, and queries and keys through two.
_UNIFORM_RULE = Factors(query=1 / 4, key=1 / 4, value=1 / 2, gated_product=1 / 2)


def attnlrp(model: Model, batch: Batch, *, site: Site) -> Tensor:
    """Biases and the softmax absorb relevance, so the scores do not sum to the logit."""
    embeds = model.embed(batch, site).requires_grad_()
    with model.logits_only(), backward_rules(model, _UNIFORM_RULE):
        logit = model.target_logit(embeds, batch, site)
    (gradient,) = torch.autograd.grad(logit.sum(), embeds)
    return (gradient * embeds.detach()).sum(-1, dtype=logit.dtype)
