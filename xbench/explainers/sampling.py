"""Explainers that switch tokens off and watch the output.

Each subset is a 0/1 vector over the example's units, by default its eligible tokens, which `Game`
turns into a row for the engine.
Captum chooses the subsets and fits the scores, except in KernelSHAP.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from captum import attr
from captum._utils.models.linear_model import SkLearnRidge
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from xbench.explainers.paired_shap import shapley_values
from xbench.explainers.stopping import until_stable
from xbench.models import Batch, Encoded, Model, Row
from xbench.models.batch import pad
from xbench.models.units import Unit, Units
from xbench.settings import Budget, Settings
from xbench.training.loop import seeded

Scale = Literal["logit", "probability"]
# Put the baseline in a token's place, delete it, or delete its text and tokenise the prompt again.
Absence = Literal["replace", "delete", "retokenise"]

_LIME_KERNEL_WIDTH = 0.25
# Subsets per call of the engine, which bounds the memory of a long text's masks.
_SUBSETS_AT_ONCE = 512


@dataclass(frozen=True)
class Game:
    """The target's output as a function of which units are present."""

    model: Model
    units: Units
    # What stands in for an absent token. None deletes it.
    baseline: str | None
    output: Scale
    retokenises: bool = False

    @property
    def n(self) -> int:
        return len(self.units)

    @property
    def item(self) -> Encoded:
        return self.units.item

    @property
    def everyone(self) -> Tensor:
        return torch.ones(1, self.n)

    def __call__(self, present: Tensor) -> Tensor:
        """[subset, unit] to [subset]."""
        return torch.from_numpy(self.values(self.rows(present)))

    def rows(self, present: Tensor) -> list[Row]:
        absent = (present.numpy() == 0)[:, self.units.of_token] & self.item.eligible
        if self.retokenises:
            return [self.model.tokens.without_text(self.item, gone) for gone in absent]
        if self.baseline is None:
            return [self.model.tokens.readable(self.item.row.without(gone)) for gone in absent]
        token_id = self.model.tokens.id_of(self.baseline)
        return [self.item.row.replacing(tokens, token_id) for tokens in absent]

    def values(self, rows: Sequence[Row]) -> np.ndarray:
        engine = self.model.engine
        read = engine.target_logits if self.output == "logit" else engine.target_probabilities
        return read(rows, self.item.target)


class Surrogate(Settings):
    """A linear model of a `Game`, fitted on sampled subsets."""

    samples: Budget | Literal["auto"]
    per_token: Annotated[int, Field(gt=0, le=10_000)]
    tolerance: NonNegativeFloat
    removal: Absence
    baseline: str
    output: Scale
    unit: Unit

    def __call__(self, model: Model, batch: Batch, /, **_settings: Any) -> Tensor:
        games = games_of(model, batch, self.unit, self.baseline, self.output, self.removal)
        return each_example(self._explain, games)

    def estimate(self, game: Game, samples: int) -> Tensor:
        raise NotImplementedError

    def _explain(self, game: Game) -> Tensor:
        # n unknowns need many more than n samples.
        auto = self.per_token * min(max(game.n, 10), 300)
        most = auto if self.samples == "auto" else self.samples
        # The engine remembers the rows of a smaller budget, so doubling it repeats none.
        return until_stable(partial(self.estimate, game), 2 * game.n + 8, most, self.tolerance)


class Lime(Surrogate):
    """Ribeiro et al. (2016), with the sampler, kernel and ridge penalty of their text explainer.

    Captum's default surrogate, a lasso, often returns only zeros on probabilities.
    """

    def estimate(self, game: Game, samples: int) -> Tensor:
        subsets = _lime_subsets(game.n)
        method = attr.Lime(
            game,
            interpretable_model=SkLearnRidge(alpha=1.0),
            similarity_func=_lime_similarity,
            perturb_func=lambda *_, **__: next(subsets),
        )
        return _attribute(method, game, n_samples=max(2, samples))


class KernelShap(Surrogate):
    """Lundberg and Lee (2017). Scores sum to the output's change from the empty input."""

    def estimate(self, game: Game, samples: int) -> Tensor:
        def value(present: np.ndarray) -> np.ndarray:
            return game(torch.from_numpy(present)).numpy()

        return torch.from_numpy(shapley_values(value, game.n, samples, game.item.seed))


def shapley_sampling(
    model: Model,
    batch: Batch,
    *,
    samples: Budget,
    baseline: str,
    output: Scale,
    unit: Unit,
    removal: Absence,
) -> Tensor:
    """Mean marginal contributions over `samples` permutations, each of which costs n rows."""

    def explain(game: Game) -> Tensor:
        return _attribute(attr.ShapleyValueSampling(game), game, n_samples=samples)

    return each_example(explain, games_of(model, batch, unit, baseline, output, removal))


def occlusion(model: Model, batch: Batch, *, baseline: str, output: Scale, unit: Unit) -> Tensor:
    """The output's drop when one unit is replaced."""
    # Asked for together first, since one short text's rows are too few to fill a batch.
    games = games_of(model, batch, unit, baseline, output)
    games[0].values([row for g in games for row in g.rows(1 - torch.eye(g.n + 1)[:, 1:])])
    return each_example(lambda game: _attribute(attr.FeatureAblation(game), game), games)


def sequential_integrated_gradients(model: Model, batch: Batch, *, baseline: str) -> Tensor:
    """Enguehard (2023), in closed form.

    Only token i moves along its path, so its integral, summed over dimensions, is exactly the
    logit's change between the path's ends: n + 1 forward rows in place of 50 n gradients.
    """
    return occlusion(model, batch, baseline=baseline, output="logit", unit="token")


def games_of(
    model: Model,
    batch: Batch,
    unit: Unit,
    baseline: str | None,
    output: Scale,
    removal: Absence = "replace",
) -> list[Game]:
    rules = baseline if removal == "replace" else None, output, removal == "retokenise"
    return [Game(model, Units(item, unit), *rules) for item in batch.inputs]


def each_example(explain: Callable[[Game], Tensor], games: Sequence[Game]) -> Tensor:
    """A unit's score is shared equally among its tokens."""
    scores = [game.units.spread(explain(game).flatten().double().numpy()) for game in games]
    return pad(scores, torch.device("cpu"))


def _attribute(method: Any, game: Game, **options: Any) -> Tensor:
    # Captum draws from torch's global generator.
    with seeded(game.item.seed), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="captum")
        return method.attribute(game.everyone, perturbations_per_eval=_SUBSETS_AT_ONCE, **options)


def _lime_subsets(n: int) -> Iterator[Tensor]:
    """The intact input, then subsets that lack a uniformly drawn number of tokens, 1 to n."""
    yield torch.ones(1, n)
    while True:
        yield (torch.randperm(n) >= torch.randint(1, n + 1, ())).float().unsqueeze(0)


def _lime_similarity(_intact: Tensor, _perturbed: Tensor, present: Tensor, **_: Any) -> Tensor:
    # The cosine between a 0/1 vector and all ones is the root of its share of ones.
    distance = 1 - present.mean().sqrt()
    return torch.exp(-0.5 * (distance / _LIME_KERNEL_WIDTH) ** 2)
