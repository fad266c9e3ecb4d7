"""Which tokens are ranked and removed together: a token, a word, a sentence or a passage."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

import numpy as np
import regex

from xbench.models.batch import NOWHERE, Encoded
from xbench.tasks.example import Span
from xbench.tasks.sentences import TRIMMED, sentences

Unit = Literal["token", "word", "sentence", "passage"]


def _matches(pattern: str) -> Callable[[str], Iterator[tuple[int, int]]]:
    return lambda text: (match.span() for match in re.finditer(pattern, text))


# How each unit that is larger than a token is found in a text.
_SPLITTERS = {
    "word": _matches(r"\S+"),
    "sentence": sentences,
    "passage": _matches(r"\S+(?:(?!\s*\n\s*\n)\s+\S+)*"),  # An empty line ends a passage.
}
POOLS: dict[str, Callable[[np.ndarray], float]] = {"sum": np.sum, "mean": np.mean, "max": np.max}


class Units:
    """One input's tokens, grouped. Metrics rank units, samplers remove them, displays show them.

    `candidates` are the tokens that count: the eligible ones, all but the two outer ones, or all.
    A special token among them is a unit of its own.
    """

    def __init__(
        self,
        item: Encoded,
        unit: Unit = "token",
        candidates: Literal["eligible", "inner", "all"] = "eligible",
    ) -> None:
        self.item, self.unit, self._candidates = item, unit, candidates

    @cached_property
    def of_token(self) -> np.ndarray:
        """Each token's unit, counted from 0, or NOWHERE if it is not a candidate."""
        positions = np.arange(len(self.item))
        candidates = {
            "eligible": self.item.eligible,
            "inner": (positions > 0) & (positions < len(positions) - 1),
            "all": positions >= 0,
        }[self._candidates]
        starts = candidates.copy()
        if self.unit != "token":
            pieces = self._piece_of_token()
            starts[1:] &= (pieces[1:] != pieces[:-1]) | (pieces[1:] == NOWHERE) | ~candidates[:-1]
        return np.where(candidates, starts.cumsum() - 1, NOWHERE)

    def __len__(self) -> int:
        return int(self.of_token.max()) + 1

    @property
    def removable(self) -> np.ndarray:
        """Which tokens a perturbation may take out."""
        return self.item.eligible if self._candidates == "all" else self.of_token != NOWHERE

    @cached_property
    def positions(self) -> list[np.ndarray]:
        """Each unit's tokens."""
        (members,) = np.nonzero(self.of_token != NOWHERE)
        return np.split(members, np.flatnonzero(np.diff(self.of_token[members])) + 1)

    @property
    def spans(self) -> list[Span]:
        """Each unit's characters in the example's text or its pair."""
        segments, offsets = self.item.segments, self.item.offsets
        spans = []
        for own in self.positions:
            text = (self.item.example.text, self.item.example.text_pair or "")[segments[own[0]]]
            start, end = int(offsets[own, 0].min()), int(offsets[own, 1].max())
            spans.append(Span(int(segments[own[0]]), *_trimmed(text, start, end)))
        return spans

    def shown(self) -> list[tuple[Span, list[int]]]:
        """The units as a reader sees them, each with its tokens: in order, and never overlapping.

        Unlike in `spans`, tokens that share a character are one unit, and a larger unit is whole
        even where the tokenizer dropped some of it. Special tokens are left out.
        """
        item, shown = self.item, []
        for segment, text in enumerate((item.example.text, item.example.text_pair or "")):
            groups = [
                g.tolist() for g in self.positions if len(g) and item.segments[g[0]] == segment
            ]
            if not groups:
                continue
            if self.unit != "token" and (pieces := self._pieces(segment, text)):
                extents = self._whole_pieces(text, groups, pieces)
            else:
                extents = _whole_characters(text, [item.offsets[g[0]].tolist() for g in groups])
            for start, end, positions in _joined(extents, groups):
                shown.append((Span(segment, *_trimmed(text, start, end)), positions))
        return shown

    def _whole_pieces(
        self, text: str, groups: list[list[int]], pieces: list[tuple[int, int]]
    ) -> list[tuple[int, int]]:
        """The word, sentence or passage of each group of tokens. It is empty for white space."""
        starts, ends = zip(*pieces, strict=True)
        offsets = [self.item.offsets[group] for group in groups]
        read = [_trimmed(text, int(own[:, 0].min()), int(own[:, 1].max())) for own in offsets]
        extents, taken = [], len(pieces)
        for start, end in reversed(read):
            if not text[start:end].strip():
                extents.append((start, start))
                continue
            first = min(bisect_right(ends, start), len(pieces) - 1)
            # A token can run on into later pieces. It gets those that have no token of their own.
            last = max(first, min(bisect_left(starts, end), taken) - 1)
            extents.append((starts[first], ends[last]))
            taken = first
        if self.item.truncated and self.unit != "word":
            # What the model never read of a sentence is not shown as explained.
            ((low, high),) = _whole_characters(text, [[read[0][0], read[-1][1]]])
            extents = [(max(start, low), min(end, high)) for start, end in extents]
        return extents[::-1]

    def tokens(self, units: np.ndarray) -> np.ndarray:
        """The removable tokens of some units, as a mask."""
        chosen = np.zeros(len(self) + 1, dtype=bool)  # The extra entry answers for NOWHERE.
        chosen[units] = True
        return chosen[self.of_token] & self.removable

    def marked(self, token_mask: np.ndarray) -> np.ndarray:
        """Which units hold a marked token."""
        return np.isin(np.arange(len(self)), self.of_token[token_mask])

    def pooled(self, token_scores: np.ndarray, pooling: str = "sum") -> np.ndarray:
        """One score per unit: the sum, the mean or the max of its tokens' scores."""
        if self.unit == "token":
            return token_scores[self.of_token != NOWHERE]
        return np.array([POOLS[pooling](token_scores[own]) for own in self.positions])

    def spread(self, unit_scores: np.ndarray, pooling: str = "sum") -> np.ndarray:
        """Token scores that `pooled` turns into these. Tokens of no unit get 0."""
        if pooling == "sum":
            unit_scores = unit_scores / [*map(len, self.positions)]
        return np.where(self.of_token == NOWHERE, 0.0, unit_scores[self.of_token])

    def _pieces(self, segment: int, text: str) -> list[tuple[int, int]]:
        """A text's words, sentences or passages. None crosses a passage that the example names."""
        given = [span[1:] for span in self.item.example.passages or () if span.segment == segment]
        if given and self.unit == "passage":
            return [_trimmed(text, *passage) for passage in given]
        return [
            (first + start, first + end)
            for first, last in given or [(0, len(text))]
            for start, end in _SPLITTERS[self.unit](text[first:last])
        ]

    def _piece_of_token(self) -> np.ndarray:
        """The word, sentence or passage that each token starts in. Whitespace joins the next."""
        item, pieces, before = self.item, np.full(len(self.item), NOWHERE), 0
        for segment, text in enumerate((item.example.text, item.example.text_pair or "")):
            if ends := [end for _, end in self._pieces(segment, text)]:
                own = item.segments == segment
                found = np.searchsorted(ends, item.offsets[own, 0], side="right")
                pieces[own] = before + np.minimum(found, len(ends) - 1)
                before += len(ends)
        return pieces


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Without the white space at its ends, unless it is nothing else."""
    found = TRIMMED.search(text, start, end)
    return found.span() if found else (start, end)


def _whole_characters(text: str, offsets: list[list[int]]) -> list[tuple[int, int]]:
    """Widen offsets so that none parts a letter from its accents, or an emoji from its parts."""
    edges, furthest = [0], max(end for _, end in offsets)
    for character in regex.finditer(r"\X", text):
        edges.append(character.end())
        if edges[-1] >= furthest:
            break
    return [
        (edges[bisect_right(edges, start) - 1], edges[bisect_left(edges, min(end, edges[-1]))])
        if start < end
        else (start, start)
        for start, end in offsets
    ]


def _joined(
    extents: list[tuple[int, int]], groups: list[list[int]]
) -> list[tuple[int, int, list[int]]]:
    """Join groups of tokens that overlap. One without characters joins the next, or the last."""
    joined: list[tuple[int, int, list[int]]] = []
    waiting: list[int] = []
    for (start, end), group in zip(extents, groups, strict=True):
        waiting += group
        if start >= end:
            continue
        while joined and start < joined[-1][1]:
            before = joined.pop()
            start, end, waiting = min(start, before[0]), max(end, before[1]), before[2] + waiting
        joined.append((start, end, waiting))
        waiting = []
    if not joined:
        return [(extents[0][0], extents[0][0], waiting)]
    joined[-1][2].extend(waiting)
    return joined
