"""From the cells of a label column to class names, one for each row or several."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xbench.errors import UsageError
from xbench.tasks.table import cell_text, is_blank, label_name, shorten

# How published sets mark a row that has no agreed label.
UNLABELLED = "-1"
# Marks of a missing value that, unlike "None" or "-", cannot be a next word.
NO_WORD = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN")
NO_LABEL = {"null", *map(label_name, NO_WORD)}
_BETWEEN = " | "
_LONGEST_LIST = 100_000  # In characters.
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# NumPy prints no commas in an array and np.int64(1) in a list, and people write no quotes.
_ITEM = re.compile(
    rf"np\.\w+\(({_QUOTED}|[^()]*)\)|({_QUOTED}|(?:-?[\d.]+|True|False)(?=[\s,]|$)|[^,\s][^,]*)"
)


@dataclass(frozen=True)
class LabelScheme:
    """How label cells become classes. By default, each cell names its own class."""

    names: tuple[str, ...] = ()
    # Other spellings in the data, each with the class that it stands for.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Whether the order of `names` says what a class index means.
    ordered: bool = True
    # The data's own names for their class indices, which take precedence over that order.
    declared: tuple[str, ...] = ()

    @cached_property
    def by_index(self) -> bool:
        """Whether a number is a class index. It is not if classes have numbers as names."""
        known = (*self.names, *self.renamed)
        has_numbers = any(re.fullmatch(r"-?\d+([.,]\d+)?", name) for name in known)
        return self.ordered and not self.declared and not has_numbers

    def of_list(self, cells: Sequence[Any], origin: str) -> str:
        """Several labels as one string, which is the same in whatever order they are listed."""
        return _BETWEEN.join(sorted({self.of_cell(cell, origin) or "" for cell in cells} - {""}))

    def of_cell(self, cell: Any, origin: str) -> str | None:
        if is_blank(cell):
            return None
        if isinstance(cell, list | dict):
            raise UsageError(
                f"The label in {origin} is {shorten(cell)}. Give one class per row, or a list of "
                "classes in every row."
            )
        label = label_name(cell_text(cell, "label", origin))
        if isinstance(cell, int) and 0 <= cell < len(self.declared):
            label = self.declared[cell]
        label = self.renamed.get(label, label)
        # Where no classes are declared, NA may be one, and only the model can tell.
        if label in NO_LABEL and self.names and label not in self.names:
            return None
        if not self.names or label in self.names or label == UNLABELLED:
            return label
        if self.by_index and label.isdecimal() and len(label) < 10 and int(label) < len(self.names):
            return self.names[int(label)]
        raise UsageError(
            f"Unknown label '{shorten(label)}' in {origin}. The classes are: "
            f"{', '.join(self.names)}. Correct the row, or map the label under 'label_map'."
        )


def split_labels(label: str, known: Collection[str] = ()) -> list[str]:
    """The names in an example's label, between bars or else between commas or semicolons."""
    parts = [label] if label in known else re.split(r"\|" if "|" in label else "[,;]", label)
    return [part.strip() for part in parts if part.strip()]


def list_in(cell: Any) -> list[Any] | None:
    """The cell's list, which a CSV file holds as text. None if it is something else."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else None
    if len(cell) > _LONGEST_LIST or not (found := re.fullmatch(r"(?s)\s*\[(.*)\]\s*", cell)):
        return None
    with contextlib.suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    items = [wrapped or plain for wrapped, plain in _ITEM.findall(found[1])]
    return [*map(_item, items)]


def _item(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return text.strip()


def label_lists(cells: Sequence[Any]) -> list[list[Any] | None] | None:
    """Each row's labels, if the column holds lists. A 0 or 1 for each class becomes indices."""
    lists = [list_in(cell) for cell in cells]
    others = (cell for own, cell in zip(lists, cells, strict=True) if own is None)
    given = [own for own in lists if own is not None]
    if not given or not all(is_blank(cell) or label_name(cell) in NO_LABEL for cell in others):
        return None
    widths = {len(own) for own in given}
    marks = all(_mark(item) is not None for own in given for item in own)
    # Indices do not repeat, so marks are recognised even where some rows have an empty list.
    if marks and any(len(set(own)) < len(own) for own in given):
        widths.discard(0)
    if marks and len(widths) == 1 and min(widths) > 1:
        return [own and [index for index, mark in enumerate(own) if _mark(mark)] for own in lists]
    return lists


def _mark(item: Any) -> bool | None:
    """A 0 or 1 in any spelling, where a missing value is 0. None for anything else."""
    name = "0" if is_blank(item) else label_name(item)
    return True if name in ("1", "true") else False if name in {"0", "false", *NO_LABEL} else None
