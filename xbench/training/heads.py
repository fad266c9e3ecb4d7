"""`xbench train finetune`: conventional fine-tuning of any head that reads a whole text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from xbench.models import Encoded
from xbench.models.targets.multi_label import MultiLabel
from xbench.models.targets.regression import gold_number
from xbench.training.finetune import Classification, Finetune, batches
from xbench.training.loop import Check
from xbench.training.recipe import Trained, TrainingJob, fit


class _LowestLoss(Classification):
    """An objective with one right value for each output, [example, output]."""

    def golds(self, inputs: Sequence[Encoded]) -> Tensor:
        raise NotImplementedError

    def figures(self, logits: Tensor, golds: Tensor) -> dict[str, Tensor]:
        """The first is the loss."""
        raise NotImplementedError

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        logits = self.logits(self.model.batch(inputs))
        return next(iter(self.figures(logits, self.golds(inputs).to(logits)).values()))

    def validate(self) -> Check:
        pairs = [
            (self.logits(b), self.golds(b.inputs)) for b in batches(self.model, self.selection)
        ]
        logits, golds = map(torch.cat, zip(*pairs, strict=True))
        figures = {k: v.item() for k, v in self.figures(logits, golds.to(logits)).items()}
        return Check(-next(iter(figures.values())), figures=figures)

    def start_at_the_mean(self, inputs: Sequence[Encoded]) -> None:
        """Give a new head the best constant answer, which would take many steps to learn."""
        linear = [one for one in self.module.modules() if isinstance(one, torch.nn.Linear)][-1]
        if linear.bias is not None and linear.out_features == self.model.n_outputs:
            linear.bias.data.copy_(self.constant(self.golds(inputs).mean(0)))

    def constant(self, mean: Tensor) -> Tensor:
        return mean


class _SeveralLabels(_LowestLoss):
    def golds(self, inputs: Sequence[Encoded]) -> Tensor:
        assert isinstance(self.model.target, MultiLabel)
        marks = torch.zeros(len(inputs), self.model.n_outputs)
        for row, item in zip(marks, inputs, strict=True):
            row[self.model.target.golds(item.example)] = 1
        return marks

    def figures(self, logits: Tensor, golds: Tensor) -> dict[str, Tensor]:
        return {
            "cross_entropy": functional.binary_cross_entropy_with_logits(logits, golds),
            "accuracy": golds.gather(1, logits.argmax(1, keepdim=True)).mean(),
        }

    def constant(self, mean: Tensor) -> Tensor:
        return mean.logit(1e-3)


class _Numbers(_LowestLoss):
    def golds(self, inputs: Sequence[Encoded]) -> Tensor:
        return torch.tensor([[gold_number(item.example)] for item in inputs])

    def figures(self, logits: Tensor, golds: Tensor) -> dict[str, Tensor]:
        return {
            "squared_error": functional.mse_loss(logits, golds),
            "absolute_error": functional.l1_loss(logits, golds),
        }


_OBJECTIVES = {"multi-label": _SeveralLabels, "regression": _Numbers}


class AnyHead(Finetune):
    trains: ClassVar[tuple[str, ...]] = ("classifier", *_OBJECTIVES)

    def train(self, job: TrainingJob) -> Trained:
        if job.model.kind not in _OBJECTIVES:
            return super().train(job)
        self.prepare(job.model)
        inputs, selection = self.inputs(job)
        objective = _OBJECTIVES[job.model.kind](job.model, selection)
        if not job.has_trained_head:
            objective.start_at_the_mean(inputs)
        schedule = self.schedule(len(inputs))
        return Trained(fit(objective, inputs, schedule, job.seed, job.folder, "Fine-tuning"))
