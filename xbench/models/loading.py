"""Loading a model by name or folder, and refusing one that would give wrong numbers."""

from __future__ import annotations

import copy
import importlib.util
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from xbench.console import note
from xbench.errors import UsageError, first_line, unknown
from xbench.kinds import KINDS
from xbench.models import bcos
from xbench.models.checks import check_against_plain_calls
from xbench.models.kernels import has_bfloat16
from xbench.models.model import Model
from xbench.models.targets.base import Target
from xbench.models.targets.classifier import Classifier
from xbench.models.tokenising import window_of
from xbench.tasks import Task

DTYPES = {"float32": torch.float32, "float64": torch.float64, "bfloat16": torch.bfloat16}
# No pickle and no remote code. By default, transformers fetches compiled kernels from the hub.
SAFELY = {"use_safetensors": True, "trust_remote_code": False, "use_kernels": False}


def load_model(
    source: Any,
    tokenizer: Any = None,
    *,
    device: str | None = None,
    dtype: str = "float32",
    max_length: int | None = None,
) -> Model:
    """Wrap a hub name, a folder or a loaded model. A loaded one is never modified.

    Its architecture decides the kind: a classifier, a language model or a question answerer.
    """
    if dtype not in DTYPES:
        raise unknown("dtype", dtype, DTYPES)
    if isinstance(source, nn.Module):
        module, name = _adopt(source, device, DTYPES[dtype])
        if tokenizer is None:
            raise UsageError("A loaded model needs its tokenizer. Pass tokenizer=... as well.")
    elif not isinstance(source, str | os.PathLike):
        raise UsageError(
            f"A {type(source).__name__} is not a model. Pass a name, a folder or a classifier; "
            "for a pipeline, model=pipe.model and tokenizer=pipe.tokenizer."
        )
    else:
        name, place = os.fspath(source), pick_device(device)
        module, vocabulary = _read(os.path.expanduser(name), DTYPES[dtype])
        module.to(place)
        tokenizer = tokenizer or vocabulary
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = read_tokenizer(os.path.expanduser(tokenizer))
    else:
        tokenizer = copy.deepcopy(tokenizer)  # Calls leave their options behind in a tokenizer.
    if getattr(module.config, "problem_type", None) == "multi_label_classification":
        note(f"{name} was trained for several labels at once, but is scored with a softmax.")
    if dtype == "bfloat16" and module.device.type == "cpu" and not has_bfloat16():
        note("This processor has no bfloat16 kernels, so float32 would be several times faster.")
    served = _target_of(module)
    tokens = served.tokens_class(tokenizer, _length_limit(module, tokenizer, max_length))
    model = Model(name, module, tokens, served)
    check_against_plain_calls(model)
    return model


def for_task(model: Model, task: Task, prefix_cache: bool = True) -> Model:
    """The model as it serves the task: itself or, say, a language model with the task's prompt."""
    labelled = task.labels or any(example.label is not None for example in task.examples)
    only_texts = task.kind == "classifier" and not labelled and task.prompt is None
    if only_texts or KINDS[model.kind].task == task.kind:
        return model
    serving = [kind for kind in KINDS.values() if kind.task == task.kind]
    for kind in reversed(serving):
        if made := kind.target_class.made_from(model, task, prefix_cache):
            return made
    raise UsageError(
        f"'{task.name}' needs {serving[0].singular}, and {model.name} is "
        f"{KINDS[model.kind].singular}. Choose another --model."
    )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Silence transformers' reports, and turn its failures into one message."""
    if name.startswith((".", "/", "~")) and not Path(name).is_dir():
        raise UsageError(f"There is no model folder {name}. Check the path.")
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if Path(name).is_dir() or not os.isatty(2):
        logging.disable_progress_bar()
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # The hub, safetensors and tokenizers each raise their own kinds.
        raise UsageError(
            f"Cannot load the model '{name}': {first_line(error)} Give a hub name, or a folder "
            "written by save_pretrained, with safetensors weights and a tokenizer. Pickled "
            "weights and remote code are never loaded; load those yourself and call xbench.run."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def read_tokenizer(name: str) -> Any:
    with reading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Without its files, transformers builds a tokenizer that maps every word to the unknown token.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise UsageError(f"'{name}' has no tokenizer files. Save the tokenizer beside the model.")
    return tokenizer


def _read(name: str, dtype: torch.dtype) -> tuple[Any, str]:
    """The module, and where its tokenizer is."""
    with reading(name):
        if bcos.is_saved(name):
            return bcos.read(name, dtype), name
        adapter = transformers.utils.find_adapter_config_file(name)
        if adapter is not None:
            return _read_adapter(name, Path(adapter).parent, dtype)
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        target = _target_serving(config.architectures or (), config) or Classifier
        module, missing = _from_pretrained(name, dtype, target)
    _refuse_untrained(name, missing, target)
    return module, name


def _target_serving(class_names: Sequence[str], config: Any) -> type[Target] | None:
    found = (kind.target_class.serving(class_names, config) for kind in reversed(KINDS.values()))
    return next(filter(None, found), None)


def _target_of(module: Any) -> type[Target]:
    class_names = [one.__name__ for one in type(module).__mro__]
    if target := _target_serving(class_names, getattr(module, "config", None)):
        return target
    raise UsageError(
        f"A {type(module).__name__} is not a sequence classifier, a causal language model or a "
        "question answerer. Load the model with AutoModelForSequenceClassification, "
        "AutoModelForCausalLM or AutoModelForQuestionAnswering."
    )


def _from_pretrained(
    name: str, dtype: torch.dtype, target: type[Target], **options: Any
) -> tuple[Any, set[str]]:
    module, report = target.auto_class.from_pretrained(
        name,
        dtype=dtype,
        **SAFELY,
        output_loading_info=True,
        **options,
    )
    return module, set(report["missing_keys"])


def _read_adapter(name: str, folder: Path, dtype: torch.dtype) -> tuple[Any, str]:
    """Merge a LoRA adapter into its base model, so that every explainer sees plain layers."""
    if importlib.util.find_spec("peft") is None:
        raise UsageError(f"'{name}' is a LoRA adapter. Install peft to load it: pip install peft")
    import peft
    from safetensors.torch import load_file

    saved = load_file(transformers.utils.cached_file(name, "adapter_model.safetensors"))
    config = peft.PeftConfig.from_pretrained(name)
    base = config.base_model_name_or_path
    targets = (kind.target_class for kind in KINDS.values())
    target = next((one for one in targets if one.adapter_task == config.task_type), Classifier)
    options: dict[str, Any] = {}
    for key, weight in saved.items():
        # An adapter does not record how many classes its head has.
        if key.endswith((".classifier.weight", ".score.weight", ".classifier.out_proj.weight")):
            options["num_labels"] = len(weight)
    if (folder / "config.json").exists():
        options = {"config": transformers.AutoConfig.from_pretrained(folder / "config.json")}
    module, missing = _from_pretrained(base, dtype, target, ignore_mismatched_sizes=True, **options)
    missing = {key for key in missing if f"base_model.model.{key}" not in saved}
    _refuse_untrained(name, missing, target)
    module = peft.PeftModel.from_pretrained(module, name).merge_and_unload()
    return module, name if transformers.utils.has_file(name, "tokenizer_config.json") else base


def _refuse_untrained(name: str, missing: set[str], target: type[Target]) -> None:
    if missing and target.auto_class is not Classifier.auto_class:
        raise UsageError(
            f"'{name}' has no weights for {min(missing)}, which would be random. "
            "Use a complete checkpoint."
        )
    if missing:
        raise UsageError(
            f"'{name}' is not a trained classifier: it has no weights for {min(missing)}, which "
            "would be random. Use a checkpoint fine-tuned for sequence classification."
        )


def _adopt(source: Any, device: str | None, dtype: torch.dtype) -> tuple[Any, str]:
    module = source
    if hasattr(source, "merge_and_unload"):
        module = copy.deepcopy(source).merge_and_unload()
    _target_of(module)
    place = pick_device(device) if device else module.device
    if module.dtype != dtype or module.device != place:
        note(f"Working on a {str(dtype).removeprefix('torch.')} copy of the model on {place}.")
        module = copy.deepcopy(module).to(place, dtype)
    return module, module.config.name_or_path or type(module).__name__


def pick_device(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"Cannot use the device '{name}': {first_line(error)}. Try --device cpu."
        ) from error


def _length_limit(module: Any, tokenizer: Any, asked: int | None) -> int:
    window = window_of(module, tokenizer)
    shortest = tokenizer.num_special_tokens_to_add(pair=True) + 2
    if asked is not None and not shortest <= asked <= window:
        raise UsageError(f"--max-length must be between {shortest} and {window} for this model.")
    return asked or window
