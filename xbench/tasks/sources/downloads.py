"""Files named by a URL and a SHA-256, downloaded once into the cache."""

from __future__ import annotations

import io
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from xbench.console import progress
from xbench.errors import UsageError, first_line
from xbench.identity.cache import cache_folder
from xbench.tasks.readers.text import MAX_UNPACKED_BYTES, check_size
from xbench.tasks.sources.remote import FIRST_ANSWER_SECONDS, Unavailable, is_offline

_STALL_SECONDS = 30


class _LimitedFile(io.FileIO):
    """A file that refuses to grow past the size limit, whatever length the server announced."""

    def write(self, chunk: Any) -> int:
        check_size(self.tell() + len(chunk), "The download")
        return super().write(chunk)


def fetch(url: str, sha256: str, member: str | None = None) -> Path:
    """The downloaded file or, if it is an archive, the named member of it."""
    sha256, cache = sha256.casefold(), cache_folder("downloads")
    name = PurePosixPath(urlsplit(url).path).name or "download"
    folder = cache / f"{sha256}-{'unpacked' if member else name}"
    if not folder.exists():
        with FileLock(cache / f"{sha256}.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
            if not folder.exists():  # Another run may have held the lock.
                file = _download(url, sha256, Path(scratch, "download", name))
                content = _unpack(file, Path(scratch, "unpacked"), url) if member else file.parent
                content.rename(folder)  # It appears whole and verified, or not at all.
    path = folder / (member or name)
    if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"The archive {url} has no file {member}. Correct 'member'.")
    return path


def _download(url: str, sha256: str, path: Path) -> Path:
    import pooch

    def save(url: str, scratch: str, _: object) -> None:
        with _LimitedFile(scratch, "w") as file, progress("Downloading", 1, "B") as bar:
            timeout = FIRST_ANSWER_SECONDS, _STALL_SECONDS
            headers = {"Accept-Encoding": "identity"}
            pooch.HTTPDownloader(bar, 1 << 16, timeout=timeout, headers=headers)(url, file, None)

    if is_offline():
        raise Unavailable(f"{url} was not tried, as HF_HUB_OFFLINE is set")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, path.name, path.parent, downloader=save))
    except OSError as error:
        raise Unavailable(f"{url} could not be downloaded ({first_line(error)})") from error
    except UsageError as error:
        raise UsageError(f"{url}: {error}") from error
    except ValueError as error:
        raise UsageError(
            f"{url} does not have the SHA-256 {sha256}, so it was not used. "
            "Try again; if the file has changed, check it and update the task's definition."
        ) from error


def _unpack(archive: Path, folder: Path, url: str) -> Path:
    """pooch's own unpacking has no size limit, and on Python 3.11 may write outside the folder."""
    what = f"{url}, unpacked,"
    folder.mkdir()
    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zip_:
                check_size(sum(part.file_size for part in zip_.filelist), what, MAX_UNPACKED_BYTES)
                zip_.extractall(folder)
        else:
            with tarfile.open(archive) as tar:
                check_size(sum(part.size for part in tar), what, MAX_UNPACKED_BYTES)
                tar.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, OSError, EOFError) as error:
        raise UsageError(
            f"Cannot unpack {url} as a zip or tar archive ({first_line(error)}). "
            "If it is a plain file, remove 'member'."
        ) from error
    return folder
