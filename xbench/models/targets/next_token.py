"""A language model asked why it would go on with one word, and not with another."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xbench.console import note
from xbench.errors import UsageError
from xbench.models.batch import NOWHERE, Batch, Encoded, Row
from xbench.models.network import at_least_float32
from xbench.models.prefix_tree import LONGEST_ROW, Tree, trees
from xbench.models.targets.base import Output, Predicted, Query, Read
from xbench.models.targets.language import LanguageTarget
from xbench.models.tokenising import Tokens, continuation_ids
from xbench.tasks import UNSPACED, Example

# The second entry of a row's focus when the target stands alone.
NO_FOIL = -1
# A word that starts with one of these follows the text without a space.
_JOINED = re.compile(
    rf"[.,;:!?)\]}}%\u2019\u201d\uff0c\uff01\uff1f{UNSPACED}]|'(?:s|t|d|m|re|ve|ll)$"
)
# More of the text than this cannot change how the next word is tokenised.
_CONTEXT_CHARACTERS = 64
_PROJECTED_AT_ONCE = 1024
_TREES_AT_ONCE = 4


class PrefixTokens(Tokens):
    """Texts that the model is to continue, so a long one loses its beginning."""

    _noted_a_space = False

    def _encode(self, example: Example) -> Encoded:
        if example.text_pair is not None:
            raise UsageError("A language model continues one text. Leave out the text pair.")
        item = self.aligned(example, None)
        space, words = self.continuations(example)
        (own,) = np.nonzero(item.eligible)
        if len(own):
            kept = np.arange(len(item)) <= own[-1]  # Some tokenizers append an end token.
            excess = max(0, int(kept.sum()) + len(space) - self.max_length)
            kept[own[:excess]] = False
            item = replace(item.keeping(kept), truncated=excess > 0)
        if example.target is None:
            return item
        target, foil, *_ = *(ids[0] for ids in words), NO_FOIL
        return (_followed_by(item, *space) if space else item).focused((target, foil))

    def continuations(self, example: Example) -> tuple[list[int], list[list[int]]]:
        """The tokens of the target and of any foil, less a bare space that all start with.

        Some tokenizers spell " 7" as a space and a digit, and the space is not what was asked.
        """
        words = [self._word_ids(example, word) for word in (example.target, example.foil) if word]
        spaced = [len(ids) > 1 and not self.tokenizer.decode(ids[0]).strip() for ids in words]
        if words and all(spaced):
            return words[0][:1], [ids[1:] for ids in words]
        if any(spaced) and not self._noted_a_space:
            self._noted_a_space = True
            note(
                f"Of {example.target!r} and {example.foil!r}, one starts with a token that is only "
                "a space, which then stands for it. So it is for any other such contrast."
            )
        return [], words

    def _word_ids(self, example: Example, word: str) -> list[int]:
        word, text = word.strip(), example.text[-_CONTEXT_CHARACTERS:]
        space = "" if _JOINED.match(word) or text[-1:].isspace() else " "
        if ids := continuation_ids(self.tokenizer, text, space + word):
            return ids
        where = f" in {example.origin}" if example.origin else ""
        raise UsageError(f"The word {word!r}{where} has no token. Give another word.")


def _followed_by(item: Encoded, token_id: int) -> Encoded:
    """With one more token, which is read but not explained."""
    return replace(
        item,
        row=Row(np.append(item.row.ids, token_id), np.append(item.row.types, 0)),
        segments=np.append(item.segments, NOWHERE),
        offsets=np.vstack([item.offsets, (0, 0)]),
    )


class NextToken(LanguageTarget):
    """A row's focus is the first token of the target, and of the foil.

    `logits` gives the target's, the foil's (minus infinity without one) and the log of the
    vocabulary's summed exponentials, which `log_probs` takes from the other two.
    """

    kind = "next-token"
    architectures = ("ForCausalLM", "LMHeadModel")
    adapter_task = "CAUSAL_LM"
    tokens_class = PrefixTokens
    gold_name = "foils"
    # Contrasts are often five tokens long, and the usual number would not fill a batch.
    chunk_size = 512

    @property
    def n_outputs(self) -> int:
        return 3

    def logits(self, batch: Batch, embeds: Tensor | None = None) -> Tensor:
        return self._logits_at(self._last_states(batch, embeds), batch.focus)

    def target_logit(self, batch: Batch, embeds: Tensor | None = None) -> Tensor:
        """The target's logit less the foil's, from those two rows of the vocabulary alone."""
        return self._contrast_at(self._last_states(batch, embeds), batch.focus)

    def log_probs(self, logits: Tensor) -> Tensor:
        """Of the target and the foil, among the whole vocabulary."""
        return logits[..., :2] - logits[..., 2:]

    def direction(self, batch: Batch) -> Tensor:
        """What `target_logit` multiplies the last state by, before any cap, [example, width]."""
        rows = self.network.module.get_output_embeddings().weight[batch.focus] * self.finish.scale
        return rows[:, 0] - rows[:, 1] * (batch.focus[:, 1:] != NO_FOIL)

    def likeliest(self, batch: Batch) -> Tensor:
        """The likeliest next token, [example]."""
        return self.vocabulary_logits(self._last_states(batch, None)).argmax(1)

    def text_loss(self, batch: Batch) -> Tensor:
        """-ln P of each text's tokens after its first, summed, [example]."""
        states = self.run(batch).last_hidden_state[:, :-1]
        real = batch.attention_mask[:, 1:].bool()
        # In parts, since the logits of a long text would take gigabytes.
        parts = (one[real].split(_PROJECTED_AT_ONCE) for one in (states, batch.input_ids[:, 1:]))
        losses = torch.cat(
            [
                torch.nn.functional.cross_entropy(
                    self.vocabulary_logits(own), ids, reduction="none"
                )
                for own, ids in zip(*parts, strict=True)
            ]
        )
        return losses.new_zeros(real.shape).masked_scatter(real, losses).sum(1)

    def for_trial(self, item: Encoded) -> Encoded:
        return item.focused((0, 1))

    def plain_logits(self, batch: Batch) -> Tensor:
        output = self.network.module(input_ids=batch.input_ids, return_dict=True)
        logits = at_least_float32(output.logits[:, -1])
        return torch.cat([logits.gather(1, batch.focus), logits.logsumexp(1, keepdim=True)], dim=1)

    def predict(self, inputs: Sequence[Encoded], read: Read) -> list[Predicted]:
        """An input that names no target gets the likeliest next token."""
        likeliest = iter(read([item.row for item in inputs if not item.row.focus], self.likeliest))
        return [
            (item if item.row.focus else item.focused((int(next(likeliest)), NO_FOIL)), None)
            for item in inputs
        ]

    def target_logits(self, rows: Sequence[Row], index: int, read: Read) -> np.ndarray:
        return np.array(read(rows, self.target_logit), dtype=np.float64)

    def target_values(self, watched: np.ndarray, index: int) -> np.ndarray:
        """P(target) - P(foil)."""
        return watched[:, 0] - watched[:, 1]

    def shared_passes(
        self, rows: Sequence[Row], output: Output
    ) -> Iterator[tuple[Sequence[Row], Tensor]]:
        """Short rows run as trees, in which a beginning that they share is computed once."""
        read = {"logits": self._logits_at, "target_logit": self._contrast_at}.get(output.__name__)
        grown = trees([row for row in rows if read and 0 < len(row) <= self.longest_in_tree])
        # One tree has too few rows to repay reading the vocabulary from memory.
        while read and (group := list(islice(grown, _TREES_AT_ONCE))):
            own = [row for tree in group for row in tree.rows]
            focus = torch.tensor([row.focus for row in own], device=self.network.device)
            yield own, read(torch.cat([*map(self._tree_states, group)]), focus)

    @cached_property
    @torch.no_grad()
    def longest_in_tree(self) -> int:
        """0 for a model whose states in a tree are not those of its plain calls."""
        network = self.network
        # An accelerator is better served by its far larger batches.
        if not (network.family and network.family.decoder and network.device.type == "cpu"):
            return 0
        rows = [Row(ids, np.zeros_like(ids)) for ids in np.array([[3, 4, 5], [3, 6, 5]])]
        in_tree = self._tree_states(next(trees(rows)))
        plain = self._last_states(network.batch_rows(rows), None)
        if not torch.allclose(in_tree, plain, atol=1e-3, rtol=1e-3):
            return 0
        window = getattr(network.module.config, "sliding_window", None)
        return min(LONGEST_ROW, window or LONGEST_ROW)

    @property
    def classes(self) -> tuple[str, ...]:
        """The model is right if it prefers the target to the foil."""
        return "target", "foil"

    def label(self, example: Example) -> str | None:
        return example.target

    def prediction(self, item: Encoded, logits: np.ndarray) -> str:
        if item.example.foil and logits[1] > logits[0]:
            return item.example.foil
        return item.example.target or self.network.tokenizer.decode(item.row.focus[0]).strip()

    def gold(self, example: Example) -> int | None:
        return 0 if example.foil else None

    def predicted(self, example: Example, prediction: str) -> int:
        return int(example.target not in (None, prediction))

    def example_of(self, query: Query) -> tuple[Example, int | None]:
        super().example_of(replace(query, target=None, foil=None))  # Refuses a position.
        target, foil = (None if w is None else str(w).strip() for w in (query.target, query.foil))
        if "" in (target, foil) or (foil and not target):
            raise UsageError("Give the next word as --target, and perhaps another word as --foil.")
        # The space before the next word belongs to that word's token.
        text, tokens = query.text.rstrip(" "), self.network.tokens
        example = Example("0", text, query.text_pair or None, target=target, foil=foil)
        assert isinstance(tokens, PrefixTokens)
        ids = dict(zip(filter(None, (target, foil)), tokens.continuations(example)[1], strict=True))
        if target and foil and ids[target][0] == ids[foil][0]:
            raise UsageError(
                f"'{target}' and '{foil}' start with the same token, so there is no contrast to "
                "explain. Choose another --foil, or move what they share into the text."
            )
        for word, (first, *rest) in ids.items():
            if rest:
                used = tokens.tokenizer.decode(first)
                note(f"'{word}' is several tokens; the first is used: {used!r}")
        return example, None

    def words_in(self, fields: Mapping[str, Any]) -> dict[str, str | None]:
        given = {name: fields.get(name) for name in ("target", "foil")}
        return {
            name: w.strip() or None if isinstance(w, str) else None for name, w in given.items()
        }

    def describe(self, item: Encoded) -> str:
        words = (self.network.tokenizer.decode(one) for one in item.row.focus if one != NO_FOIL)
        return " rather than ".join(repr(word.strip(" ")) for word in words)

    def shown_logits(self, item: Encoded, logits: np.ndarray) -> np.ndarray:
        # A normaliser that is not finite spoils the others, and must not go unnoticed.
        return logits[: 1 if item.row.focus[1] == NO_FOIL else 2] + 0 * logits[2]

    def headline(self, item: Encoded, logits: np.ndarray) -> str:
        if item.row.focus[1] == NO_FOIL:
            return super().headline(item, logits)
        return f"logit difference {logits[0] - logits[1]:.3f}"

    def _logits_at(self, states: Tensor, focus: Tensor) -> Tensor:
        # All from the same logits. Rounded apart, a target could exceed its normaliser.
        own, sums = torch.full(focus.shape, -torch.inf, device=states.device), []
        for first, logits in self.vocabulary_parts(states):
            within = (focus - first).clamp(0, logits.shape[1] - 1)
            own = torch.where(within + first == focus, logits.gather(1, within), own)
            sums.append(logits.logsumexp(1))
        return torch.cat([own, torch.stack(sums, 1).logsumexp(1, keepdim=True)], dim=1)

    def _contrast_at(self, states: Tensor, focus: Tensor) -> Tensor:
        target, foil = self.token_logits(states, focus).masked_fill(focus == NO_FOIL, 0).unbind(1)
        return target - foil

    def _last_states(self, batch: Batch, embeds: Tensor | None) -> Tensor:
        lengths = batch.attention_mask.sum(1)
        last = torch.arange(len(batch), device=lengths.device), lengths - 1
        with self.network.reading_only(last) if self.network.is_pruned else nullcontext():
            return self.run(batch, embeds).last_hidden_state[last]

    def _tree_states(self, tree: Tree) -> Tensor:
        """The final state at the last token of each of the tree's rows, [row, width]."""
        network, ids = self.network, np.array(tree.ids, dtype=np.int64)
        embeds = network.embed(network.batch_rows([Row(ids, np.zeros_like(ids))]))
        hidden = torch.from_numpy(~tree.visible).to(network.device)
        mask = embeds.new_zeros(1, 1, *hidden.shape).masked_fill(hidden, -torch.inf)
        positions = torch.tensor([tree.positions], device=network.device)
        with network.reading_only((0, tree.ends)):
            return self._body(embeds, mask, position_ids=positions).last_hidden_state[0, tree.ends]
