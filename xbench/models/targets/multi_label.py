"""A classifier that can give a text several labels, asked why it gives one of them."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from xbench.models.targets.classifier import Classifier
from xbench.tasks import Example
from xbench.tasks.labels import NO_LABEL, split_labels


class MultiLabel(Classifier):
    """Each label has a sigmoid of its own. The top label is the prediction, and what is explained.

    The model is right if that label is one of the example's.
    """

    kind = "multi-label"
    problem_type = "multi_label_classification"
    fewest_classes = 1

    def log_probs(self, logits: Tensor) -> Tensor:
        return functional.logsigmoid(logits)

    def golds(self, example: Example) -> list[int]:
        labels = split_labels(example.label or "", self.classes)
        given = set(labels) - (NO_LABEL - set(self.classes))
        return sorted({self.names.index_in(example, label) for label in sorted(given)})

    def gold(self, example: Example) -> int | None:
        return min(self.golds(example), default=None)

    def nearest_gold(self, example: Example, predicted: int) -> int | None:
        return predicted if predicted in self.golds(example) else self.gold(example)

    def label(self, example: Example) -> str | None:
        return " | ".join(self.classes[gold] for gold in self.golds(example)) or None

    def doubt(self, right: Sequence[bool]) -> str | None:
        return super().doubt(right) if len(self.classes) > 1 else None
