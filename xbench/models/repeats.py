"""Matching a batch to embeddings that hold several rows for each of its examples.

Captum makes those in two orders. DeepLift and integrated gradients join whole batches, as in
a b a b, and NoiseTunnel and GradientShap repeat each example, as in a a b b.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from xbench.errors import UsageError
from xbench.models.batch import Batch

_WAY_OUT = "Pass one example at a time, as xbench.explainers.captum_method.CaptumMethod does."


def repeated_for(batch: Batch, embeds: Tensor, intact: Callable[[], Tensor]) -> Batch:
    """The batch with an example for each row of `embeds`. `intact` gives its own embeddings."""
    times, rest = divmod(len(embeds), len(batch))
    if rest or not times:
        raise UsageError(
            f"An explainer gave {len(embeds)} rows of embeddings for a batch of {len(batch)} "
            f"examples, so they cannot be matched. {_WAY_OUT}"
        )
    examples = torch.arange(len(batch), device=batch.input_ids.device)
    joined, interleaved = examples.repeat(times), examples.repeat_interleave(times)
    is_joined = len(batch) == 1 or _is_nearer(embeds, intact(), joined, interleaved)
    order = joined if is_joined else interleaved
    tensors = {name: value for name, value in vars(batch).items() if isinstance(value, Tensor)}
    rows = {name: value[order] for name, value in tensors.items() if len(value)}
    inputs = tuple(batch.inputs[index] for index in order.tolist() if batch.inputs)
    return replace(batch, inputs=inputs, **rows)


@torch.no_grad()
def _is_nearer(embeds: Tensor, intact: Tensor, one: Tensor, other: Tensor) -> bool:
    """Whether the rows point more towards the examples in `one` order than in the `other`."""
    directions = functional.normalize(intact.flatten(1).float(), dim=1)
    likeness = embeds.flatten(1).float() @ directions.T  # [row, example]
    lead = (likeness.gather(1, one[:, None]) - likeness.gather(1, other[:, None])).sum()
    if lead == 0 and not torch.equal(directions[one], directions[other]):
        raise UsageError(
            "An explainer repeated the batch, and its embeddings do not show which row belongs "
            f"to which example. {_WAY_OUT}"
        )
    return bool(lead >= 0)
