"""`ivra` and `smat`, as explainers and as kinds of training. Presets explain the settings."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import (
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)
from torch import Tensor

from xbench.console import note
from xbench.errors import UsageError
from xbench.explainers.fitting import Fitting, longest_first
from xbench.explainers.ivra.faithfulness import can_hide
from xbench.explainers.ivra.objective import CRITERIA, Criteria, IvraSettings, Teaching
from xbench.explainers.ivra.projections import Heads
from xbench.explainers.ivra.readers import IvraReader, Reader, SmatReader
from xbench.explainers.ivra.scaffold import Scaffold
from xbench.explainers.ivra.student import Student, student_key
from xbench.explainers.needs import NEEDS
from xbench.files import write_whole
from xbench.identity.hashing import content_key
from xbench.metrics.catalogue import METRICS
from xbench.metrics.protocol import load_protocol
from xbench.models import Batch, Encoded, Model
from xbench.models.kernels import fast_linear_layers
from xbench.training import Objective, Schedule, checkpoints
from xbench.training.recipe import Count, Recipe, Trained, TrainingJob, fit

# Raise it whenever the fit stage's result changes, so that cached readers are not served.
_FIT_VERSION = 1
# The share of the training rows on which a student is tested, and never taught.
_HELD_OUT = 0.25
# What the limit on tokens leaves, however long the texts. Consistency compares three or more.
_SMALLEST_BATCH, _FEWEST_ROWS = 3, 20
# The saved reader's file, beside the model's.
READER = "reader"


@dataclass(frozen=True)
class FittedReader:
    reader: Reader
    fit_seconds: float
    selected_on: dict[str, str]

    def __call__(self, model: Model, batch: Batch) -> Tensor:
        return self.reader.explain(model, batch)


class Smat(Recipe):
    """`smat`, and what `ivra` shares with it."""

    title: ClassVar[str] = "SMaT"
    needs_labels: ClassVar[bool] = False

    tokens: Count
    min_words: NonNegativeInt
    student: str
    student_rate: PositiveFloat
    beta: PositiveFloat

    @property
    def criteria(self) -> dict[str, float]:
        """The metrics that it trains for, with their weights."""
        return {"simulatability": 1.0}

    @property
    def selected_on(self) -> dict[str, str]:
        averages = [f"aopc_{name}" for name in CRITERIA[:2] if name in self.criteria]
        return dict.fromkeys([*self.criteria, *averages], "training")

    def reader(self, model: Model) -> Reader:
        return SmatReader(Heads.of(model)).to(model.device)

    def identity(self) -> Any:
        """A student counts by its weights, and only if there is one."""
        teaches = "simulatability" in self.criteria
        return super().identity() | {"student": student_key(self.student) if teaches else None}

    def fit_key(self, model: Model) -> str:
        return content_key(self.title, _FIT_VERSION, self.identity())

    def fit(self, model: Model, fitting: Fitting) -> FittedReader:
        """The fit stage. Once done, it keeps only the reader and the report."""
        reader, folder = self.reader(model), fitting.folder
        path, report = folder / f"{READER}.safetensors", folder / "fit.json"
        if not (path.exists() and report.exists()):
            inputs = longest_first(model, fitting.train, self.rows, self.min_words)
            selection = longest_first(model, fitting.selection, self.selection_rows, self.min_words)
            figures = self._learn(model, reader, inputs, selection, fitting.seed, folder / "run")
            checkpoints.save(path, reader.state_dict())
            write_whole(report, json.dumps(figures, indent=1))
            shutil.rmtree(folder / "run")
        checkpoints.load(path, reader.state_dict())
        return FittedReader(reader, json.loads(report.read_text())["seconds"], self.selected_on)

    def train(self, job: TrainingJob) -> Trained:
        """`xbench train`, which saves the reader beside the unchanged model."""
        if not job.has_trained_head:
            raise UsageError(
                f"{self.title} explains a classifier as it is, and this model has no head for the "
                "task's classes. Name one that has, give its classes with --labels, or run "
                "`xbench train finetune` first."
            )
        with job.model.session():
            return self._train(job)

    def _train(self, job: TrainingJob) -> Trained:
        model = job.model
        if reason := NEEDS["projections"](model):
            raise UsageError(f"{self.title} cannot explain {model.name}: {reason}.")
        inputs, selection = (
            [
                replace(item, target=job.class_of.get(item.example.label or "", 0))
                for item in longest_first(model, examples, count, self.min_words)
            ]
            for examples, count in ((job.train, self.rows), (job.selection, self.selection_rows))
        )
        reader = self.reader(model)
        report = self._learn(model, reader, inputs, selection, job.seed, job.folder)
        return Trained(report, {READER: reader.state_dict()})

    def _learn(
        self,
        model: Model,
        reader: Reader,
        inputs: Sequence[Encoded],
        selection: Sequence[Encoded],
        seed: int,
        folder: Path,
    ) -> dict[str, Any]:
        share = 1 if self.tokens == "all" else min(1, self.tokens / sum(map(len, inputs)))
        batch = _shrunk(self.batch, share, _SMALLEST_BATCH)
        if (rows := _shrunk(len(inputs), share, _FEWEST_ROWS)) < len(inputs):
            note(
                f"These texts are long, so {self.title} learns from {rows:,} of {len(inputs):,} "
                f"rows, in batches of {batch}. Raise `tokens` for more."
            )
        inputs, selection = inputs[:rows], selection[: _shrunk(len(selection), share, _FEWEST_ROWS)]
        teaching = None
        if "simulatability" in self.criteria:
            if len(inputs) < 2:
                raise UsageError("A student needs two rows or more, one to hold out. Raise `rows`.")
            cut = max(1, int(_HELD_OUT * len(inputs)))
            held_out, inputs = inputs[:cut], inputs[cut:]
            scaffold = Scaffold(Student(self.student, model, seed), self.student_rate, self.beta)
            teaching = Teaching(model, reader, scaffold, held_out, selection)
        objective = self._objective(model, reader, selection, teaching)
        # A student is no part of the objective's module.
        with fast_linear_layers(teaching.scaffold.student if teaching else reader):
            schedule = self.model_copy(update={"batch": batch})._schedule(len(inputs))
            report = fit(objective, inputs, schedule, seed, folder, f"Fitting {self.title}")
        model.engine.forget()
        return report

    def _objective(
        self, model: Model, reader: Reader, selection: Sequence[Encoded], teaching: Teaching | None
    ) -> Objective:
        assert teaching
        return teaching

    def _schedule(self, rows: int) -> Schedule:
        whole = "simulatability" in self.criteria or "consistency" in self.criteria
        return self.schedule(rows, in_parts=not whole)


def _shrunk(count: int, share: float, least: int) -> int:
    return max(round(count * share), min(count, least))


class Ivra(IvraSettings, Smat):
    title: ClassVar[str] = "IvRA"
    implied: ClassVar[Mapping[str, Any]] = {"removal": "replace"}

    @model_validator(mode="after")
    def _can_learn(self) -> Ivra:
        if not self.criteria:
            raise ValueError(f"every criterion has weight 0. Raise one of {', '.join(CRITERIA)}.")
        if not (self.features or self.heads or self.layers):
            raise ValueError("nothing is left to learn. Set features, heads or layers to true.")
        if (
            self.consistency
            and min(self.batch, 3 if self.selection_rows == "all" else self.selection_rows) < 3
        ):
            raise ValueError(
                "consistency compares texts. Set batch and selection_rows to 3 or more."
            )
        if self.mode == "joint" and not isinstance(self, IvraTraining):
            raise ValueError(
                "joint mode changes the classifier. Train one with `xbench train ivra --set "
                "mode=joint`, and give its folder as --model."
            )
        return self

    def reader(self, model: Model) -> Reader:
        reader = IvraReader(Heads.of(model), self.normaliser)
        for level in ("features", "heads", "layers"):
            reader.get_parameter(level).requires_grad_(getattr(self, level))
        # Top-k is blind to the scale, which Adam would then move by rounding noise alone.
        reader.log_scale.requires_grad_(bool(self.consistency or self.simulatability))
        return reader.to(model.device)

    def fit_key(self, model: Model) -> str:
        clusters = self.consistency and self.consistency_loss == "clustering"
        if clusters and model.target.predicts_focus:
            raise UsageError(
                "The clustering loss needs classes, and a question answerer has none. "
                "Use consistency_loss=kl."
            )
        self._check_removal(model)
        return super().fit_key(model)

    def _check_removal(self, model: Model) -> None:
        if self.removal == "hide" and not can_hide(model):
            raise UsageError(
                f"removal=hide needs a classifier with BERT-style layers, and {model.name} is "
                "not one. Use removal=replace."
            )

    def identity(self) -> Any:
        rules = load_protocol(self.protocol).rules("probability", "ranking", "removal", "point")
        # Fits that an earlier form of this metric selected must not be served.
        version = {"consistency_version": METRICS["consistency"].version}
        return super().identity() | {"protocol": rules} | (version if self.consistency else {})

    def _objective(
        self, model: Model, reader: Reader, selection: Sequence[Encoded], teaching: Teaching | None
    ) -> Objective:
        return Criteria(self, model, reader, selection, teaching)


class IvraTraining(Ivra):
    """`xbench train ivra`, which can also train the classifier."""

    backbone_rate: PositiveFloat
    train_embeddings: bool

    def train(self, job: TrainingJob) -> Trained:
        self._check_removal(job.model)
        if self.mode == "frozen":
            return super().train(job)
        train, selection = (
            tuple(example for example in examples if example.label is not None)
            for examples in (job.train, job.selection)
        )
        if not (train and selection):
            raise UsageError(
                "Joint IvRA trains on labels, and the task has none. Add a `label` column, or "
                "use --set mode=frozen."
            )
        job.model.module.requires_grad_(True)
        job.model.module.get_input_embeddings().requires_grad_(self.train_embeddings)
        return self._train(replace(job, train=train, selection=selection))

    def _schedule(self, rows: int) -> Schedule:
        factors = {"backbone": self.backbone_rate / self.rate}
        return replace(super()._schedule(rows), rate_factors=factors)
