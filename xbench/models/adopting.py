"""A model that the caller has loaded. It is copied if anything about it has to change."""

from __future__ import annotations

import copy
from typing import Any

import torch
from torch import nn

from xbench.console import note
from xbench.errors import UsageError, first_line
from xbench.models.adapters import merged
from xbench.models.placement import has_lost_weights, input_device, is_quantised, is_spread

_TOO_LARGE_TO_COPY = 10**9  # parameters


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = first_line(error).partition(". ")[0]  # The rest is for torch's own developers.
        raise UsageError(f"Cannot use the device '{name}': {cause}. Try --device cpu.") from error


def unwrapped(module: Any) -> Any:
    """The transformers model inside `torch.compile`, `DataParallel` or peft."""
    while inner := _inside(module):
        _refuse_hooks(module)
        module = inner[0]
    if hasattr(module, "active_peft_config"):
        _refuse_hooks(module)
        module = merged(module)
    if has_lost_weights(module):
        raise UsageError(
            "Some of this model's weights are on the meta device, where they have no values. "
            "Load it with all its weights."
        )
    return module


def placed(module: Any, device: str | None, dtype: torch.dtype | None) -> Any:
    """The module itself, or a copy of it that is as if loaded by name with this device and type."""
    own = input_device(module)
    place, is_fixed = (
        pick_device(device) if device else own,
        is_quantised(module) or is_spread(module),
    )
    # Half precision is slow on most CPUs, so a model that is small enough to copy gets float32.
    is_small = place.type == "cpu" and module.num_parameters() < _TOO_LARGE_TO_COPY
    dtype = dtype or (torch.float32 if is_small and not is_fixed else module.dtype)
    if module.dtype == dtype and own == place:
        return module
    if is_fixed:
        raise UsageError(
            "A model that is quantised, offloaded or spread over devices is explained as it was "
            "loaded. Leave out dtype and device."
        )
    note(f"Working on a {str(dtype).removeprefix('torch.')} copy of the model on {place}.")
    cast = copy.deepcopy(module).to(place, dtype)
    for name, frequencies in module.named_buffers():
        if name.endswith("inv_freq"):  # Rotary positions stay in the type they were made in.
            owner, _, attribute = name.rpartition(".")
            setattr(cast.get_submodule(owner), attribute, frequencies.to(place, copy=True))
    return cast


def _refuse_hooks(wrapper: nn.Module) -> None:
    if wrapper._forward_hooks or wrapper._forward_pre_hooks:
        raise UsageError(
            f"This {type(wrapper).__name__} has hooks, which would be lost, since xbench explains "
            "the model inside it. Put them on that model, or pass a function from texts to "
            "probabilities."
        )


def _inside(module: nn.Module) -> list[nn.Module]:
    wraps = isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel)
    return list(module.children()) if wraps or "_orig_mod" in module._modules else []
