"""The optional stage in which a converted encoder learns to fill in masked words again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from xbench.console import note
from xbench.models import Batch, Encoded, Model, bcos
from xbench.models.files import read_weights
from xbench.training.finetune import batches
from xbench.training.loop import Check, seeded

_MASKED_SHARE = 0.15


def with_masked_lm_head(model: Model, pretrained: bool) -> Any:
    """A B-cos masked language model that shares its encoder with the B-cos classifier."""
    auto, source = transformers.AutoModelForMaskedLM, model.module.config.name_or_path
    module, missing = read_weights(auto, source, dtype="float32")
    if not pretrained:
        module = auto.from_config(module.config)
    elif missing:
        note(f"{source} has no masked-LM head, so that stage starts with a new one.")
    settings = model.module.config.bcos
    bcos.convert(module, settings["b"], settings["bias"])
    setattr(module, module.base_model_prefix, model.module.base_model)
    module.get_output_embeddings().weight = module.get_input_embeddings().weight
    return module.to(model.device)


@dataclass
class MaskedWords:
    model: Model
    module: Any
    selection: Sequence[Encoded]

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        return self._loss(self.model.batch(inputs))

    def validate(self) -> Check:
        with seeded(0):  # The same words at every check.
            losses = [(self._loss(b).item(), len(b)) for b in batches(self.model, self.selection)]
        loss = sum(value * count for value, count in losses) / len(self.selection)
        return Check(-loss, figures={"cross_entropy": loss})

    def _loss(self, batch: Batch) -> Tensor:
        draws = torch.rand(batch.input_ids.shape).to(self.model.device)
        draws = draws.masked_fill(~batch.eligible, 1)
        hidden = draws <= draws.amin(1, keepdim=True).clamp(min=_MASKED_SHARE)  # At least one.
        ids = batch.input_ids.masked_fill(hidden, self.model.tokens.id_of("mask"))
        typed = "token_type_ids" in self.model.tokenizer.model_input_names
        types = {"token_type_ids": batch.token_type_ids} if typed else {}
        # The vocabulary projection is a third of the work, and only masked positions need it.
        projection = self.module.get_output_embeddings()
        with projection.register_forward_pre_hook(lambda _, states: states[0][hidden]):
            logits = self.module(ids, batch.attention_mask, **types).logits
        return functional.cross_entropy(logits, batch.input_ids[hidden])
