"""The hidden states that the metrics of batches compare."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from xbench.models import Batch, Model, Row


def token_states(model: Model, rows: Sequence[Row]) -> list[np.ndarray]:
    """For each row, the hidden states averaged over layers, [token, width]."""

    def averaged_over_layers(batch: Batch) -> Tensor:
        layers = model.run(batch, output_hidden_states=True).hidden_states[1:]
        # A prompt's prefix may come before the batch's own tokens.
        return torch.stack(layers)[:, :, -batch.input_ids.shape[1] :].float().mean(0)

    padded = model.engine.read(rows, averaged_over_layers, pruned=False)
    return [states[: len(row)] for row, states in zip(rows, padded, strict=True)]
