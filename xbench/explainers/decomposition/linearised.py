"""Norms and activations as linear maps that agree with the real ones on the real input.

Decomposition applies these maps to the parts of a state; propagation differentiates through them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from xbench.models import Model
from xbench.models.families import Stack

Activation = Callable[[Tensor], Tensor]

# Close enough to zero to give the slope's limit there, and far from float32's underflow.
_NEARLY_ZERO = 1e-20
# Every other norm keeps its epsilon in an attribute.
_OLMO_EPSILON = 1e-5


def origin_slope(activation: Activation, inputs: Tensor) -> Tensor:
    """activation(z) / z: the line through the origin and the real output.

    The authors divide by z + eps, which only moves the pole to -eps. This has no pole.
    """
    inputs = inputs.detach()
    inputs = inputs.masked_fill(inputs.abs() < _NEARLY_ZERO, -_NEARLY_ZERO)
    return activation(inputs) / inputs


def is_norm(module: nn.Module) -> bool:
    # Each decoder family in transformers has an RMSNorm class of its own.
    return _centres(module) or type(module).__name__.endswith(("RMSNorm", "T5LayerNorm"))


def _centres(norm: nn.Module) -> bool:
    return isinstance(norm, nn.LayerNorm) or type(norm).__name__ == "OlmoLayerNorm"


def _gain(norm: Any) -> Tensor | float:
    weight = getattr(norm, "weight", None)
    if weight is None:
        return 1.0
    return 1 + weight if type(norm).__name__.startswith("Gemma") else weight


@dataclass(frozen=True)
class FrozenNorm:
    """A LayerNorm or RMSNorm without its shift, dividing by the real input's deviation."""

    module: Any
    deviation: Tensor  # [..., 1]

    @classmethod
    def at(cls, module: Any, inputs: Tensor) -> FrozenNorm:
        eps = getattr(module, "eps", getattr(module, "variance_epsilon", _OLMO_EPSILON))
        variance = _centred(module, inputs.detach()).square().mean(-1, keepdim=True)
        return cls(module, (variance + eps).sqrt())

    def __getitem__(self, positions: slice) -> FrozenNorm:
        """The norm at some positions, for parts of shape [position, source, width]."""
        return FrozenNorm(self.module, self.deviation[positions, None])

    def __call__(self, parts: Tensor) -> Tensor:
        return _centred(self.module, parts) * (_gain(self.module) / self.deviation)

    def transposed(self, direction: Tensor) -> Tensor:
        """The vector whose product with any part is `direction` . self(part)."""
        return _centred(self.module, direction * _gain(self.module) / self.deviation)

    @property
    def shift(self) -> Tensor:
        return self.module.bias


def _centred(norm: nn.Module, states: Tensor) -> Tensor:
    return states - states.mean(-1, keepdim=True) if _centres(norm) else states


def _activations_of(model: Model, stacks: list[Stack]) -> list[nn.Module]:
    body = model.module.base_model
    return [
        layer.get_submodule(stack.activation)
        for stack in stacks
        for layer in body.get_submodule(stack.layers)
    ]


def gate_modules(model: Model) -> list[nn.Module]:
    """The activations whose output multiplies another state."""
    assert model.family
    return _activations_of(model, [stack for stack in model.family.stacks if stack.after_gate])


def activation_modules(model: Model) -> list[nn.Module]:
    """Every layer's activation, and the head's where that is a module."""
    assert model.family
    modules = _activations_of(model, model.family.stacks)
    if (head := model.family.head) and isinstance(head.activation, str):
        modules.append(model.module.get_submodule(head.activation))
    return modules
