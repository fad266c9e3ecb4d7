"""What the uses of a causal language model share: its body, and rows of its vocabulary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor

from xbench.models.batch import Batch
from xbench.models.finish import measured_finish
from xbench.models.kernels import linear
from xbench.models.network import Network, at_least_float32
from xbench.models.placement import has_readable_weight
from xbench.models.targets.base import Target

# So many logits of each row stay in a processor's cache, which saves a third of their time.
_IDS_AT_ONCE = 1024


class LanguageTarget(Target):
    """Only the body is ever called, so that no position is projected unless it is read."""

    auto_class = transformers.AutoModelForCausalLM
    needs_embeddings = True

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.finish = measured_finish(network)

    @property
    def is_decoder(self) -> bool:
        return True

    def run(self, batch: Batch, embeds: Tensor | None = None, **options: Any) -> Any:
        embeds = self.network.embed(batch) if embeds is None else embeds
        return self._body(embeds, batch.attention_mask, **options)

    def vocabulary_logits(self, states: Tensor, ids: slice = slice(None)) -> Tensor:
        """[..., width] to [..., vocabulary], or to a range of its ids."""
        head = self.network.module.get_output_embeddings()
        if has_readable_weight(head):
            logits = linear(states, head.weight[ids], None if head.bias is None else head.bias[ids])
        else:
            logits = head(states)[..., ids]
        return self.finish(at_least_float32(logits).to(states.device))

    def vocabulary_parts(self, states: Tensor) -> Iterator[tuple[int, Tensor]]:
        """The same logits, a range at a time, each with its first id."""
        head = self.network.module.get_output_embeddings()
        if not (states.is_cpu and has_readable_weight(head)):
            yield 0, self.vocabulary_logits(states)
            return
        for first in range(0, len(head.weight), _IDS_AT_ONCE):
            yield first, self.vocabulary_logits(states, slice(first, first + _IDS_AT_ONCE))

    def token_logits(self, states: Tensor, ids: Tensor) -> Tensor:
        """The logits of some tokens only: [example, width] and [example, id] to [example, id]."""
        head = self.network.module.get_output_embeddings()
        if not has_readable_weight(head):
            return self.vocabulary_logits(states).gather(1, ids.clamp(min=0))
        logits = torch.einsum("bd,bkd->bk", *map(at_least_float32, (states, head.weight[ids])))
        return self.finish(logits if head.bias is None else logits + head.bias[ids])

    def _body(self, embeds: Tensor, mask: Tensor, **options: Any) -> Any:
        options = {"use_cache": False, "return_dict": True, **options}
        body = self.network.module.base_model
        output = body(inputs_embeds=embeds, attention_mask=mask, **options)
        # A model that is spread over several devices ends on another than it starts on.
        output.last_hidden_state = output.last_hidden_state.to(embeds.device)
        return output
