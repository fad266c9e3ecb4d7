"""Paths that users give, and writing a file so that a reader sees all of it or none of it."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xbench.errors import UsageError

# No output is code, a definition, stored results, a workbook or part of a model.
_NEVER_WRITTEN = (
    *("*.py", "*.yaml", "*.yml", "*.parquet", "*.xlsx", "*.xlsm"),
    *("*.safetensors", "*.bin", "*.model", "*.jinja", "vocab.*", "merges.txt"),
    *("config.json", "*_config.json", "tokenizer.json", "*_tokens*.json", "*.index.json"),
)


def user_path(value: str | os.PathLike[str]) -> Path:
    """A path from Python code, with a leading `~` expanded as a shell would have done."""
    return Path(os.path.expanduser(value))


def unicode_name(name: str) -> str:
    """A file name as valid Unicode, with each byte that is not UTF-8 written like `\\xe9`."""
    return re.sub("[\ud800-\udfff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", name)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success."""
    # Parquet readers skip dot-prefixed names, so what a kill leaves behind is harmless.
    scratch = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    """Write one of xbench's own text files, with its folders, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_output(path: Path, content: str | bytes, protected: Iterable[Path] = ()) -> None:
    """Write a file that the user asked for, with its folders. Text is written as UTF-8.

    An earlier file is replaced only once the new one is complete, and keeps its mode. A symbolic
    link is followed. Devices and pipes are written to directly.

    Raises:
        UsageError: If `path` is an input, such as a `protected` file, or cannot be written.
    """
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    try:
        refuse_to_replace(path, protected)
        # /dev/stdout leads to an ordinary file when the shell has redirected it to one.
        stream = next((number for number in (1, 2) if _is_same_file(path, number)), None)
        if stream or (path.exists() and not _can_replace(path)):
            with open(stream or path, "wb", closefd=not stream) as file:
                file.write(data)
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as scratch:
            scratch.write_bytes(data)
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
    except BrokenPipeError:  # The reader has seen enough, which is no failure.
        raise
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def refuse_to_replace(path: Path, protected: Iterable[Path] = ()) -> None:
    """Raise a `UsageError` if `path` is one of the `protected` files, or is named like an input."""
    if not os.path.isfile(path):
        return
    if any(_is_same_file(path, other) for other in protected):
        raise UsageError(
            f"{path} is a file that xbench read as data, so it is not replaced. "
            "Choose another path."
        )
    if path.stat().st_size and any(map(path.resolve().match, _NEVER_WRITTEN)):
        raise UsageError(
            f"{path} is code, data or part of a model, so it is not replaced. "
            "Choose another path, or delete it first."
        )


def _is_same_file(path: Path, other: Path | int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.stat(other))
    except OSError:
        return False


def _can_replace(path: Path) -> bool:
    """Whether it is an ordinary, writable file in a folder that may hold a scratch file."""
    return path.is_file() and all(os.access(one, os.W_OK) for one in (path, path.resolve().parent))
