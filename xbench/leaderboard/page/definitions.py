"""What the names and marks of a table mean."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from xbench import catalogue
from xbench.leaderboard.names import CEILING, CONTROL, FLOOR
from xbench.leaderboard.render.tables import MARK_MEANINGS, Table
from xbench.leaderboard.spellings import short_name
from xbench.leaderboard.verdicts.audit import NOT_BEATEN, OLD_FORM, SATURATED
from xbench.metrics.catalogue import METRICS
from xbench.plugins import split_settings

_DIRECTIONS = {True: " Higher is better.", False: " Lower is better.", None: ""}
# By what shows in a table that has it: the term, and its meaning.
_MARKS = {
    "[": ("[low, high]", "The 95% interval of the mean, over the choice of examples."),
    "#": ("#1–3", "The rank, here from first to third. Two differ only if they do not overlap."),
    **{mark: (mark, meaning) for mark, meaning in MARK_MEANINGS.items()},
    FLOOR: (FLOOR, "What knowing nothing scores."),
    CONTROL: (CONTROL, "A trivial rule, which a real explainer must beat."),
    SATURATED: (SATURATED, "The leaders get practically the same value on nearly every example."),
    **{
        flag: (flag, f"The leading explainer is not clearly better than a {role}.")
        for role, flag in NOT_BEATEN.items()
    },
    OLD_FORM: (OLD_FORM, "A version of the metric that was found to be faulty."),
    "undefined": ("undefined", "The metric has no value for the example. A note says why."),
    "passes": ("passes", "How many inputs the model ran for one explanation."),
    "once": ("fit", "The time that an explainer spends on learning, before it explains."),
    "Diagnosticity": (
        "diagnosticity",
        "How often a metric prefers an explainer to the floor on one example. Chance is 0.5.",
    ),
    "candidate": ("candidate", "An explainer that could be recommended, so no floor or control."),
    "margin": ("margin", "A tenth of the way from the floor to the best."),
}


class Definitions:
    def __init__(self, users_own: Mapping[str, Mapping[str, str]]) -> None:
        self._users_own = users_own  # These may have the name of something bundled.
        self._presets: dict[str, str] = {}

    def of(self, table: Table) -> dict[str, str]:
        """The table's metrics, then its explainers, then its marks."""
        cells = [cell for row in table.rows for cell in row]
        shown = " ".join(
            [
                *(f"{cell.text} {cell.interval} {cell.standing}" for cell in cells),
                *(f"{heading.text} {heading.detail}" for heading in table.headings),
                *table.lead,
                *table.notes,
            ]
        )
        words = set(shown.replace(",", " ").split())
        metrics = [h.metric for h in table.headings if h.text.startswith(h.metric)]
        metrics += [name for name in METRICS if name in words]
        marks = dict(meaning for sign, meaning in _MARKS.items() if sign in shown)
        if any(cell.unbeaten for cell in cells):
            marks["bold"] = "No candidate is clearly better, and it beats the floors and controls."
        return self.of_names(metrics, (cell.explainer for cell in cells)) | marks

    def of_names(self, metrics: Iterable[str], explainers: Iterable[str]) -> dict[str, str]:
        defined = {name: self._metric(name) for name in metrics if name}
        return defined | {name: self._explainer(name) for name in explainers if name}

    def _metric(self, name: str) -> str:
        if name not in METRICS or short_name(name) in self._users_own:
            return self._not_bundled(name)
        return METRICS[name].description + _DIRECTIONS[METRICS[name].higher_is_better]

    def _explainer(self, name: str) -> str:
        preset = split_settings(name)[0].partition("@")[0]
        if name == CEILING:
            return "The best value that a search found. It is no explainer, and is not ranked."
        if preset not in self._presets and preset in catalogue.entries("explainers"):
            own = catalogue.read_preset(preset)
            source = f" ({own['source']})" if own.get("source") else ""
            self._presets[preset] = own["description"] + source
        is_users = short_name(name) in self._users_own
        return (
            self._not_bundled(name)
            if is_users or preset not in self._presets
            else self._presets[preset]
        )

    def _not_bundled(self, name: str) -> str:
        shown = self._users_own.get(short_name(name), {}).get("display_name", name)
        return f"{shown}. " * (shown != name) + "It does not come with xbench."


def about_task(name: str) -> str:
    """What a bundled task is, whose it is, and on which terms."""
    if not (found := catalogue.bundled_task(name)):
        return ""
    own = found[1]
    return f"{own['description']}. Credit: {own['credit']}. Terms: {own['licence']}."
