"""A head that gives a number, asked why it gives that one."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from torch import Tensor

from xbench.errors import UsageError
from xbench.models.batch import Encoded
from xbench.models.targets.base import Target
from xbench.tasks import Example
from xbench.tasks.labels import NO_LABEL


class Regression(Target):
    """The raw output is explained and watched. Of several outputs, runs take the first."""

    kind = "regression"
    architectures = ("SequenceClassification",)
    problem_type = "regression"
    has_probabilities = False
    measures_distance = True
    watched_name = "closeness to the intact output"

    def log_probs(self, logits: Tensor) -> Tensor:
        raise UsageError(f"{self.network.name} is a regression, which has no probabilities.")

    def watched(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def concern(self, logits: Tensor) -> str | None:
        if self.n_outputs == 1:
            return None
        return (
            f"{self.network.name} has {self.n_outputs} outputs. The first is explained, unless "
            "`xbench explain --target` names another."
        )

    def with_labels(self, labels: Sequence[str] | None, aliases: Mapping[str, str]) -> Self:
        if labels is not None:
            raise UsageError(
                f"--labels names classes, and {self.network.name} is a regression. If its output "
                "is a logit, add --head classifier."
            )
        return self

    def gold(self, example: Example) -> int | None:
        return None if gold_number(example) is None else 0

    def index(self, name: str | int) -> int:
        named = {own.casefold(): at for at, own in self.network.module.config.id2label.items()}
        name = named.get(str(name).strip().casefold(), name)
        if str(name).strip() not in map(str, range(self.n_outputs)):
            raise UsageError(f"The target must be from 0 to {self.n_outputs - 1}, not '{name}'.")
        return int(name)

    def describe(self, item: Encoded) -> str:
        return "the output" if self.n_outputs == 1 else f"output {item.target}"

    def headline(self, item: Encoded, logits: np.ndarray) -> str:
        return f"value {logits[item.target]:.3f}"


def gold_number(example: Example) -> float | None:
    if example.label is None or example.label in NO_LABEL:
        return None
    where = example.origin or f"example {example.id}"
    if re.fullmatch(r"[-+\u2212]?[1-9]\d{0,2},\d{3}", example.label):
        raise UsageError(
            f"The comma in the label '{example.label}' ({where}) may be a decimal mark or separate "
            "thousands. Write a point for the one, and nothing for the other."
        )
    try:
        number = float(example.label.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(
            f"The label '{example.label}' ({where}) is not a "
            "number, as a regression needs. Correct it, or add --head classifier."
        )
    return number
