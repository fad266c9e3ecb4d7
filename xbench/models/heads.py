"""Which kind a model is, from its class, its config and `--head`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import transformers

from xbench.console import note
from xbench.errors import UsageError, unknown
from xbench.kinds import KINDS
from xbench.models.targets.base import Target

HEADS = ("classifier", "multi-label", "regression", "token")


def check_head(head: str | None) -> None:
    if head is not None and head not in HEADS:
        raise unknown("head", str(head), HEADS)


def target_for(class_names: Sequence[str], config: Any, head: str | None) -> type[Target] | None:
    """None if no kind knows these classes."""
    served = {
        name: target
        for name, kind in KINDS.items()
        if (target := kind.target_class.serving(class_names, config))
    }
    if served and head and head not in served:
        raise UsageError(
            f"A {class_names[0]} cannot be {KINDS[head].singular}. Leave out --head, or choose "
            "another --model."
        )
    declared = None, getattr(config, "problem_type", None)
    fitting = (one for one in reversed(served.values()) if one.problem_type in declared)
    return served.get(head) if head else next(fitting, None)


def target_of(module: Any, head: str | None) -> type[Target]:
    class_names = [one.__name__ for one in type(module).__mro__]
    if target := target_for(class_names, getattr(module, "config", None), head):
        return target
    raise UsageError(
        f"A {type(module).__name__} is not a sequence classifier, a token classifier, a causal "
        "language model or a question answerer. Load it with the AutoModelFor... class of one of "
        "those, or pass a function from texts to probabilities."
    )


def refuse_other_class(name: str, saved_as: Sequence[str], module: Any) -> None:
    """A class of one's own may pool or score in its own way, with the very same weights."""
    stock = type(module).__name__
    if (
        saved_as
        and stock.casefold() != saved_as[0].casefold()
        and not hasattr(transformers, saved_as[0])
    ):
        raise UsageError(
            f"'{name}' was saved from the class {saved_as[0]}, whose code xbench does not have. "
            f"Load it yourself and pass it to xbench.run or, if it computes what {stock} does, "
            "name its kind with --head."
        )
    if any(
        own.endswith(stock) for own in map(str, getattr(module.config, "auto_map", {}).values())
    ):
        note(
            f"{name} comes with its own code, which is not run. transformers' {stock} is explained."
        )


def refuse_untrained(name: str, missing: set[str], target: type[Target]) -> None:
    if not missing:
        return
    lack = f"has no weights for {min(missing)}, which would be random"
    if "SequenceClassification" not in target.architectures:
        raise UsageError(f"'{name}' {lack}. Use a complete checkpoint.")
    raise UsageError(
        f"'{name}' is not a trained classifier: it {lack}. Use a checkpoint fine-tuned for "
        "sequence classification."
    )
