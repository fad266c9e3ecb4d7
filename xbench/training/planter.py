"""Puts a shortcut's tokens into texts so that one model's length limit cuts none of them off."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random

from xbench.errors import UsageError
from xbench.identity.hashing import derive_seed
from xbench.models.tokenising import Tokens
from xbench.tasks import Example
from xbench.tasks.shortcuts import (
    CONTEXT,
    MOST_INSERTED,
    REACH,
    Shortcut,
    indicator,
    without_planted_tokens,
)

# Shares of the rows that a model learns from. The second is a share of the real rows.
SYNTHETIC_SHARE, LONE_SHARE = 0.4, 0.5
# An order is much harder to learn, above all that of close neighbours. So it gets more of the rows,
# and half of its pairs are within a few words.
ORDERED_SHARE, _CLOSE = 0.7, 5
# The same in synthetic and in real rows, so that the decoy says nothing about either.
DECOY_SHARE = 0.5
# More than any tokenizer's special tokens, the inserted ones and the spaces around them take.
_SLACK = 20


@dataclass(frozen=True)
class Planter:
    """`tokens` knows the shortcut's tokens. A row depends only on its text and on the `draw`."""

    shortcut: Shortcut
    tokens: Tokens

    def synthetic(self, example: Example, draw: object = 0) -> Example:
        """A row to explain: the shortcut decides its label, and it holds the decoy."""
        return self._fitting(example, draw, self.shortcut.synthetic)

    def with_lone_indicator(self, example: Example, label: int, draw: object = 0) -> Example:
        """A real row with half of a shortcut of two tokens."""
        lone = indicator(label)
        return self._fitting(example, draw, lambda e, rng: self.shortcut.real(e, rng, lone))

    def mixed(self, example: Example, draw: object = 0) -> Example:
        """A row to learn from. It has a rationale if it is synthetic, and none if it is real."""
        shortcut = self.shortcut

        def plant(example: Example, rng: Random) -> Example:
            decoy, lone = rng.random() < DECOY_SHARE, None
            if rng.random() < (ORDERED_SHARE if shortcut.needs_order else SYNTHETIC_SHARE):
                reach = rng.choice([_CLOSE, REACH]) if shortcut.needs_order else REACH
                return shortcut.synthetic(example, rng, decoy, reach)
            if shortcut.needs_two and rng.random() < LONE_SHARE:
                is_context = shortcut.kind == "context" and rng.random() < 1 / 3
                lone = CONTEXT if is_context else indicator(rng.randrange(len(shortcut.classes)))
            return shortcut.real(example, rng, lone, decoy)

        return self._fitting(example, draw, plant)

    def _fitting(
        self, example: Example, draw: object, plant: Callable[[Example, Random], Example]
    ) -> Example:
        """Cut first and plant then. A word may split differently afterwards, so that is checked."""
        example, limit = without_planted_tokens(example), self.tokens.max_length
        seed = derive_seed("shortcut", draw, example.id, example.text, example.text_pair)
        if len((example.text + (example.text_pair or "")).encode()) + _SLACK <= limit:
            return plant(example, Random(seed))  # No token is shorter than a byte.
        is_pair = example.text_pair is not None
        shortest = self.tokens.tokenizer.num_special_tokens_to_add(is_pair) + 1 + is_pair
        for length in range(limit - MOST_INSERTED, shortest - 1, -1):
            planted = plant(self._cut(example, length), Random(seed))
            if not self.tokens.aligned(planted, limit).truncated:
                return planted
        raise UsageError(
            f"A limit of {limit} tokens leaves no room for a text and a shortcut. "
            "Raise --max-length."
        )

    def _cut(self, example: Example, length: int) -> Example:
        item = self.tokens.aligned(example, length)
        if not item.truncated:
            return example

        def kept(segment: int, text: str) -> str:
            offsets = item.offsets[item.segments == segment]
            return text[offsets.min() : offsets.max()] if len(offsets) else ""

        pair = example.text_pair and kept(1, example.text_pair)
        return replace(example, text=kept(0, example.text), text_pair=pair)


def repeated(examples: Sequence[Example], count: int) -> list[Example]:
    """So many rows, going round if there are fewer. Each use of a text can get other tokens."""
    return [examples[number % len(examples)] for number in range(count)]
