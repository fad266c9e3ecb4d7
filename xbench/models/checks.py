"""Holding the wrapper's shortcuts against the model's own forward pass, when it is loaded."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from xbench.errors import UsageError, first_line
from xbench.models.batch import Encoded
from xbench.models.model import Model

_TEXTS = ("The soup was cold.", "We waited an hour for cold soup, too.")


def check_against_plain_calls(model: Model) -> None:
    """Keep embeddings as input, padding and pruning only if they give the model's own logits."""
    inputs = [*map(model.target.trial_input, _TEXTS)]
    with model.session(), torch.no_grad():
        expected = _plain_logits(model, inputs)

        def agrees(*groups: list[Encoded]) -> bool:
            return _agrees(model, lambda: _logits(model, *groups), expected)

        model.takes_embeddings = agrees(inputs[:1], inputs[1:])
        if model.target.needs_embeddings and not model.takes_embeddings:
            raise UsageError(
                f"'{model.name}' does not compute its logits as a linear map of its last state, "
                "from embeddings. Use a language model of the GPT-2 or Llama families."
            )
        model.takes_padding = agrees(inputs)
        with model.logits_only():
            if not agrees(inputs[:1], inputs[1:]):  # A subclass can pool other positions.
                model.readout = None
    model.forward_rows = 0


@torch.no_grad()
def same_logits(shortcut: Model, plain: Model) -> bool:
    inputs = [plain.target.trial_input(_TEXTS[0])]

    def logits(model: Model) -> Tensor:
        with model.session():
            return _logits(model, inputs)

    return _agrees(shortcut, lambda: logits(shortcut), logits(plain))


def _logits(model: Model, *groups: list[Encoded]) -> Tensor:
    return torch.cat([model.logits(model.batch(group)) for group in groups])


def _agrees(model: Model, logits: Callable[[], Tensor], expected: Tensor) -> bool:
    tolerance = 0.25 if model.module.dtype == torch.bfloat16 else 1e-3
    try:
        return torch.allclose(logits(), expected, atol=tolerance, rtol=tolerance)
    except (TypeError, ValueError, NotImplementedError, AttributeError):
        return False


def _plain_logits(model: Model, inputs: list[Encoded]) -> Tensor:
    model.takes_embeddings = False
    try:
        expected = torch.cat([model.target.plain_logits(model.batch([item])) for item in inputs])
    except (IndexError, RuntimeError, ValueError) as error:
        raise UsageError(
            f"'{model.name}' fails on a short text: {first_line(error)}. "
            "Is the tokenizer the one it was trained with?"
        ) from error
    if not expected.isfinite().all():
        raise UsageError(f"'{model.name}' returns non-finite logits. Check its weights.")
    model.takes_embeddings = True
    return expected
