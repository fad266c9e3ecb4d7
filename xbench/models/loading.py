"""From whatever names a model to a `Model` that has been checked, and that serves a task."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from xbench import plugins
from xbench.console import note
from xbench.errors import UsageError, unknown
from xbench.identity.inputs import depends_on
from xbench.kinds import KINDS
from xbench.models import bcos, function
from xbench.models.adapters import read_adapter
from xbench.models.adopting import pick_device, placed, unwrapped
from xbench.models.checks import check_on_examples, choose_shortcuts
from xbench.models.files import file_of, read_config, read_tokenizer, read_weights, reading
from xbench.models.heads import (
    check_head,
    refuse_other_class,
    refuse_untrained,
    target_for,
    target_of,
)
from xbench.models.kernels import lacks_kernels
from xbench.models.machine import keep_to_own_cores
from xbench.models.memory import reporting_a_full_device
from xbench.models.model import Model
from xbench.models.targets.classifier import Classifier
from xbench.models.tokenising import window_of
from xbench.tasks import Example, Task

DTYPES = {name: getattr(torch, name) for name in ("float32", "float64", "bfloat16", "float16")}


def load_model(
    source: Any,
    tokenizer: Any = None,
    *,
    device: str | None = None,
    dtype: str | None = None,
    max_length: int | None = None,
    head: str | None = None,
    special_tokens: str = "auto",
    allow_pickle: bool = False,
) -> Model:
    """Wrap a hub name, a folder, a loaded model or a function. A loaded one is never modified.

    Its class and its config decide the kind, unless `head` does.
    """
    if dtype is not None and dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    check_head(head)
    keep_to_own_cores()
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if name and re.search(r"\.py:\w+$", name):
        source = plugins.load(name)
    if function.is_function(source):
        return _from_function(name or function.name_of(source), source, head, max_length)
    if isinstance(source, nn.Module):
        module = unwrapped(source)
        target_of(module, head)
        module = placed(module, device, DTYPES[dtype] if dtype else None)
        name = name or module.config.name_or_path or type(module).__name__
        if tokenizer is None:
            raise UsageError("A loaded model needs its tokenizer. Pass tokenizer=... as well.")
    elif name and isinstance(source, str | os.PathLike):
        place, precision = pick_device(device), DTYPES[dtype or "float32"]
        module, vocabulary = _read(os.path.expanduser(source), precision, head, allow_pickle)
        with reporting_a_full_device(f"Loading {name}", "Try --dtype bfloat16, or --device cpu."):
            module.to(place)
        tokenizer = tokenizer or vocabulary
    else:
        raise UsageError(
            f"A {type(source).__name__} is not a model. Pass a name, a folder, a classifier or a "
            "function; for a transformers pipeline, model=pipe.model and tokenizer=pipe.tokenizer."
        )
    if dtype and module.device.type == "cpu" and lacks_kernels(DTYPES[dtype]):
        note(f"This processor has no {dtype} kernels, so float32 would be several times faster.")
    return _from_module(name, module, tokenizer, head, max_length, special_tokens)


def for_task(model: Model, task: Task, prefix_cache: bool = True) -> Model:
    """The model as it serves the task: itself or, say, a language model with the task's prompt."""
    return for_examples(_of_right_kind(model, task, prefix_cache), task.examples)


def for_examples(model: Model, examples: Sequence[Example]) -> Model:
    """The model, once it is known to give its own outputs on some of these examples.

    If they spell out special tokens that stay whole, it is a twin with a key of its own.
    """
    if note_special_tokens(model, examples) and not model.tokens.reads_markers:
        model = copy.copy(model)
        model.tokens = copy.copy(model.tokens)
        model.tokens.reads_markers = True
        model.rebind()
    check_on_examples(model, examples)
    return model


def note_special_tokens(model: Model, examples: Sequence[Example]) -> bool:
    """Say how those that the texts spell out are read. Returns whether any stays whole."""
    whole, split = model.tokens.spelt_tokens(examples)
    for found, how, other in ((whole, "tokens", "text"), (split, "plain text", "token")):
        if found:
            note(
                f"The texts spell out special tokens, which are read as {how}: "
                f"{' '.join(sorted(found)[:8])}. --special-tokens {other} changes that."
            )
    return bool(whole)


def _of_right_kind(model: Model, task: Task, prefix_cache: bool) -> Model:
    own = KINDS[model.kind]
    labelled = task.labels or any(example.label is not None for example in task.examples)
    only_texts = not labelled and (task.prompt is None or own.task != "next-token")
    takes_texts = task.kind == "classifier" and (only_texts or own.takes_plain_labels)
    if (own.task == task.kind or takes_texts) and not own.generates:
        return model
    serving = [kind for kind in KINDS.values() if kind.task == task.kind]
    for kind in reversed(serving):
        if made := kind.target_class.made_from(model, task, prefix_cache):
            return made
    if own.generates:
        raise UsageError(
            f"{model.name} writes an answer from a context, and '{task.name}' has no columns "
            "`context` and `question`. Choose another --task, such as xquad, or another --model."
        )
    could_be = serving[0].takes_plain_labels and model.kind == "classifier"
    raise UsageError(
        f"'{task.name}' needs {serving[0].singular}, and {model.name} is {own.singular}. Choose "
        f"another --model{f', or add --head {task.kind} if it was trained as one' * could_be}."
    )


def _read(name: str, dtype: torch.dtype, head: str | None, allow_pickle: bool) -> tuple[Any, str]:
    """The module, and where its tokenizer is."""
    if name.endswith((".py", ".joblib", ".pkl", ".pickle")) and not os.path.isdir(name):
        raise UsageError(
            f"{name} is not a model's folder. For a function or a sklearn pipeline, define or load "
            "it in a Python file, and name it as in --model model.py:pipeline"
        )
    depends_on("model", name)
    with reading(name):
        if bcos.is_saved(name):
            return bcos.read(name, dtype), name
        if file_of(name, "adapter_config.json"):
            return read_adapter(name, dtype, allow_pickle)
    config = read_config(name)
    class_names = config.architectures or ()
    target = target_for(class_names, config, head)
    if target is None and class_names and head is None:
        raise UsageError(
            f"'{name}' is not a trained classifier, language model or question answerer, but a "
            f"{class_names[0]}. Fine-tune it with `xbench train finetune`, or name its kind with "
            "--head if it has the weights of a stock one."
        )
    target = target or (KINDS[head].target_class if head else Classifier)
    module, missing = read_weights(target.auto_class, name, allow_pickle, dtype=dtype)
    refuse_untrained(name, missing, target)
    if head is None:
        refuse_other_class(name, class_names, module)
    return module, name


def _from_module(
    name: str,
    module: Any,
    tokenizer: Any,
    head: str | None,
    max_length: int | None,
    special_tokens: str,
) -> Model:
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = read_tokenizer(os.path.expanduser(tokenizer))
    else:
        tokenizer = copy.deepcopy(tokenizer)  # Calls leave their options behind in a tokenizer.
    target, length = target_of(module, head), _length_limit(module, tokenizer, max_length)
    tokens = target.tokens_class(tokenizer, length, special_tokens)
    tokens.size = module.config.get_text_config().vocab_size
    if isinstance(getattr(module, "score", None), nn.Module):
        tokens.unread_id = module.config.get_text_config().pad_token_id
    model = Model(name, module, tokens, target)
    choose_shortcuts(model)
    return model


def _from_function(name: str, source: Any, head: str | None, max_length: int | None) -> Model:
    if max_length is not None and max_length < 1:
        raise UsageError("--max-length must be at least 1.")
    words = function.Words(max_length)
    module = function.FunctionForSequenceClassification(source, words, head)
    model = Model(name, module, words, target_of(module, head))
    model.takes_embeddings = False
    return model


def _length_limit(module: Any, tokenizer: Any, asked: int | None) -> int:
    window = window_of(module, tokenizer)
    shortest = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if asked is not None and not shortest <= asked <= window:
        raise UsageError(f"--max-length must be between {shortest} and {window} for this model.")
    return asked or window
