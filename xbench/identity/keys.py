"""Every formula by which a stored result or a cached folder is named.

Users' folders hold keys from these formulas, so none may change. A new input must be left out of
its key for as long as it has the value that earlier releases implied. `tests/release` checks this.
Each argument is another key, or values that JSON can hold.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from xbench.identity.hashing import content_key

# The release had one version for all metrics, and several keys hold it. `metric` replaces it.
SCORING_VERSION = 1
# Their tokenizers and weights tell these apart. Any other kind may share both with one of them.
_IMPLIED_KINDS = ("classifier", "prompted", "next-token", "span")


def model(weights: str, code: str, tokenizer: str, kind: str) -> str:
    return content_key(weights, code, tokenizer, *([] if kind in _IMPLIED_KINDS else [kind]))


def named_model(model: str, classes: Sequence[str]) -> str:
    """A model together with its class names, which is the `model_key` of a score."""
    return content_key(model, classes)


def predictions(data: str, model: str, classes: Sequence[str]) -> str:
    """The rows of the `examples` table."""
    return content_key(data, model, classes)


def data_with(data: str, targets: Mapping[str, int], rationales: Mapping[str, Any]) -> str:
    """A task for which another tool's file gives the classes to explain, or the rationales."""
    return content_key(data, {"targets": targets, "rationales": rationales})


def sample(example_ids: Sequence[str]) -> str:
    return content_key(example_ids)


def protocol(first_rules: Mapping[str, Any]) -> str:
    return content_key(first_rules)


def metric(version: int | str, later_rules: Mapping[str, Any]) -> str | None:
    """None for a metric's first version under the rules that the release knew."""
    return content_key(version, later_rules) if version != 1 or later_rules else None


def bundled_method(method_id: str, version: int, settings: Any, files: Sequence[Any] = ()) -> str:
    """`files` is the content of any files that the settings name."""
    return content_key(method_id, version, settings, *files)


def saved_method(method_id: str, version: int, normaliser: str, weights: str) -> str:
    """A method whose learned part was saved with the model."""
    return content_key(method_id, version, normaliser, weights)


def users_code(fingerprint: str, version: Any, settings: Any) -> str:
    return content_key(fingerprint, str(version), repr(settings))


def given_scores(scores: Mapping[str, Any], pooling: str) -> str:
    """Another tool's attributions, which stand for their method."""
    return content_key(scores, pooling)


def fitting_data(train: str, selection: str) -> str:
    return content_key(train, selection)


def fit(method: str, model: str, data: str, seed: int) -> str:
    return content_key(method, model, data, seed)


def explainer(method: str, first_fit: str | None) -> str:
    """`first_fit` is the fit with seed 0, so that all seeds share one key."""
    return content_key(method, first_fit)


def attributions(
    data: str, model: str, explainer: str, seed: int | None, gold_classes: Sequence[str] | None
) -> str:
    """The gold class depends on how labels are matched. The predicted one, for None, does not."""
    explained = "predicted" if gold_classes is None else gold_classes
    return content_key(data, model, explainer, seed, explained)


def scores(attributions: str, predictions: str, protocol: str) -> str:
    return content_key(attributions, predictions, protocol, SCORING_VERSION)


def series(table: str, key: str, names: Mapping[str, Any]) -> str:
    """The rows under one key, as they are filed under one set of names."""
    return content_key(table, key, names)


def aopc_limits(data: str, model: str, rules: Any, watched: int) -> str:
    return content_key(data, model, rules, watched, SCORING_VERSION)


def pairs(data: str, sample: str, model: str, classes: Any, length: int, rules: Any) -> str:
    return content_key([data, sample, model, classes], [length, rules, SCORING_VERSION])


def pair_attributions(attributions: str, pairs: str, classes: Sequence[str]) -> str:
    return content_key(attributions, pairs, classes)


def students(teacher: str, start: str, rules: Any, train: str, selection: str, test: str) -> str:
    return content_key(SCORING_VERSION, teacher, start, rules, train, selection, test)


def student(students: str, seed: int, maps: Any) -> str:
    return content_key(students, seed, maps)


def students_attributions(attributions: str, train: str) -> str:
    return content_key(attributions, train)


def recipe(kind: str, version: int, settings: Any) -> str:
    return content_key(kind, version, settings)


def trained_model(recipe: str, start: str, data: Sequence[str], classes: Any, seed: int) -> str:
    return content_key(recipe, start, *data, classes, seed)


def training_condition(recipe: str, start: str, data: str, max_length: int) -> str:
    """All that made a trained model apart from its seed."""
    return content_key(recipe, start, data, max_length)


def verification(version: int, model: str, original: str, data: str, shortcut: Any) -> str:
    """The accuracies that show whether a planted shortcut decides a model's answers."""
    return content_key(version, model, original, data, shortcut)
