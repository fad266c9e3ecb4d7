"""The user's cache folder, which every result folder shares."""

from __future__ import annotations

import os
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from xbench.console import note
from xbench.errors import UsageError


def cache_folder(*parts: str) -> Path:
    """A folder under `XBENCH_CACHE` (by default ~/.cache/xbench), created if missing."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "xbench"
    folder = Path(os.environ.get("XBENCH_CACHE") or default).expanduser().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"Cannot create the cache folder {folder}: {error.strerror}. "
            "Set XBENCH_CACHE to a writable folder."
        ) from error
    return folder


def locked(folder: Path) -> AcquireReturnProxy:
    lock = FileLock(folder.with_suffix(".lock"))
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        note("Another run is training the same thing; waiting for it.")
        return lock.acquire()
