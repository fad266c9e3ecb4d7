"""The data on which an explainer is fitted, kept apart from the data on which it is judged."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from xbench.errors import UsageError, counted
from xbench.tasks.example import Example
from xbench.tasks.sources.remote import Unavailable
from xbench.tasks.task import Task, shuffle_key

SET_ASIDE_SHARE = 0.5
# For data without a definition, which tend to be small and so need a larger share.
SELECTION_SHARE = 0.2
MIN_TRAIN, MIN_SELECTION = 8, 2

Examples = tuple[Example, ...]
Normalise = Callable[[str], str]


@dataclass(frozen=True)
class FitData:
    """Examples to train an explainer on, and others on which to choose its best state."""

    train: Examples
    selection: Examples
    # The task itself, or what is left of it when a share had to be set aside.
    evaluated: Task
    description: str
    files: tuple[Path, ...]  # The local files that they come from.


def fitting_data(task: Task, fit_task: Task | None = None) -> FitData:
    """Choose the examples on which an explainer is fitted, apart from those that judge it.

    Args:
        task: The task to be evaluated. If there are no other data, half of it is set aside.
        fit_task: Another task to take the examples from.

    Returns:
        Training and selection examples in a fixed shuffled order, which share no id or text
        with each other or with the `evaluated` task that is returned beside them.
    """
    # Several steps compare the same texts. The cache lasts only as long as this call.
    normalise = cache(_normalised)
    donor = fit_task or task
    pool = _load(donor, donor.fit.train) if donor.fit else donor
    evaluated, examples, source = task, pool.examples, _describe(pool)
    if pool.key == task.key:
        examples, rest = _divide(task.examples, SET_ASIDE_SHARE, "set aside", normalise)
        source = f"the {SET_ASIDE_SHARE:.0%} of {source} set aside for fitting"
        note = f"Set aside {len(examples):,} of {len(task.examples):,} examples for fitting."
        evaluated = replace(task, examples=rest, notes=(*task.notes, note))
    train = _apart(examples, evaluated.examples, pool.split, normalise)
    repeats = len(examples) - len(train)

    other = _selection_split(donor, evaluated, normalise)
    if other is None:
        share = donor.fit.selection_share if donor.fit else SELECTION_SHARE
        selection, train = _divide(train, share, "selection", normalise)
        selection_source = "held out from the same"
    else:
        selection = _apart(other.examples, evaluated.examples + train, other.split, normalise)
        repeats += len(other.examples) - len(selection)
        selection_source = f"from {_describe(other)}"

    description = (
        f"{counted(len(train), 'training example')} from {source}, "
        f"and {len(selection):,} for selection {selection_source}"
    )
    if repeats:
        description += f" ({counted(repeats, 'repeated text')} left out)"
    if len(train) < MIN_TRAIN or len(selection) < MIN_SELECTION or not evaluated.examples:
        raise UsageError(
            f"Too little data to fit an explainer: {description}. It needs at least {MIN_TRAIN} "
            f"and {MIN_SELECTION}, apart from the evaluated texts. Name other data with --fit-task."
        )
    return FitData(_shuffled(train), _shuffled(selection), evaluated, description, donor.files)


def _load(task: Task, split: str) -> Task:
    if split == task.split or task.load_split is None:
        return task
    try:
        return task.load_split(split)
    except Unavailable as error:
        raise UsageError(f"{error} Or fit on other data with --fit-task.") from error


def _selection_split(donor: Task, evaluated: Task, normalise: Normalise) -> Task | None:
    """The split named for selection, unless it is being evaluated, under whichever name."""
    if donor.fit is None or donor.fit.selection in (None, donor.fit.train):
        return None
    split = _load(donor, str(donor.fit.selection))
    free = _apart(split.examples, evaluated.examples, split.split, normalise)
    return split if 2 * len(free) > len(split.examples) else None


def _describe(task: Task) -> str:
    return f"{task.name} ({task.split}{', a slice' if task.is_slice else ''})"


def _normalised(text: str) -> str:
    """Letters and digits only, since corpora tokenise and capitalise one sentence differently."""
    folded = unicodedata.normalize("NFKD", text).casefold()
    # The treebank spells its brackets -LRB- and -RRB-.
    return re.sub(r"-[lr]rb-|[^\w-]+|-", "", folded) or folded.strip()


def _apart(
    examples: Sequence[Example], others: Sequence[Example], split: str, normalise: Normalise
) -> Examples:
    """The examples that repeat none of `others`, with their split's name before their ids.

    Splits number their rows separately, so a bare id would name two different texts.
    """

    def content(example: Example) -> tuple[str, str | None]:
        return normalise(example.text), example.text_pair and normalise(example.text_pair)

    texts, ids = {content(e) for e in others}, {e.id for e in others}
    renamed = (replace(e, id=f"{split}/{e.id}") for e in examples if content(e) not in texts)
    return tuple(example for example in renamed if example.id not in ids)


def _divide(
    examples: Sequence[Example], share: float, purpose: str, normalise: Normalise
) -> tuple[Examples, Examples]:
    """A seeded share of the examples, and the rest. Equal texts and contexts stay together."""
    texts = [normalise(e.text if e.passages is None else e.text_pair or "") for e in examples]
    distinct = sorted(set(texts), key=lambda text: shuffle_key(purpose, text))
    chosen = set(distinct[: round(share * len(distinct))])
    return (
        tuple(e for e, text in zip(examples, texts, strict=True) if text in chosen),
        tuple(e for e, text in zip(examples, texts, strict=True) if text not in chosen),
    )


def _shuffled(examples: Examples) -> Examples:
    return tuple(sorted(examples, key=lambda example: shuffle_key("fit", example.id)))


def long_first(examples: Iterable[Example], min_words: int) -> tuple[Example, ...]:
    """Texts of `min_words` come first: most of SST-2's training rows are short phrases."""

    def is_short(example: Example) -> bool:
        return len(f"{example.text} {example.text_pair or ''}".split()) < min_words

    return tuple(sorted(examples, key=is_short))
