"""What an explainer can ask of a model. Each check returns why a model falls short, or None."""

from __future__ import annotations

import copy
from collections.abc import Callable

import torch
from torch import nn

from xbench.explainers.decomposition.linearised import activation_modules
from xbench.models import Model, bcos, kernels
from xbench.models.families import FAMILIES

_SOFTMAX_KERNELS = ("eager", "sdpa", "flash_attention", "flex_attention")


def _gradients(model: Model) -> str | None:
    if model.takes_embeddings:
        return None
    return "it needs gradients, and this architecture does not take embeddings as input"


def _attention(model: Model) -> str | None:
    if model.readout is not None:
        return None
    return f"it reads attention, which xbench can do for {', '.join(FAMILIES)}"


def _decomposition(model: Model) -> str | None:
    if not (model.family and model.family.encoder):
        covered = ", ".join(name for name, family in FAMILIES.items() if family.encoder)
        return f"it decomposes BERT-style layers, which xbench can do for {covered}"
    for option in ("is_decoder", "is_causal"):
        if getattr(model.module.config, option, False):
            return f"it needs every token to attend to every other, and this model sets {option}"
    return _full_precision(model) or _propagation(model)


def _pre_norm(model: Model) -> str | None:
    if not (model.family and model.family.decoder):
        covered = ", ".join(name for name, family in FAMILIES.items() if family.decoder)
        return f"it decomposes GPT-style layers, which xbench can do for {covered}"
    return _full_precision(model) or _propagation(model)


def _full_precision(model: Model) -> str | None:
    if model.module.dtype in (torch.float32, torch.float64):
        return None
    return "it adds up many small parts, which half precision loses; use --dtype float32"


def _projections(model: Model) -> str | None:
    if not (model.family and model.family.stack):
        covered = ", ".join(name for name, family in FAMILIES.items() if family.stack)
        return f"it reads queries and keys, which xbench can do for {covered}"
    return _gradients(model)


def _propagation(model: Model) -> str | None:
    if not (model.family and model.family.stack):
        covered = ", ".join(name for name, family in FAMILIES.items() if family.stack)
        return f"it has a rule for each kind of layer, which xbench knows for {covered}"
    if change := _change_from_stock(model):
        return f"its formulas are those of the stock architecture, and {change}"
    zero = torch.zeros(1, dtype=model.module.dtype, device=model.device)
    for activation in activation_modules(model):
        if activation(zero) != 0:
            return f"it needs activations that map 0 to 0, and {type(activation).__name__} does not"
    return _gradients(model)


def _change_from_stock(model: Model) -> str | None:
    """The first difference from the model that transformers builds from the same config."""
    config = model.module.config
    if not config._attn_implementation.startswith(_SOFTMAX_KERNELS):
        return f"this model's attention is '{config._attn_implementation}'"
    with torch.device("meta"):
        stock = model.target.auto_class.from_config(copy.deepcopy(config))
    expected = {path: type(module) for path, module in stock.named_modules()}
    for path, module in model.module.named_modules():
        name = path or "this model"
        if expected.pop(path, None) is not type(module):
            return f"{name} is of another kind, {type(module).__name__}"
        if _is_patched(module):
            return f"the forward method of {name} has been replaced"
    return f"this model has no {next(iter(expected))} of its own" if expected else None


def _is_patched(module: nn.Module) -> bool:
    """A session's faster kernel does not count, since it computes the same."""
    forward = vars(module).get("forward")
    return forward is not None and getattr(forward, "func", forward).__module__ != kernels.__name__


def _bcos(model: Model) -> str | None:
    """A conventional model will do, since a run converts it."""
    return bcos.why_not(model.module.config) or _gradients(model)


NEEDS: dict[str, Callable[[Model], str | None]] = {
    "gradients": _gradients,
    "attention": _attention,
    "fitting": lambda model: None,  # Asks for data, and nothing of the model.
    "decomposition": _decomposition,
    "pre-norm": _pre_norm,
    "propagation": _propagation,
    "projections": _projections,
    "bcos": _bcos,
}
