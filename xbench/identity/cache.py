"""The user's cache folder: lock an entry, compute it once, and keep it for later runs."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from xbench.console import note
from xbench.errors import UsageError
from xbench.files import write_whole


def cache_path(*parts: str) -> Path:
    """A place under `XBENCH_CACHE`, by default ~/.cache/xbench. Nothing is created."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xbench"
    return Path(os.environ.get("XBENCH_CACHE") or default).expanduser().joinpath(*parts)


def cache_folder(*parts: str) -> Path:
    """The same, as a folder that is created if it is missing."""
    folder = cache_path(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot create the cache folder {folder}: {error.strerror}. "
            "Set XBENCH_CACHE to a writable folder."
        ) from error
    return folder


class Cache:
    """One section of the cache. With `force`, each entry is emptied when it is first used."""

    def __init__(self, section: str, force: bool = False) -> None:
        self._section, self._force = section, force
        self._emptied: set[str] = set()

    @contextmanager
    def entry(self, key: str) -> Iterator[Path]:
        """The entry's folder, which no other process can use meanwhile."""
        folder = cache_folder(self._section) / key
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            note("Another run is computing the same thing; waiting for it.")
            held = lock.acquire()
        with held:
            if self._force and key not in self._emptied:
                self._emptied.add(key)
                shutil.rmtree(folder, ignore_errors=True)
                folder.with_suffix(".json").unlink(missing_ok=True)
            folder.mkdir(exist_ok=True)
            yield folder

    def value(self, key: str, compute: Callable[[Path], Any]) -> Any:
        """A JSON value. `compute` gets a folder for checkpoints, which lasts until it succeeds."""
        path = cache_path(self._section, f"{key}.json")
        if self._force or (value := _read(path)) is None:
            with self.entry(key) as folder:
                if (value := _read(path)) is None:  # Another run may have just computed it.
                    value = compute(folder)
                    write_whole(path, json.dumps(value))
                shutil.rmtree(folder)
        return value


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
