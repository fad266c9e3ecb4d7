"""Explanation regularisation: fine-tuning that pulls an attribution towards human rationales."""

from __future__ import annotations

import json
import shutil
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from xbench.console import note
from xbench.errors import UsageError
from xbench.files import write_whole
from xbench.identity.hashing import derive_seed
from xbench.metrics.catalogue import METRICS
from xbench.models import Encoded
from xbench.models.patching import attention_implementation
from xbench.training import checkpoints
from xbench.training.finetune import Finetune
from xbench.training.loop import Objective
from xbench.training.recipe import Trained, TrainingJob, fit
from xbench.training.regularisation.guides import GUIDES, Guide
from xbench.training.regularisation.objectives import (
    Constrained,
    ExplanationOnly,
    Joint,
    counted_tokens,
)

Bound = PositiveFloat | Literal["estimate"]
# The paper's b_train, as a multiple of the lowest training loss of explanation-only runs.
_TRAINING_MARGIN = 1.5


class ExplanationRegularisation(Finetune):
    guide: Literal["att", "attr", "ixg"]
    objective: Literal["joint", "constrained", "explanation-only"]
    sharpening: PositiveFloat | Literal["none"]
    strength: NonNegativeFloat
    mu_rate: PositiveFloat
    train_bound: Bound
    validation_bound: Bound
    bound_runs: PositiveInt
    cap_train_bound: bool
    beta2: Annotated[float, Field(ge=0, lt=1)]
    patience: PositiveInt

    @model_validator(mode="after")
    def _bounds_need_their_objective(self) -> ExplanationRegularisation:
        given = {self.train_bound, self.validation_bound} - {"estimate"}
        if given and self.objective != "constrained":
            raise ValueError(
                "only constrained training has bounds. Add --set objective=constrained"
            )
        return self

    @property
    def _guide(self) -> Guide:
        guide = GUIDES[self.guide]
        if self.guide != "att" or self.sharpening == "none":
            return guide
        return replace(guide, sharpening=self.sharpening)

    def train(self, job: TrainingJob) -> Trained:
        inputs, selection = self.inputs(job)
        _check_rationales(inputs, selection)
        self.prepare(job.model)
        guide = self._guide
        with attention_implementation(job.model.module, "eager"):
            if self.objective == "constrained":
                report = self._constrained(job, inputs, selection)
            elif self.objective == "joint":
                report = self._fit(Joint(job.model, guide, selection, self.strength), inputs, job)
            else:
                note("Nothing trains this model to classify, so expect it to be near chance.")
                report = self._fit(ExplanationOnly(job.model, guide, selection), inputs, job)
        is_guided = self.objective != "joint" or self.strength > 0
        plausibility = [name for name, metric in METRICS.items() if metric.needs == "rationales"]
        return Trained(report, guided={guide.explainer: plausibility} if is_guided else {})

    def _fit(
        self,
        objective: Objective,
        inputs: Sequence[Encoded],
        job: TrainingJob,
        description: str = "",
    ) -> dict[str, Any]:
        schedule = self.schedule(len(inputs), betas=(0.9, self.beta2), patience=self.patience)
        description = description or f"{self.objective.capitalize()} training"
        return fit(objective, inputs, schedule, job.seed, job.folder, description)

    def _constrained(
        self, job: TrainingJob, inputs: Sequence[Encoded], selection: Sequence[Encoded]
    ) -> dict[str, Any]:
        train, validation, runs = self.train_bound, self.validation_bound, []
        if "estimate" in (train, validation):
            runs = [self._lowest_losses(job, inputs, selection, n) for n in range(self.bound_runs)]
        if validation == "estimate":
            validation = fmean(run["validation"] for run in runs)
        if train == "estimate":
            train = _TRAINING_MARGIN * fmean(run["training"] for run in runs)
            train = min(train, validation) if self.cap_train_bound else train
        bounds = {"train_bound": train, "validation_bound": validation}
        if runs:
            options = " ".join(f"--set {name}={bound:.4g}" for name, bound in bounds.items())
            note(f"Estimated the bounds. Other seeds can share them with: {options}")
        objective = Constrained(job.model, self._guide, selection, mu_rate=self.mu_rate, **bounds)
        report = self._fit(objective, inputs, job)
        report["seconds"] += sum(run["seconds"] for run in runs)
        return report | bounds | {"bound_runs": runs}

    def _lowest_losses(
        self, job: TrainingJob, inputs: Sequence[Encoded], selection: Sequence[Encoded], number: int
    ) -> dict[str, float]:
        """One explanation-only run, after which the model is as it was."""
        folder = job.folder / f"bound-{number}"
        result = folder.with_suffix(".json")
        if not result.exists():
            weights = checkpoints.learned(job.model.module)
            start = {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}
            report = self._fit(
                ExplanationOnly(job.model, self._guide, selection),
                inputs,
                replace(job, seed=derive_seed(job.seed, "bound", number), folder=folder),
                f"Estimating the bounds, run {number + 1} of {self.bound_runs}",
            )
            job.model.module.load_state_dict(start, strict=False)
            training = [check.get("training_explanation_loss") for check in report["checks"]]
            if not any(training):
                raise UsageError(
                    "No training batch had a rationale, so there is no bound. Raise epochs."
                )
            lowest = {
                "training": min(filter(None, training)),
                "validation": report["selected"]["explanation_loss"],
                "seconds": report["seconds"],
            }
            write_whole(result, json.dumps(lowest))
            shutil.rmtree(folder)
        return json.loads(result.read_bytes())


def _check_rationales(inputs: Sequence[Encoded], selection: Sequence[Encoded]) -> None:
    for name, part in (("training", inputs), ("selection", selection)):
        if not counted_tokens(part):
            raise UsageError(
                f"er trains on rationales, and none of the {len(part):,} {name} rows has a marked "
                "token. Use a task with rationales (see: xbench list tasks), add a `rationale` "
                "column, or train saloss, which needs none."
            )
    if unmarked := sum(not counted_tokens([item]) for item in inputs):
        note(
            f"{unmarked:,} of {len(inputs):,} training rows have no marked token, "
            "and are left out of the explanation loss."
        )
