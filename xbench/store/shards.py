"""Reading and writing single shards, and whole tables of them."""

from __future__ import annotations

import errno
import os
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
from xbench.store.seal import is_broken, seal

DAMAGED = "damaged"


class DamagedShard(UsageError):
    """A file that is not, or is no longer, one of the store's."""


def write_shard(path: Path, rows: pa.Table) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as scratch:
            pq.write_table(rows, scratch, compression="zstd", write_page_checksum=True)
            seal(scratch)
    except OSError as error:
        raise RunError(
            f"Cannot write to {path.parent}: {error.strerror or first_line(error)}. What was "
            "stored is safe; make room or choose another --out, and run again."
        ) from error


@contextmanager
def reporting_a_full_disk() -> Iterator[None]:
    """For everything else that a run writes, such as locks and fits in the cache."""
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
    try:
        if is_broken(content := path.read_bytes()):
            raise OSError("the checksum is wrong")
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            version = int((file.schema_arrow.metadata or {})[VERSION_KEY])
            if version <= VERSION:
                return _migrated(file, table, version, list(columns or SCHEMAS[table].names))
    except PermissionError as error:  # Perhaps a colleague's, and no reason to set it aside.
        raise UsageError(f"Cannot read {path}: {error.strerror}. Change its mode.") from error
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise DamagedShard(
            f"{path} is damaged, or is not one of xbench's files. Repeat the run that wrote it, "
            "which sets it aside and computes it again, or move it out of the folder."
        ) from error
    raise UsageError(
        f"{path} has format version {version}, and this xbench reads up to {VERSION}. "
        "Upgrade xbench."
    )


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
    """For a run, which can compute again what a damaged shard held."""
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
    prefixes = ("",) if keys is None else tuple(keys)
    shards = [
        read_shard(path, table, columns)
        for folder in folders
        for path in shard_paths(folder, table, prefixes)
    ]
    if not shards:
        return SCHEMAS[table].empty_table().select(list(columns or SCHEMAS[table].names))
    return pa.concat_tables(shards)
