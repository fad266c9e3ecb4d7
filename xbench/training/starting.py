"""The model that a training run starts from: any pretrained one, with a head for the task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import transformers

from xbench.console import note
from xbench.errors import UsageError
from xbench.kinds import KINDS
from xbench.models import Model, bcos, load_model
from xbench.models.adopting import pick_device
from xbench.models.classes import ClassNames
from xbench.models.files import read_config, read_tokenizer, read_weights
from xbench.training.loop import seeded


def starting_classifier(
    source: str,
    classes: Sequence[str],
    seed: int,
    *,
    labels: Sequence[str] | None = None,
    aliases: Mapping[str, str] | None = None,
    keep_head: bool = True,
    device: str | None = None,
    max_length: int | None = None,
    head: str = "classifier",
    special_tokens: str = "auto",
    allow_pickle: bool = False,
) -> tuple[Model, bool]:
    """A classifier over `classes`, and whether its head is trained.

    A head is kept, in its own order, only if its classes have the same names. Any other head is
    drawn anew, even one of the right size: its outputs mean something else.
    """
    with seeded(seed):
        module, missing = _read(source, allow_pickle)
        config, problem_type = module.config, KINDS[head].target_class.problem_type
        own = (
            ()
            if missing or config.num_labels == 1
            else ClassNames.of(config, labels, aliases).names
        )
        if head == "regression" and not missing and config.num_labels == 1:
            own = tuple(classes)
        was_alike = problem_type in (None, config.problem_type)
        trained = keep_head and was_alike and set(own) == set(classes)
        if not trained:
            if keep_head and own:
                note(f"The classes of {source} are not the task's, so it gets a new head.")
            module = _with_new_head(module, len(classes))
    name_classes(module.config, own if trained else classes)
    module.config.problem_type = problem_type
    tokenizer = read_tokenizer(source)
    if module.config.pad_token_id is None:  # Plain transformers needs one to batch a decoder.
        module.config.pad_token_id = tokenizer.pad_token_id
    module.to(pick_device(device))
    model = load_model(module, tokenizer, max_length=max_length, special_tokens=special_tokens)
    return model, trained


def name_classes(config: Any, names: Sequence[str]) -> None:
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}


def is_language_model(source: str) -> bool:
    config = read_config(source)
    return any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.architectures or ())


def _read(source: str, allow_pickle: bool) -> tuple[Any, set[str]]:
    if bcos.is_saved(source):
        raise UsageError(f"{source} is a B-cos model. Start from a conventional one.")
    auto_class = transformers.AutoModelForSequenceClassification
    module, missing = read_weights(auto_class, source, allow_pickle, dtype="float32")
    if getattr(module.config, "attention_type", None) == "block_sparse":
        note(f"{source} is trained with full attention, in place of its block-sparse one.")
        module.base_model.set_attention_type("original_full")
        module.config.attention_type = "original_full"
    body = f"{module.base_model_prefix}."
    if lost := {key for key in missing if key.startswith(body) and ".pooler." not in key}:
        raise UsageError(f"'{source}' has no weights for {min(lost)}. Choose another --model.")
    return module, missing


def _with_new_head(module: Any, count: int) -> Any:
    module.config.num_labels = count
    fresh = transformers.AutoModelForSequenceClassification.from_config(module.config)
    fresh.base_model.load_state_dict(module.base_model.state_dict())
    return fresh
