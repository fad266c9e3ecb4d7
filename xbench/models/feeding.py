"""What some architectures need around a forward pass. Each change is undone when it ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from xbench.models.patching import replaced_forward


@contextmanager
def through_word_table(module: Any, embeds: Tensor) -> Iterator[None]:
    """Have the word table answer with `embeds`, for a forward pass that insists on ids.

    BART and T5 look the text up twice, so a token's gradient sums the encoder's and the decoder's.
    """
    calls = 0

    def look_up(own: Callable[[Tensor], Tensor], ids: Tensor) -> Tensor:
        nonlocal calls
        calls += 1
        if calls == 1:  # Longformer has padded the ids to whole windows.
            return torch.cat([embeds, own(ids[:, embeds.shape[1] :])], dim=1)
        return torch.cat([own(ids[:, :1]), embeds[:, :-1]], dim=1)  # The decoder's are shifted.

    words = module.get_input_embeddings().weight
    with ExitStack() as stack:
        for table in module.modules():
            if isinstance(table, nn.Embedding) and table.weight is words:
                stack.enter_context(replaced_forward(table, partial(look_up, table.forward)))
        yield


def is_sparse(module: Any) -> bool:
    """Whether it attends in blocks, whose pattern depends on the width of the batch."""
    return getattr(getattr(module, "base_model", None), "attention_type", None) == "block_sparse"


@contextmanager
def keeping_sparse_attention(module: Any) -> Iterator[None]:
    """BigBird takes full attention for a short input, and would keep it for all later ones."""
    was_sparse = is_sparse(module)
    try:
        yield
    finally:
        if was_sparse:
            module.base_model.set_attention_type("block_sparse")
