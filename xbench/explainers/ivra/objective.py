"""What a reader is trained to do, and how it is judged on selection data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import BeforeValidator, NonNegativeFloat
from torch import Tensor, nn

from xbench.explainers.ivra import consistency, faithfulness
from xbench.explainers.ivra.consistency import ConsistencyLoss
from xbench.explainers.ivra.faithfulness import LossRemoval, Mask, SufficiencyLoss
from xbench.explainers.ivra.normalisers import Normaliser
from xbench.explainers.ivra.projections import Reading, read_with_logits
from xbench.explainers.ivra.readers import Reader
from xbench.explainers.ivra.scaffold import Scaffold
from xbench.explainers.ivra.student import with_answers
from xbench.metrics.case import Case, Score
from xbench.metrics.catalogue import METRICS
from xbench.metrics.consistency import consistency as consistency_metric
from xbench.metrics.erasure import evaluate
from xbench.metrics.protocol import Protocol, Shares, load_protocol
from xbench.metrics.states import token_states
from xbench.metrics.task_settings import for_task
from xbench.models import Batch, Encoded, Model
from xbench.models.patching import frozen
from xbench.settings import Settings
from xbench.training import Check
from xbench.training.finetune import Classification, batches

CRITERIA = ("comprehensiveness", "sufficiency", "consistency", "simulatability")


def _listed(value: Any) -> Any:
    """A list that is typed after the name may have brackets, as it has in the preset."""
    return str(value).strip("[]").split(",") if isinstance(value, str | float | int) else value


class IvraSettings(Settings):
    """What IvRA adds to the settings of SMaT. Its preset says what each does."""

    mode: Literal["frozen", "joint"]
    normaliser: Normaliser
    features: bool
    heads: bool
    layers: bool
    comprehensiveness: NonNegativeFloat
    sufficiency: NonNegativeFloat
    consistency: NonNegativeFloat
    simulatability: NonNegativeFloat
    fractions: Annotated[Shares, BeforeValidator(_listed)]
    sizes: Literal["one", "all"]
    mask: Mask
    removal: LossRemoval = "replace"
    baseline: str
    comprehensiveness_margin: NonNegativeFloat
    sufficiency_margin: NonNegativeFloat
    sufficiency_loss: SufficiencyLoss
    consistency_loss: ConsistencyLoss
    protocol: str

    @property
    def criteria(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in CRITERIA if getattr(self, name)}


def observe(model: Model, inputs: Sequence[Encoded]) -> tuple[Batch, Reading, Tensor]:
    """The inputs as a batch, its queries and keys, and its logits."""
    if model.target.predicts_focus:
        inputs = model.engine.with_predictions(inputs)
    batch = model.batch(inputs)
    return batch, *read_with_logits(model, batch)


@dataclass(frozen=True)
class Teaching:
    """Simulatability: the loss and the agreement of a student that learns from the reader."""

    model: Model
    reader: Reader
    scaffold: Scaffold
    held_out: Sequence[Encoded]
    selection: Sequence[Encoded]

    @cached_property
    def module(self) -> nn.Module:
        return nn.ModuleDict({"reader": self.reader, "scaffold": self.scaffold})

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        return self.loss_of(*observe(self.model, inputs))

    def loss_of(self, batch: Batch, reading: Reading, logits: Tensor) -> Tensor:
        """Only the reader learns from it, even while the model trains."""
        maps = self.reader.distribution(self.reader(reading.detached()), batch.eligible)
        taught: Sequence[Encoded] = batch.inputs
        if not self.model.target.predicts_focus:
            answers = self.model.log_probs(logits).argmax(1).tolist()
            taught = [replace(item, target=y) for item, y in zip(taught, answers, strict=True)]
        drawn = torch.randperm(len(self.held_out))[: len(batch)].tolist()
        with frozen(self.model.module):
            held_out = with_answers(self.model, [self.held_out[index] for index in drawn])
        return self.scaffold.loss(maps, taught, held_out)

    def validate(self) -> Check:
        student = self.scaffold.student
        return student.check(student.lessons(with_answers(self.model, self.selection)))


@dataclass(frozen=True)
class Criteria:
    """IvRA's weighted losses. The state with the best weighted sum of their metrics is selected."""

    settings: IvraSettings
    model: Model
    reader: Reader
    selection: Sequence[Encoded]
    teaching: Teaching | None

    @cached_property
    def module(self) -> nn.Module:
        parts: dict[str, nn.Module] = {"reader": self.reader}
        if self.teaching:
            parts["scaffold"] = self.teaching.scaffold
        if self._joint:
            parts["backbone"] = self.model.module
        return nn.ModuleDict(parts)

    @property
    def _joint(self) -> bool:
        return self.settings.mode == "joint"

    @cached_property
    def _protocol(self) -> Protocol:
        examples = [item.example for item in self.selection]
        return for_task(load_protocol(self.settings.protocol), self.model, "", examples)

    def loss(self, inputs: Sequence[Encoded]) -> Tensor:
        """In joint mode the inputs' targets are their gold classes."""
        settings = self.settings
        batch, reading, logits = observe(self.model, inputs)
        z, intact = self.reader(reading), self.model.log_probs(logits)
        predicted = replace(batch, target=logits.argmax(1))
        terms = []
        if self._joint:
            self.model.engine.forget()
            terms.append(faithfulness.cross_entropy(intact, batch.target).mean())
        if settings.comprehensiveness or settings.sufficiency:
            terms.append(self._faithfulness_loss(z, intact, predicted))
        if settings.consistency:
            terms.append(settings.consistency * self._consistency_loss(z, intact, batch))
        if self.teaching:
            terms.append(settings.simulatability * self.teaching.loss_of(batch, reading, logits))
        return torch.stack(terms).sum()

    def _faithfulness_loss(self, z: Tensor, intact: Tensor, batch: Batch) -> Tensor:
        settings = self.settings
        fractions = torch.tensor(settings.fractions, device=z.device)
        if settings.sizes == "one":
            rounds = fractions[torch.randint(len(fractions), (1, len(batch)))]
        else:
            rounds = fractions.unsqueeze(1).expand(-1, len(batch))
        total = z.new_zeros(len(batch))
        for own in rounds:
            top = faithfulness.top_mask(z, batch.eligible, own, settings.mask)
            if settings.comprehensiveness:
                rest = self._log_probs_with(1 - top, batch)
                total = total + settings.comprehensiveness * faithfulness.comprehensiveness_loss(
                    intact, rest, batch.target, settings.comprehensiveness_margin
                )
            if settings.sufficiency:
                kept = self._log_probs_with(top, batch)
                total = total + settings.sufficiency * faithfulness.sufficiency_loss(
                    intact,
                    kept,
                    batch.target,
                    settings.sufficiency_margin,
                    settings.sufficiency_loss,
                )
        return total.mean() / len(rounds)

    def _log_probs_with(self, shown: Tensor, batch: Batch) -> Tensor:
        if self.settings.removal == "hide":
            return faithfulness.hidden_log_probs(self.model, batch, shown)
        return faithfulness.masked_log_probs(self.model, batch, shown, self.settings.baseline)

    def _consistency_loss(self, z: Tensor, intact: Tensor, batch: Batch) -> Tensor:
        distribution = self.reader.distribution(z, batch.eligible)
        if self.settings.consistency_loss == "clustering":
            return consistency.clustering_loss(distribution, batch, intact.argmax(1))
        with torch.no_grad():
            states = self.model.target.mean_state(batch)
        if self.settings.consistency_loss == "kl-by-position":
            return consistency.kl_by_position(distribution, batch, states)
        return consistency.kl_loss(distribution, batch, states)

    def validate(self) -> Check:
        # Logits remembered from other batches would round differently than after a resume.
        self.model.engine.forget()
        figures, value, cases = {}, 0.0, self._explained()
        for name, weight in self.settings.criteria.items():
            if (figure := self._measure(name, cases)) is None:
                return Check(0.0, f"{name} is undefined on its selection data")
            figures[name] = figure
            value += weight * (figure if METRICS[name].higher_is_better else -figure)
        if self._joint:
            task = Classification(self.model, self.selection).validate()
            figures["accuracy"] = task.figures["accuracy"]
            value += task.value
        return Check(value, figures=figures)

    def _explained(self) -> list[Case]:
        return [
            Case(item, scores[: len(item)], item.target)
            for batch in batches(self.model, self.model.engine.with_predictions(self.selection))
            for item, scores in zip(
                batch.inputs, self.reader.explain(self.model, batch).numpy(), strict=True
            )
        ]

    def _measure(self, name: str, cases: Sequence[Case]) -> float | None:
        if self.teaching and name == "simulatability":
            return self.teaching.validate().figures[name]
        if name == "consistency":
            return _mean([*self._consistency(cases)])
        function = METRICS[name].function
        return _mean(evaluate(self.model, [(function, case) for case in cases], self._protocol))

    def _consistency(self, cases: Sequence[Case]) -> Iterator[Score]:
        size = self._protocol.consistency.batch
        # The cases come in order of length. A batch of the metric mixes lengths.
        for first in range(count := math.ceil(len(cases) / size)):
            own = cases[first::count]
            yield from consistency_metric(own, token_states(self.model, [c.item.row for c in own]))


def _mean(scores: Sequence[Score]) -> float | None:
    values = [score.value for score in scores if score.value is not None]
    return float(np.mean(values)) if values else None
