"""Choosing the reader for a data file by the end of its name."""

from __future__ import annotations

from xbench.errors import UsageError
from xbench.tasks.readers.arrow import read_parquet
from xbench.tasks.readers.delimited import read_delimited
from xbench.tasks.readers.json_files import read_json
from xbench.tasks.readers.text import DataFile
from xbench.tasks.readers.workbook import read_workbook
from xbench.tasks.table import Columns, RawTable

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    ".parquet": read_parquet,
}


def read_file(file: DataFile, columns: Columns, sheet: str | None = None) -> RawTable:
    reader = READERS.get(file.path.suffix.casefold())
    if reader is None:
        raise UsageError(
            f"Cannot tell how to read {file} from its name. Unpack or save it as one of: "
            f"{', '.join(READERS)}."
        )
    if sheet is None:
        return reader(file, columns)
    if reader is not read_workbook:
        raise UsageError(f"{file} is a single table, with no split '{sheet}'. Leave out --split.")
    return read_workbook(file, columns, sheet)
