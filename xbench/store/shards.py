"""Reading and writing single shards, and whole tables of them."""

from __future__ import annotations

import errno
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from xbench.console import note
from xbench.errors import RunError, UsageError, first_line
from xbench.files import atomic_write
from xbench.store.migrations import ADDED
from xbench.store.schema import SCHEMAS, VERSION, VERSION_KEY

DAMAGED = "damaged"
# Parquet's checksums cover pages, but not their headers or the footer, where one changed bit can
# silently give other rows. So a checksum of the whole file follows this mark, just before the
# footer. Parquet readers do not look there, and a file that another tool rewrites has none.
_CHECKSUM_MARK = b"xbench.crc32"
# How Arrow and its codecs word a lack of memory that they do not raise as a MemoryError.
_NO_MEMORY = re.compile("alloc|memory", re.IGNORECASE)


class DamagedShard(UsageError):
    """A file that is not, or is no longer, one of the store's."""


def write_shard(path: Path, rows: pa.Table, small: bool = False) -> None:
    """`small` saves a fifth of the size, and takes three times as long."""
    buffer = pa.BufferOutputStream()  # Arrow cannot open a path that is not valid UTF-8.
    tighter = {"use_dictionary": False, "compression_level": 12} if small else {}
    pq.write_table(rows, buffer, compression="zstd", write_page_checksum=True, **tighter)
    pages, footer = _split_at_footer(buffer.getvalue().to_pybytes())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as scratch:
            scratch.write_bytes(pages + _CHECKSUM_MARK + _checksum(pages, footer) + footer)
    except OSError as error:
        raise RunError(
            f"Cannot write to {path.parent}: {error.strerror or first_line(error)}. What was "
            "stored is safe; make room or choose another --out, and run again."
        ) from error


@contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    """Report a full disk in one line, for what a run writes besides shards, such as fits."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"Cannot write {error.filename or 'to --out or XBENCH_CACHE'}: {error.strerror}. "
            "What was stored is safe; make room and run again."
        ) from error


def read_shard(path: Path, table: str, columns: Sequence[str] | None = None) -> pa.Table:
    """One shard in today's format. Raises `DamagedShard` only if the file itself is at fault."""
    is_intact = False
    try:
        content = path.read_bytes()
        is_intact = _verify_checksum(content)
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            version = int((file.metadata.metadata or {})[VERSION_KEY])
            if version <= VERSION:
                return _migrated(file, table, version, list(columns or SCHEMAS[table].names))
    except (pa.ArrowException, MemoryError, OSError, KeyError, ValueError) as error:
        raise _read_error(path, error, is_intact) from error
    raise UsageError(
        f"{path} has format version {version}, and this xbench reads up to {VERSION}. "
        "Upgrade xbench."
    )


def _read_error(path: Path, error: Exception, is_intact: bool) -> Exception:
    """Tells a damaged file from a healthy one that this process cannot read just now."""
    if isinstance(error, PermissionError):
        return UsageError(f"Cannot read {path}: {error.strerror}. Change its mode.")
    code = getattr(error, "errno", None)
    if isinstance(error, MemoryError) or (not code and _NO_MEMORY.search(str(error))):
        return RunError(f"Out of memory while reading {path}. Allow more memory, and try again.")
    is_foreign = isinstance(error, KeyError) or code in (errno.ENOENT, errno.EISDIR)
    if (is_intact or code) and not is_foreign:
        cause = os.strerror(code) if code else first_line(error)
        return RunError(f"Cannot read {path}: {cause}. The file was left as it is; try again.")
    return DamagedShard(
        f"{path} is damaged, or is not one of xbench's files. Repeat the run that wrote it, "
        "which sets it aside and computes it again, or move it out of the folder."
    )


def _verify_checksum(content: bytes) -> bool:
    """Whether the file has a checksum. Raises ValueError if it has a wrong one."""
    body, footer = _split_at_footer(content)
    pages, checksum = body[:-4], body[-4:]
    if not pages.endswith(_CHECKSUM_MARK):
        return False
    if checksum != _checksum(pages.removesuffix(_CHECKSUM_MARK), footer):
        raise ValueError("the checksum is wrong")
    return True


def _checksum(pages: bytes, footer: bytes) -> bytes:
    return zlib.crc32(footer, zlib.crc32(pages)).to_bytes(4, "little")


def _split_at_footer(content: bytes) -> tuple[bytes, bytes]:
    """A Parquet file ends with its footer, the footer's length, and four magic bytes."""
    length = int.from_bytes(content[-8:-4], "little") + 8
    return content[:-length], content[-length:]


def _migrated(file: pq.ParquetFile, table: str, version: int, columns: list[str]) -> pa.Table:
    """The columns as today's format has them, whichever version the file was written in."""
    added = ADDED.get(table, {})
    lacking = {name: added[name] for name in columns if name in added}
    lacking = {name: column for name, column in lacking.items() if column.version > version}
    stored = dict.fromkeys(lacking[name].source if name in lacking else name for name in columns)
    rows = file.read(list(stored), use_threads=False)
    for name, column in lacking.items():
        field = SCHEMAS[table].field(name)
        rows = rows.append_column(field, column.fill(rows[column.source], field.type))
    return rows.select(columns)


def read_or_set_aside(
    path: Path, table: str, columns: Sequence[str] | None = None
) -> pa.Table | None:
    """Read a shard for a run. A damaged one is moved aside, and the run computes it again."""
    try:
        return read_shard(path, table, columns)
    except DamagedShard:
        aside = path.parent.parent / DAMAGED / table
        aside.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # Another run has just set it aside.
            path.replace(aside / path.name)
            note(f"{path} is damaged. It is now in {aside}; what is needed is computed again.")
        return None


def shard_paths(folder: Path, table: str, prefix: str | tuple[str, ...] = "") -> list[Path]:
    """A table's shards. Their names start with their rows' key."""
    try:
        names = [name for name in os.listdir(folder / table) if name.startswith(prefix)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    shards = (name for name in names if name.endswith(".parquet") and name[0] not in "._")
    return [folder / table / name for name in sorted(shards)]


def read_table(
    folders: Iterable[Path],
    table: str,
    columns: Sequence[str] | None = None,
    keys: Iterable[str] | None = None,
) -> pa.Table:
    """Every row of a table, or only those under `keys`. Nothing is changed on disk."""
    empty = SCHEMAS[table].empty_table().select(list(columns or SCHEMAS[table].names))
    return pa.concat_tables([empty, *read_shards(folders, table, columns, keys)])


def read_shards(
    folders: Iterable[Path], table: str, columns: Sequence[str] | None, keys: Iterable[str] | None
) -> Iterator[pa.Table]:
    """The same, one shard at a time."""
    prefixes = ("",) if keys is None else tuple(keys)
    for folder in folders:
        yield from (read_shard(one, table, columns) for one in shard_paths(folder, table, prefixes))
