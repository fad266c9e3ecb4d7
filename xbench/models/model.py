"""The wrapper that every explainer and metric talks to."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal

import torch
import transformers
from torch import Tensor, nn

from xbench.errors import UsageError
from xbench.identity.fingerprint import custom_code, fingerprint, module_key
from xbench.identity.hashing import content_key
from xbench.kinds import Kind
from xbench.models.batch import ZERO, Batch, Encoded, Row
from xbench.models.engine import Engine
from xbench.models.families import FAMILIES, readout_of
from xbench.models.kernels import fast_linear_layers
from xbench.models.memory import token_budget
from xbench.models.patching import attention_implementation, frozen, replaced_forward
from xbench.models.tokenising import Tokens
from xbench.tasks.example import Example

# Where embeddings are read and fed back: the word table, or the output of the embedding block.
Site = Literal["word", "block"]


class Model:
    """A Hugging Face sequence classifier with its tokenizer. The other kinds derive from it."""

    kind: ClassVar[Kind] = "classifier"
    # Builds the stock architecture from a config.
    auto_class: ClassVar[Any] = transformers.AutoModelForSequenceClassification
    engine_class: ClassVar[type[Engine]] = Engine

    def __init__(self, name: str, module: Any, tokens: Tokens) -> None:
        self.name = name
        self.module = module
        self.tokens = tokens
        self.family = FAMILIES.get(module.config.model_type)
        self.readout = readout_of(module.config)
        self.device: torch.device = module.device
        self.token_budget = token_budget(module)
        self.forward_rows = 0
        self.engine = self.engine_class(self)
        # `load_model` withdraws these from a model that fails its checks.
        self.takes_embeddings = True
        self.takes_padding = True
        # A model whose own code cannot be read is never served from the store.
        self._code_key = fingerprint(custom_code(module)) or uuid.uuid4().hex
        self._takes_types = "token_type_ids" in tokens.tokenizer.model_input_names and (
            "token_type_ids" in inspect.signature(module.forward).parameters
        )

    @property
    def tokenizer(self) -> Any:
        return self.tokens.tokenizer

    @property
    def n_outputs(self) -> int:
        return self.module.config.num_labels

    @property
    def is_decoder(self) -> bool:
        """Decoder classifiers in transformers all end in a `score` layer on the last token."""
        return isinstance(getattr(self.module, "score", None), nn.Module)

    @cached_property
    def key(self) -> str:
        """Names the weights, the architecture and its code, the tokenizer and the length limit."""
        return content_key(module_key(self.module), self._code_key, self.tokens.key)

    @contextmanager
    def session(self) -> Iterator[Model]:
        """Get the model ready for explaining, and leave it as found afterwards."""
        # Gradient explainers must work even if the caller has switched gradients off.
        with torch.inference_mode(False), frozen(self.module), fast_linear_layers(self.module):
            yield self

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        inputs = self.tokens.encode(examples)
        for item in inputs:
            largest = max((item.row.ids.max(initial=0), *item.row.focus))
            if largest >= self.module.config.get_text_config().vocab_size:
                raise UsageError(
                    f"The tokenizer gives ids that {self.name} has no embedding for. "
                    "Use the tokenizer that the model was trained with."
                )
        return inputs

    def batch(self, inputs: Sequence[Encoded]) -> Batch:
        return Batch.of(inputs, self._pad_id, self.device)

    def batch_rows(self, rows: Sequence[Row]) -> Batch:
        return Batch.of_rows(rows, self._pad_id, self.device)

    @property
    def _pad_id(self) -> int:
        # Any id will do: padding is known from the mask, never from the ids.
        return self.tokenizer.pad_token_id or 0

    def embed(self, batch: Batch, site: Site = "word") -> Tensor:
        """The input embeddings, [example, token, width]."""
        ids = batch.input_ids
        words = self.module.get_input_embeddings()(ids.clamp(min=0))
        words = words.masked_fill((ids == ZERO).unsqueeze(-1), 0)
        block = self._block_at(site)
        if block is None:
            return words
        arguments = {"input_ids": None, "inputs_embeds": words, **self._types(batch)}
        accepted = inspect.signature(block.forward).parameters
        return block(**{name: value for name, value in arguments.items() if name in accepted})

    def with_baseline(self, batch: Batch, token: str) -> Batch:
        """The batch with every eligible token replaced: mask, pad, unk, zero or a token."""
        ids = batch.input_ids.masked_fill(batch.eligible, self.tokens.id_of(token))
        return replace(batch, input_ids=ids)

    def logits(self, batch: Batch, embeds: Tensor | None = None, site: Site = "word") -> Tensor:
        """The head's raw outputs, [example, class], from ids or from `embeds`."""
        self.forward_rows += len(batch)
        with ExitStack() as stack:
            block = self._block_at(site)
            if embeds is not None and block is not None:
                stack.enter_context(replaced_forward(block, partial(_constant, embeds)))
                embeds = None
            return at_least_float32(self._logits(batch, embeds))

    def target_logit(self, embeds: Tensor, batch: Batch, site: Site = "word") -> Tensor:
        """Each example's logit for its target class, [example]."""
        return self.logits(batch, embeds, site).gather(1, batch.target.unsqueeze(1)).squeeze(1)

    def log_probs(self, logits: Tensor) -> Tensor:
        """Log-softmax. A single logit gets a second class, so that class 0 has its sigmoid."""
        if logits.shape[-1] == 1:
            logits = torch.cat([logits, torch.zeros_like(logits)], dim=-1)
        return logits.log_softmax(-1)

    def attentions(self, batch: Batch) -> Tensor:
        """Attention weights, [layer, example, head, query, key]."""
        self.forward_rows += len(batch)
        with attention_implementation(self.module, "eager"):
            weights = self.run(batch, output_attentions=True).attentions
        if len(weights or ()) != self.module.config.num_hidden_layers:
            raise RuntimeError(f"{self.name} did not return one attention map per layer.")
        own = slice(-batch.input_ids.shape[1], None)  # A prompt's prefix comes before the batch.
        return torch.stack([layer[..., own, own] for layer in weights]).float()

    def mean_state(self, batch: Batch) -> Tensor:
        """The hidden state averaged over layers and real tokens, [example, width]."""
        self.forward_rows += len(batch)
        layers = self.run(batch, output_hidden_states=True).hidden_states[1:]
        mask = batch.attention_mask.unsqueeze(-1)
        states = torch.stack(layers)[:, :, -mask.shape[1] :]
        return (states.float().mean(0) * mask).sum(1) / mask.sum(1)

    def readout_weights(self, batch: Batch) -> Tensor:
        """How much the head reads each position, [example, token]; rows sum to 1."""
        mask = batch.attention_mask
        if self.readout == "mean":
            return mask / mask.sum(1, keepdim=True)
        position = mask.sum(1) - 1 if self.readout == "last" else torch.zeros_like(batch.target)
        return nn.functional.one_hot(position, mask.shape[1]).float()

    @contextmanager
    def logits_only(self) -> Iterator[None]:
        """Skip the last layer's work at positions that the head never reads.

        Logits and their gradients are unchanged; the last hidden states are not usable.
        """
        with ExitStack() as stack:
            if self.family and (paths := self.family.encoder) and self.readout == "first":
                last = self.module.base_model.get_submodule(paths.layers)[-1]
                feed_forward = paths.up, paths.activation, paths.down
                for path in (paths.query, paths.attention_output, *feed_forward):
                    layer = last.get_submodule(path)
                    pruned = partial(_at_first_position, layer.forward)
                    stack.enter_context(replaced_forward(layer, pruned))
            yield

    def _block_at(self, site: Site) -> nn.Module | None:
        """Decoders have no embedding block, so both sites are their word table."""
        path = self.family.embedding_block if self.family and site == "block" else None
        return self.module.base_model.get_submodule(path) if path else None

    def _types(self, batch: Batch) -> dict[str, Tensor]:
        return {"token_type_ids": batch.token_type_ids} if self._takes_types else {}

    def run(self, batch: Batch, embeds: Tensor | None = None, **options: Any) -> Any:
        """One plain pass, with transformers' own options and outputs. It is not counted."""
        arguments = self._arguments(batch, embeds) | options
        if not (self.is_decoder and self.takes_embeddings):
            return self.module(**arguments)
        output = self.module.base_model(use_cache=False, **arguments)
        last = batch.attention_mask.sum(1) - 1
        output.logits = self.module.score(output.last_hidden_state[range(len(batch)), last])
        return output

    def _arguments(self, batch: Batch, embeds: Tensor | None) -> dict[str, Any]:
        common = {"attention_mask": batch.attention_mask, "return_dict": True, **self._types(batch)}
        if not self.takes_embeddings:
            return common | {"input_ids": batch.input_ids}
        # Given ids, RoBERTa and the decoders would take a replaced token for padding.
        return common | {"inputs_embeds": self.embed(batch) if embeds is None else embeds}

    def _logits(self, batch: Batch, embeds: Tensor | None) -> Tensor:
        return self.run(batch, embeds).logits


def at_least_float32(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _constant(value: Tensor, *_args: Any, **_kwargs: Any) -> Tensor:
    return value


def _at_first_position(forward: Any, states: Tensor) -> Tensor:
    # Strides are slow on both sides: torch would make one small product per example, and
    # attention would take ten times as long on repeated queries.
    return forward(states[:, :1].contiguous()).repeat(1, states.shape[1], 1)
