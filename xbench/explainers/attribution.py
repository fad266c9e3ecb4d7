"""What an explainer returns when it has more to give than scores."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Attribution:
    """An explainer may return this in place of a tensor of scores.

    Attributes:
        scores: One score per token, [example, token].
        layers: The scores at each layer, [example, layer, token], for plots and `layer_scores`.
        completeness_error: The scores' sum, less what the method says they sum to, [example].
    """

    scores: Tensor
    layers: Tensor | None = None
    completeness_error: Tensor | None = None
