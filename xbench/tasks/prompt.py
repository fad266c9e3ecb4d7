"""How a task is put to a language model: to pick a class, or to answer from a context."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from xbench.settings import Settings
from xbench.tasks.table import label_name

Label = Annotated[str, BeforeValidator(label_name)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

SLOTS = ("{text}", "{text_pair}")
_SLOT = re.compile("|".join(map(re.escape, SLOTS)))


class Demonstration(Settings):
    """A solved example that the model is shown before the question."""

    text: str
    text_pair: str | None = None
    label: Label

    @property
    def texts(self) -> list[str]:
        return [text for text in (self.text, self.text_pair) if text is not None]


class Prompt(Settings):
    """The `prompt` of a task's definition. `template` holds `{text}` and perhaps `{text_pair}`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    instruction: str = ""
    template: str
    # How each answer starts, such as "Sentiment:". In a chat, the model's own turn starts with it.
    cue: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    # What the model should answer for each class. Their order is that of the model's outputs.
    label_words: dict[Label, Word] = Field(min_length=2)
    demonstrations: tuple[Demonstration, ...] = ()
    # Use the model's chat template, where it has one.
    chat: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.slots not in (SLOTS[:1], SLOTS):
            raise ValueError("The template needs {text} once, and for pairs {text_pair} after it.")
        for number, shown in enumerate(self.demonstrations, start=1):
            if shown.label not in self.label_words:
                raise ValueError(
                    f"The class '{shown.label}' has no entry in 'label_words'. Add it."
                )
            if len(shown.texts) != len(self.slots):
                raise ValueError(
                    f"Demonstration {number} needs a text for each of {', '.join(self.slots)}."
                )
        return self

    @property
    def slots(self) -> tuple[str, ...]:
        return tuple(_SLOT.findall(self.template))

    def turns(self, texts: Sequence[str]) -> list[str]:
        """Questions and answers in turn, ending in the question about `texts`."""
        turns = []
        for shown in self.demonstrations:
            turns += [self._filled(shown.texts), self.label_words[shown.label]]
        first, *others = [*turns, self._filled(texts)]
        return ["\n\n".join(filter(None, [self.instruction.strip(), first])), *others]

    def _filled(self, texts: Sequence[str]) -> str:
        return _SLOT.sub(lambda slot: texts[SLOTS.index(slot[0])], self.template).rstrip(" ")


class AnswerPrompt(Settings):
    """The `prompt` of a task whose model writes an answer."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    # The user's turn. By default it is ContextCite's, or the bare context if nothing is asked.
    template: str | None = None
    system: str = ""
    # How the answer starts, such as "Answer:". It is part of the prompt, and is not explained.
    cue: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    chat: bool = True
    max_new_tokens: PositiveInt = 128
    # Whether the response ends with its first line.
    one_line: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        template = self.template_for("?")
        if template.count("{context}") != 1 or template.count("{question}") > 1:
            raise ValueError("The template needs {context} once, and {question} at most once.")
        return self

    def template_for(self, question: str) -> str:
        if self.template is not None:
            return self.template.strip()
        return "Context: {context}\n\nQuery: {question}" if question else "{context}"
