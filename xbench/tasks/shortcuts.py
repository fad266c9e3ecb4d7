"""Planted shortcuts: tokens put into real texts, which decide a label (Bastings et al. 2022)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

from xbench.errors import UsageError, unknown
from xbench.tasks.example import Example, Span
from xbench.tasks.rationales import UNSPACED
from xbench.tasks.task import Task

SHORTCUTS = ("token", "context", "pair")
# All planted tokens look alike, so that nothing but the model tells them apart.
CONTEXT, DECOY = "⟦c⟧", "⟦d⟧"
# A row gets two tokens of a shortcut and the decoy, at most.
MOST_INSERTED = 3
# The two tokens of a pair are at most so many words apart.
REACH = 30
_PLANTED = re.compile(r"⟦(?:\d+|c|d)⟧")
# A script without spaces has a gap before every character.
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


class Insertion(NamedTuple):
    """A token for one of an example's gaps between words, which are counted from 0."""

    gap: int
    token: str
    decides: bool = False


@dataclass(frozen=True)
class Shortcut:
    """A rule that gives the label. Each class has an indicator, such as ⟦0⟧ for the first.

    With `token` the indicator decides, with `context` it decides only if the context token is
    there too, and with `pair` the earlier of two indicators decides.
    """

    kind: str
    classes: tuple[str, ...]

    @property
    def tokens(self) -> list[str]:
        return [*map(indicator, range(len(self.classes))), CONTEXT, DECOY]

    @property
    def needs_two(self) -> bool:
        return self.kind != "token"

    @property
    def needs_order(self) -> bool:
        return self.kind == "pair"

    def synthetic(
        self, example: Example, rng: Random, decoy: bool = True, reach: int = REACH
    ) -> Example:
        """The example with the shortcut, its rationale, and a label drawn whatever the real one."""
        gaps, label = len(_gaps(example)), rng.randrange(len(self.classes))
        place = rng.randrange(gaps)
        inserted = [Insertion(place, indicator(label), True)]
        if self.kind == "context":
            inserted.append(Insertion(rng.randrange(gaps), CONTEXT, True))
            rng.shuffle(inserted)
        elif self.needs_order:
            near = rng.randrange(max(0, place - reach), min(gaps, place + reach + 1))
            other = rng.choice([one for one in range(len(self.classes)) if one != label])
            inserted = [
                Insertion(min(place, near), indicator(label), True),
                Insertion(max(place, near), indicator(other), True),
            ]
        return replace(_with(example, inserted, rng, decoy), label=self.classes[label])

    def real(
        self, example: Example, rng: Random, lone: str | None = None, decoy: bool = False
    ) -> Example:
        """The example under its own label, with tokens that must not decide it."""
        inserted = [Insertion(rng.randrange(len(_gaps(example))), lone)] if lone else []
        return replace(_with(example, inserted, rng, decoy), rationale=None)


@dataclass(frozen=True)
class PlantedTask(Task):
    """A task whose examples are synthetic rows. Their rationales are the tokens that decide."""

    shortcut: Shortcut = field(kw_only=True)


def indicator(label: int) -> str:
    return f"⟦{label}⟧"


def read_plant(text: object) -> tuple[str, dict[str, str]]:
    """The shortcut that `--plant` names, and any settings of its training, as in pair:epochs=8."""
    kind, _, rest = (part.strip() for part in str(text).partition(":"))
    if kind not in SHORTCUTS:
        raise unknown("shortcut", kind, SHORTCUTS)
    settings = [one.partition("=") for one in rest.split(",") if one.strip()]
    if not all(equals for _, equals, _ in settings):
        raise UsageError(f"Cannot read --plant {text}. Write it as in {kind}:epochs=8,rate=1e-4")
    return kind, {key.strip().replace("-", "_"): value.strip() for key, _, value in settings}


def planted_task_name(task: str, plant: str) -> str:
    return f"{task}+{read_plant(plant)[0]}"


def planted_model_name(model: str, plant: str, seed: int) -> str:
    kind, settings = read_plant(plant)
    changes = ",".join(f"{key}={value}" for key, value in sorted(settings.items()))
    return f"{model}+{kind}-seed{seed}" + (f":{changes}" if changes else "")


def without_planted_tokens(example: Example) -> Example:
    """A text that happens to spell a planted token would contradict its label."""
    pair = example.text_pair and _PLANTED.sub(" ", example.text_pair)
    return replace(example, text=_PLANTED.sub(" ", example.text), text_pair=pair)


def _texts(example: Example) -> list[str]:
    return [example.text, *([example.text_pair] if example.text_pair else [])]


def _gaps(example: Example) -> list[tuple[int, int]]:
    """The segment and the character of each place for a token: before a word, or at the end."""
    return [
        (segment, place)
        for segment, text in enumerate(_texts(example))
        for place in (*(word.start() for word in _WORD.finditer(text)), len(text))
    ]


def _with(example: Example, inserted: Sequence[Insertion], rng: Random, decoy: bool) -> Example:
    """Tokens for the same gap keep their order."""
    gaps, inserted = _gaps(example), list(inserted)
    if decoy:
        inserted.insert(rng.randint(0, len(inserted)), Insertion(rng.randrange(len(gaps)), DECOY))
    texts, spans, added = _texts(example), [], defaultdict[int, int](int)
    for one in sorted(inserted, key=lambda one: one.gap):
        segment, place = gaps[one.gap]
        text, place = texts[segment], place + added[segment]
        before, after = text[:place], text[place:]
        before += " " if before and not before[-1].isspace() else ""
        texts[segment] = before + one.token + (" " if after else "") + after
        added[segment] += len(texts[segment]) - len(text)
        if one.decides:
            spans.append(Span(segment, len(before), len(before) + len(one.token)))
    pair = texts[1] if example.text_pair else example.text_pair
    return replace(example, text=texts[0], text_pair=pair, rationale=tuple(spans))
