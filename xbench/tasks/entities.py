"""From sentences with a tag for each word to examples, one for each entity."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xbench.errors import UsageError
from xbench.tasks.example import Example, Span
from xbench.tasks.labels import UNLABELLED, LabelScheme, list_in
from xbench.tasks.table import RawTable, cell_text, fold, is_blank, shorten, tidy_text

WORDS, TAGS = "tokens", ("ner_tags", "tags")


def names_tagged_words(header: Iterable[str]) -> bool:
    """Whether a header has a column of words and one of tags."""
    names = set(map(fold, header))
    return WORDS in names and not names.isdisjoint(map(fold, TAGS))


def tagged_columns(table: RawTable) -> tuple[str, str] | None:
    """The columns of words and of tags, if the table has both and no label for whole texts."""
    named = {fold(column): column for column in table.header}
    if "label" in named or not names_tagged_words(named):
        return None
    found = named[WORDS], next(named[fold(name)] for name in TAGS if fold(name) in named)
    # Beside a text, such columns may well be a count of its tokens and its topics.
    pairs = ([list_in(cells.get(column)) for column in found] for _, cells in table.rows)
    is_paired = any(words and tags and len(words) == len(tags) for words, tags in pairs)
    return found if is_paired or "text" not in named else None


def entity_examples(
    origin: str, sentence: str, text: Any, words: Any, tags: Any, classes: LabelScheme
) -> Iterator[Example]:
    """`sentence` is the row's id. Without a text, the words are joined by spaces."""
    words, tags = list_in(words), list_in(tags)
    if words is None or tags is None:
        raise UsageError(
            f"The {'words' if words is None else 'tags'} in {origin} are not a list. Write words "
            'as in ["to", "Rome"], and tags as in ["O", "B-LOC"].'
        )
    if len(words) != len(tags):
        raise UsageError(
            f"The words and tags in {origin} must be two lists of one length, and have "
            f"{len(words)} and {len(tags)} items. Give each word one tag."
        )
    words = [tidy_text(cell_text(word, "word", origin)) for word in words]
    text = " ".join(words) if is_blank(text) else tidy_text(cell_text(text, "text", origin))
    names = [classes.of_cell(tag, origin) or "o" for tag in tags]
    names = ["o" if name == UNLABELLED else name for name in names]
    if any(name.lstrip("-").isdecimal() for name in names):
        raise UsageError(
            f"The tags in {origin} are numbers, which do not say where an entity starts. Write "
            "them as in B-LOC, or list their names under 'labels' in a task's YAML file."
        )
    starts = _starts(text, words, origin)
    for first, last in entities(names):
        entity = Span(0, starts[first], starts[last] + len(words[last]))
        identifier = f"{sentence}:{first}"
        yield Example(identifier, text, None, names[first], None, sentence, origin, entity=entity)


def entities(tags: Sequence[str]) -> list[tuple[int, int]]:
    """The first and last word of each entity, from case-folded IOB, BIOES or BILOU tags."""
    found: list[tuple[int, int]] = []
    for index, tag in enumerate(tags):
        before = tags[index - 1] if index else "o"
        # Where there is only one kind of entity, the tags may be a bare B and I.
        if tag[:2] in ("i-", "e-", "l-", "i") and before != "o" and before[2:] == tag[2:]:
            found[-1] = found[-1][0], index
        elif tag != "o":
            found.append((index, index))
    return found


def _starts(text: str, words: Sequence[str], origin: str) -> list[int]:
    starts, end = [], 0
    for word in words:
        if (start := text.find(word, end)) < 0:
            raise UsageError(
                f"The word '{shorten(word)}' in {origin} is not in its text. Correct the row, or "
                "remove the text column to have the words joined by spaces."
            )
        starts.append(start)
        end = start + len(word)
    return starts
