"""A user's explainers. Their keys hold this source, so it must not be edited."""

import torch

from xbench import UsageError
from xbench.explainers.attribution import Attribution
from xbench.explainers.fitting import Fitting
from xbench.models import Batch, Model


def saliency(model, batch, power=1):
    if not (isinstance(model, Model) and isinstance(batch, Batch)):
        raise UsageError("This is not what an explainer is given.")
    embeds = model.embed(batch).requires_grad_()
    (gradient,) = torch.autograd.grad(model.target_logit(embeds, batch).sum(), embeds)
    scores = gradient.norm(dim=-1) ** power * batch.eligible
    if model.kind == "span":
        scores[range(len(batch)), batch.focus[:, 0]] += 1
    return Attribution(scores, layers=model.attentions(batch).mean((2, 3)).transpose(0, 1))


saliency.needs = ["gradients", "attention"]
saliency.signed = False


class Rarity:
    kinds = ("classifier",)

    def fit(self, model, fitting):
        assert isinstance(fitting, Fitting)
        batch = model.batch(model.encode(fitting.train))
        self.counts = torch.bincount(batch.input_ids.flatten(), minlength=len(model.tokenizer))

    def __call__(self, model, batch):
        confidence = model.logits(batch).softmax(1).gather(1, batch.target[:, None])
        return confidence / (1 + self.counts[batch.input_ids])
