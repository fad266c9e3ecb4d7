"""A copy of a classifier that reads each of a shortcut's tokens as one new token."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from tokenizers import AddedToken
from torch import Tensor, nn
from torch.nn.functional import normalize

from xbench.errors import UsageError
from xbench.identity.hashing import derive_seed
from xbench.models import Model, load_model
from xbench.tasks.shortcuts import Shortcut
from xbench.training.loop import seeded


def with_planted_tokens(model: Model, shortcut: Shortcut, seed: int) -> Model:
    """Their embeddings are drawn at random and sized like the others, so they do not stand out."""
    tokenizer, module = copy.deepcopy(model.tokenizer), copy.deepcopy(model.module).float()
    if known := tokenizer.get_vocab().keys() & set(shortcut.tokens):
        raise UsageError(
            f"{model.name} already has the token {min(known)}, so it has a meaning there. Give "
            "--plant the model as it was before anything was planted in it."
        )
    # Without `lstrip`, a byte-level tokenizer would make a token of the space before each.
    tokenizer.add_tokens(
        [AddedToken(one, lstrip=True, normalized=False) for one in shortcut.tokens]
    )
    ids = tokenizer.convert_tokens_to_ids(shortcut.tokens)
    with seeded(derive_seed(seed, "planted tokens")), torch.no_grad():
        old = module.get_input_embeddings().weight[: min(ids)].cpu()
        drawn = old.mean(0) + old.std(0) * torch.randn(len(ids), old.shape[1])
        drawn *= old.norm(dim=1).median() / drawn.norm(dim=1, keepdim=True)
        if max(ids) >= len(module.get_input_embeddings().weight):
            module.resize_token_embeddings(max(ids) + 1, mean_resizing=False)
        table = module.get_input_embeddings().weight
        table[min(ids) :][: len(ids)] = drawn.to(table)
        if model.n_outputs == 1:
            _split_the_logit(module, shortcut.classes, model.name)
    extended = load_model(module, tokenizer, max_length=model.tokens.max_length)
    extended.name = model.name
    return extended


class PlantedEmbeddings(nn.Module):
    """Lets the new tokens' embeddings turn while the table is frozen. They keep their size."""

    def __init__(self, model: Model, shortcut: Shortcut) -> None:
        super().__init__()
        ids = model.tokenizer.convert_tokens_to_ids(shortcut.tokens)
        self._first, self._count = min(ids), len(ids)
        # In a list, so that the table does not become a part of this module.
        self._tables = [model.module.get_input_embeddings()]
        rows = self._rows().detach()
        self.directions = nn.Parameter(rows / rows.square().mean().sqrt())

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Afterwards the table itself holds what was learned."""
        with self._tables[0].register_forward_hook(self._turned):
            yield
        with torch.no_grad():
            rows = self._rows()
            rows.copy_(normalize(self.directions) * rows.norm(dim=1, keepdim=True))

    def _rows(self) -> Tensor:
        return self._tables[0].weight[self._first : self._first + self._count]

    def _turned(self, _: nn.Module, arguments: tuple[Tensor, ...], words: Tensor) -> Tensor:
        own = arguments[0] - self._first
        is_new = (own >= 0) & (own < self._count)
        turned = normalize(self.directions)[own * is_new] * words.norm(dim=-1, keepdim=True)
        return torch.where(is_new.unsqueeze(-1), turned, words)


def _split_the_logit(module: Any, classes: Sequence[str], name: str) -> None:
    """One logit z becomes -z/2 and z/2, whose softmax is the sigmoid of z."""
    layers = (one for one in module.modules() if isinstance(one, nn.Linear))
    last = next((one for one in reversed([*layers]) if one.out_features == 1), None)
    if last is None:
        raise UsageError(
            f"{name} has a single logit that no linear layer gives, so it cannot be trained here. "
            "Give it a new head with `xbench train finetune`, and plant in that model."
        )
    for part, weight in list(last.named_parameters()):
        setattr(last, part, nn.Parameter(torch.cat([-weight, weight]) / 2))
    last.out_features = module.num_labels = 2
    module.config.id2label, module.config.problem_type = dict(enumerate(classes)), None
