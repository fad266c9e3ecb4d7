"""The float32 matrix product, which is nearly all of a run on a CPU.

On some processors the oneDNN kernel inside torch is twice as fast as torch's default. The operator
is private, so it stays in this module, and is used only where a probe shows a clear gain.
"""

from __future__ import annotations

import copy
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from math import pi, sqrt
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Conv1D
from transformers.activations import NewGELUActivation

from xbench.errors import unknown
from xbench.identity.cache import Cache
from xbench.identity.hashing import content_key
from xbench.models.memory import CPU_BUDGET
from xbench.models.patching import replaced_forward

KERNELS = ("default", "onednn")
# Smaller gains are within the probe's noise, and oneDNN is slower on the backward pass.
_CLEAR_GAIN = 1.3
# Below this many multiply-adds the operator's set-up outweighs its speed.
_SMALLEST_PRODUCT = 1 << 22
# Packing doubles a weight's memory. Tiny layers gain nothing, and a vocabulary is read elsewhere.
_LARGEST_PACKED_MODEL = 1 << 31
_PACKED_SIZES = range(1 << 16, 1 << 24)
_packs_allowed = ContextVar("packs_allowed", default=False)


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # A weight with gaps between its rows would get a reference kernel, a thousand times slower.
    if not (weight.is_mkldnn or weight.t().is_contiguous()):
        weight = weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs if ctx.needs_input_grad[1] else None, weight)
        return _onednn(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        # Built from differentiable calls, so that a loss on gradients can be trained.
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        rows = grads[0].flatten(0, -2)
        return (
            linear(grads[0], weight.t()) if for_inputs else None,
            linear(rows.t(), inputs.flatten(0, -2).t()) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` on this machine's faster kernel."""
    if (
        inputs.dim() > 1
        and inputs.numel() * len(weight) >= _SMALLEST_PRODUCT
        and inputs.is_cpu
        and inputs.dtype == weight.dtype == torch.float32
        and chosen_kernel() == "onednn"
        and not torch._C._are_functorch_transforms_active()
    ):
        return _OneDnnLinear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


def weight_of(layer: Any) -> Tensor:
    """[output, input]. GPT-2's layers store theirs the other way round."""
    return layer.weight.t() if isinstance(layer, Conv1D) else layer.weight


class _FastLayer:
    """A linear layer's forward pass, perhaps with a copy of its weight in oneDNN's own layout."""

    def __init__(self, layer: Any, packs: bool) -> None:
        self._layer, self._weight, self._packed = layer, layer.weight, None
        weight = weight_of(layer)
        if packs and _can_pack(weight):
            self._version = weight._version
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), CPU_BUDGET)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_packed": None}  # oneDNN's layout cannot be copied.

    def __call__(self, inputs: Tensor) -> Tensor:
        layer, weight = self._layer, self._layer.weight
        if self._packed is not None:
            if (
                weight is not self._weight
                or weight.requires_grad
                or weight._version != self._version
            ):
                self._packed = None  # The weight has changed, or is about to.
            elif _packs_allowed.get() and not torch.is_grad_enabled() and inputs.dim() > 1:
                return _onednn(inputs, self._packed, layer.bias)
        return linear(inputs, weight_of(layer), layer.bias)


def is_plain_linear(layer: nn.Module) -> bool:
    """Whether it is W x + b with ordinary weights, and no hook or patch but our faster kernel."""
    hooks = layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks
    is_patched = not isinstance(vars(layer).get("forward"), _FastLayer | None)
    is_linear = type(layer) is nn.Linear and type(layer.weight) is nn.Parameter
    return is_linear and not is_patched and not any(hooks)


def lacks_kernels(dtype: torch.dtype) -> bool:
    """Whether this is a half precision in which the processor multiplies slowly."""
    if dtype.itemsize > 2:
        return False
    name = "bf16" if dtype == torch.bfloat16 else "fp16"
    is_available = torch.backends.mkldnn.is_available()
    return not (is_available and getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported")())


def _can_pack(weight: Tensor) -> bool:
    if not weight.is_cpu or weight.requires_grad or weight.is_inference():
        return False
    if weight.dtype == torch.bfloat16:
        return not lacks_kernels(torch.bfloat16)
    return weight.dtype == torch.float32


def _fused_gelu(inputs: Tensor) -> Tensor:
    if inputs.requires_grad or not inputs.is_cpu or inputs.dtype != torch.float32:
        return functional.gelu(inputs, approximate="tanh")
    # (1 + tanh u) / 2 is sigmoid(2 u), which a processor computes in less than half the time.
    doubled = inputs.square().mul_(0.044715).add_(1).mul_(inputs).mul_(2 * sqrt(2 / pi))
    return doubled.sigmoid_().mul_(inputs)


@contextmanager
def fast_linear_layers(module: nn.Module) -> Iterator[None]:
    """Send the module's plain linear layers through `linear`, and fuse GPT-2's activation."""
    with ExitStack() as stack:
        for layer in module.modules():
            if type(layer) is NewGELUActivation and "forward" not in vars(layer):
                stack.enter_context(replaced_forward(layer, _fused_gelu))
        if chosen_kernel() == "onednn":
            packs = sum(weight.nbytes for weight in module.parameters()) <= _LARGEST_PACKED_MODEL
            for layer in module.modules():
                if type(layer) in (nn.Linear, Conv1D) and "forward" not in vars(layer):
                    worth_it = packs and weight_of(layer).numel() in _PACKED_SIZES
                    stack.enter_context(replaced_forward(layer, _FastLayer(layer, worth_it)))
        yield


def plain_copy(module: nn.Module) -> nn.Module:
    """A deep copy without the fast layers of an open session, which hold the original's weights."""
    forwards = (vars(layer).get("forward") for layer in module.modules())
    fast = [one for one in forwards if getattr(one, "__module__", None) == __name__]
    copied = copy.deepcopy(module, dict.fromkeys(map(id, fast)))
    for layer in copied.modules():
        if vars(layer).get("forward", layer) is None:
            del layer.forward
    return copied


@contextmanager
def packed_weights() -> Iterator[None]:
    """Use the packed copies, which are a tenth faster.

    Only the engine does, since a copy cannot notice an edit that is made through `weight.data`.
    """
    token = _packs_allowed.set(True)
    try:
        yield
    finally:
        _packs_allowed.reset(token)


def chosen_kernel() -> str:
    """`XBENCH_KERNEL` if set, otherwise the probe's choice."""
    name = os.environ.get("XBENCH_KERNEL") or _remembered_probe()
    if name not in KERNELS:
        raise unknown("XBENCH_KERNEL", name, KERNELS)
    return name


@cache
def _remembered_probe() -> str:
    # The kernels round differently, so a resumed fit must get the answer that its start got.
    machine = platform.node(), torch.backends.cpu.get_cpu_capability(), torch.__version__
    return Cache("kernels").value(f"for-{content_key(machine)}", lambda _: _probe())


def _probe() -> str:
    inputs, weight = torch.ones(512, 768, dtype=torch.float32), torch.ones(1536, 768).float()

    def seconds(product: Callable[..., Tensor]) -> float:
        start = time.perf_counter()
        product(inputs, weight, None)
        return time.perf_counter() - start

    try:
        rounds = [(seconds(functional.linear), seconds(_onednn)) for _ in range(8)]
    except (AttributeError, RuntimeError):  # This build of torch lacks the operator.
        return "default"
    default, onednn = map(min, zip(*rounds, strict=True))
    return "onednn" if default > _CLEAR_GAIN * onednn else "default"
