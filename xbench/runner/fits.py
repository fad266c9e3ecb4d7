"""Fitting an explainer, once for each model, data and seed, in the user's cache."""

from __future__ import annotations

import copy
import time
from functools import partial

from xbench.console import note
from xbench.errors import UsageError, blaming
from xbench.explainers.calling import Method
from xbench.explainers.fitting import Fitting
from xbench.explainers.resolve import ExplainerSpec
from xbench.identity import keys
from xbench.identity.cache import Cache
from xbench.models import Model
from xbench.models.patching import frozen
from xbench.tasks import FitData, examples_key
from xbench.training.loop import seeded


class Fits:
    """The fits of one run on one model and one task."""

    def __init__(self, model: Model, data: FitData, force: bool = False) -> None:
        self._model, self._data, self._cache = model, data, Cache("fits", force)
        self._data_key = keys.fitting_data(examples_key(data.train), examples_key(data.selection))

    def key(self, explainer: ExplainerSpec, identity: str, seed: int) -> str:
        """Explainers that train the same thing, as `aml` and `faml` do, can say so and share it."""
        identity = explainer.hook("fit_key", self._model) or identity
        return keys.fit(identity, self._model.key, self._data_key, seed)

    def fit(self, explainer: ExplainerSpec, key: str, seed: int) -> tuple[Method, float]:
        """The fitted method, and the seconds that its fit took, in this run or earlier ones."""
        with self._cache.entry(key) as folder:
            note(f"{explainer.name}, seed {seed}, is fitted from {self._data.description}.")
            fitting = Fitting(self._data.train, self._data.selection, seed, folder)
            # Each seed fits its own copy, and the user's object is left as found.
            method, started = copy.deepcopy(explainer.method), time.perf_counter()
            with blaming(f"The fit of {explainer.name}"), seeded(seed), frozen(self._model.module):
                fitted = method.fit(self._model, fitting)
            seconds = getattr(fitted, "fit_seconds", time.perf_counter() - started)
        if explainer.preset_name:
            return fitted, seconds
        if not callable(fitted) and not callable(method):
            raise UsageError(
                f"{explainer.name} has `fit`, but also needs `__call__(model, batch)`."
            )
        return partial(fitted if callable(fitted) else method, **explainer.settings), seconds
