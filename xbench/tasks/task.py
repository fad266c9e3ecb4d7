"""One split of a task, with what the rest of xbench needs to know about it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.tasks.definition import Fit, Recipe
from xbench.tasks.example import Example
from xbench.tasks.prompt import Prompt

# The split of data that come in one piece, such as a single file.
WHOLE = "all"


@dataclass(frozen=True)
class Task:
    name: str
    split: str
    examples: tuple[Example, ...] = field(repr=False)
    # Names the content of the split, however it was saved and wherever it came from.
    key: str
    # Empty when the data declare no classes; labels are then as the user wrote them.
    labels: tuple[str, ...] = ()
    label_aliases: Mapping[str, str] = field(default_factory=dict, repr=False)
    model: str | None = None
    recipe: Recipe | None = None
    segment_length: int | None = None
    is_slice: bool = False
    notes: tuple[str, ...] = ()
    kind: str = "classifier"
    prompt: Prompt | None = field(default=None, repr=False)
    # For a task named group/subset: how many subsets its group has.
    subsets: int | None = None
    files: tuple[Path, ...] = ()
    # The splits to fit on, and how to get them. They are read only when something is fitted.
    fit: Fit | None = field(default=None, repr=False)
    load_split: Callable[[str], Task] | None = field(default=None, repr=False, compare=False)

    def sample(self, limit: int | None) -> tuple[Example, ...]:
        """Up to `limit` examples in a fixed random order: a larger sample extends a smaller."""
        if limit is not None and limit < 1:
            raise UsageError(f"--limit must be at least 1, not {limit}.")
        return tuple(sorted(self.examples, key=lambda e: shuffle_key("sample", e.id))[:limit])


def shuffle_key(purpose: str, name: str) -> bytes:
    """A sort key that shuffles alike on every machine, and independently for each purpose."""
    return hashlib.sha256(f"{purpose}:{name}".encode()).digest()


def examples_key(examples: Iterable[Example]) -> str:
    """The content key of these examples in this order."""

    def content(e: Example) -> tuple[object, ...]:
        of_other_kinds = (e.target, e.foil, e.answers) if e.target or e.answers else ()
        return e.id, e.text, e.text_pair, e.label, e.rationale, *of_other_kinds

    return content_key([*map(content, examples)])


def check_unique_ids(examples: Iterable[Example]) -> None:
    """Results are stored by id, so two examples with one id would overwrite each other."""
    origins: dict[str, str] = {}
    for example in examples:
        if example.id in origins:
            raise UsageError(
                f"The id '{example.id}' is used twice, in {origins[example.id]} and "
                f"{example.origin}. Give each row its own id, or leave the ids out."
            )
        origins[example.id] = example.origin


def task_from_examples(name: str, examples: Iterable[Example]) -> Task:
    """A task of exactly these examples, whose texts are left as they are."""
    examples = tuple(examples)
    if not examples:
        raise UsageError(f"{name} holds no examples. Add at least one text.")
    check_unique_ids(examples)
    return Task(name, WHOLE, examples, examples_key(examples))
