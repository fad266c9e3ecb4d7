"""AML's fit stage: search the loss weights, train, and keep the best uncollapsed state."""

from __future__ import annotations

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from xbench.console import note
from xbench.errors import RunError
from xbench.explainers.aml.network import AttributionNetwork, load_backbone
from xbench.explainers.aml.objective import Masking, Weights
from xbench.explainers.criterion import Criterion
from xbench.explainers.fitting import Fitting, longest_first
from xbench.files import write_whole
from xbench.metrics.protocol import load_protocol
from xbench.models import Model
from xbench.models.kernels import fast_linear_layers
from xbench.settings import Budget, Settings
from xbench.training import Schedule, Training, checkpoints
from xbench.training.loop import BEST, seeded

# After a collapse, training starts again with half the sparsity weight, this many times.
_RETRIES = 3
# The authors' trials run two of ten epochs, on 450 of 1,000 rows.
_TRIAL_ROWS, _TRIAL_SHARE = 0.45, 0.2
_RANDOM_TRIALS = 10


class PretrainingSettings(Settings):
    """The presets say what each does."""

    backbone: str
    baseline: str
    head: Literal["plain", "centred"]
    metric: Criterion
    protocol: str
    rows: PositiveInt
    selection_rows: PositiveInt
    min_words: NonNegativeInt
    steps: Budget
    batch: PositiveInt
    rate: PositiveFloat
    head_rate_factor: PositiveFloat
    warmup: Annotated[float, Field(ge=0, lt=1)]
    checks: PositiveInt
    keep: NonNegativeFloat
    inverse: NonNegativeFloat

    @property
    def weights(self) -> Weights:
        return Weights(self.keep, self.inverse, None)


class Pretraining:
    """Every finished trial and attempt is in `fit.json`, and the one under way in its folder."""

    def __init__(self, settings: PretrainingSettings, model: Model, fitting: Fitting) -> None:
        self._settings, self._model, self._fitting = settings, model, fitting
        self._backbone = load_backbone(model, settings.backbone)
        self._record_path = fitting.folder / "fit.json"
        self._record: dict[str, Any] = {"trials": [], "attempts": []}
        if self._record_path.exists():
            self._record = json.loads(self._record_path.read_text())
        attempts = self._record["attempts"]
        if (
            attempts
            and not attempts[-1]["rejected"]
            and not self._best_path(len(attempts) - 1).exists()
        ):
            attempts.pop()  # Its weights were deleted to free space.

    @property
    def seconds(self) -> float:
        return sum(run["seconds"] for runs in self._record.values() for run in runs)

    def run(self) -> Masking:
        weights = self._search()
        for number in range(1 if weights.sparsity is None else 1 + _RETRIES):
            outcome = self._outcome("attempts", number, weights)
            if not outcome["rejected"]:
                masking = self._fresh(weights)
                checkpoints.load(self._best_path(number), checkpoints.learned(masking.module))
                masking.module.eval()
                return masking
            note(f"AML rejected the loss weights {tuple(weights)}: {outcome['rejected']}.")
            weights = weights._replace(sparsity=weights.sparsity and weights.sparsity / 2)
        raise RunError(
            f"AML could not be fitted: {outcome['rejected']}. Try a lower rate, as in "
            "aml:rate=4e-5, a search with aml:trials=10, or aml-budget."
        )

    def _search(self) -> Weights:
        """The preset's weights are tried first; a tree-structured Parzen estimator goes on."""
        given, trials = self._settings.weights, getattr(self._settings, "trials", 1)
        if trials == 1:
            return given
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        # Seeded and told the recorded values, so a resumed search asks for the same weights.
        sampler = optuna.samplers.TPESampler(
            seed=self._fitting.seed % 2**32, n_startup_trials=min(_RANDOM_TRIALS, trials // 2)
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        scale = max(1.0, *(weight or 0 for weight in given))
        study.enqueue_trial({name: w / scale for name, w in given._asdict().items()})

        def value(trial: optuna.Trial) -> float:
            weights = Weights(*(trial.suggest_float(name, 0, 1) for name in Weights._fields))
            outcome = self._outcome("trials", trial.number, weights)
            return -float("inf") if outcome["rejected"] else outcome["value"]

        study.optimize(value, n_trials=trials)
        return given if study.best_value == -float("inf") else Weights(**study.best_params)

    def _outcome(self, kind: str, number: int, weights: Weights) -> dict[str, Any]:
        """Train with these weights, unless that has been done."""
        if number < len(self._record[kind]):
            return self._record[kind][number]
        settings, fitting = self._settings, self._fitting
        share = _TRIAL_ROWS if kind == "trials" else 1
        steps, rows = max(1, round(share * settings.steps)), max(1, round(share * settings.rows))
        every = max(1, steps // settings.checks)
        factors = {"head": settings.head_rate_factor}
        schedule = Schedule(steps, settings.batch, settings.rate, every, settings.warmup, factors)
        inputs, selection = (
            longest_first(self._model, examples, count, settings.min_words)
            for examples, count in (
                (fitting.train, rows),
                (fitting.selection, settings.selection_rows),
            )
        )
        masking = replace(self._fresh(weights), selection=selection)
        folder = fitting.folder / f"{kind}-{number}"
        training = Training(masking, inputs, schedule, fitting.seed, folder)
        with fast_linear_layers(masking.module):
            if kind == "trials":
                training.run(f"AML trial {number + 1}", until=max(1, round(_TRIAL_SHARE * steps)))
            else:
                training.run("Fitting AML")
        self._model.engine.forget()

        rejected = training.checks[-1].rejected
        outcome: dict[str, Any] = {"weights": weights, "value": training.best, "rejected": rejected}
        outcome |= {"seconds": training.seconds, "checks": [c.value for c in training.checks]}
        self._record[kind].append(outcome)
        write_whole(self._record_path, json.dumps(self._record, indent=1))
        if kind == "trials" or rejected:
            shutil.rmtree(folder)
        else:
            training.discard_state()
        return outcome

    def _best_path(self, number: int) -> Path:
        return self._fitting.folder / f"attempts-{number}" / BEST

    def _fresh(self, weights: Weights) -> Masking:
        settings, model = self._settings, self._model
        with seeded(self._fitting.seed):
            network = AttributionNetwork(
                self._backbone, max(2, model.n_outputs), settings.head, model.target.focus_is_chosen
            )
        protocol = load_protocol(settings.protocol)
        return Masking(
            model, network.to(model.device), weights, settings.baseline, settings.metric, protocol
        )
