"""From what the user typed, or passed, to an explainer with validated settings."""

from __future__ import annotations

import importlib
import inspect
import linecache
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints

from pydantic import create_model

from xbench import catalogue
from xbench.console import note
from xbench.errors import UsageError, first_line, unknown
from xbench.explainers import controls
from xbench.explainers.needs import NEEDS
from xbench.explainers.preset import Preset, load_preset
from xbench.identity.fingerprint import fingerprint
from xbench.identity.hashing import content_key
from xbench.kinds import KINDS, only_for
from xbench.models import Model
from xbench.settings import Settings, validate

# A setting starts at `key=`, after the colon that ends the name or after a comma.
_SETTING = re.compile(r"[:,]\s*([A-Za-z_][\w-]*)\s*=")
# The folders that users' files were loaded from.
_folders: set[Path] = set()


@dataclass(frozen=True)
class Explainer:
    name: str  # As typed.
    preset: Preset
    # A function of (model, batch, **settings), or an object that has `fit`.
    method: Any
    settings: dict[str, Any]
    # Names the code and the settings. None when the code cannot be read.
    key: str | None
    # False for scores that another tool made, whose cost is unknown.
    measured: bool = True
    # The metrics that the explained model was trained to raise with this explainer.
    guided: Sequence[str] = ()

    @property
    def fits(self) -> bool:
        return hasattr(self.method, "fit")

    @property
    def is_random(self) -> bool:
        return self.method is controls.random

    def selected_on(self, metric: str) -> str | None:
        """The data on which it was tuned for this metric: "training", "validation" or "test"."""
        if metric in self.guided:
            return "training"
        return getattr(self.method, "selected_on", {}).get(metric)

    def check(self, model: Model) -> None:
        """Refuse, before any work, a model that this explainer cannot explain."""
        checks: list[Callable[[Model], str | None]] = [
            lambda model: only_for(self.preset.kinds, model.kind)
        ]
        for need in self.preset.needs:
            if need not in NEEDS:
                raise unknown(f"need of {self.name}", need, NEEDS)
            checks.append(NEEDS[need])
        for check in checks:
            if reason := check(model):
                raise UsageError(
                    f"{self.name} cannot explain {model.name} ({model.module.config.model_type}): "
                    f"{reason.rstrip('.')}. See what each explainer needs: xbench list explainers"
                )
        if self.preset.method and self.settings.get("removal") == "delete":
            if model.kind == "span":
                raise UsageError(
                    f"{self.name} deletes tokens, which would move the answer's span. "
                    "Set removal=replace."
                )
        elif self.preset.method and "baseline" in self.settings:
            model.tokens.id_of(self.settings["baseline"])


def resolve(source: Any, defaults: Mapping[str, Mapping[str, Any]] | None = None) -> Explainer:
    """`name[:key=value,...]`, where the name is a preset, an entry point, `file.py:function` or
    `module:function`; or the function or object itself. `defaults` are a protocol's, by name.
    """
    if not isinstance(source, str):
        name = getattr(source, "__name__", None) or type(source).__name__
        return _users(name, source, {})
    name, *rest = _SETTING.split(source.strip())
    typed = {key.replace("-", "_"): v.strip() for key, v in zip(rest[::2], rest[1::2], strict=True)}
    settings = {**(defaults or {}).get(name.lower(), {}), **typed}
    presets, plugins = catalogue.entries("explainers"), catalogue.plugins()
    if name.lower() in presets:
        return _bundled(source, load_preset(name.lower()), settings)
    if name in plugins:
        return _users(source, _import(plugins[name]), settings)
    if name.partition(":")[0].lower() in presets:
        raise UsageError(f"Cannot read the settings in '{source}'. Write them as in ig:steps=20")
    if ":" in name:
        return _users(source, _import(name), settings)
    way_out = "See: xbench list explainers, or name a function as in my.py:saliency"
    raise unknown("explainer", name, [*presets, *plugins], way_out)


def _bundled(name: str, preset: Preset, given: Mapping[str, Any]) -> Explainer:
    method = _import(preset.method)
    schema: Any = method if inspect.isclass(method) else _schema_of(method)
    checked = _checked(schema, {**preset.settings, **given}, name)
    settings = checked.model_dump()
    key = content_key(preset.method, preset.version, settings)
    return Explainer(name, preset, checked if schema is method else method, settings, key)


def _users(name: str, method: Any, given: Mapping[str, Any]) -> Explainer:
    if inspect.isclass(method):
        try:
            method = method()
        except TypeError as error:
            raise UsageError(f"Cannot create {name}: {error}. Name an instance of it.") from error
    if not callable(method) and not hasattr(method, "fit"):
        raise UsageError(f"{name} is not an explainer. Give a function of (model, batch).")
    settings = {key: _literal(value) for key, value in given.items()}
    try:
        if callable(method):
            inspect.signature(method).bind("model", "batch", **settings)
    except TypeError as error:
        raise UsageError(
            f"{name} cannot be called as f(model, batch, **settings): {error}. "
            "Correct the settings or the function's parameters."
        ) from error
    kinds = tuple(getattr(method, "kinds", KINDS))
    for kind in set(kinds).difference(KINDS):
        raise unknown(f"kind of {name}", str(kind), KINDS)
    preset = Preset(
        description=name,
        kinds=kinds,
        method="",
        version=1,
        needs=tuple(getattr(method, "needs", ())),
        signed=getattr(method, "signed", True),
        seeded=True,
    )
    code = fingerprint(method)
    if code is None:
        note(f"The source of {name}, or a value it uses, cannot be read, so it always runs anew.")
    key = code and content_key(code, str(getattr(method, "version", "")), repr(settings))
    return Explainer(name, preset, method, settings, key)


def _literal(value: Any) -> Any:
    """Numbers and true or false as such; anything else stays text."""
    if not isinstance(value, str):
        return value
    for kind in (int, float):
        try:
            return kind(value)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(value.lower(), value)


def _schema_of(function: Any) -> type[Settings]:
    """A function's keyword-only parameters, with their annotations, as a settings class."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints[name], ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    return create_model("Settings", __base__=Settings, **fields)


def _checked(schema: type[Settings], settings: Mapping[str, Any], name: str) -> Settings:
    for key in settings.keys() - schema.model_fields.keys():
        raise unknown(f"setting of {name}", key, schema.model_fields)
    return validate(schema, settings, name)


def _import(location: str) -> Any:
    place, _, attribute = location.rpartition(":")
    try:
        module = _run_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except UsageError:
        raise
    except Exception as error:  # The user's module can raise anything.
        raise UsageError(
            f"Cannot import {place}: {type(error).__name__}: {first_line(error)}. "
            "Check that it runs on its own."
        ) from error
    if not hasattr(module, attribute):
        functions = [name for name, value in vars(module).items() if callable(value)]
        raise unknown(f"function in {place}", attribute, functions)
    return getattr(module, attribute)


def _import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:  # A console script, unlike `python -m`, leaves it out.
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Compiled afresh: cached bytecode would miss an edit that keeps the file's size and time."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Check the explainer's path.")
    path = path.resolve()
    # As when Python runs a script. Another file's helpers must not pass for this one's.
    sys.path[:] = [str(path.parent), *(entry for entry in sys.path if entry != str(path.parent))]
    _forget_helpers(path.parent)
    module = ModuleType(f"xbench_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    linecache.cache.pop(str(path), None)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def _forget_helpers(folder: Path) -> None:
    """Unload the modules that an earlier file imported from its folder, if this one has its own."""
    others, own = _folders - {folder}, {entry.stem for entry in folder.iterdir()} - {"xbench"}
    _folders.add(folder)
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if others.intersection(file.parents[: name.count(".") + 2]):
            del sys.modules[name]
