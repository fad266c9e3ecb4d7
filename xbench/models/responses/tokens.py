"""A question and its context as one prompt, and a given response as its tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.models.batch import NOWHERE, Encoded, Row
from xbench.models.chat import rendered_chat
from xbench.models.tokenising import Tokens, continuation_ids
from xbench.tasks.contexts import CONTEXT
from xbench.tasks.example import Example, Span
from xbench.tasks.prompt import AnswerPrompt
from xbench.tasks.task import shuffle_key

# These hold the places of the question and of the context. From Unicode's private use area.
_PLACES = "\ue000\ue002", "\ue000\ue003"
_ANY_PLACE = re.compile(f"({'|'.join(_PLACES)})")
# Without a chat template, nothing else would tell a decoder that it is its turn.
_PLAIN_CUE = "Answer:"


class ResponseTokens(Tokens):
    """A row holds the whole prompt, of which only the context is eligible.

    The prompt is tokenised in one piece, as the model's users do. `window` is given for a decoder,
    whose response has to fit behind the prompt.
    """

    def __init__(
        self,
        tokenizer: Any,
        max_length: int,
        special_tokens: str = "auto",
        prompt: AnswerPrompt | None = None,
        window: int | None = None,
        end_token: bool = False,
    ) -> None:
        # Retrieved text must not end the prompt's turn, unless that is asked for.
        super().__init__(tokenizer, max_length, "token" if special_tokens == "token" else "text")
        self.prompt, self.window, self.end_token = prompt or AnswerPrompt(), window, end_token
        self.is_chat = bool(window and self.prompt.chat and tokenizer.chat_template)
        self._cue = self.prompt.cue or (_PLAIN_CUE if window and not self.is_chat else "")
        self._frames = {asks: self._frame(asks) for asks in (False, True)}
        added = tokenizer.backend_tokenizer.get_added_tokens_decoder()
        self._special = {number: one.content for number, one in added.items() if one.special}
        # The model's own settings for writing, which the target fills in.
        self.decoding: dict[str, Any] = {}

    @property
    def key(self) -> str:
        choices = self.window, self.end_token, self.prompt.max_new_tokens, self.prompt.one_line
        return content_key(super().key, [*self._frames.values()], *choices, self.decoding)

    @property
    def limit(self) -> str:
        return super().limit + ", less the room for the response" * (self.window == self.max_length)

    @cached_property
    def line_ends(self) -> list[int]:
        """The tokens that begin with a line end."""
        pieces = self.tokenizer.batch_decode([[one] for one in range(len(self.tokenizer))])
        return [number for number, piece in enumerate(pieces) if piece.startswith("\n")]

    def without_text(self, item: Encoded, removed: np.ndarray) -> Row:
        """The prompt tokenised again, without the text of the `removed` tokens, as in ContextCite.

        What is kept brings the white space before it, unless it comes first.
        """
        context = item.example.text_pair or ""
        if not (removed & item.eligible).any() or not context.strip():
            return item.row
        kept = np.zeros(len(context), dtype=bool)
        for start, end in item.offsets[item.eligible & ~removed]:
            kept[start:end] = True
        visible = np.flatnonzero([not character.isspace() for character in context])
        following = np.searchsorted(visible, np.arange(len(context))).clip(max=len(visible) - 1)
        rest = "".join(compress(context, kept[visible[following]])).strip()
        row = self._prompt(replace(item.example, text_pair=rest)).row
        return self.readable(replace(row, focus=item.row.focus))

    def _encode(self, example: Example) -> Encoded:
        if example.text_pair is None:
            raise UsageError(
                "This model writes an answer from a context. Give one with --context or, in a "
                "file, in the columns `context` and `question`."
            )
        response = self._response_ids(example.response) if example.response else []
        limit = self.max_length
        if self.window:
            expected = len(response) or min(self.prompt.max_new_tokens, self.window // 4)
            limit = min(limit, self.window - expected)
        return _fitted(self._prompt(example), limit).focused(response)

    def _frame(self, asks: bool) -> list[str]:
        """The prompt's fixed text, with the places of the question and the context between."""
        turn = self.prompt.template_for("?" * asks)
        turn = turn.replace("{question}", _PLACES[0]).replace("{context}", _PLACES[CONTEXT])
        if self.is_chat:
            turns = ("system", self.prompt.system), ("user", turn)
            messages = [{"role": role, "content": content} for role, content in turns if content]
            whole = rendered_chat(self.tokenizer, messages) + self._cue
        else:
            whole = "\n\n".join(filter(None, [self.prompt.system, turn, self._cue]))
        if whole.count(_PLACES[CONTEXT]) != 1:
            raise UsageError(
                "The model's chat template drops or repeats a text. Set `chat: false`."
            )
        return _ANY_PLACE.split(whole)

    def _prompt(self, example: Example) -> Encoded:
        texts = dict(zip(_PLACES, (example.text, example.text_pair or ""), strict=True))
        whole, places = "", []
        for piece in self._frames[bool(example.text.strip())]:
            text = texts.get(piece, piece)
            if piece in texts:
                places.append(Span(_PLACES.index(piece), len(whole), len(whole) + len(text)))
            whole += text
        # A chat template writes its own start token.
        tokens = np.array([*self._tokens(whole, places, not self.is_chat)], dtype=np.int64)
        ids, starts, ends = tokens.reshape(-1, 3).T
        segments, offsets = np.full(len(ids), NOWHERE), np.zeros((len(ids), 2), dtype=np.int64)
        for segment, start, end in places:
            # Some tokenizers give a token of white space no characters.
            own = (starts < end) & (ends > start) & (end > start)
            segments[own] = segment
            offsets[own] = np.stack([starts[own], ends[own]], axis=1).clip(start, end) - start
        row = Row(np.ascontiguousarray(ids), np.zeros(len(ids), dtype=np.int64))
        return Encoded(example, row, segments, offsets, explained=(CONTEXT,))

    def _tokens(
        self, whole: str, places: list[Span], add_special: bool
    ) -> Iterator[tuple[int, int, int]]:
        """Each token's id and characters. A special token in a user's text becomes its letters."""
        options = {"return_offsets_mapping": True, "verbose": False, "split_special_tokens": False}
        found = self.tokenizer(whole, add_special_tokens=add_special, **options)
        for token, (start, end) in zip(found["input_ids"], found["offset_mapping"], strict=True):
            piece = whole[start:end]
            # Byte-level tokenizers count the space before a word as part of it.
            start += len(piece) - len(piece.lstrip()) if piece.strip() else 0
            is_spelt = self._special.get(token) == piece.strip() and self.markers.choice == "text"
            if is_spelt and any(start < last and end > first for _, first, last in places):
                yield from self._letters(whole[start:end], start)
            else:
                yield token, start, end

    def _letters(self, text: str, at: int) -> Iterator[tuple[int, int, int]]:
        tokenise = partial(self.tokenizer, add_special_tokens=False, split_special_tokens=True)
        found = tokenise(text, return_offsets_mapping=True)
        # T5's vocabulary holds its special tokens as ordinary pieces too.
        if (half := len(text) // 2) and any(
            self._special.get(i, "\0") in text for i in found["input_ids"]
        ):
            yield from self._letters(text[:half], at)
            yield from self._letters(text[half:], at + half)
            return
        for token, (start, end) in zip(found["input_ids"], found["offset_mapping"], strict=True):
            yield token, at + start, at + end

    def _response_ids(self, response: str) -> list[int]:
        end = self.tokenizer.eos_token_id
        if self.window:
            before = self._frames[True][-1]
            space = " " if self._cue else ""
            ids = continuation_ids(self.tokenizer, before, space + response)
        else:  # BART's responses begin with a start token.
            ids = [token for token, *_ in self._tokens(response, [Span(0, 0, len(response))], True)]
            ids = ids[:-1] if ids[-1:] == [end] else ids
        return [*ids, end] if end is not None and (self.end_token or not ids) else ids


def _fitted(item: Encoded, limit: int) -> Encoded:
    """Within `limit` tokens. Passages without evidence go first, and then the context's end."""
    if len(item) <= limit:
        return item
    example, kept = item.example, np.ones(len(item), dtype=bool)
    for start, end in _distractors(example):
        if kept.sum() > limit:
            kept &= ~(item.eligible & (item.offsets[:, 0] >= start) & (item.offsets[:, 0] < end))
    if (excess := kept.sum() - limit) > 0:
        kept[np.flatnonzero(kept & item.eligible)[-excess:]] = False
    return replace(item.keeping(kept), truncated=True)


def _distractors(example: Example) -> list[tuple[int, int]]:
    """The passages that hold no evidence, each with the gap after it, in a fixed random order."""
    passages, evidence = example.passages or (), example.rationale or ()
    ends = [*(one.start for one in passages[1:]), len(example.text_pair or "")]
    free = [
        (passage.start, end)
        for passage, end in zip(passages, ends, strict=False)
        if evidence
        and not any(one.start < passage.end and one.end > passage.start for one in evidence)
    ]
    # Seeded by the question and not the id, so that reordering a file changes nothing.
    return sorted(free, key=lambda span: shuffle_key("distractor", f"{example.text} {span}"))
