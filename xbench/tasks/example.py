"""One row of a task, before any tokenizer has seen it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Span(NamedTuple):
    """A run of characters in an example, counted from 0 and without `end`, as in a slice.

    `segment` is 0 for the text and 1 for the text pair. In "not good", `Span(0, 4, 8)` is "good".
    """

    segment: int
    start: int
    end: int


@dataclass(frozen=True)
class Example:
    """One text to explain, with what is known about it. Only `id` and `text` are required.

    For example: `Example("7", "not good", label="negative", rationale=(Span(0, 0, 8),))`.
    """

    # Unique within a task. Results are stored under it.
    id: str
    text: str
    # A second text, such as a hypothesis or the context of a question.
    text_pair: str | None = None
    # A case-folded class name, or a class index in digits; None when unlabelled. Several
    # classes stand between bars, as in "anger | joy". For a regression it is the number.
    label: str | None = None
    # The passages that justify the label: None if not annotated, and () if nothing was marked.
    rationale: tuple[Span, ...] | None = None
    # Examples that share a source, such as a premise, are resampled together.
    group: str | None = None
    # For messages, such as "row 7 of reviews.csv".
    origin: str = field(default="", compare=False)
    # For a next-token contrast: the word that should follow the text, and one that should not.
    target: str | None = None
    foil: str | None = None
    # For a question, whose context is the text pair: every accepted answer.
    answers: tuple[str, ...] = ()
    # For a token classifier: the words whose first tag is explained.
    entity: Span | None = None
    # For a generated answer, the text is the question and its pair the context. These are the
    # context's passages, or () if it came in one piece. They are None for any other example.
    passages: tuple[Span, ...] | None = None
    # The answer to explain, if the model is not to write its own.
    response: str | None = None
