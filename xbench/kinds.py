"""The kinds of model that can be explained. Each names the `Target` class that implements it.

This table imports no torch, so that listings and protocols can read it.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Kind:
    """One kind of model, and what it allows a protocol to do.

    Attributes:
        plural: What messages call all such models, as in "classifiers".
        singular: What they call one, as in "a classifier".
        target: Its subclass of `Target`, or where that is, as `module:class`.
        task: The kind of task that it serves.
        takes_plain_labels: Whether it also serves a task with one label for each text.
        difference: What sets it apart, to end a sentence that refuses it an explainer or a metric.
        has_fixed_tokens: Whether an input holds more than the example's text and the usual special
            tokens, such as a prompt or a question. Those tokens are never ranked or removed.
        allows_deletion: False if tokens must be replaced, because the target names positions.
        gold: What becomes of a protocol that explains the gold class.
        generates: Whether it writes a response to a context. The task then always gives the
            prompt, and explainers work on the protocol's units.
    """

    plural: str
    singular: str
    target: str | type
    task: str = "classifier"
    takes_plain_labels: bool = False
    difference: str = ""
    has_fixed_tokens: bool = False
    allows_deletion: bool = True
    gold: Literal["explained", "ignored", "refused"] = "explained"
    generates: bool = False

    @property
    def target_class(self) -> Any:
        return pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target


# Where several kinds could serve one model, the last wins.
KINDS = {
    "classifier": Kind(
        "classifiers", "a classifier", "xbench.models.targets.classifier:Classifier"
    ),
    "prompted": Kind(
        "prompted classifiers",
        "a prompted language model",
        "xbench.models.targets.prompted:Prompted",
        has_fixed_tokens=True,
    ),
    "next-token": Kind(
        "next-token contrasts",
        "a causal language model",
        "xbench.models.targets.next_token:NextToken",
        task="next-token",
        has_fixed_tokens=True,
        gold="ignored",  # The task names the one target.
    ),
    "span": Kind(
        "answer spans",
        "an extractive question answerer",
        "xbench.models.targets.span:AnswerSpan",
        task="span",
        has_fixed_tokens=True,
        allows_deletion=False,
        gold="refused",
    ),
    "multi-label": Kind(
        "multi-label classifiers",
        "a multi-label classifier",
        "xbench.models.targets.multi_label:MultiLabel",
        task="multi-label",
        takes_plain_labels=True,
        difference=", whose labels do not compete in one softmax",
    ),
    "regression": Kind(
        "regressions",
        "a regression",
        "xbench.models.targets.regression:Regression",
        task="regression",
        takes_plain_labels=True,
        difference=", which have no classes and no probabilities",
        gold="ignored",
    ),
    "token": Kind(
        "token classifiers",
        "a token classifier",
        "xbench.models.targets.tagged_word:TaggedWord",
        task="token",
        difference=", which are read at one word that must stay in its place",
        has_fixed_tokens=True,
        allows_deletion=False,
    ),
    "generation": Kind(
        "generated answers",
        "a model that writes answers",
        "xbench.models.targets.generation_decoder:DecoderGeneration",
        task="generation",
        has_fixed_tokens=True,
        gold="ignored",  # To explain the right answer, give it as the response.
        generates=True,
    ),
}


def only_for(kinds: Sequence[str] | None, kind: str) -> str | None:
    """Why something made for `kinds` does not serve `kind`, if it does not. None is all kinds."""
    if kinds is None or kind in kinds:
        return None
    *others, last = (KINDS[one].plural for one in kinds)
    served = f"{', '.join(others)} and {last}" if others else last
    return f"it is for {served}, not {KINDS[kind].plural}{KINDS[kind].difference}"
