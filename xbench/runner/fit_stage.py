"""An explainer's fit stage, run once for each model, data and seed, in the user's cache."""

from __future__ import annotations

import copy
import shutil
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from xbench.console import note
from xbench.errors import UsageError, blaming
from xbench.explainers.calling import Method
from xbench.explainers.fitting import Fitting
from xbench.explainers.resolve import Explainer
from xbench.identity.cache import cache_folder, locked
from xbench.identity.hashing import content_key
from xbench.models import Model
from xbench.models.patching import frozen
from xbench.tasks import FitData, examples_key
from xbench.training.loop import seeded


@dataclass
class FitStages:
    """The fit stages of one run on one task."""

    model: Model
    data: FitData
    force: bool = False
    _refitted: set[Path] = field(default_factory=set)

    @cached_property
    def _data_key(self) -> str:
        return content_key(examples_key(self.data.train), examples_key(self.data.selection))

    def key(self, explainer: Explainer, identity: str, seed: int) -> str:
        """Explainers that train the same thing, as `aml` and `faml` do, can say so and share it."""
        if explainer.preset.method and hasattr(explainer.method, "fit_key"):
            identity = explainer.method.fit_key(self.model)
        return content_key(identity, self.model.key, self._data_key, seed)

    def fit(self, explainer: Explainer, key: str, seed: int) -> tuple[Method, float]:
        """The fitted method, and the seconds that its fit took, in this run or earlier ones."""
        folder = cache_folder("fits") / key
        with locked(folder):
            if self.force and folder not in self._refitted:
                shutil.rmtree(folder, ignore_errors=True)
                self._refitted.add(folder)
            folder.mkdir(exist_ok=True)
            note(f"{explainer.name}, seed {seed}, is fitted from {self.data.description}.")
            fitting = Fitting(self.data.train, self.data.selection, seed, folder)
            # Each seed fits its own copy, and the user's object is left as found.
            method, started = copy.deepcopy(explainer.method), time.perf_counter()
            with blaming(f"The fit of {explainer.name}"), seeded(seed), frozen(self.model.module):
                fitted = method.fit(self.model, fitting)
            seconds = getattr(fitted, "fit_seconds", time.perf_counter() - started)
        if explainer.preset.method:
            return fitted, seconds
        if not callable(fitted) and not callable(method):
            raise UsageError(
                f"{explainer.name} has `fit`, but also needs `__call__(model, batch)`."
            )
        return partial(fitted if callable(fitted) else method, **explainer.settings), seconds
