"""The record, saved beside a trained model, of how it was made."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from xbench.errors import UsageError
from xbench.identity.inputs import file_state

FILE = "xbench-training.json"
VERSION = 1


def write_record(folder: Path, record: dict[str, Any]) -> None:
    text = json.dumps({"format_version": VERSION, **record}, indent=2)
    (folder / FILE).write_text(f"{text}\n", encoding="utf-8")


def checksums(folder: Path) -> dict[str, str | None]:
    """The SHA-256 of each file of weights."""
    return {path.name: file_state(path) for path in sorted(folder.glob("*.safetensors"))}


def is_whole(folder: Path) -> bool:
    """Whether every saved file is there and readable. Not all records have the checksums."""
    record = read_record(folder)
    try:
        for path in (folder / name for name in record.get("files", ())):
            if path.suffix == ".safetensors":
                with safe_open(path, "pt"):
                    continue
            content = path.read_bytes()
            if path.suffix == ".json":
                json.loads(content)
    except (OSError, ValueError, SafetensorError):
        return False
    return "sha256" not in record or record["sha256"].items() <= checksums(folder).items()


def split_name(task: str, split: str) -> str:
    """How `trained_on` names a split. Data in one piece are named by their key."""
    return f"{task} ({split})"


def record_of(module: Any) -> dict[str, Any]:
    """The record of the folder that a model was loaded from."""
    source = module.config.name_or_path
    return read_record(source) if source else {}


def read_record(folder: str | Path) -> dict[str, Any]:
    """Empty for a hub name, and for a folder that xbench did not write."""
    path = Path(folder) / FILE
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
        version = int(record["format_version"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged. Restore it, or remove it.") from error
    if version > VERSION:
        raise UsageError(
            f"{path} has format version {version}, and this xbench reads up to {VERSION}. "
            "Upgrade xbench."
        )
    return record
