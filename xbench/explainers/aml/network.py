"""AML's attribution network G: an encoder that gives each token a logit."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from xbench.errors import UsageError
from xbench.models import Batch, Encoded, Model
from xbench.models.batch import character_overlap
from xbench.models.files import read_tokenizer, read_weights
from xbench.models.tokenising import Tokens, window_of
from xbench.tasks import Example

# G's choice for a decoder, which cannot lend it weights that see in both directions.
DEFAULT_BACKBONE = "distilbert/distilbert-base-uncased"
# The logit of a token that G does not see. Its sigmoid is 0 to float32 precision.
UNSEEN = -30.0


@dataclass(frozen=True)
class Backbone:
    encoder: Any
    # None when G shares the explained model's tokenizer.
    tokens: Tokens | None
    window: int


def load_backbone(model: Model, name: str) -> Backbone:
    """The explained encoder itself for `auto`, or a pretrained one by name or folder."""
    if name == "auto" and not model.is_decoder:
        return Backbone(model.module.base_model, None, window_of(model.module, model.tokenizer))
    name = DEFAULT_BACKBONE if name == "auto" else name
    with torch.random.fork_rng(devices=[]):
        encoder, _ = read_weights(transformers.AutoModel, name, dtype=torch.float32)
    if any(getattr(module, "is_causal", False) for module in encoder.modules()):
        raise UsageError(
            f"AML's backbone must be an encoder, such as {DEFAULT_BACKBONE}, and {name} is not."
        )
    if hasattr(encoder, "pooler"):
        encoder.pooler = None  # Unused, and random in many checkpoints.
    tokenizer = read_tokenizer(name)
    window = window_of(encoder, tokenizer)
    return Backbone(encoder, Tokens(tokenizer, window), window)


@dataclass(frozen=True)
class MaskLogits:
    explained: Tensor  # [example, token of the explained model]
    seen: Tensor  # Which of those G has a logit for.
    own: Tensor  # [example, token of G]
    own_eligible: Tensor


class Centring(nn.Module):
    """Ours: the head's bias is replaced by one slow scalar, around which the logits are centred.

    The sparsity term pushes every logit the same way, and millions of weights can follow it into
    saturation within a few steps. Centred, they can only tell tokens apart. In evaluation this is
    a fixed affine map, so the network has the paper's form.
    """

    GAIN, START, MOMENTUM = 4.0, -1.5, 0.2
    # Adam moves a parameter by about the rate per step, so its scale sets how fast the bias moves.
    BIAS_SCALE = 100.0
    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.tensor(self.START / self.BIAS_SCALE))
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, logits: Tensor, eligible: Tensor) -> Tensor:
        mean = self.mean
        if self.training:
            mean = logits[eligible].mean()
            self.mean.lerp_(mean.detach(), self.MOMENTUM)
        return self.GAIN * (logits - mean) + self.BIAS_SCALE * self.bias


class AttributionNetwork(nn.Module):
    def __init__(
        self, backbone: Backbone, n_classes: int, head: str, marks_focus: bool = False
    ) -> None:
        super().__init__()
        self.tokens, self.window = backbone.tokens, backbone.window
        self.encoder = copy.deepcopy(backbone.encoder).float().requires_grad_(True)
        for module in self.encoder.modules():
            vars(module).pop("forward", None)  # A copied patch would still call the original.
        if hasattr(self.encoder, "pooler"):
            self.encoder.pooler = None
        getattr(self.encoder, "embeddings", self.encoder.get_input_embeddings()).requires_grad_(
            False
        )
        self._takes_types = "token_type_ids" in inspect.signature(self.encoder.forward).parameters

        config = self.encoder.config
        width, dropout = config.hidden_size, _dropout_of(config)
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1)
        )
        self.centring = Centring() if head == "centred" else None
        # One vector per class, then the shared one.
        shape = n_classes + 1, self.encoder.get_input_embeddings().embedding_dim
        self.class_vectors = nn.Parameter(
            torch.randn(shape) * getattr(config, "initializer_range", 0.02)
        )
        # Added to the tokens that are asked about. Two entities of one text may have the same tag.
        spread = self.encoder.get_input_embeddings().weight.detach().std().item()
        self.marker = nn.Parameter(torch.randn(shape[1]) * spread) if marks_focus else None

    def forward(self, batch: Batch, probabilities: Tensor) -> MaskLogits:
        """`probabilities`, [example, class], tell G what to explain."""
        views = [self._view(item) for item in batch.inputs]
        device = batch.input_ids.device
        own = Batch.of([view for view, _ in views], 0, device)
        aligned = torch.zeros(*batch.input_ids.shape, own.input_ids.shape[1], dtype=torch.bool)
        for index, (_, overlap) in enumerate(views):
            aligned[index, : overlap.shape[0], : overlap.shape[1]] = torch.from_numpy(overlap)
        aligned = aligned.to(device)
        words = self.encoder.get_input_embeddings()(nn.functional.pad(own.input_ids, (0, 1)))
        if self.marker is not None:
            words = words + _focused(batch, aligned).unsqueeze(-1) * self.marker
        logits = self._own_logits(own, words, probabilities.float())

        # Each token takes the largest logit among the tokens of G that it overlaps.
        largest = logits.unsqueeze(1).masked_fill(~aligned, -torch.inf).amax(-1)
        seen = aligned.any(-1)
        return MaskLogits(largest.masked_fill(~seen, UNSEEN), seen, logits, own.eligible)

    def _own_logits(self, own: Batch, words: Tensor, probabilities: Tensor) -> Tensor:
        """`words` are the embeddings of G's tokens, with one more place for the class token."""
        per_class, shared = self.class_vectors[:-1], self.class_vectors[-1]
        class_token = (shared + probabilities @ per_class) / len(per_class)  # [example, width]

        # The class token goes right after each example's last token, before its padding.
        lengths = own.attention_mask.sum(1, keepdim=True)
        positions = torch.arange(own.input_ids.shape[1] + 1, device=lengths.device)
        embeds = torch.where((positions == lengths).unsqueeze(-1), class_token.unsqueeze(1), words)
        types = {"token_type_ids": nn.functional.pad(own.token_type_ids, (0, 1))}
        states = self.encoder(
            inputs_embeds=embeds,
            attention_mask=(positions <= lengths).long(),
            **(types if self._takes_types else {}),
        )[0]
        logits = self.head(states[:, :-1]).squeeze(-1)
        return logits if self.centring is None else self.centring(logits, own.eligible)

    def _view(self, item: Encoded) -> tuple[Encoded, np.ndarray]:
        """The input as G reads it, and the overlap [token of the model, token of G]."""
        if self.tokens is None:
            view, overlap = item, np.diag(item.eligible)
        else:
            (view,) = self.tokens.encode([as_read(item)])
            overlap = character_overlap(item, view)
        if len(view) < self.window:
            return view, overlap
        # The last ordinary token makes room for the class token.
        keep = np.arange(len(view)) != np.flatnonzero(view.eligible)[-1]
        return view.keeping(keep), overlap[:, keep]


def _focused(batch: Batch, aligned: Tensor) -> Tensor:
    """Which of G's tokens overlap each example's focus, [example, token of G + 1]."""
    positions = torch.arange(aligned.shape[1], device=aligned.device)
    inside = (batch.focus[:, :1] <= positions) & (positions <= batch.focus[:, 1:])
    return nn.functional.pad((aligned & inside.unsqueeze(-1)).any(1), (0, 1))


def as_read(item: Encoded) -> Example:
    """The example without the end that the explained model's length limit cut off."""
    if not item.truncated:
        return item.example
    text, pair = item.example.text, item.example.text_pair
    first, second = (item.offsets[item.segments == part, 1].max(initial=0) for part in (0, 1))
    return replace(item.example, text=text[:first], text_pair=pair and pair[:second])


def _dropout_of(config: Any) -> float:
    names: Sequence[str] = ("hidden_dropout_prob", "dropout", "mlp_dropout")
    return next((getattr(config, name) for name in names if hasattr(config, name)), 0.0)
