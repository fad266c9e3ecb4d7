"""The names that a paper prints, and the works that it cites."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from xbench import catalogue
from xbench.identity.hashing import content_key
from xbench.leaderboard.render.formats import latex_text
from xbench.leaderboard.run_records import read_settings
from xbench.leaderboard.spellings import short_name
from xbench.yaml_files import read_yaml

Cited = Literal["explainers", "metrics", "protocols", "tasks"]
_REFERENCES = Path(catalogue.__file__).with_name("references.yaml")
_BIBTEX_KEY = re.compile(r"\s*@\w+\s*\{\s*([\w:./+-]+)\s*,")
_ACRONYMS = {
    word.lower(): word
    for word in ["AOPC", "NAOPC", "AUC", "AUPRC", "AP", "MRR", "LDS", "LOO", "F1", "IoU", "SeqPG"]
}


def users_credits(folders: Sequence[Path]) -> dict[str, dict[str, str]]:
    """The display name and citation of each explainer and metric that is a user's own."""
    return {
        short_name(name): credit
        for settings in read_settings(folders).values()
        for job in settings.get("benches", ())
        for name, credit in job.get("credits", {}).items()
    }


class Credits:
    """Of what is bundled, and of a user's explainers and metrics as their runs recorded them."""

    def __init__(self, folders: Sequence[Path], cites: bool) -> None:
        self._cites = cites
        self._references = read_yaml(_REFERENCES)
        self._cited: dict[str, str] = {}  # By key, the BibTeX entry.
        self._users = users_credits(folders)

    def explainer(self, name: str) -> str:
        """As LaTeX, like the next three. Settings follow the name, so that variants stay apart."""
        preset, _, settings = name.partition(":")
        bare, _, version = preset.partition("@")
        if bare in catalogue.entries("explainers") and short_name(name) not in self._users:
            shown = catalogue.read_preset(bare)["display_name"]
            details = [f"version {version}"] * bool(version) + [settings] * bool(settings)
            return self._credited(_with_details(shown, details), "explainers", bare)
        return self._users_own(name)

    def metric(self, name: str) -> str:
        if ":" in name or short_name(name) in self._users:
            return self._users_own(name)
        words = " ".join(_ACRONYMS.get(word, word) for word in name.split("_"))
        return self._credited(words[0].upper() + words[1:], "metrics", name)

    def task(self, name: str) -> str:
        source, _ = catalogue.bundled_task(name) or ("", None)
        return self._credited(name, "tasks", source)

    def protocol(self, name: str) -> str:
        return self._credited(name, "protocols", name.partition("+")[0])

    def bibtex(self) -> str:
        """The entries of all that has been cited so far."""
        return "\n\n".join(entry for _, entry in sorted(self._cited.items()))

    def _credited(self, shown: str, kind: Cited, name: str) -> str:
        own = {k: one for k, one in self._references.items() if name in one["for"].get(kind, ())}
        return latex_text(shown) + self._cite({key: _entry(key, one) for key, one in own.items()})

    def _users_own(self, name: str) -> str:
        credit = self._users.get(short_name(name), {})
        shown, citation = credit.get("display_name", name), credit.get("citation", "")
        if shown != name:  # The name that was typed has the settings already.
            shown = _with_details(shown, [part for part in name.split(":") if "=" in part])
        if given := _BIBTEX_KEY.match(citation):
            return latex_text(shown) + self._cite({given[1]: citation.strip()})
        key = f"own-{content_key(citation)[:8]}"
        entry = _entry(key, {"type": "misc", "key": shown, "note": citation})
        return latex_text(shown) + self._cite({key: entry} if citation else {})

    def _cite(self, entries: dict[str, str]) -> str:
        if not (self._cites and entries):
            return ""
        self._cited |= entries
        return rf"~\citep{{{','.join(entries)}}}"


def _with_details(name: str, details: list[str]) -> str:
    return f"{name} ({', '.join(details)})" if details else name


def _entry(key: str, fields: dict[str, Any]) -> str:
    def written(name: str, value: str) -> str:
        # BibTeX counts braces even behind a backslash, and lowers a title that lacks its own.
        text = latex_text(value.translate({ord("{"): "(", ord("}"): ")"}))
        return value if name in ("doi", "url") else f"{{{text}}}" if name == "title" else text

    lines = [
        f"  {name} = {{{written(name, str(value))}}},"
        for name, value in fields.items()
        if name not in ("for", "type")
    ]
    return "\n".join([f"@{fields['type']}{{{key},", *lines, "}"])
