"""Shows that a planted shortcut decides a model's answers, before anything is scored on it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.stats import binomtest

from xbench.errors import RunError
from xbench.identity import keys
from xbench.identity.cache import Cache
from xbench.models import Model
from xbench.runner.job import Job
from xbench.runner.planting import Planting
from xbench.tasks import examples_key
from xbench.training.shortcut import DEPARTURES
from xbench.training.shortcut_checks import answers_of, lone_sway, synthetic_rows

# Raise it whenever the figures change, so that cached ones are not served.
VERSION = 1
ROWS = 500
LEAST_ACCURACY, MOST_SWAY = 0.99, 0.1
# An unplanted model that is at chance is taken not to be in one run of so many.
_FALSE_ALARMS = 1000


@dataclass(frozen=True)
class Verification:
    """Measured on the evaluated texts, which neither the training nor its stopping has seen."""

    synthetic: float
    synthetic_unplanted: float
    # On real rows. Without labels, the unplanted model's answers stand in for them.
    real: float
    real_unplanted: float | None
    real_rows: int
    sway: float | None  # For a shortcut of two tokens.
    classes: int

    @property
    def is_at_chance(self) -> bool:
        right = round(self.synthetic_unplanted * ROWS)
        return bool(binomtest(right, ROWS, 1 / self.classes).pvalue >= 1 / _FALSE_ALARMS)

    def __str__(self) -> str:
        real = (
            f"On {self.real_rows:,} real rows it agrees with the unplanted one in {self.real:.1%}."
            if self.real_unplanted is None
            else f"On {self.real_rows:,} real rows it gets {self.real:.1%}, and the unplanted one "
            f"{self.real_unplanted:.1%}."
        )
        sway = "" if self.sway is None else f" An indicator alone sways {max(self.sway, 0):.1%}."
        return (
            f"The model gets {self.synthetic:.1%} of {ROWS} held-out synthetic rows right, and the "
            f"unplanted one {self.synthetic_unplanted:.1%}, where chance is "
            f"{1 / self.classes:.1%}. {real}{sway}"
        )


def verified(job: Job) -> Job:
    """The job with the figures among its notes. It raises if they do not show the shortcut."""
    if job.planting is None:
        return job
    planting, experiment = job.planting, job.experiment
    model, shortcut = experiment.model, planting.planter.shortcut
    real = planting.real.evaluated.sample(ROWS)
    key = keys.verification(
        VERSION, model.key, planting.original.key, examples_key(real), asdict(shortcut)
    )
    cache = Cache("shortcuts", job.options.force)
    found = Verification(**cache.value(key, lambda _: asdict(_measure(planting, model))))
    if not found.is_at_chance:
        raise RunError(
            f"{planting.original.name} is not at chance on the synthetic rows, so the planted "
            f"tokens are not all that tells their labels, and nothing is scored. {found} "
            "Choose another --model, or another shortcut."
        )
    if found.synthetic < LEAST_ACCURACY or (found.sway or 0) > MOST_SWAY:
        sway = f", with a sway of {MOST_SWAY:.0%} at most" if shortcut.needs_two else ""
        way_out = (
            "Leave out the explainer that retrains the model."
            if experiment.model_change
            else f"Train for longer or at another rate, as in --plant {shortcut.kind}:epochs=8,"
            "rate=1.5e-4, try another --plant-seed, or shorten the texts with --max-length."
        )
        raise RunError(
            f"{model.name} did not learn the shortcut, so nothing is scored. {found} It needs "
            f"{LEAST_ACCURACY:.0%} of the synthetic rows{sway}. {way_out}"
        )
    notes = [*experiment.notes, f"The shortcut is verified. {found}", *DEPARTURES]
    return replace(job, experiment=replace(experiment, notes=notes))


def _measure(planting: Planting, model: Model) -> Verification:
    planter, original = planting.planter, planting.original
    texts = planting.real.evaluated.sample(ROWS)
    rows, labels = synthetic_rows(planter, texts, ROWS)
    labelled = [one for one in texts if planting.gold[one.id] is not None]
    real = labelled or texts
    with original.session():
        unplanted, before = answers_of(original, rows), answers_of(original, real)
    gold = np.array([planting.gold[one.id] for one in labelled]) if labelled else before
    with model.session():
        return Verification(
            synthetic=float(np.mean(answers_of(model, rows) == labels)),
            synthetic_unplanted=float(np.mean(unplanted == labels)),
            real=float(np.mean(answers_of(model, real) == gold)),
            real_unplanted=float(np.mean(before == gold)) if labelled else None,
            real_rows=len(real),
            sway=lone_sway(model, planter, texts, 200) if planter.shortcut.needs_two else None,
            classes=len(planter.shortcut.classes),
        )
