"""`xbench list`: what is bundled. Reads definitions as plain YAML, to stay quick."""

from __future__ import annotations

import argparse
import json
import shutil
import textwrap
from typing import Any

from xbench import catalogue, kinds, plugins
from xbench.errors import UsageError
from xbench.yaml_files import read_yaml

Entries = list[dict[str, Any]]
_NEEDS = {"labels": ["labels"], "classes": ["labels"], "rationales": ["rationales"]}
_DIRECTIONS = {True: "higher is better", False: "lower is better", None: "describes only"}


def _definitions(kind: catalogue.Content, defaults: dict[str, Any]) -> Entries:
    contents = {
        name: catalogue.read_preset(name) if kind == "explainers" else read_yaml(path)
        for name, path in catalogue.entries(kind).items()
    }
    return [
        {"name": name, "description": content["description"]}
        | {key: content.get(key, default) for key, default in defaults.items()}
        for name, content in contents.items()
    ]


def _tasks() -> Entries:
    defaults: dict[str, Any] = {
        "default_split": None,
        "model": None,
        "recipe": None,
        "rationales": False,
    }
    defaults |= {"labels": [], "credit": "", "licence": "", "prompt": None, "subsets": {}}
    return [task | {"subsets": [*task["subsets"]]} for task in _definitions("tasks", defaults)]


def _installed(group: plugins.PluginGroup) -> Entries:
    return [
        {"name": name, "description": f"Installed, from {location}."}
        for name, location in plugins.installed(group).items()
    ]


def _explainers() -> Entries:
    defaults: dict[str, Any] = {
        "source": "",
        "display_name": "",
        "citation": "",
        "kinds": list(kinds.KINDS),
        "needs": [],
        "settings": {},
    }
    defaults |= {"role": None, "implied": {}, "version": 1}
    return _definitions("explainers", defaults) + _installed("explainers")


def _credit(name: str) -> dict[str, str]:
    """An installed explainer's. Only `--json` shows it, since its code has to be imported."""
    from xbench.identity.credit import credit_of

    try:
        return credit_of(plugins.load(plugins.installed("explainers")[name]), name)
    except UsageError:  # A broken package must not hide the others. Running it gives the cause.
        return credit_of(None, name)


def _metrics() -> Entries:
    from xbench.metrics.catalogue import METRICS

    return [
        {"name": name, "description": metric.description}
        | {"higher_is_better": metric.higher_is_better, "kinds": list(metric.kinds or kinds.KINDS)}
        | {"needs": _NEEDS.get(metric.needs or "", [])}
        for name, metric in METRICS.items()
    ] + _installed("metrics")


_LISTS = {
    "tasks": _tasks,
    "explainers": _explainers,
    "metrics": _metrics,
    "protocols": lambda: _definitions("metrics", {"version": 1}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(_LISTS), help="default: all four")
    parser.add_argument("--json", action="store_true", help="print a list of objects")


def main(args: argparse.Namespace) -> int:
    listed = {kind: _LISTS[kind]() for kind in ([args.kind] if args.kind else _LISTS)}
    if args.json:
        for entry in listed.get("explainers", []):
            entry |= {} if "display_name" in entry else _credit(entry["name"])
        rows = [entry | {"kind": kind[:-1]} for kind in listed for entry in listed[kind]]
        print(json.dumps(rows, indent=2))
    else:
        print("\n\n".join(_section(kind, entries) for kind, entries in listed.items()))
    return 0


def _section(kind: str, entries: Entries) -> str:
    indent = max(len(entry["name"]) for entry in entries) + 4
    width = max(indent + 30, min(shutil.get_terminal_size().columns, 110))
    lines = [kind.capitalize()]
    for entry in entries:
        details = "; ".join(_details(entry))
        text = entry["description"].rstrip(".") + (f" [{details}]" if details else "")
        lines += textwrap.wrap(
            text,
            width,
            initial_indent=f"  {entry['name']}".ljust(indent),
            subsequent_indent=" " * indent,
            break_on_hyphens=False,
            break_long_words=False,
        )
    if kind == "explainers":
        lines += ["  An earlier version keeps its number, as in ig-fast@1."]
        lines += ["", *_pairings([entry for entry in entries if "kinds" in entry], indent)]
    return "\n".join(lines)


def _pairings(explainers: Entries, indent: int) -> list[str]:
    lines = ["Kinds of model that each explains", " " * indent + "  ".join(kinds.KINDS)]
    for entry in explainers:
        cells = (
            ("yes" if kind in entry["kinds"] else "no").ljust(len(kind)) for kind in kinds.KINDS
        )
        lines.append((f"  {entry['name']}".ljust(indent) + "  ".join(cells)).rstrip())
    return [*lines, "  A model whose architecture lacks what an explainer needs is refused too."]


def _names_kinds(entry: dict[str, Any]) -> bool:
    """A metric that is not for all kinds names them. Explainers get a table."""
    return "higher_is_better" in entry and len(entry["kinds"]) < len(kinds.KINDS)


def _details(entry: dict[str, Any]) -> list[str]:
    settings = entry.get("settings", {})
    settings = settings | entry.get("implied", {}) | settings  # The later ones are listed last.
    details = [
        entry.get("role") or "",
        f"version {entry['version']}" if entry.get("version", 1) > 1 else "",
        _DIRECTIONS[entry["higher_is_better"]] if "higher_is_better" in entry else "",
        f"for {', '.join(entry['kinds'])}" if _names_kinds(entry) else "",
        f"needs {', '.join(entry['needs'])}" if entry.get("needs") else "",
        ", ".join(f"{key}={value}" for key, value in settings.items()),
        f"subsets {', '.join(entry['subsets'])}" if entry.get("subsets") else "",
        "prompt" if entry.get("prompt") else "",
        "rationales" if entry.get("rationales") else "",
        "trains its default model" if entry.get("recipe") else "",
        "needs --model" if entry.get("model", "") is None and not entry["recipe"] else "",
    ]
    return [detail for detail in details if detail]
