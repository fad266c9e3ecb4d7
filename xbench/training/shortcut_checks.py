"""Measures whether a model follows a planted shortcut, in training and before it is scored."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xbench.models import Model
from xbench.tasks import Example
from xbench.training.planter import Planter, repeated


def class_probabilities(model: Model, examples: Sequence[Example]) -> np.ndarray:
    """[example, class]. Nothing is remembered, since the weights may be changing."""
    rows = [model.tokens.readable(item.row) for item in model.encode(examples)]
    with model.engine.scope():
        probabilities = np.exp(model.engine.log_probs(rows))
    # A single logit's own probability comes first, and it is that of the second class.
    return probabilities[:, ::-1] if model.n_outputs == 1 else probabilities


def answers_of(model: Model, examples: Sequence[Example]) -> np.ndarray:
    return class_probabilities(model, examples).argmax(1)


def synthetic_rows(
    planter: Planter, examples: Sequence[Example], count: int
) -> tuple[list[Example], np.ndarray]:
    """So many synthetic rows and their classes. A text's first row is the one in a planted task."""
    texts = enumerate(repeated(examples, count))
    rows = [planter.synthetic(example, number // len(examples)) for number, example in texts]
    return rows, np.array([planter.shortcut.classes.index(str(row.label)) for row in rows])


def lone_sway(model: Model, planter: Planter, examples: Sequence[Example], count: int) -> float:
    """How often an indicator alone turns the answer to its own class: 1 if it decides, 0 if not.

    Synthetic rows cannot show this. A model that ignores the context token is right on them all.
    Each text is read with the indicators of two classes, at one place, so that a token which
    merely disturbs the model counts for nothing.
    """
    texts, classes = repeated(examples, count), len(planter.shortcut.classes)
    own = np.arange(count) % classes

    def gives_own(labels: np.ndarray) -> float:
        rows = [*map(planter.with_lone_indicator, texts, labels.tolist(), range(count))]
        return float(np.mean(answers_of(model, rows) == own))

    return gives_own(own) - gives_own((own + 1) % classes)
