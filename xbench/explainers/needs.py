"""What an explainer can ask of a model. Each check returns why a model falls short, or None."""

from __future__ import annotations

import copy
from collections.abc import Callable

import torch
from torch import nn

from xbench.explainers import alterations
from xbench.explainers.decomposition.linearised import activation_modules
from xbench.identity.weights import replacement_of
from xbench.models import Model, bcos, kernels
from xbench.models.families import FAMILIES

ModelCheck = Callable[[Model], str | None]

_SOFTMAX_KERNELS = ("eager", "sdpa", "flash_attention", "flex_attention")
# Config entries that cap or scale a language model's logits, each with the value that does not.
_LOGIT_OPTIONS = {"final_logit_softcapping": None, "logits_scaling": 1, "logit_scale": 1}


def _gradients(model: Model) -> str | None:
    if alterations.stops_gradients(model.module):
        return f"it needs gradients, and {alterations.QUANTISED}"
    if model.takes_embeddings:
        return None
    if cause := _why_unlike_its_family(model):
        return f"it needs gradients to the embeddings, and {cause}"
    return "it needs gradients, and this architecture does not take embeddings as input"


def _attention(model: Model) -> str | None:
    if model.readout is not None:
        return None
    if cause := _why_unlike_its_family(model):
        return f"it reads attention, and {cause}"
    return f"it reads attention, which xbench can do for {', '.join(FAMILIES)}"


def _why_unlike_its_family(model: Model) -> str | None:
    """Outside the table, the stock architecture could fall short too."""
    return alterations.alteration(model.module) if model.family else None


def _families_with(paths: str) -> str:
    return ", ".join(name for name, family in FAMILIES.items() if getattr(family, paths))


def _decomposition(model: Model) -> str | None:
    if not (model.family and model.family.encoder):
        return (
            f"it decomposes BERT-style layers, which xbench can do for {_families_with('encoder')}"
        )
    for option in ("is_decoder", "is_causal"):
        if getattr(model.module.config, option, False):
            return f"it needs every token to attend to every other, and this model sets {option}"
    return _weights(model) or _full_precision(model) or _propagation(model)


def _pre_norm(model: Model) -> str | None:
    for option, neutral in _LOGIT_OPTIONS.items():
        if getattr(model.module.config, option, None) not in (None, neutral):
            return (
                "it splits a logit that is a plain product with the last state, and this model "
                f"caps or scales its logits ({option}). Try attnlrp"
            )
    if not (model.family and model.family.decoder):
        return (
            f"it decomposes GPT-style layers, which xbench can do for {_families_with('decoder')}"
        )
    return _weights(model) or _full_precision(model) or _propagation(model)


def _weights(model: Model) -> str | None:
    cause = alterations.hidden_weights(model.module)
    return cause and f"it works with the weights themselves, and {cause}"


def _full_precision(model: Model) -> str | None:
    if model.module.dtype in (torch.float32, torch.float64):
        return None
    if cause := alterations.alteration(model.module):
        return f"it adds up many small parts in full precision, and {cause}"
    return "it adds up many small parts, which half precision loses; use --dtype float32"


def _projections(model: Model) -> str | None:
    if not (model.family and model.family.stack):
        return f"it reads queries and keys, which xbench can do for {_families_with('stack')}"
    if hasattr(model.module.config, "num_hidden_groups"):
        return "it reads each layer's own queries and keys, and this model's layers are shared"
    return _gradients(model)


def _propagation(model: Model) -> str | None:
    if not (model.family and model.family.stack):
        known = _families_with("stack")
        return f"it has a rule for each kind of layer, which xbench knows for {known}"
    if getattr(model.module.config, "inner_group_num", 1) != 1:
        return "it knows groups of one layer, and this model sets inner_group_num"
    if change := alterations.alteration(model.module) or _change_from_stock(model):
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
    forward = replacement_of(module)
    return forward is not None and getattr(forward, "func", forward).__module__ != kernels.__name__


def _bcos(model: Model) -> str | None:
    """A conventional model will do, since a run converts it."""
    return bcos.why_not(model.module.config) or _weights(model) or _gradients(model)


def _of_a_module(check: ModelCheck) -> ModelCheck:
    def need(model: Model) -> str | None:
        if model.is_function:
            return (
                "it is only a function, with no layers to look into. Choose an explainer that "
                "needs only outputs, such as occlusion, lime or shap"
            )
        return check(model)

    return need


NEEDS: dict[str, ModelCheck] = {
    "gradients": _of_a_module(_gradients),
    "attention": _of_a_module(_attention),
    "fitting": _of_a_module(lambda model: None),  # Asks for data, and nothing more of the model.
    "decomposition": _of_a_module(_decomposition),
    "pre-norm": _of_a_module(_pre_norm),
    "propagation": _of_a_module(_propagation),
    "projections": _of_a_module(_projections),
    "bcos": _of_a_module(_bcos),
}
