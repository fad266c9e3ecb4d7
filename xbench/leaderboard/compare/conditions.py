"""Which models differ only in their training seed, and so count as runs of one condition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from xbench.errors import UsageError
from xbench.identity import keys
from xbench.leaderboard.run_records import read_settings
from xbench.store.migrations import described_model

_DATA = ["task", "split"]
# Within each scope, a second value would set unlike things side by side.
_MUST_AGREE = (
    (_DATA, "data_key", "were run on different versions of the data"),
    ([*_DATA, "protocol"], "protocol_key", "were run with different protocol settings"),
    ([*_DATA, "protocol", "explainer"], "explainer_key", "have different versions of an explainer"),
    ([*_DATA, "protocol", "metric"], "metric_key", "have different versions of a metric"),
    ([*_DATA, "condition"], "max_length", "were run with different --max-length"),
    ([*_DATA, "condition", "training_seed"], "model_key", "share a recipe and seed but differ"),
)


def with_conditions(
    scores: pd.DataFrame, folders: Sequence[Path]
) -> tuple[pd.DataFrame, list[str]]:
    """The scores with a `condition` and a `training_seed`, and notes on how they were pooled."""
    described = _described(folders)
    models = scores[["model", "model_key"]].drop_duplicates()
    entries = [described.get(key, {}) for key in models["model_key"]]
    trainings = [entry.get("training") or {} for entry in entries]
    recipes = [_recipe(training, trainings) for training in trainings]
    models = models.assign(
        condition=[
            _name(recipe, recipes) if recipe else name
            for name, recipe in zip(models["model"], recipes, strict=True)
        ],
        training_seed=pd.array([training.get("seed") for training in trainings], dtype="Int64"),
        max_length=pd.array([entry.get("max_length") for entry in entries], dtype="Int64"),
        saved_explainer=[entry.get("saved_explainer") for entry in entries],
    )
    scores = scores.merge(models)
    _refuse_mixtures(scores)
    scores, notes = _without_aliases(scores)
    return scores, [*notes, *_cautions(scores), *_members(scores)]


def _described(folders: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """What the runs recorded of each model, by the `model_key` of its scores."""
    return {
        keys.named_model(model["key"], bench["classes"]): described_model(model)
        for settings in read_settings(folders).values()
        for model in settings.get("models", ())
        for bench in settings.get("benches", ())
        if bench["model"] == model["name"]
    }


def _cautions(scores: pd.DataFrame) -> Iterator[str]:
    for (task, _), own in scores.groupby(_DATA):
        if own["max_length"].nunique() > 1:
            lengths = " or ".join(map(str, sorted(own["max_length"].dropna().unique())))
            yield f"{task}: the models cut texts at different lengths, {lengths} tokens."
        samples = (
            own[own["metric_role"] != "model"].groupby(["metric", "protocol"])["sample"].nunique()
        )
        for metric in sorted({name for name, _ in samples[samples > 1].index}):
            yield (
                f"{task}: the models' {metric} rests on different groupings of the examples. "
                "Give every run the same --limit and --reference-model."
            )


def _members(scores: pd.DataFrame) -> Iterator[str]:
    trained = scores[["condition", "training_seed", "model"]].drop_duplicates().dropna()
    for condition, own in trained.sort_values("training_seed").groupby("condition"):
        members = (f"{row.model} (seed {row.training_seed})" for row in own.itertuples())
        yield f"{condition}: {', '.join(members)}."


def _recipe(training: dict[str, Any], trainings: list[dict[str, Any]]) -> dict[str, Any]:
    """How a model was trained, apart from the seed. Its base model and data count by content."""
    if not training:
        return {}
    return (training.get("settings") or {}) | {
        "kind": training["kind"],
        "model": _by_content(training, trainings, "model", "start_key"),
        "task": _by_content(training, trainings, "task", "data_key"),
        "max_length": training.get("max_length"),
    }


def _by_content(own: dict[str, Any], trainings: list[dict[str, Any]], name: str, key: str) -> str:
    """One name for each key, with a part of the key where two would share a name."""
    names: dict[str, str] = {}
    for training in sorted(filter(None, trainings), key=lambda training: training[name]):
        names.setdefault(training.get(key) or training[name], training[name])
    content = own.get(key) or own[name]
    is_shared = list(names.values()).count(names[content]) > 1
    return names[content] + f"@{content[:6]}" * is_shared


def _name(recipe: dict[str, Any], recipes: list[dict[str, Any]]) -> str:
    """The kind, and whatever sets the recipe apart from others of its kind."""
    alike = [other for other in recipes if other.get("kind") == recipe["kind"]]
    trained = [other for other in recipes if other]
    differences = [
        f"{name}={value}"
        for name, value in recipe.items()
        # A different starting model or task matters between kinds too.
        if any(o.get(name) != value for o in (trained if name in ("model", "task") else alike))
    ]
    return " ".join([recipe["kind"], *differences])


def _refuse_mixtures(scores: pd.DataFrame) -> None:
    series = scores.drop_duplicates(["series", "metric"])
    series = series.fillna({"metric_key": "the first version"})
    # An explainer that was saved with its model differs by seed, as the model does.
    is_saved = series["explainer"] == series["saved_explainer"]
    series = series.assign(explainer_key=series["explainer_key"].mask(is_saved))
    for scope, column, problem in _MUST_AGREE:
        for _, own in series.groupby(scope):
            versions = own.dropna(subset=column).drop_duplicates(column)
            if len(versions) > 1:
                first, second = sorted(versions["model"])[:2]
                raise UsageError(
                    f"On {own['task'].iloc[0]}, {first} and {second} {problem}. "
                    "Run one of them again, or leave it out with --model."
                )


def _without_aliases(scores: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """One model under two names, such as a folder and its copy, is not two seeds."""
    runs = [scores[name] for name in (*_DATA, "condition", "model_key")]
    name = scores["model"].groupby(runs).transform("min")
    aliases = sorted({*zip(scores["model"], name, strict=True)})
    notes = [f"{alias} is the same model as {kept}." for alias, kept in aliases if alias != kept]
    row = [*_DATA, "protocol", "model", "explainer", "seed", "metric", "example_id"]
    return scores.assign(model=name).drop_duplicates(row), notes
