"""Weights, optimiser state and a JSON record in one safetensors file, so no pickle is loaded."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from xbench.errors import RunError
from xbench.files import atomic_write

_OPTIMISER = "optimiser/"


def learned(module: nn.Module) -> dict[str, Tensor]:
    """What training changes: the weights that take gradients, and running statistics."""
    found: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if tensor.requires_grad or not isinstance(tensor, nn.Parameter):
            found.setdefault(id(tensor), (name, tensor))  # A tied weight has several names.
    return dict(found.values())


def save(
    path: Path,
    weights: Mapping[str, Tensor],
    optimiser: torch.optim.Optimizer | None = None,
    record: Mapping[str, Any] | None = None,
) -> None:
    tensors = {name: weight.detach() for name, weight in weights.items()}
    for index, state in (optimiser.state_dict()["state"] if optimiser else {}).items():
        for name, value in state.items():  # Adafactor counts its steps in a plain integer.
            tensors[f"{_OPTIMISER}{index}/{name}"] = torch.as_tensor(value)
    try:
        with atomic_write(path) as scratch:
            save_file(tensors, scratch, metadata={"record": json.dumps(record or {})})
    except SafetensorError as error:
        raise RunError(f"Cannot write {path}: {error}. Free some space and run again.") from error


def load(
    path: Path, weights: Mapping[str, Tensor], optimiser: torch.optim.Optimizer | None = None
) -> dict[str, Any]:
    """Fill `weights` and `optimiser` in place, and return the record."""
    states: dict[int, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file, torch.no_grad():
            for name, weight in weights.items():
                weight.copy_(file.get_tensor(name))
            for name in file.keys():  # noqa: SIM118 (a file, not a dict)
                if name.startswith(_OPTIMISER):
                    _, index, entry = name.split("/")
                    states.setdefault(int(index), {})[entry] = file.get_tensor(name).clone()
            record = json.loads(file.metadata()["record"])
    except (SafetensorError, FileNotFoundError) as error:
        raise RunError(f"The checkpoint {path} is damaged. Run again with --force.") from error
    if optimiser is not None:
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
    return record
