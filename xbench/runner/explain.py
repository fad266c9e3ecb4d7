"""`xbench explain`: one text, one explainer, nothing stored."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from xbench.console import note
from xbench.errors import UsageError, blaming, unknown
from xbench.explainers.calling import Method, call, example_seed
from xbench.explainers.ivra import saved
from xbench.explainers.resolve import ExplainerSpec, resolve
from xbench.explanation import Explanation
from xbench.models import Encoded, Model
from xbench.models.targets.base import Query
from xbench.models.units import Unit, Units
from xbench.runner.fits import Fits
from xbench.runner.model_source import ModelSource
from xbench.runner.options import Options
from xbench.tasks import Task, fitting_data, members


def explain(
    source: Any, query: Query, task_source: Any, options: Options, unit: Any = "token"
) -> Explanation:
    """The task, or else the one to fit on, gives the default model and the prompt."""
    explainer, models = resolve(source), ModelSource(options)
    _check_texts(query)
    if unit not in get_args(Unit):
        raise unknown("unit", str(unit), get_args(Unit))
    fit_task = options.task_to_fit_on()
    task = fit_task if task_source is None else options.task(members(task_source)[0])
    fit_task = fit_task or task
    if options.model is None and task is None:
        raise UsageError("Name the model to explain with --model, by hub name or folder.")

    def explained_model() -> Model:
        model = models.for_task(task) if task else models.load(options.model)
        explainer.check(model)
        if not (change := explainer.hook("model_change", model)):
            return model
        if fit_task is None:
            raise UsageError(
                f"{change.reason}. Name labelled data to convert it on with --fit-task, or make "
                f"one with `xbench train {change.training}`."
            )
        changed = models.changed(model, change, fit_task, fitting_data(fit_task))
        note(f"{explainer.name} explains a new model, {changed.name}.")
        return changed

    model = models.once_trained(explained_model)
    explainer = saved.adopt(explainer, model)
    target = model.target.with_labels(options.labels, {})
    example, asked = target.example_of(query)
    (item,) = model.encode([example])
    if not item.eligible.any():
        raise UsageError("The text has no token for this model to read. Give some words.")
    if item.truncated:
        note(f"Truncated the text to {model.tokens.max_length} tokens.")

    (seed,) = options.seeds
    with model.session():
        method = _method(explainer, model, fit_task, seed)
        (item,) = model.engine.with_predictions([item])
        (logits,) = model.engine.logits([item.row])
        index = item.target if asked is None else asked
        item = replace(item, target=index, seed=example_seed(seed, item))
        with blaming(explainer.name):
            (result,) = call(method, model, [item])
    return Explanation(
        explainer=explainer.name,
        tokens=model.tokens.strings(item),
        input_ids=item.row.ids.tolist(),
        scores=result.scores.tolist(),
        target=index,
        target_name=target.describe(item),
        logits=target.shown_logits(item, logits).tolist(),
        eligible=item.eligible.tolist(),
        layer_scores=None if result.layers is None else result.layers.tolist(),
        kind=model.kind,
        focus=[one for one in item.row.focus if one >= 0],
        headline=target.headline(item, logits),
        unit=unit,
        units=_units(item, unit, result.scores),
    )


def _check_texts(query: Query) -> None:
    text, text_pair = query.text, query.text_pair
    if not isinstance(text, str) or not isinstance(text_pair, str | None):
        raise UsageError("The text must be one string. To explain many, use `run`.")
    if not text.strip():
        raise UsageError("The text is empty. Give some words to explain.")
    try:
        f"{text}{text_pair}{query.target}{query.foil}".encode()
    except UnicodeEncodeError as error:
        raise UsageError("The text is not valid Unicode. Check the terminal's encoding.") from error


def _method(explainer: ExplainerSpec, model: Model, fit_task: Task | None, seed: int) -> Method:
    if explainer.fits and fit_task is None:
        raise UsageError(
            f"{explainer.name} has to be fitted first. Name its data with --fit-task, as in "
            "--fit-task demo"
        )
    for departure in explainer.preset.departures:
        note(f"{explainer.name}: {departure}")
    if not (explainer.fits and fit_task):
        return explainer.unfitted
    fits = Fits(model, fitting_data(fit_task), force=explainer.key is None)
    return fits.fit(explainer, fits.key(explainer, explainer.key or "", seed), seed)[0]


def _units(item: Encoded, unit: Unit, scores: np.ndarray) -> list[dict[str, Any]]:
    units, texts = Units(item, unit), (item.example.text, item.example.text_pair or "")
    return [
        {"text": texts[span.segment][span.start : span.end], **span._asdict()}
        | {"score": float(score), "positions": positions.tolist()}
        for span, score, positions in zip(
            units.spans, units.pooled(scores), units.positions, strict=True
        )
    ]
