"""A data file on disk, and its bytes as text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from charset_normalizer import from_bytes

from xbench.errors import UsageError
from xbench.files import unicode_name

MAX_FILE_BYTES = 256 << 20
MAX_UNPACKED_BYTES = 1 << 30

_WITHOUT_ZEROS = ["utf_8", "utf_16", "cp1252"]  # utf_16 is tried only after a byte-order mark
_ENCODINGS = [*_WITHOUT_ZEROS, "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
# What damaged UTF-8 (Ã©) or another code page (donÕt, by³o) looks like as Windows-1252.
_GARBLED = re.compile("Ã[^\0-\x7fÀ-ÿ]|â€|ï»¿|[a-z][À-ÖØ-ÞŠŽŒŸ]|[a-z][³¹¿][a-z]")


@dataclass(frozen=True)
class DataFile:
    """A file to read, with the encoding that the user named for it, if any."""

    path: Path
    encoding: str | None = None

    @property
    def name(self) -> str:
        return unicode_name(self.path.name)

    def __str__(self) -> str:
        return unicode_name(str(self.path))

    def read_bytes(self) -> bytes:
        try:
            check_size(self.path.stat().st_size, self)
            with self.path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)  # a pipe has no size to check beforehand
        except OSError as error:
            raise UsageError(f"Cannot read {self}: {error.strerror}. Check the path.") from error
        check_size(len(data), self)
        return data

    def read_text(self) -> tuple[str, tuple[str, ...]]:
        """The text, with `\\n` for every line end, and a note if its encoding was guessed."""
        data = self.read_bytes()
        encoding = self.encoding or _guess_encoding(data)
        try:
            # Old DOS tools end a file with Ctrl-Z, and interrupted writes with zeros.
            text = data.decode(encoding).rstrip("\x1a\0")
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise self._not_text(encoding, line) from error
        if "\0" in text:
            raise self._not_text(encoding, text.count("\n", 0, text.index("\0")) + 1)
        # Joining files leaves a byte-order mark at the start of each part.
        text = re.sub(r"\r\r?\n|\r", "\n", text).lstrip("\ufeff").replace("\n\ufeff", "\n")
        # A table copied from a chat comes in a Markdown fence. Line numbers are kept.
        if fenced := re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL):
            text = fenced[1]
        if self.encoding or encoding in ("UTF-8", "UTF-16", "UTF-32"):  # the last two have a mark
            return text, ()
        guess = f"{self.name} is not UTF-8, so it was read as {encoding}."
        return text, (f"{guess} If that is wrong, name its encoding with --encoding.",)

    def _not_text(self, encoding: str, line: int) -> UsageError:
        return UsageError(
            f"{self} is not text in {encoding}: see line {line}. Save it as UTF-8 (in Excel, as "
            "'CSV UTF-8'), or name its encoding, as in --encoding cp1251."
        )


def _guess_encoding(data: bytes) -> str:
    """The encoding's name. UTF-8 where nothing fits, so that decoding shows the line at fault."""
    # The library is asked only about what is in doubt: left to itself, it takes some valid
    # UTF-8 and Windows-1252 for UTF-16, although they lack its zero bytes.
    is_wide = b"\0" in data.rstrip(b"\0")
    if not is_wide and data.decode(errors="ignore").encode() == data:
        return "UTF-8"
    candidates, threshold = (_ENCODINGS, 10.0) if is_wide else (_WITHOUT_ZEROS, 0.5)
    best = from_bytes(data, cp_isolation=candidates, threshold=threshold).best()
    if best is None or (best.encoding == "cp1252" and _GARBLED.search(str(best))):
        return "UTF-8"
    return best.encoding.upper().replace("_", "-").replace("CP", "Windows-")


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise UsageError(
            f"Unknown encoding '{encoding}'. Give --encoding one of Python's names for a text "
            "encoding, such as utf-8, utf-16, cp1252, cp1251 or gbk."
        ) from error


def check_size(size: int, what: object, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise UsageError(f"{what} is over the limit of {limit >> 20:,} MiB. Use a sample of it.")
