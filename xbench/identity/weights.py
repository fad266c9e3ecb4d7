"""Keys for a torch module: its weights and config, and any code of its own."""

from __future__ import annotations

import hashlib
from typing import Any

import torch

from xbench.identity.hashing import content_key

# Config entries that say how a model was saved or called, not what it computes.
_INCIDENTAL = {"_name_or_path", "architectures", "transformers_version", "dtype", "problem_type"}


def module_key(module: torch.nn.Module) -> str:
    """Names a module by its config and the bytes of its weights, wherever they came from."""
    digest = hashlib.sha256()
    for name, tensor in sorted(module.state_dict().items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    for name, tensor in module.named_buffers():
        # These are not saved with the weights, and casting a loaded model rounds them.
        if name.endswith("inv_freq") and tensor.element_size() < 4:
            digest.update(f"{name} {tensor.dtype}".encode())
    config: Any = getattr(module, "config", None)
    entries = config.to_dict().items() if hasattr(config, "to_dict") else ()
    settings = {name: repr(value) for name, value in entries if name not in _INCIDENTAL}
    return content_key(digest.hexdigest(), settings)


def custom_code(module: torch.nn.Module) -> list[Any]:
    """What a model runs besides its config's own layers: other classes, hooks and patches."""
    parts: list[Any] = [sorted({type(child) for child in module.modules()}, key=repr)]
    for name, child in module.named_modules():
        hooks = [*child._forward_pre_hooks.values(), *child._forward_hooks.values()]
        hooks += [*child._backward_hooks.values(), vars(child).get("forward")]
        # transformers adds hooks of its own the first time that it is asked for attentions.
        own = [
            h
            for h in hooks
            if h and not (getattr(h, "__module__", "") or "").startswith("transformers.")
        ]
        if own:
            parts.append([name, own])
    return parts
