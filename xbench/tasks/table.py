"""The table of named cells that every reader returns, and helpers for single cells."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from xbench.errors import UsageError

MAX_ROWS = 1_000_000
MAX_TEXT_CHARACTERS = 1_000_000
# Columns that have no role of their own, and are used if they hold lists.
LIST_COLUMNS = ("labels", "tokens", "ner_tags", "tags")
_ONLY_WITH_CONTEXT = ("context", "question", "response")

# Where a row is, such as "line 3 of reviews.jsonl", and its cells by column.
RawRow = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Columns:
    """The names of a table's columns, by the role that each plays.

    None looks for the role's own name, and "" ignores that column. Case, spaces, hyphens and
    underscores do not matter. For example: `Columns(text="Review", label="Stars", id="")`.
    """

    text: str | None = None
    text_pair: str | None = None
    label: str | None = None
    id: str | None = None
    rationale: str | None = None
    # For a next-token task: the right word, a wrong one, and the words that decide it.
    target: str | None = None
    foil: str | None = None
    evidence: str | None = None
    # For a question, whose context is the text pair.
    answers: str | None = None
    # For a generated answer. Such a table has no text, and may have `answers` and `evidence`.
    context: str | None = None
    question: str | None = None
    response: str | None = None

    @property
    def main_role(self) -> str:
        """The one column that a table cannot do without."""
        return "context" if self.context else "text"

    @property
    def text_name(self) -> str:
        return self.context or self.text or "text"

    def for_header(self, header: Iterable[str]) -> Columns:
        """With the context named, if a table with this header holds questions on contexts."""
        folded = {fold(name) for name in header}
        has_both = "question" in folded and any("context" in name for name in folded)
        if self.question or self.response or (has_both and not self.text and "text" not in folded):
            return replace(self, context=self.context or "context")
        return self

    def names(self) -> dict[str, str]:
        """The name to look for, by role."""
        given = asdict(self) | {self.main_role: self.text_name}
        roles = [role for role in given if role not in _ONLY_WITH_CONTEXT]
        if self.context:
            roles = [*_ONLY_WITH_CONTEXT, "id", "answers", "evidence"]
        return {role: given[role] or role for role in roles if given[role] != ""}


@dataclass(frozen=True)
class RawTable:
    """Rows as a file or an object holds them, before they become examples."""

    name: str
    header: Sequence[str]
    rows: Sequence[RawRow]
    # For columns of class indices whose file or dataset names the classes.
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, rows: Iterable[RawRow], notes: tuple[str, ...] = ()) -> RawTable:
        """A table whose columns are the keys that its rows use."""
        rows = list(rows)
        header = dict.fromkeys(key for _, cells in rows for key in cells)
        return cls(name, tuple(header), rows, notes=notes)

    def find(self, columns: Columns) -> Columns:
        """The columns as this table spells them; None for the optional ones that it lacks."""
        columns = columns.for_header(self.header)
        found = {
            role: self._find(role, name, named=bool(getattr(columns, role)))
            for role, name in columns.names().items()
        }
        # A column that the user chose for one role is not also the default for another.
        chosen = {found[role] for role in found if getattr(columns, role)}
        for role in found.keys() - {columns.main_role}:
            if not getattr(columns, role) and found[role] in chosen:
                found[role] = None
        return Columns(**found)

    def _find(self, role: str, name: str, named: bool) -> str | None:
        matches = [column for column in self.header if fold(column) == fold(name)]
        if named and matches.count(name) == 1:
            return name
        if len(matches) > 1:
            raise UsageError(
                f"{self.name} has {len(matches)} columns that could be '{name}': "
                f"{_listed(matches)}. Rename or remove all but one."
            )
        if not matches and (named or role == "text"):
            raise missing_column(self.name, role, name, self.header)
        return matches[0] if matches else None


def missing_column(where: str, role: str, name: str, header: Sequence[str]) -> UsageError:
    close = difflib.get_close_matches(name, header, n=1)
    suggestion = f" Did you mean '{close[0]}'?" if close else ""
    looks_like_log = role == "text" and any(
        word in fold(column) for column in header for word in _ONLY_WITH_CONTEXT
    )
    for_a_log = " For generated answers, give --context-column and --question-column instead."
    return UsageError(
        f"{where} has no column '{name}'. Its columns are: {_listed(header)}.{suggestion} "
        f"Name the right one with --{role.replace('_', '-')}-column, or under 'columns' in a "
        f"task's YAML file.{for_a_log * looks_like_log}"
    )


def check_row_count(count: int, where: str) -> None:
    if count > MAX_ROWS:
        raise UsageError(f"{where} is over the limit of {MAX_ROWS:,} rows. Use a sample of it.")


def half_character(holder: str, surrogate: str) -> UsageError:
    return UsageError(
        f"{holder} holds half of a character, {surrogate!a}, as when an emoji is cut in two. "
        "Remove it."
    )


def fold(column: str) -> str:
    """A column's name without case, spacing or separators: `Text Pair` is `text_pair`."""
    return re.sub(r"[\s_\-\ufeff\u200b]", "", unicodedata.normalize("NFKC", column).casefold())


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and cell != cell)


def as_text(cell: Any) -> str:
    """A cell as text, without the `.0` that spreadsheets and DataFrames add to whole numbers."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def cell_text(cell: Any, role: str, origin: str) -> str:
    if isinstance(cell, list | dict | bytes):
        raise UsageError(f"The {role} in {origin} is {shorten(cell)}. Give it as one string.")
    text = as_text(cell) if role in ("id", "target", "foil") else str(cell)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise UsageError(
            f"The {role} in {origin} is over the limit of {MAX_TEXT_CHARACTERS:,} characters. "
            "Shorten it: a model reads only its beginning."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise half_character(f"The {role} in {origin}", text[error.start]) from error
    return text


def tidy_text(text: str) -> str:
    """A text as a task stores it, without the differences that saving a file brings.

    Accents are composed (NFC), no-break spaces become spaces, CRLF becomes LF, and white space
    is removed from both ends.
    """
    return tidy_start(text).rstrip()


def tidy_start(text: str) -> str:
    """As `tidy_text`, but white space at the end stays."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\xa0", " ")).lstrip()


def tidy_id(cell: Any) -> str:
    """An id as a task stores it: the number 18.0 and the text " 18" are both "18"."""
    return unicodedata.normalize("NFC", as_text(cell)).strip()


def label_name(cell: Any) -> str:
    """One spelling for each label: `Positive ` is `positive`, and `1.0` or `1,00` is `1`."""
    name = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    whole = re.fullmatch(r"([+-]?[0-9]{1,18})(?:[.,]0+)?(?:e\+?0+)?", name.replace("−", "-"))
    return str(int(whole[1])) if whole else name


def shorten(value: Any, width: int = 60) -> str:
    """A cell's content, short enough to quote in a message."""
    text = " ".join(str(value)[: 4 * width].split())
    return text if len(text) <= width else text[: width - 1] + "…"


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(f"'{shorten(name, 40)}'" for name in names[:20])
    return listed + (", …" if len(names) > 20 else "") or "none"
