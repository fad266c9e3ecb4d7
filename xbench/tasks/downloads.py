"""Files named by a URL and a SHA-256, downloaded once into the cache."""

from __future__ import annotations

import hashlib
import http.client
import tarfile
import tempfile
import urllib.request
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from filelock import FileLock

from xbench.console import progress
from xbench.errors import UsageError, first_line
from xbench.identity.cache import cache_folder
from xbench.tasks.decoding import MAX_FILE_BYTES, MAX_UNPACKED_BYTES
from xbench.tasks.remote import Unavailable, is_offline, promptly

_STALL_SECONDS = 30


def fetch(url: str, sha256: str, member: str | None = None) -> Path:
    """The downloaded file or, if it is an archive, the named member of it."""
    sha256 = sha256.casefold()
    cache = cache_folder("downloads")
    name = PurePosixPath(urlsplit(url).path).name or "download"
    folder = cache / f"{sha256}-{'unpacked' if member else name}"
    if not folder.exists():
        with FileLock(cache / f"{sha256}.lock"):
            if not folder.exists():
                _fill(folder, url, sha256, name, unpack=member is not None)
    path = folder / (member or name)
    if not path.is_file() or not path.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"The archive {url} has no file {member}. Correct 'member'.")
    return path


def _fill(folder: Path, url: str, sha256: str, name: str, unpack: bool) -> None:
    """The folder appears whole and verified, or not at all."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        content = Path(scratch, "content")
        content.mkdir()
        file = Path(scratch, "archive") if unpack else content / name
        found = _download(url, file)
        if found != sha256:
            raise UsageError(
                f"{url} has the SHA-256 {found}, not {sha256}, so it was not used. "
                "Try again; if the file has changed, check it and update the task's definition."
            )
        if unpack:
            _unpack(file, content, url)
        content.rename(folder)


def _download(url: str, path: Path) -> str:
    if is_offline():
        raise Unavailable(f"{url} was not tried, as HF_HUB_OFFLINE is set")
    digest = hashlib.sha256()
    try:
        response = promptly(lambda: urllib.request.urlopen(url, timeout=_STALL_SECONDS))
        size = response.length or 0
        with response, path.open("wb") as file, progress("Downloading", size, "B") as bar:
            while chunk := response.read(1 << 16):
                if max(size, file.tell() + len(chunk)) > MAX_FILE_BYTES:
                    raise UsageError(
                        f"{url} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a file. "
                        "Download it yourself, and use a sample of it."
                    )
                file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
    except (OSError, http.client.HTTPException) as error:
        raise Unavailable(f"{url} could not be downloaded ({first_line(error)})") from error
    return digest.hexdigest()


def _unpack(archive: Path, folder: Path, url: str) -> None:
    def check(size: int) -> None:
        if size > MAX_UNPACKED_BYTES:
            raise UsageError(f"{url} unpacks to over 1 GiB. Use a sample of it.")

    try:
        if zipfile.is_zipfile(archive):
            with zipfile.ZipFile(archive) as zipped:
                check(sum(part.file_size for part in zipped.infolist()))
                zipped.extractall(folder)
        else:
            with tarfile.open(archive) as tar:
                check(sum(part.size for part in tar))
                tar.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, OSError, EOFError) as error:
        raise UsageError(
            f"Cannot unpack {url} as a zip or tar archive ({first_line(error)}). "
            "If it is a plain file, remove 'member'."
        ) from error
