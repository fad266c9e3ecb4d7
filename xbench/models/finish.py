"""What a language model does to its logits after the projection: a factor, and perhaps a cap."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from xbench.errors import UsageError
from xbench.models.network import Network
from xbench.models.patching import frozen, replaced_forward

# Logits at which a cap has no effect and its whole effect, and some at which to check the formula.
_TINY, _HUGE, _USUAL = 2.0**-12, 2.0**30, (-90.0, -7.0, 0.5, 13.0, 40.0)


@dataclass(frozen=True)
class Finish:
    """cap tanh(scale z / cap). Granite and Cohere have a scale, and Gemma 2 has a cap."""

    scale: float = 1.0
    cap: float | None = None

    def __call__(self, logits: Tensor) -> Tensor:
        logits = logits if self.scale == 1 else logits * self.scale
        return logits if self.cap is None else self.cap * torch.tanh(logits / self.cap)


@torch.no_grad()
def measured_finish(network: Network) -> Finish:
    """Found by handing the model known logits, so that it is exact even in half precision."""
    module, head = network.module, network.module.get_output_embeddings()
    known = torch.tensor([_TINY, _HUGE, *_USUAL], device=network.device)
    ids, projected = torch.tensor([[0, 1]], device=network.device), []

    def project(states: Tensor) -> Tensor:
        projected.append(states)
        return known.repeat(*states.shape[:2], 1)

    refusal = UsageError(
        f"'{network.name}' does not compute its logits as a linear map of its last state, with at "
        "most a factor and a soft cap. Use another language model."
    )
    if head is None:
        raise refusal
    with frozen(module):
        with replaced_forward(head, project):
            finished = module(input_ids=ids, return_dict=True).logits[0, -1].float()
        states = module.base_model(input_ids=ids, return_dict=True).last_hidden_state
    scale, largest = float(finished[0]) / _TINY, float(finished[1])
    finish = Finish(float(f"{scale:.6g}"), None if largest > scale * _HUGE / 2 else largest)
    same_states = projected and torch.allclose(
        projected[0][0, -1].float(), states[0, -1].float(), 1e-3, 1e-5
    )
    if not (same_states and torch.allclose(finish(known), finished, rtol=1e-4)):
        raise refusal
    return finish
