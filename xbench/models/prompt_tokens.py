"""A prompt as one tokenizer sees it: a fixed prefix, the instance's frame and the label words."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace
from typing import Any

import numpy as np

from xbench.errors import UsageError
from xbench.identity.hashing import content_key
from xbench.models.batch import NOWHERE, Encoded, Row
from xbench.models.chat import rendered_chat
from xbench.models.tokenising import Tokens, continuation_ids
from xbench.tasks.example import Example
from xbench.tasks.prompt import Prompt

# Holds a text's place while the prompt is rendered. From Unicode's private use area.
_PLACE = "\ue000\ue001"


class PromptTokens(Tokens):
    """A row holds the instance and what follows it. The prefix is the model's to add.

    The parts are tokenised apart, so that every instance meets the same prefix.
    """

    def __init__(self, plain: Tokens, window: int, prompt: Prompt) -> None:
        tokenizer, max_length = plain.tokenizer, plain.max_length
        # A user's text must not end the prompt's turn, unless that is asked for.
        special_tokens = "token" if plain.markers.choice == "token" else "text"
        super().__init__(tokenizer, max_length, special_tokens)
        self.prompt = prompt
        chat = bool(prompt.chat and tokenizer.chat_template)
        self.prints_date = chat and "strftime_now" in str(tokenizer.chat_template)
        turns = prompt.turns([_PLACE] * len(prompt.slots))
        rendered = _as_chat(tokenizer, turns, prompt.cue) if chat else _as_text(turns, prompt.cue)
        # The space before a text belongs to its first word.
        pieces = re.split(f"( ?){_PLACE}", rendered)
        fixed, self._spaces = pieces[::2], pieces[1::2]
        if len(self._spaces) != len(prompt.slots):
            raise UsageError(
                "The model's chat template drops or repeats a text. Set `chat: false`."
            )
        self.prefix, *self._after = (self._fixed_ids(piece) for piece in fixed)
        if not chat:  # A chat template writes its own start token.
            self.prefix = self._start_ids() + self.prefix
        space = "" if (chat and not prompt.cue) or rendered[-1].isspace() else " "
        self.label_ids = [
            continuation_ids(tokenizer, fixed[-1], space + word)
            for word in prompt.label_words.values()
        ]
        self._check_labels()
        frame = sum(map(len, self._after))
        self.max_length = min(max_length, window - len(self.prefix) - self._longest_label() + 1)
        self._room = self.max_length - frame
        if self._room < len(prompt.slots):
            raise UsageError(
                f"The prompt takes {len(self.prefix) + frame} tokens, and leaves no room for a "
                "text. Use fewer demonstrations, or raise --max-length."
            )

    @property
    def key(self) -> str:
        return content_key(super().key, self.prefix, self._spaces, self._after, self.label_ids)

    def _encode(self, example: Example) -> Encoded:
        texts = [text for text in (example.text, example.text_pair) if text is not None]
        if len(texts) != len(self._spaces):
            raise UsageError(
                f"The prompt's template has {', '.join(self.prompt.slots)}, but "
                f"{example.origin or 'the input'} has {('one text', 'two texts')[len(texts) - 1]}. "
                "Give the template a place for each."
            )
        parts = [self._instance(*pair) for pair in zip(self._spaces, texts, strict=True)]
        lengths = _shared_out(self._room, [len(part) for part in parts])
        ids, segments, offsets = [], [], []
        for segment, (part, length) in enumerate(zip(parts, lengths, strict=True)):
            after = self._after[segment]
            ids += [*part.row.ids[:length], *after]
            segments += [segment] * length + [NOWHERE] * len(after)
            offsets += [*part.offsets[:length], *[(0, 0)] * len(after)]
        return Encoded(
            example,
            Row(np.array(ids, dtype=np.int64), np.zeros(len(ids), dtype=np.int64)),
            np.array(segments, dtype=np.int64),
            np.array(offsets, dtype=np.int64).reshape(-1, 2),
            truncated=sum(lengths) < sum(map(len, parts)),
        )

    def _instance(self, space: str, text: str) -> Encoded:
        item = self.aligned(Example("", (space + text).rstrip()), None)
        item = item.keeping(item.eligible)
        return replace(item, offsets=np.maximum(0, item.offsets - len(space)))

    def _fixed_ids(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": False, "verbose": False}
        return self.tokenizer(text, **options)["input_ids"]

    def _start_ids(self) -> list[int]:
        item = self.aligned(Example("", "a"), None)
        return item.row.ids[: item.eligible.argmax()].tolist()

    def _longest_label(self) -> int:
        return max(map(len, self.label_ids))

    def _check_labels(self) -> None:
        words = zip(self.prompt.label_words.values(), self.label_ids, strict=True)
        for (word, ids), (other, other_ids) in itertools.permutations(words, 2):
            if other_ids[: len(ids)] == ids:
                raise UsageError(
                    f"The tokens of the label word '{other}' start with those of '{word}', so it "
                    "can never be the likelier. Choose other `label_words`."
                )


def _as_text(turns: list[str], cue: str) -> str:
    questions = [f"{asked}\n{cue}" if cue else asked for asked in turns[::2]]
    answered = zip(questions, turns[1::2], strict=False)
    shown = [asked + ("" if asked[-1].isspace() else " ") + word for asked, word in answered]
    return "\n\n".join([*shown, questions[-1]])


def _as_chat(tokenizer: Any, turns: list[str], cue: str) -> str:
    speakers = itertools.cycle([("user", ""), ("assistant", cue and f"{cue} ")])
    messages = [
        {"role": role, "content": start + turn}
        for turn, (role, start) in zip(turns, speakers, strict=False)
    ]
    return rendered_chat(tokenizer, messages) + cue


def _shared_out(room: int, lengths: list[int]) -> list[int]:
    """How many tokens each text keeps. The longer one is cut first."""
    if len(lengths) == 1:
        return [min(lengths[0], room)]
    first = min(lengths[0], max(room - lengths[1], room - room // 2))
    return [first, min(lengths[1], room - first)]
