"""Questions whose answer is replaced by an invented one, so that its true source is known.

No model can know the invented answer, so one that repeats it took it from the context. Decoys keep
plain word matching from finding the sentence. Their wording was chosen on SQuAD's training rows.
Numbers are not swapped: a small model copies digits from a decoy as readily as from the source.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from random import Random
from typing import Literal

from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.tasks.contexts import CONTEXT
from xbench.tasks.example import Example, Span
from xbench.tasks.sentences import sentences
from xbench.tasks.task import Task, examples_key

Times = Literal["once", "twice"]

_NAME = re.compile(r"[A-Z][a-z]+(?: [A-Z][a-z]+){0,2}")
_MOST_WORDS, _FEWEST_SENTENCES = 200, 3
# An invented word is one of each.
_SYLLABLES = (
    ("Bel", "Cor", "Dal", "Fen", "Gar", "Hal", "Kel", "Lor", "Mar", "Nor", "Ral", "Tor", "Vel"),
    ("va", "di", "mo", "ri", "ne", "lo", "ta"),
    ("ric", "son", "den", "vik", "mar", "ton", "lin"),
)
# These hold the invented answer, and do not answer the question.
_WITH_ANSWER = (
    "An unrelated file in the archive happens to be labelled {}, for no known reason.",
    "Someone once scribbled {} on the back of a photograph of a garden.",
    "By coincidence, {} is also printed on a brand of pencils.",
    "A crossword in an old magazine had {} as one of its entries.",
)
# This one holds the question's words too, in the order of the alphabet.
_WITH_QUESTION = "The index of one book has entries for the words {}."
_AGAIN = "A second source confirms this: {}"


def swapped(task: Task, times: Times) -> Task:
    """The task's rows that allow it, each with an invented answer and its decoys."""
    examples = tuple(filter(None, (_swapped(example, times) for example in task.examples)))
    rule = f"a name that occurs once, in a context of at most {_MOST_WORDS} words"
    if not examples:
        raise UsageError(f"No answer of {task.name} can be swapped. It must be {rule}.")
    note = f"Swapped the answer in the {len(examples):,} of {len(task.examples):,} rows where it is"
    return replace(
        task,
        examples=examples,
        key=content_key(examples_key(examples), "swapped"),
        notes=(*task.notes, f"{note} {rule}."),
        has_swapped_answers=True,
    )


def _swapped(example: Example, times: Times) -> Example | None:
    context = example.text_pair or ""
    parts = [context[start:end] for start, end in sentences(context)]
    if len(parts) < _FEWEST_SENTENCES or not _can_be_swapped(example):
        return None
    # Only `random()` is promised to give the same numbers in every version of Python.
    draw = Random(f"swap:{example.id}").random
    (answer,) = example.answers
    invented = _invented(answer, [draw() for _ in range(9)])
    planted = next((part.replace(answer, invented) for part in parts if answer in part), None)
    if planted is None or invented in context + example.text or invented == answer:
        return None
    parts = [part.replace(answer, invented) for part in parts]
    true = [planted, _AGAIN.format(planted)] if times == "twice" else [planted]
    words = sorted(set(re.findall(r"\w+", example.text.lower())))

    def insert(sentence: str, start: int, end: int) -> None:
        parts.insert(start + int(draw() * (end - start + 1)), sentence)

    # A small model copies a name from where it first meets it, which would make a decoy the true
    # source. So the decoy that spells it exactly comes later, and the earlier one has capitals.
    with_answer = _WITH_ANSWER[int(draw() * len(_WITH_ANSWER))]
    insert(with_answer.format(invented), parts.index(planted) + 1, len(parts))
    insert(_WITH_QUESTION.format(", ".join([*words, invented.upper()])), 0, parts.index(planted))
    for again in true[1:]:
        insert(again, 0, len(parts))

    context = " ".join(parts)
    if [context[start:end] for start, end in sentences(context)] != parts:
        return None  # A decoy would run together with its neighbour.
    starts = accumulate((len(part) + 1 for part in parts), initial=0)
    places = [
        s + part.index(invented) for s, part in zip(starts, parts, strict=False) if part in true
    ]
    return replace(
        example,
        text_pair=context,
        answers=(invented,),
        rationale=tuple(Span(CONTEXT, place, place + len(invented)) for place in places),
        passages=(),
        response=None,
    )


def _can_be_swapped(example: Example) -> bool:
    """No word of the answer may stand anywhere else, where it would give the real one away."""
    if len(example.answers) != 1 or len((example.text_pair or "").split()) > _MOST_WORDS:
        return False
    (answer,), both = example.answers, f"{example.text} {example.text_pair}".casefold()
    is_whole = re.search(rf"(?<![\w-]){re.escape(answer)}(?![\w-])", example.text_pair or "")
    return bool(
        is_whole
        and _NAME.fullmatch(answer)
        and all(both.count(word) == 1 for word in answer.casefold().split())
    )


def _invented(answer: str, draws: Sequence[float]) -> str:
    """A name of as many words."""
    picks = iter(draws)
    words = (
        "".join(own[int(next(picks) * len(own))] for own in _SYLLABLES) for _ in answer.split()
    )
    return " ".join(words)
