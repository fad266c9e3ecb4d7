"""Matching a task's labels to a model's outputs, by name and never by a guess at their order."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xbench.errors import UsageError, unknown
from xbench.tasks.example import Example
from xbench.tasks.labels import NO_LABEL

_PLACEHOLDER = re.compile(r"label_\d+")


@dataclass(frozen=True)
class ClassNames:
    """Class names in the model's order. A single logit separates two: below zero, and above."""

    names: tuple[str, ...]

    @classmethod
    def of(
        cls,
        config: Any,
        labels: Sequence[str] | None,
        aliases: Mapping[str, str] | None = None,
        fewest: int = 2,
    ) -> ClassNames:
        """From `--labels` if given, otherwise from the checkpoint."""
        count = max(config.num_labels, fewest)
        if labels is None:
            declared = {} if config.num_labels < count else config.id2label
            labels = [str(declared.get(index, f"LABEL_{index}")) for index in range(count)]
        names = [name.strip().casefold() for name in labels]
        names = [(aliases or {}).get(name, name) for name in names]
        if len(names) != count or len(set(names)) != count:
            raise UsageError(
                f"The model has {count} classes, so it needs {count} different names, not "
                f"{', '.join(labels)}. Give them in the model's order with --labels."
            )
        return cls(tuple(names))

    def index(self, label: str) -> int | None:
        """A name's index; digits that are no name are an index themselves."""
        if label in self.names:
            return self.names.index(label)
        # Against names such as 1 to 5, a stray 0 is a mistake and not the first class.
        indexable = label.isdecimal() and not any(name.isdecimal() for name in self.names)
        return int(label) if indexable and int(label) < len(self.names) else None

    def gold(self, example: Example) -> int | None:
        if example.label is None or example.label in NO_LABEL - set(self.names):
            return None
        return self.index_in(example, example.label)

    def index_in(self, example: Example, label: str) -> int:
        """The index of one of an example's labels."""
        if (index := self.index(label)) is not None:
            return index
        where = example.origin or f"example {example.id}"
        if all(_PLACEHOLDER.fullmatch(name) for name in self.names):
            raise UsageError(
                f"The model does not name its {len(self.names)} classes, so the label "
                f"'{label}' ({where}) cannot be matched. Give the names in the model's "
                "order, as in --labels negative,positive"
            )
        raise UsageError(
            f"The label '{label}' ({where}) is not one of the model's classes: "
            f"{', '.join(self.names)}. Correct the label, or rename the classes with --labels."
        )

    def target(self, name: str | int) -> int:
        """The output that `--target` names."""
        label = str(name).strip().casefold()
        by_position = isinstance(name, int) and 0 <= name < len(self.names)
        index = int(name) if by_position else self.index(label)
        if index is None:
            choices = f"Give one of {', '.join(self.names)}, or 0 to {len(self.names) - 1}."
            raise unknown("target", str(name), self.names, choices)
        return index
