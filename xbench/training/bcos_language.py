"""B-cosification of a decoder: convert it, and go on training it to predict the next token."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from xbench.errors import UsageError
from xbench.models import Batch, Encoded, Model
from xbench.models.kernels import fast_linear_layers
from xbench.models.targets.next_token import NextToken
from xbench.tasks import Example
from xbench.training.bcos import Conversion
from xbench.training.finetune import batches
from xbench.training.loop import Check
from xbench.training.recipe import Count, Trained, TrainingJob, fit


@dataclass
class LanguageModelling:
    model: Model
    selection: Sequence[Encoded]
    # The conventional model, and the weight of matching its hidden states.
    teacher: Model | None = None
    distil: float = 0.0

    @property
    def module(self) -> nn.Module:
        return self.model.module

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        batch = self.model.batch(inputs)
        if self.teacher is None:
            return _target(self.model).text_loss(batch).sum() / _predicted_tokens(inputs)
        return self._taught_loss(self.teacher, batch)

    def _taught_loss(self, teacher: Model, batch: Batch) -> Tensor:
        """Half of the wanted distribution is the text's next token, and half the teacher's."""
        predicts = batch.attention_mask[:, 1:].bool()

        def states(model: Model) -> list[Tensor]:
            layers = model.run(batch, output_hidden_states=True).hidden_states[1:]
            return [layer[:, :-1][predicts] for layer in layers]

        with torch.no_grad():
            *taught, last = states(teacher)
            wanted = _target(teacher).vocabulary_logits(last).softmax(1).div_(2)
            wanted[range(len(wanted)), batch.input_ids[:, 1:][predicts]] += 1 / 2
        *own, last = states(self.model)
        loss = functional.cross_entropy(_target(self.model).vocabulary_logits(last), wanted)
        for ours, theirs in zip(own, taught, strict=True):
            distance = 1 - functional.cosine_similarity(ours, theirs).mean()
            loss = loss + self.distil * distance / len(own)
        return loss

    def validate(self) -> Check:
        total = sum(
            _target(self.model).text_loss(b).sum().item()
            for b in batches(self.model, self.selection)
        )
        loss = total / _predicted_tokens(self.selection)
        return Check(-loss, figures={"cross_entropy": loss, "perplexity": math.exp(min(loss, 700))})


def _target(model: Model) -> NextToken:
    assert isinstance(model.target, NextToken)
    return model.target


def _predicted_tokens(inputs: Sequence[Encoded]) -> int:
    return sum(len(item) - 1 for item in inputs)


class BcosLanguage(Conversion):
    needs_labels: ClassVar[bool] = False
    models_language: ClassVar[bool] = True

    length: Annotated[int, Field(ge=2)]
    optimiser: Literal["adamw", "adafactor"]
    distil: NonNegativeFloat

    def train(self, job: TrainingJob) -> Trained:
        inputs = self._encode(job, job.train, self.rows)
        selection = self._encode(job, job.selection, self.selection_rows)
        model = job.model
        with torch.no_grad():
            before = LanguageModelling(model, selection).validate().figures
        original = self.convert(job, inputs)
        teaches = self.distil > 0 and self.pretrained
        teacher = Model(model.name, original, model.tokens, NextToken) if teaches else None
        objective = LanguageModelling(model, selection, teacher, self.distil)
        schedule = self.schedule(len(inputs), optimiser=self.optimiser)
        with fast_linear_layers(original):
            report = fit(objective, inputs, schedule, job.seed, job.folder, "Training B-cos")
        tokens = sum(map(len, inputs))
        return Trained(report | {"original": before, "tokens": tokens, "distilled": teaches})

    def _encode(self, job: TrainingJob, examples: Sequence[Example], count: Count) -> list[Encoded]:
        """The start of each text, which is neither packed with others nor split."""
        tokens = job.model.tokens
        length = min(self.length, tokens.max_length)
        starts = [
            tokens.aligned(Example(e.id, "\n".join(filter(None, [e.text, e.text_pair]))), length)
            for e in examples[: None if count == "all" else count]
        ]
        if inputs := [item for item in starts if len(item) > 1]:
            return inputs
        raise UsageError("No text has a second token to predict. Check the text column.")
