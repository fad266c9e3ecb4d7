"""Rationales as people write them (character spans, phrases or a word mask), read into spans."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from xbench.errors import UsageError, counted
from xbench.tasks.example import Span
from xbench.tasks.table import is_blank, shorten

_RANGE = r"(\d{1,9})\s*[-–:]\s*(\d{1,9})"
_QUOTED = r'"([^"]+)"|[“„]([^“”„]+)[”“]|«([^«»]+)»|‘(.{1,999}?)’(?!\w)|\'(.{1,999}?)\'(?!\w)'
_SEPARATORS = r"[\s,;|]*"
_SEGMENTS = ("text", "text_pair")
_MASK = r"[\s,;|01]+"
# pandas writes a NumPy array as ['a' 'b'], or inside an object as array(['a', 'b'], dtype=object).
_NUMPY = re.compile(
    r"""(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?P<gap>\s+(?=['"]))?"""
    r"|array\(|,\s*dtype=\w+"
)
# What R, pandas, Excel and people write for a missing value.
MISSING = re.compile(r"#?n/?a|n\.a\.|<na>|nan|none|null|nil|[-–—]+", re.IGNORECASE)
# Thai and Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = (
    r"\u0e00-\u0eff\u0f00-\u0fff\u1000-\u109f\u1780-\u17ff"
    r"\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_INSIDE_WORD = re.compile(rf"(?<=[^\W{UNSPACED}])[^\W{UNSPACED}]")


class _BadRationale(Exception):
    """What is wrong with a rationale, as the end of a sentence."""


def parse_rationale(cell: Any, text: str, pair: str | None, origin: str) -> tuple[Span, ...] | None:
    """The spans that `cell` marks, in order and without overlaps; None if it has no value."""
    if is_blank(cell):
        return None
    texts = {0: text} if pair is None else {0: text, 1: pair}
    try:
        return None if _is_missing(cell, texts) else merged(_spans(cell, texts))
    except _BadRationale as problem:
        raise UsageError(f"The rationale in {origin} {problem}") from None


def parse_evidence(cell: Any, text: str) -> tuple[Span, ...] | None:
    """As a rationale, but a phrase marks every place where it occurs, and one that occurs nowhere
    marks nothing: evidence is often found by a parser, and such rows are counted, not refused.
    """
    if is_blank(cell):
        return None
    if isinstance(cell, str):
        if MISSING.fullmatch(cell.strip()) and not _matches(cell, {0: text}, whole=True):
            return None
        if found := occurrences(cell, {0: text}):
            return merged(found)
    try:
        return merged(_spans(cell, {0: text}))
    except _BadRationale:
        listed = _decode(cell.strip(), {0: text}) if isinstance(cell, str) else cell
        phrases = listed if isinstance(listed, list | tuple) else ()
        found_each = [
            occurrences(p, {0: text}) if isinstance(p, str) and p.strip() else [] for p in phrases
        ]
        return merged(span for own in found_each for span in own) if all(found_each) else ()


def marked_words(words: Sequence[str], mask: Iterable[Any]) -> list[tuple[int, int]]:
    """Where the marked words lie in `" ".join(words)`, with neighbours joined."""
    ranges: list[tuple[int, int]] = []
    start = 0
    for word, marked in zip(words, mask, strict=True):
        if marked and word:
            follows = ranges and ranges[-1][1] == start - 1
            ranges.append((ranges.pop()[0] if follows else start, start + len(word)))
        start += len(word) + 1
    return ranges


def _is_missing(cell: Any, texts: dict[int, str]) -> bool:
    if not isinstance(cell, str) or not MISSING.fullmatch(marker := cell.strip()):
        return False
    if _matches(marker, texts, whole=True):
        raise _BadRationale(
            f"is '{shorten(marker)}', which may be a missing value or a word of the text. "
            f'Leave the cell empty, or write ["{shorten(marker)}"] to mark the word.'
        )
    return True


def _spans(value: Any, texts: dict[int, str]) -> list[Span]:
    if type(value) in (int, float):
        value = str(value).removesuffix(".0")  # a sheet stores the phrase "10" as a number
    if isinstance(value, str):
        cell = value.strip()
        if re.fullmatch(_MASK, cell) and re.search("[01]", cell):
            return _numbers_or_phrases([int(d) for d in re.findall("[01]", cell)], [cell], texts)
        if (ranges := re.findall(_RANGE, cell)) and not re.sub(_RANGE, "", cell).strip(" ,;|\n"):
            spans = [(int(start), int(end)) for start, end in ranges]
            return _numbers_or_phrases(spans, [m[0] for m in re.finditer(_RANGE, cell)], texts)
        value = _decode(cell, texts)
    if isinstance(value, dict) and value.keys() <= set(_SEGMENTS):
        return _by_segment(value, texts)
    items = list(value) if isinstance(value, list | tuple) else [value]
    if not items:
        return []
    if items in (["0"], ["1"]) and occurrences(items[0], texts):
        return _from_phrases(items, texts)
    if all(isinstance(item, int | float) or item in ("0", "1") for item in items):
        return _from_mask(items, texts)
    if all(isinstance(item, str) for item in items):
        return _from_phrases(items, texts)
    return [_from_offsets(item, texts) for item in items]


def _numbers_or_phrases(
    numbers: list[Any], phrases: list[str], texts: dict[int, str]
) -> list[Span]:
    """`10` may be a mask and `3-10` a span, but either may also be quoted from the text."""
    quoted = [occurrences(phrase, texts) for phrase in phrases]
    if not all(quoted):
        return _spans(numbers, texts)
    try:
        spans = _spans(numbers, texts)
    except _BadRationale:
        return _from_phrases(phrases, texts)
    if spans != [span for found in quoted for span in found]:
        raise _BadRationale(
            f"is '{shorten('; '.join(phrases))}', which may be words of the text or positions in "
            f"it. Write {shorten(json.dumps(phrases))} for the words, or "
            f"{shorten(json.dumps(numbers))} for the positions."
        )
    return spans


def _by_segment(value: dict[str, Any], texts: dict[int, str]) -> list[Span]:
    spans = []
    for segment, name in enumerate(_SEGMENTS):
        if not is_blank(value.get(name)):
            if segment not in texts:
                raise _BadRationale("marks a text pair, but the row has none. Remove that part.")
            spans += _spans(value[name], {segment: texts[segment]})
    return spans


def _decode(cell: str, texts: dict[int, str]) -> Any:
    """The list that a cell of a CSV file or a spreadsheet spells out."""
    if cell[0] in "[({" and (decoded := literal(cell)) is not None:
        return decoded
    if re.fullmatch(rf"\[{_MASK}\]", cell):
        return [int(digit) for digit in re.findall("[01]", cell)]
    if cell[0] in "\"'“„«‘" and re.fullmatch(_SEPARATORS, re.sub(_QUOTED, "", cell)):
        return ["".join(groups) for groups in re.findall(_QUOTED, cell)]
    if occurrences(cell, texts):
        return [cell]
    return [phrase for phrase in re.split(r"[;|\n]", cell) if phrase.strip()]


def literal(cell: str) -> Any:
    """JSON, or the Python that pandas writes for a list; None if it is neither."""
    for read in (json.loads, lambda text: ast.literal_eval(_NUMPY.sub(_as_python, text))):
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _as_python(match: re.Match[str]) -> str:
    """NumPy's list has no commas, and Python would join its strings."""
    if quoted := match["quoted"]:
        return quoted + "," * bool(match["gap"])
    return "(" if match[0] == "array(" else ""


def _from_mask(mask: Sequence[Any], texts: dict[int, str]) -> list[Span]:
    if any(value not in (0, 1, "0", "1") for value in mask):
        raise _BadRationale(
            f"is {shorten(mask)}, which is not a mask of 0 and 1. "
            "Write character spans as pairs, such as [[0, 4], [10, 15]]."
        )
    words = [
        Span(segment, *word.span())
        for segment, text in texts.items()
        for word in re.finditer(r"\S+", text)
    ]
    if len(mask) != len(words):
        raise _BadRationale(
            f"has {counted(len(mask), 'value')} for {counted(len(words), 'word')}. "
            "Give one 0 or 1 for each word between spaces."
        )
    return [word for word, value in zip(words, mask, strict=True) if int(value)]


def _from_phrases(phrases: Sequence[str], texts: dict[int, str]) -> list[Span]:
    spans = []
    for phrase, times in Counter(phrase.strip() for phrase in phrases if phrase.strip()).items():
        found = occurrences(phrase, texts)
        if not found:
            raise _BadRationale(
                f"quotes '{shorten(phrase)}', which is not in the text. Copy whole words "
                "exactly or, to ignore the column, pass --rationale-column ''."
            )
        if len(found) > times:
            raise _BadRationale(
                f"quotes '{shorten(phrase)}', which occurs {len(found)} times in the text. Quote "
                f"more words, list it {len(found)} times to mark them all, or use character spans."
            )
        spans += found
    return spans


def occurrences(phrase: str, texts: dict[int, str]) -> list[Span]:
    """Whole words, or else a match that borders on punctuation or a script without spaces."""
    return _matches(phrase, texts, whole=True) or _matches(phrase, texts, whole=False)


def _matches(phrase: str, texts: dict[int, str], whole: bool) -> list[Span]:
    """Matches in the exact case if there are some, or else in any case."""
    pattern = r"\s+".join(re.escape(word) for word in phrase.split())
    if whole:
        pattern = rf"(?<!\w){pattern}(?!\w)"
    for flags in (re.NOFLAG, re.IGNORECASE):
        found = [
            Span(segment, *match.span())
            for segment, text in texts.items()
            for match in re.finditer(pattern, text, flags)
            if not any(_INSIDE_WORD.match(text, edge) for edge in match.span())
        ]
        if found:
            return found
    return []


def _from_offsets(item: Any, texts: dict[int, str]) -> Span:
    match item:
        case [int(start), int(end)] | {"start": int(start), "end": int(end)}:
            pass
        case _:
            raise _BadRationale(
                f"holds {shorten(item)}. Give character spans such as [[0, 4]], "
                'phrases such as ["not good"], or a 0 or 1 for each word.'
            )
    if len(texts) > 1:
        raise _BadRationale(
            "gives character spans for a pair of texts. Say which text they mark: "
            '{"text": [[0, 4]], "text_pair": [[2, 9]]}.'
        )
    ((segment, text),) = texts.items()
    if not 0 <= start < end <= len(text):
        raise _BadRationale(
            f"has the span {start} to {end}, in a text of {counted(len(text), 'character')}. "
            "Count from 0, and end each span one past its last character."
        )
    return Span(segment, start, end)


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and joined[-1].segment == span.segment and span.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, span.end))
        else:
            joined.append(span)
    return tuple(joined)
