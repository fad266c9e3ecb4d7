"""A sequence classifier, asked why it gives a text one class."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import sqrt
from typing import Any, ClassVar, Self

import numpy as np
from torch import Tensor

from xbench.errors import UsageError
from xbench.models.batch import Encoded
from xbench.models.classes import ClassNames
from xbench.models.targets.base import Predicted, Read, Target
from xbench.tasks import Example

# With fewer answers, bad luck looks too much like labels in the wrong order.
_FEWEST_JUDGED = 20
# Past this logit, a sigmoid is within 0.003 of 0 or 1.
_SATURATED = 6


class Classifier(Target):
    """One logit for each class, with a softmax over them."""

    kind = "classifier"
    architectures: ClassVar[tuple[str, ...]] = ("SequenceClassification",)
    has_choice = True
    fewest_classes: ClassVar[int] = 2

    @classmethod
    def serving(cls, class_names: Sequence[str], config: Any) -> type[Target] | None:
        served = super().serving(class_names, config)
        return SingleLogit if served is Classifier and config.num_labels == 1 else served

    @cached_property
    def names(self) -> ClassNames:
        return ClassNames.of(self.network.module.config, None, None, self.fewest_classes)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names.names

    def with_labels(self, labels: Sequence[str] | None, aliases: Mapping[str, str]) -> Self:
        named = copy.copy(self)
        named.names = ClassNames.of(
            self.network.module.config, labels, aliases, self.fewest_classes
        )
        return named

    def log_probs(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)

    def predict(self, inputs: Sequence[Encoded], read: Read) -> list[Predicted]:
        outputs = zip(inputs, read([item.row for item in inputs], self.logits), strict=True)
        return [(replace(item, target=int(logits.argmax())), logits) for item, logits in outputs]

    def label(self, example: Example) -> str | None:
        gold = self.gold(example)
        return None if gold is None else self.classes[gold]

    def prediction(self, item: Encoded, logits: np.ndarray) -> str:
        return self.classes[logits.argmax()]

    def gold(self, example: Example) -> int | None:
        return self.names.gold(example)

    def predicted(self, example: Example, prediction: str) -> int:
        return self.classes.index(prediction)

    def doubt(self, right: Sequence[bool]) -> str | None:
        n, chance = len(right), 1 / len(self.classes)
        if n < _FEWEST_JUDGED or sum(right) / n >= chance + sqrt(chance * (1 - chance) / n):
            return None
        return (
            f"The model gets {sum(right)} of the first {n} examples right, which is no better than "
            f"chance. {self._advice()}"
        )

    def _advice(self) -> str:
        return (
            f"Are its classes really {', '.join(self.classes)}, in that order? If not, give them "
            "with --labels."
        )

    def index(self, name: str | int) -> int:
        return self.names.target(name)

    def describe(self, item: Encoded) -> str:
        return self.classes[item.target]


class SingleLogit(Classifier):
    """One logit that separates two classes, below zero and above. Its sigmoid is watched."""

    has_choice = False
    log_probs = Target.log_probs
    describe = Target.describe

    def concern(self, logits: Tensor) -> str | None:
        if logits.abs().min() < _SATURATED:
            return None
        return (
            f"{self.network.name} has one output, from {logits.min():.3g} to {logits.max():.3g} on "
            "the texts tried, where its sigmoid hardly moves. If it is a score, add "
            "--head regression."
        )

    def prediction(self, item: Encoded, logits: np.ndarray) -> str:
        return self.classes[int(logits[0] > 0)]

    def index(self, name: str | int) -> int:
        if str(name).strip().casefold() not in ("0", self.classes[1]):
            raise UsageError(f"A single-logit model has one target, 0, and not '{name}'.")
        return 0
