"""The bundled YAML content: task definitions, explainer presets and protocols."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from xbench.yaml_files import YAML_SUFFIXES as YAML_SUFFIXES
from xbench.yaml_files import read_yaml

Kind = Literal["tasks", "explainers", "metrics"]


def folder(kind: Kind) -> Path:
    """Where one kind of content lives: inside the wheel, or at the root of a checkout."""
    package = Path(__file__).parent
    installed = package / "_builtin" / kind
    return installed if installed.is_dir() else package.parent / kind


def entries(kind: Kind) -> dict[str, Path]:
    """Every bundled definition of one kind, by name."""
    return dict(sorted((path.stem, path) for path in folder(kind).glob("*.yaml")))


def training_kinds() -> dict[str, Path]:
    """The definition of each kind of `xbench train`, by name."""
    presets = Path(__file__).parent / "training" / "presets"
    return dict(sorted((path.stem, path) for path in presets.glob("*.yaml")))


def plugins() -> dict[str, str]:
    """Where each explainer that another package installs is found, by name."""
    from importlib.metadata import entry_points

    return {plugin.name: plugin.value for plugin in entry_points(group="xbench.explainers")}


def read_preset(name: str) -> dict[str, Any]:
    """An explainer's preset, over the one that it extends."""
    own = read_yaml(entries("explainers")[name])
    if "extends" not in own:
        return own
    base = read_preset(own.pop("extends"))
    return base | own | {"settings": base.get("settings", {}) | own.get("settings", {})}
