"""What the suites that wrote to a folder set out to compute, so that tables can show the gaps."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from xbench.errors import RunError, UsageError
from xbench.files import write_whole

FOLDER = "plans"
VERSION = 1


@dataclass(frozen=True)
class Planned:
    """Some explainers on one task, model and protocol."""

    task: str
    model: str | None  # None for the task's default.
    protocol: str
    explainers: list[str]
    metrics: list[str]  # Empty for the protocol's defaults.
    left_out: str | None  # Why it is not run.


def write_plan(folder: Path, suite: str, plan: Sequence[Planned]) -> None:
    """Replaces the earlier plan of the same suite."""
    path = folder / FOLDER / f"{suite}.json"
    content = {"format_version": VERSION, "planned": [*map(asdict, plan)]}
    try:
        write_whole(path, json.dumps(content, indent=1) + "\n")
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error


def read_plans(folders: Iterable[Path]) -> dict[str, list[Planned]]:
    """By suite. Where several folders have one, the last counts."""
    paths = (path for folder in folders for path in sorted((folder / FOLDER).glob("*.json")))
    return {path.stem: _read(path) for path in paths}


def _read(path: Path) -> list[Planned]:
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] <= VERSION:
            return [Planned(**fields) for fields in content["planned"]]
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Run its suite again, or remove it.") from error
    raise UsageError(f"{path} has a newer format than this xbench reads. Upgrade xbench.")
