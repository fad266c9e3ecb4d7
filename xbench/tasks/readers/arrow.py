"""Parquet files, DataFrames and Datasets: tables whose cells already have types."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from xbench.errors import UsageError, first_line
from xbench.tasks.readers.text import MAX_UNPACKED_BYTES, DataFile, check_size
from xbench.tasks.table import LIST_COLUMNS, Columns, RawRow, RawTable, check_row_count, fold


def read_parquet(file: DataFile, columns: Columns | None = None) -> RawTable:
    """Read the columns that have a role, or all of them if `columns` is None."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(pa.BufferReader(file.read_bytes())) as parquet:
            check_row_count(parquet.metadata.num_rows, file.name)
            header = parquet.schema_arrow.names
            records: list[dict[str, Any]] = []
            unpacked = 0
            # In small batches, because a file's size says little about what it unpacks to.
            for batch in parquet.iter_batches(256, columns=_wanted(header, columns)):
                unpacked += batch.nbytes
                check_size(unpacked, f"{file}, unpacked,", MAX_UNPACKED_BYTES)
                records += batch.to_pylist()
            classes = _class_names(parquet.schema_arrow.metadata or {})
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UsageError(
            f"Cannot read {file} as Parquet: {first_line(error)} Save or download it again."
        ) from error
    return RawTable(file.name, header, _numbered(records, file.name), classes)


def read_dataset(dataset: Any, name: str, columns: Columns | None = None) -> RawTable:
    check_row_count(len(dataset), name)
    header = dataset.column_names
    # Other columns may be images or audio, which are slow or impossible to decode.
    records = dataset.with_format(None).select_columns(_wanted(header, columns)).to_list()
    classes = _named_classes(dataset.features.to_dict())
    return RawTable(name, header, _numbered(records, name), classes)


def read_dataframe(frame: Any, name: str, columns: Columns) -> RawTable:
    check_row_count(len(frame), name)
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    header = [str(column) for column in frame.columns]
    wanted = _wanted(header, columns)
    cells = frame.iloc[:, [column in wanted for column in header]].astype(object)
    records = (
        dict(zip(wanted, map(_plain, row), strict=True))
        for row in cells.where(cells.notna(), None).to_numpy()
    )
    return RawTable(name, header, _numbered(records, name))


def _wanted(header: list[str], columns: Columns | None) -> list[str]:
    if columns is None:
        return header
    names = {fold(name) for name in (*columns.for_header(header).names().values(), *LIST_COLUMNS)}
    # With none to read there would be no rows, and the missing column would go unnamed.
    return [column for column in header if fold(column) in names] or header[:1]


def _numbered(records: Iterable[dict[str, Any]], name: str) -> list[RawRow]:
    # From 0, as pandas and datasets count them.
    return [(f"row {number} of {name}", cells) for number, cells in enumerate(records)]


def _plain(cell: Any) -> Any:
    """NumPy's arrays and numbers as Python's."""
    if hasattr(cell, "tolist"):
        cell = cell.tolist()
    if isinstance(cell, dict):
        return {key: _plain(value) for key, value in cell.items()}
    return [_plain(item) for item in cell] if isinstance(cell, list | tuple) else cell


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, list[str]]:
    """The names of ClassLabel columns, which `datasets` records in the file's metadata."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return _named_classes(features)
    except (KeyError, ValueError, TypeError, AttributeError):
        return {}


def _named_classes(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Of the columns that hold one class, or a list of them."""
    kinds = {
        name: kind.get("feature", kind) for name, kind in features.items() if isinstance(kind, dict)
    }
    return {
        name: kind["names"]
        for name, kind in kinds.items()
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel"
    }
