"""LoRA adapters, merged into their base model so that every explainer sees plain layers."""

from __future__ import annotations

import copy
import importlib.util
from typing import Any

import torch
from safetensors.torch import load_file

from xbench.errors import UsageError, first_line
from xbench.kinds import KINDS
from xbench.models.files import file_of, located, pickle_refusal, read_config, read_weights
from xbench.models.heads import refuse_untrained, target_for
from xbench.models.targets.classifier import Classifier

_HEAD_WEIGHTS = (".classifier.weight", ".score.weight", ".classifier.out_proj.weight")


def read_adapter(name: str, dtype: torch.dtype, allow_pickle: bool) -> tuple[Any, str]:
    """The merged module, and where its tokenizer is."""
    if importlib.util.find_spec("peft") is None:
        raise UsageError(f"'{name}' is a LoRA adapter. Install peft to load it: pip install peft")
    import peft

    place, revision = located(name)
    settings = peft.PeftConfig.from_pretrained(place, revision=revision)
    _refuse_prompts(name, settings)
    saved = _saved_weights(name, allow_pickle)
    base = "@".join(filter(None, (settings.base_model_name_or_path, settings.revision)))
    targets = (kind.target_class for kind in KINDS.values())
    base_config = read_config(base)
    declared = (
        one for one in targets if settings.task_type and one.adapter_task == settings.task_type
    )
    of_base = target_for(base_config.architectures or (), base_config, None)
    target = next(declared, of_base or Classifier)
    config = read_config(name) if file_of(name, "config.json") else base_config
    # The word table grows only if the adapter holds one, which `_fit_word_table` sees to.
    config.get_text_config().vocab_size = base_config.get_text_config().vocab_size
    for key, weight in saved.items():
        if key.endswith(_HEAD_WEIGHTS):  # An adapter does not record how many classes it has.
            config.num_labels = len(weight)
    options = {"config": config, "dtype": dtype, "ignore_mismatched_sizes": True}
    module, missing = read_weights(target.auto_class, base, allow_pickle, **options)
    refuse_untrained(
        name, {key for key in missing if f"base_model.model.{key}" not in saved}, target
    )
    _fit_word_table(module, saved)
    module = peft.PeftModel.from_pretrained(module, place, revision=revision).merge_and_unload()
    return module, name if file_of(name, "tokenizer_config.json") else base


def merged(model: Any) -> Any:
    """A plain copy of a model that peft has wrapped."""
    name = type(model).__name__
    _refuse_prompts(name, model.active_peft_config)
    # Inside `disable_adapter()`, the caller's model is its base.
    is_off = any(getattr(layer, "disable_adapters", False) is True for layer in model.modules())
    try:
        plain = copy.deepcopy(model)
        return plain.unload() if is_off else plain.merge_and_unload()
    except (AttributeError, ValueError, NotImplementedError) as error:
        raise UsageError(
            f"The adapter of this {name} cannot be merged into its base: {first_line(error)}. "
            "Pass a function from texts to its probabilities."
        ) from error


def _refuse_prompts(name: str, settings: Any) -> None:
    if settings.is_prompt_learning:
        raise UsageError(
            f"'{name}' was made by prompt or prefix tuning, whose virtual tokens cannot be merged "
            "into the model. Pass a function from texts to its probabilities."
        )


def _saved_weights(name: str, allow_pickle: bool) -> dict[str, torch.Tensor]:
    if path := file_of(name, "adapter_model.safetensors"):
        return load_file(path)
    if allow_pickle and (path := file_of(name, "adapter_model.bin")):
        return torch.load(path, map_location="cpu", weights_only=True)
    raise pickle_refusal(name, "adapter_model.bin")


def _fit_word_table(module: Any, saved: dict[str, torch.Tensor]) -> None:
    """Make room for tokens that were added in training. The adapter's table then fills it."""
    table = module.get_input_embeddings()
    path = next(name for name, child in module.named_modules() if child is table)
    for ending in ("weight", "base_layer.weight"):
        if (weight := saved.get(f"base_model.model.{path}.{ending}")) is not None:
            with torch.random.fork_rng(devices=[]):
                module.resize_token_embeddings(len(weight), mean_resizing=False)
