"""Whether a special token that a text spells out is read as that token, or as its letters."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import transformers
from tokenizers import Tokenizer

from xbench.errors import unknown

CHOICES = ("auto", "text", "token")
_ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")


@dataclass(frozen=True)
class Tokenisation:
    """How to tokenise one example, and which special tokens in it stay whole or are split."""

    tokenise: Callable[..., Any]
    whole: frozenset[str] = frozenset()
    split: frozenset[str] = frozenset()


class Markers:
    """Under `auto`, a marker such as `<e1>` stays whole, as does every token of a formatted chat.

    A token that has a role in the layout, such as `[SEP]`, is only text in any other input.
    """

    def __init__(self, tokenizer: Any, choice: str) -> None:
        if choice not in CHOICES:
            raise unknown("value of --special-tokens", str(choice), CHOICES)
        self._tokenizer, self.choice = tokenizer, choice

    def reading(self, text: str, text_pair: str | None) -> Tokenisation:
        as_text = partial(self._tokenizer, split_special_tokens=True)
        if not (spelt := frozenset(self._pattern.findall(f"{text}\n{text_pair or ''}"))):
            return Tokenisation(as_text)
        as_tokens = partial(self._tokenizer, split_special_tokens=False)
        if self.choice != "text" and self._user_turn and self._user_turn in text:
            # A chat template has written the start token itself.
            return Tokenisation(partial(as_tokens, add_special_tokens=False), spelt)
        whole = {"auto": spelt - self._with_roles, "token": spelt, "text": frozenset()}[self.choice]
        if whole and whole != spelt:
            return Tokenisation(
                partial(self._keeping, split_special_tokens=True), whole, spelt - whole
            )
        return Tokenisation(as_tokens if whole else as_text, whole, spelt - whole)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        added = self._tokenizer.backend_tokenizer.get_added_tokens_decoder().values()
        longest_first = sorted((one.content for one in added if one.special), key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @cached_property
    def _with_roles(self) -> frozenset[str]:
        named = self._tokenizer.special_tokens_map
        return frozenset(str(named[f"{role}_token"]) for role in _ROLES if f"{role}_token" in named)

    @cached_property
    def _user_turn(self) -> str:
        """What the chat template writes before every message of the user, if there is one."""
        first, answer, second = "\ue000", "\ue001", "\ue002"  # From Unicode's private use area.
        turns = zip(("user", "assistant", "user"), (first, answer, second), strict=True)
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            chat = self._tokenizer.apply_chat_template(messages, tokenize=False)
        except Exception:  # There is no template, or it raises, as templates are free to.
            return ""
        one, other = (chat.partition(content)[0] for content in (first, second))
        shared = next(one[at:] for at in range(len(one) + 1) if other.endswith(one[at:])).strip()
        # A system prompt may stand before the first turn, so only the last token on is sure.
        starts = [found.start() for found in self._pattern.finditer(shared)]
        opening = shared[max(starts, default=0) :]
        return shared if opening in self._with_roles else opening

    @cached_property
    def _keeping(self) -> Any:
        """The tokenizer with its markers as ordinary added tokens, which are never split."""
        rules = json.loads(self._tokenizer.backend_tokenizer.to_str())
        for token in rules["added_tokens"]:
            token["special"] = token["content"] in self._with_roles
        return transformers.PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(json.dumps(rules)),
            model_input_names=self._tokenizer.model_input_names,
            truncation_side=self._tokenizer.truncation_side,
        )
