"""Converting a model to B-cos without training. This is ours, and not in the B-cos paper.

What costs a converted model its accuracy is the loss of its biases. On real texts, some direction v
of a layer's input x is nearly constant, with v . x close to 1. So W + b v' does the work of both W
and b.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from scipy.linalg import LinAlgWarning
from sklearn.linear_model import Ridge
from torch import Tensor, nn
from transformers import Conv1D

from xbench.models import Batch, Encoded, Model, bcos
from xbench.models.kernels import linear, weight_of
from xbench.models.targets.language import LanguageTarget

# The ridge penalty, as a share of an input's mean squared length.
_PENALTY = 0.01
# The texts are run as one batch, so that a single pass fits every layer in turn. This bounds it.
_PADDED_TOKENS = 6000


@torch.no_grad()
def fold(model: Model, inputs: Sequence[Encoded], b: float, head_activation: bool) -> None:
    """Turn the model's module into a B-cos one that computes nearly the same, in place."""
    module, batch = model.module, _calibration_batch(model, inputs)
    biases = _take_biases(model)
    bcos.convert(module, b, unit_rows=False, head_activation=head_activation)
    real = batch.attention_mask.bool()
    # Conversion replaces layers, and keeps their order.
    bias_of = dict(zip(_linear_layers(module), biases, strict=True))

    def fit(layer: Any, arguments: tuple[Tensor, ...]) -> None:
        states = arguments[0]
        _fit(layer, bias_of[layer], states[real] if states.dim() == 3 else states)

    with ExitStack() as stack:
        for layer in bias_of:
            stack.enter_context(layer.register_forward_pre_hook(fit))
        output = model.run(batch)
    if isinstance(model.target, LanguageTarget):  # Its passes stop short of the vocabulary.
        fit(module.get_output_embeddings(), (output.last_hidden_state,))


def _calibration_batch(model: Model, inputs: Sequence[Encoded]) -> Batch:
    widths = np.maximum.accumulate([*map(len, inputs)])
    fitting = np.count_nonzero(widths * np.arange(1, len(inputs) + 1) <= _PADDED_TOKENS)
    return model.batch_rows([item.row for item in inputs[: max(int(fitting), 1)]])


def _fit(layer: Any, bias: Tensor | None, states: Tensor) -> None:
    """Fit one layer on its inputs, [token, width], which the layers before it have just made."""
    if bias is not None:
        x = states.cpu().numpy()
        ridge = Ridge(_PENALTY * np.square(x).sum(1).mean(), fit_intercept=False)
        # Real states look ill-conditioned in float32. Rounding moves v . x by up to 2e-4, which is
        # far less than the fit's own error of 1e-2.
        with warnings.catch_warnings(action="ignore", category=LinAlgWarning):
            ridge.fit(x, np.ones(len(x), x.dtype))
        constant = torch.from_numpy(ridge.coef_).to(bias)
        layer.weight += torch.outer(bias, constant)
    if isinstance(layer, bcos.BcosLinear):
        # The cosine weakens each row. One least-squares gain brings it back to W x.
        wanted, own = linear(states, layer.weight), layer.forward(states)
        gain = (wanted * own).sum(0) / own.square().sum(0)
        layer.weight.mul_(gain.nan_to_num(1).unsqueeze(1))


def _take_biases(model: Model) -> list[Tensor | None]:
    """Remove each linear layer's bias, and give it with the norms' shifts moved into it."""
    layers = _linear_layers(model.module)
    biases = {layer: layer.bias.clone() for layer in layers if layer.bias is not None}
    for norm, readers, joins in _norms(model):
        if (shift := getattr(norm, "bias", None)) is None:
            continue
        for layer in readers:
            biases[layer] = biases.get(layer, 0) + weight_of(layer) @ shift
        for layer in joins:
            biases[layer] = biases.get(layer, 0) + shift
    if (vocabulary := model.module.get_output_embeddings()) in biases:
        # It is about to change, and the word embeddings must not.
        vocabulary.weight = nn.Parameter(vocabulary.weight.clone(), requires_grad=False)
        model.module.config.tie_word_embeddings = False
    return [biases.get(layer) for layer in layers]


def _norms(model: Model) -> Iterator[tuple[nn.Module, list[nn.Module], list[nn.Module]]]:
    """Each norm, the layers that read it, and any layer whose output is added to it."""
    module, family = model.module, model.family
    assert family and family.stack
    body = module.base_model
    layers = body.get_submodule(family.stack.layers)
    if paths := family.encoder:
        assert family.head
        norm = body.embeddings.LayerNorm
        for part in (layer.get_submodule for layer in layers):
            yield norm, [*map(part, family.stack.projections)], [part(paths.attention_output)]
            yield part(paths.attention_norm), [part(paths.up)], [part(paths.down)]
            norm = part(paths.output_norm)
        yield norm, [module.get_submodule(family.head.dense)], []
    elif module.config.model_type == "gpt2":  # Llama's norms have no shift.
        for layer in layers:
            yield layer.ln_1, [layer.attn.c_attn], []
            yield layer.ln_2, [layer.mlp.c_fc], []
        yield body.ln_f, [module.get_output_embeddings() or module.score], []


def _linear_layers(module: nn.Module) -> list[Any]:
    return [
        one for one in module.modules() if isinstance(one, nn.Linear | Conv1D | bcos.BcosLinear)
    ]
