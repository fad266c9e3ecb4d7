"""A token classifier, asked why it gives one word its tag."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from xbench.errors import UsageError
from xbench.models.batch import Batch, Encoded
from xbench.models.network import at_least_float32
from xbench.models.targets.base import Predicted, Query, Read
from xbench.models.targets.classifier import Classifier
from xbench.models.targets.per_token import PerTokenHead
from xbench.models.tokenising import Tokens
from xbench.tasks.entities import entities
from xbench.tasks.example import Example, Span


class EntityTokens(Tokens):
    """A row is focused on its example's entity, unless it has none or that was cut off."""

    def _encode(self, example: Example) -> Encoded:
        item = self.aligned(example, self.max_length)
        return _focused_on(item, example.entity) if example.entity else item


class TaggedWord(PerTokenHead, Classifier):
    """A row's focus is an entity's first and last token. The logits are those at the first.

    In a text that names no entity, the one that the model is surest of is explained.
    """

    kind = "token"
    architectures = ("ForTokenClassification",)
    auto_class = transformers.AutoModelForTokenClassification
    adapter_task = "TOKEN_CLS"
    tokens_class = EntityTokens
    readout = "focus"
    focus_is_chosen = True
    gold_name = "tags"
    unusable = "text has no token, or whose entity is cut off"

    def every_logit(self, batch: Batch, embeds: Tensor | None = None) -> Tensor:
        """[example, token, tag]."""
        return at_least_float32(self.run(batch, embeds).logits)

    def logits(self, batch: Batch, embeds: Tensor | None = None) -> Tensor:
        return self.every_logit(batch, embeds)[range(len(batch)), batch.focus[:, 0]]

    def readout_weights(self, batch: Batch) -> Tensor:
        return functional.one_hot(batch.focus[:, 0], batch.input_ids.shape[1]).float()

    def for_trial(self, item: Encoded) -> Encoded:
        return item if item.row.focus else item.focused([int(item.eligible.argmax())] * 2)

    def predict(self, inputs: Sequence[Encoded], read: Read) -> list[Predicted]:
        if any(item.example.entity and not item.row.focus for item in inputs):
            raise UsageError(
                f"That word is not among the {self.network.tokens.max_length} tokens that the "
                "model reads. Choose another --position, or shorten the text."
            )
        found = iter(read([item.row for item in inputs if not item.row.focus], self.every_logit))
        focused = [item if item.row.focus else self._surest(item, next(found)) for item in inputs]
        return super().predict(focused, read)

    def _surest(self, item: Encoded, logits: np.ndarray) -> Encoded:
        """Focused on the entity whose first word is least likely to be outside any."""
        words = [_focused_on(item, word).row.focus for word in _words(item.example.text)]
        if not (words := [word for word in words if word]):
            return self.for_trial(item)
        chances = torch.from_numpy(logits[[first for first, _ in words]]).double().log_softmax(1)
        tags = [self.classes[index] for index in chances.argmax(1)]
        outside = chances[:, self.classes.index("o")] if "o" in self.classes else -chances.amax(1)
        candidates = entities(tags) or [(index, index) for index in range(len(words))]
        first, last = min(candidates, key=lambda entity: outside[entity[0]])
        return item.focused((words[first][0], words[last][1]))

    def example_of(self, query: Query) -> tuple[Example, int | None]:
        example, index = super().example_of(replace(query, position=None))
        words, position = _words(example.text), query.position
        if not isinstance(position, int | np.integer) or not 0 <= position < len(words):
            raise UsageError(
                f"{self.network.name} is a token classifier, which tags each word. Name the word "
                f"to explain with --position, from 0 to {len(words) - 1}."
            )
        return replace(example, entity=words[position]), index

    def describe(self, item: Encoded) -> str:
        """The tag as the model spells it, such as B-LOC."""
        own = str(self.network.module.config.id2label[item.target])
        return own if own.casefold() == self.classes[item.target] else self.classes[item.target]


def _words(text: str) -> list[Span]:
    """Words between spaces, without the punctuation around them."""
    found = re.finditer(r"\S+", text)
    inner = (_LETTERS.search(text, *word.span()) or word for word in found)
    return [Span(0, *word.span()) for word in inner]


_LETTERS = re.compile(r"\w(?:\S*\w)?")


def _focused_on(item: Encoded, entity: Span) -> Encoded:
    (positions,) = np.nonzero(item.overlapping([entity]))
    return item.focused(positions[[0, -1]].tolist() if len(positions) else ())
