"""One line of another tool's attributions, checked against the input that it explains."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from xbench.errors import UsageError
from xbench.models import Encoded
from xbench.models.targets.base import Target
from xbench.tasks import Span, label_name, tidy_id, tidy_text

# Larger values would overflow when summed. The comparison also fails for NaN.
_LARGEST = 1e300


def wording(*texts: Any) -> tuple[str, ...]:
    """Texts without the differences of spacing and of accents that tools introduce."""
    return tuple(" ".join(tidy_text(str(text or "")).split()) for text in texts)


def _letters(text: str) -> str:
    return "".join(unicodedata.normalize("NFD", text.casefold()).split())


@dataclass(frozen=True)
class AttributionRecord:
    origin: str
    fields: Mapping[str, Any]

    def error(self, problem: str) -> UsageError:
        return UsageError(f"The record in {self.origin} {problem}")

    @property
    def example_id(self) -> str | None:
        given = self.fields.get("example_id")
        return None if given is None else tidy_id(given)

    def numbers(self, name: str, item: Encoded) -> np.ndarray:
        """The field's values, one per token. Each token of a word gets the word's value."""
        values = self.fields.get(name)
        if not isinstance(values, list):
            raise self.error(f"needs `{name}`, as a list of numbers.")
        for position, value in enumerate(values, start=1):
            if not isinstance(value, int | float) or not abs(value) < _LARGEST:
                raise self.error(
                    f"has {value!r} at place {position} of `{name}`. Give a finite number."
                )
        words = self.fields.get("words")
        if words is None:
            if len(values) != len(item):
                raise self.error(
                    f"has {len(values)} values in `{name}`, but the model reads {len(item)} "
                    "tokens, special ones included. Give one per token (`xbench export inputs` "
                    "lists them), or one per word together with `words`."
                )
            return np.array(values, dtype=np.float64)
        spans = self._word_spans(words, item)
        if len(values) != len(spans):
            raise self.error(f"has {len(values)} values in `{name}` for {len(spans)} `words`.")
        overlap = np.array([item.overlapping([span]) for span in spans])  # [word, token]
        return np.array(values, dtype=np.float64) @ overlap / np.maximum(1, overlap.sum(0))

    def _word_spans(self, words: Any, item: Encoded) -> list[Span]:
        """Words must spell the text in order. Case and whitespace are free."""
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise self.error("needs `words` as a list of strings.")
        texts = item.example.text, item.example.text_pair or ""
        letters = [
            (letter, segment, position)
            for segment, text in enumerate(texts)
            for position, character in enumerate(text)
            for letter in _letters(character)
        ]
        spans, at = [], 0
        for word in words:
            spelling = _letters(word)
            own, at = letters[at : at + len(spelling)], at + len(spelling)
            if not spelling or "".join(letter for letter, _, _ in own) != spelling:
                raise self.error(
                    f"has the word {word!r}, which is not next in the text. `words` must spell "
                    "the whole text in order, without special tokens."
                )
            spans.append(Span(own[0][1], own[0][2], own[-1][2] + 1))
        # Only what truncation cut off may be left out.
        if item.overlapping(
            [Span(part, place, place + 1) for _, part, place in letters[at:]]
        ).any():
            raise self.error("has `words` that stop before the text does. Give every word.")
        return spans

    def target(self, target: Target) -> int | None:
        """The output that it explains, if it names one."""
        given = self.fields.get("target")
        if given is None or target.words_in(self.fields).get("target"):
            return None
        try:
            return target.index(given if type(given) is int else label_name(given))
        except UsageError as error:
            raise self.error(f"has a wrong `target`. {error}") from error

    def words(self, target: Target) -> dict[str, Any]:
        """What it gives in words of that which is explained, such as a next word and its foil."""
        words = {name: w and tidy_text(w) for name, w in target.words_in(self.fields).items()}
        if words.get("foil") and not words.get("target"):
            raise self.error("has a `foil`, so it needs the next word as `target`.")
        return words

    def check_focus(self, target: Target, item: Encoded) -> None:
        """Refuse a line that shows that it explains other words, or another span."""
        for name, word in self.words(target).items():
            if word not in (None, getattr(item.example, name)):
                raise self.error(f"has another `{name}` than example {item.example.id}.")
        focus, own = self.fields.get("focus"), list(item.row.focus)
        if focus not in (None, own):
            raise self.error(f"has the `focus` {focus}, but {own} is explained. Check --model.")

    def scores(self, item: Encoded) -> np.ndarray:
        """Refused if the line shows that it was made for another input."""
        ids, text = self.fields.get("input_ids"), self.fields.get("text")
        if ids is not None and ids != item.row.ids.tolist():
            raise self.error(
                "has other `input_ids` than the model reads. Check --model and --max-length."
            )
        own = wording(item.example.text, item.example.text_pair)
        if (
            isinstance(text, str)
            and wording(text, self.fields.get("text_pair", item.example.text_pair)) != own
        ):
            raise self.error(
                f"has another text than example {item.example.id}. Check --task and --split."
            )
        return self.numbers("scores", item)
