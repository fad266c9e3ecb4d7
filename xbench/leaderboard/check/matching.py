"""Matching the names in the results, and in the rules, with those in the baseline."""

from __future__ import annotations

import re
from pathlib import Path

import pandas as pd

from xbench.errors import UsageError
from xbench.leaderboard.frames import aligned, distinct, renamed, replaced
from xbench.leaderboard.names import BOARD, opaque_ids, original_models
from xbench.leaderboard.results import CURVES, load_results
from xbench.leaderboard.spellings import Spellings, common_spellings, short_name, without_folders
from xbench.store.migrations import OLD_FORMS

# The `@1` of `ig@1` or `ig@1:steps=8`.
_PRESET_VERSION = re.compile(r"^([\w-]+)@\d+(?=[:,]|$)")
_Keys = dict[tuple[str, ...], str]  # For each board and explainer, the explainer's key.
# No check reads these.
_UNREAD = (
    *(*CURVES, "seconds", "forward_rows", "fit_seconds", "hardware"),
    *("constant", "truncated", "twin_agrees", "is_slice", "examples_key"),
)


def read_side(folder: Path) -> tuple[pd.DataFrame, list[str]]:
    """Scores and notes. Names and ids are as an export has them, so either side may be one."""
    results = load_results([folder], without=_UNREAD)
    scores = without_folders(results.compact)
    return scores.assign(match=opaque_ids(scores["example_id"])), results.notes


def matched(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, Spellings]:
    """Both sides with one name for each thing, which is the name that `old` has for it."""
    spellings = common_spellings(old, new)
    old, new = spellings.applied(old), spellings.applied(new)
    before, after = _explainer_keys(old), _explainer_keys(new)
    for one, name in _stand_ins(before, after).items():
        own = (new[[*BOARD, "explainer"]] == list(one)).all(axis=1)
        new = new.assign(explainer=replaced(new["explainer"], own, name))
        if one[-1] not in {*old["explainer"].unique(), *new["explainer"].unique()}:
            spellings.show_as("explainer", one[-1], name)
    return *aligned(old, new), spellings


def _stand_ins(before: _Keys, after: _Keys) -> dict[tuple[str, ...], str]:
    """`ig@1` stands in for an absent `ig`, and the reverse. One with the same key comes first."""
    absent, added = sorted(before.keys() - after.keys()), sorted(after.keys() - before.keys())
    pairs = [(old, new) for old in absent for new in added if _preset(old) == _preset(new)]
    found: dict[tuple[str, ...], tuple[str, ...]] = {}
    for old, new in sorted(pairs, key=lambda pair: before[pair[0]] != after[pair[1]]):
        if new not in found and old not in found.values():
            found[new] = old
    return {new: old[-1] for new, old in found.items()}


def _explainer_keys(scores: pd.DataFrame) -> _Keys:
    names = [*BOARD, "explainer"]
    return (
        distinct(scores, [*names, "explainer_key"])
        .groupby(names)["explainer_key"]
        .first()
        .to_dict()
    )


def _preset(names: tuple[str, ...]) -> tuple[str, ...]:
    *board, explainer = names
    return *board, _PRESET_VERSION.sub(r"\1", explainer)


def under_successors(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Where one model's name has gone and one has come, the second is the first retrained."""
    earlier, later = (distinct(rows, ["task", "model", "model_change"]) for rows in (old, new))
    for task, rows in earlier.groupby("task"):
        originals = original_models(rows)
        before = set(originals.values())
        after = set(original_models(later[later["task"] == task]).values())
        gone, come = before - after, after - before
        if come and not gone:
            raise UsageError(
                f"On {task}, the results hold {min(come)} beside the baseline's {min(before)}. "
                "Say with --model which of them to check."
            )
        if len(gone) == len(come) == 1:
            (predecessor,), (successor,) = gone, come
            models = (model for model, original in originals.items() if original == predecessor)
            names = {model: successor + model.removeprefix(predecessor) for model in models}
            own = (old["task"] == task) & old["model"].isin(list(names))
            old = old.assign(model=replaced(old["model"], own, renamed(old["model"], names.get)))
    return old


def without_renewed(old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The baseline without a faulty form of a metric whose corrected form the results hold.

    Nothing can get worse by a measure that was wrong, and an upgrade must not fail a build.
    """

    def in_old_form(scores: pd.DataFrame) -> pd.Series:
        return scores["metric"].isin(OLD_FORMS) & scores["metric_key"].isna()

    faulty = in_old_form(old)
    metrics = set(old.loc[faulty, "metric"].unique())
    renewed = metrics & set(new.loc[~in_old_form(new), "metric"].unique())
    if not renewed:
        return old, []
    return old[~faulty], [
        f"Not checked: {', '.join(sorted(metrics))}. The baseline has an "
        f"old form, which {OLD_FORMS[min(renewed)]}. Renew the baseline."
    ]


def floor_names(typed: str, explainers: set[str], spellings: Spellings) -> tuple[str, str]:
    """The explainer, or "", and the metric in `[EXPLAINER/]METRIC`. Either may hold slashes."""
    for slash in re.finditer("/", typed):
        explainer = spellings.shown("explainer", short_name(typed[: slash.start()]))
        if explainer in explainers:
            return explainer, spellings.shown("metric", short_name(typed[slash.end() :]))
    before, _, last = typed.rpartition("/")
    if ".py:" in last and ".py:" not in before:  # The slashes are those of the metric's path.
        return "", spellings.shown("metric", short_name(typed))
    return before, last
