"""A generated answer of T5, BART and their like: the context goes to the encoder."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from xbench.models.batch import Batch, Row
from xbench.models.families import encoder_decoder_family
from xbench.models.network import Network, at_least_float32
from xbench.models.patching import attention_implementation
from xbench.models.responses.statements import token_log_odds
from xbench.models.targets.base import Target
from xbench.models.targets.generation import NO_TOKEN, Generation, spread_over

# A position's logits take about as much memory as the states of this many tokens.
_PROJECTION_SHARE = 2


class EncoderDecoderGeneration(Generation):
    """Embeddings are the encoder's alone, though the decoder reads the same table."""

    architectures = ("ForConditionalGeneration", "MTModel")
    auto_class = transformers.AutoModelForSeq2SeqLM

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        network.family = encoder_decoder_family(network.module.config)
        network.readout = network.family.readout if network.family else None

    @classmethod
    def serving(cls, class_names: Sequence[str], config: Any) -> type[Target] | None:
        is_one = getattr(config, "is_encoder_decoder", False)
        return super().serving(class_names, config) if is_one else None

    @property
    def is_decoder(self) -> bool:
        return False

    def run(self, batch: Batch, embeds: Tensor | None = None, **options: Any) -> Any:
        """The encoder's pass."""
        network = self.network
        return network.module.get_encoder()(**network.arguments(batch, embeds) | options)

    def response_log_odds(self, batch: Batch, embeds: Tensor | None = None) -> Tensor:
        real, logits = batch.focus != NO_TOKEN, self._forced(batch, embeds).logits
        return spread_over(batch, token_log_odds(at_least_float32(logits[real]), batch.focus[real]))

    def plain_logits(self, batch: Batch) -> Tensor:
        logits = self.network.module(input_ids=batch.input_ids, labels=batch.focus).logits
        return at_least_float32(logits).log_softmax(2).gather(2, batch.focus[..., None]).sum(1)

    def response_attention(self, row: Row) -> Tensor:
        with attention_implementation(self.network.module, "eager"):
            output = self._forced(self.network.batch_rows([row]), None, output_attentions=True)
        return torch.cat(output.cross_attentions)

    def room_after(self, prompt: int) -> int:
        """T5's positions are relative, so it has no limit."""
        return getattr(self.network.module.config, "max_position_embeddings", 2**31) - 1

    def width(self, row: Row) -> int:
        return len(row) + _PROJECTION_SHARE * len(row.focus)

    def _forced(self, batch: Batch, embeds: Tensor | None, **options: Any) -> Any:
        """The decoder is causal, so what pads a shorter response reaches none of its tokens."""
        start = self.network.module.config.decoder_start_token_id
        shifted = functional.pad(batch.focus[:, :-1].clamp(min=0), (1, 0), value=start)
        options |= {"decoder_input_ids": shifted, "use_cache": False}
        return self.network.forward(batch, embeds, **options)
