"""Conventional fine-tuning, which the other kinds of training change one part of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from xbench.models import Batch, Encoded, Model
from xbench.models.batch import by_length
from xbench.training.loop import Check
from xbench.training.recipe import Recipe, Trained, TrainingJob, fit


def batches(model: Model, inputs: Sequence[Encoded]) -> Iterator[Batch]:
    """The inputs in batches of similar length, in no particular order."""
    for indices in by_length([*map(len, inputs)], model.token_budget):
        yield model.batch([inputs[index] for index in indices])


@dataclass
class Classification:
    """Cross-entropy on the targets. The best accuracy is selected; the lower loss breaks a tie."""

    model: Model
    selection: Sequence[Encoded]

    @property
    def module(self) -> nn.Module:
        return self.model.module

    def logits(self, batch: Batch) -> Tensor:
        with self.model.logits_only():
            return self.model.logits(batch)

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        batch = self.model.batch(inputs)
        return functional.cross_entropy(self.logits(batch), batch.target)

    def validate(self) -> Check:
        outputs = [(self.logits(b), b.target) for b in batches(self.model, self.selection)]
        logits, targets = map(torch.cat, zip(*outputs, strict=True))
        accuracy = (logits.argmax(1) == targets).sum().item() / len(targets)
        loss = functional.cross_entropy(logits, targets).item()
        tie_break = 1 / (1 + loss) / len(targets)  # Less than one example's worth.
        return Check(accuracy + tie_break, figures={"accuracy": accuracy, "cross_entropy": loss})


class Finetune(Recipe):
    train_embeddings: bool

    def prepare(self, model: Model) -> None:
        """Choose the weights that train."""
        model.module.requires_grad_(True)
        model.module.get_input_embeddings().requires_grad_(self.train_embeddings)

    def train(self, job: TrainingJob) -> Trained:
        self.prepare(job.model)
        inputs, selection = self.inputs(job)
        objective, schedule = Classification(job.model, selection), self.schedule(len(inputs))
        return Trained(fit(objective, inputs, schedule, job.seed, job.folder, "Fine-tuning"))
