"""Excel workbooks."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import astuple
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

from xbench.errors import UsageError, first_line, unknown
from xbench.tasks.entities import tagged_columns
from xbench.tasks.readers.header import HEADER_ROWS, NumberedCells, find_header, no_header, to_table
from xbench.tasks.readers.text import DataFile, check_size
from xbench.tasks.table import Columns, RawTable

_EXCEL_ROWS = 1 << 20


class _Uncomputed(str):
    """A formula that was saved without its result."""


def read_workbook(file: DataFile, columns: Columns, sheet_name: str | None = None) -> RawTable:
    """The named sheet, or else the one visible sheet that has the text column."""
    import openpyxl

    data = io.BytesIO(file.read_bytes())
    try:
        # The warnings are about styles and extensions, which do not affect the cells.
        with zipfile.ZipFile(data) as archive, warnings.catch_warnings(action="ignore"):
            check_size(sum(part.file_size for part in archive.filelist), f"{file}, unpacked,")
            # openpyxl gives either the results or the formulas.
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(data, read_only=True)
            if sheet_name not in (None, *book.sheetnames):
                raise unknown("sheet", str(sheet_name), book.sheetnames)
            is_stale = _awaits_calculation(archive)
            sheets = {
                sheet.title: _lines(sheet, formulas[sheet.title], is_stale)
                for sheet in book.worksheets
                if sheet.title == sheet_name or (not sheet_name and sheet.sheet_state == "visible")
            }
            return _read_sheet(file.name, sheets, columns)
    except UsageError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file
        raise UsageError(
            f"Cannot read {file} as an Excel workbook ({first_line(error)}). "
            "Save it again as .xlsx without a password, or as CSV."
        ) from error


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Libraries that cannot compute formulas ask Excel to, and some store 0 in the meantime."""
    parts = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    return any(b'fullCalcOnLoad="1"' in part for part in parts)


def _read_sheet(
    name: str, sheets: dict[str, Iterator[NumberedCells]], columns: Columns
) -> RawTable:
    tops = {title: list(islice(lines, HEADER_ROWS)) for title, lines in sheets.items()}
    found = {title: header for title, top in tops.items() if (header := find_header(top, columns))}
    if not found:
        raise no_header(name, [line for top in tops.values() for line in top], columns)
    if len(found) > 1:
        titles = ", ".join(f"'{title}'" for title in found)
        raise UsageError(f"{name} has texts on the sheets {titles}. Choose one with --split.")
    ((title, header),) = found.items()
    where = name if len(sheets) == 1 else f"{name} (sheet '{title}')"
    # A sheet has no delimiters to go astray, so cells beside the table are only remarks.
    width = len(header.names)
    lines = ((number, cells[:width]) for number, cells in chain(tops[title], sheets[title]))
    table = to_table(where, "row", header, lines, columns)
    tagged = tagged_columns(table)
    used = tagged or [column for column in astuple(table.find(columns)) if column]
    for origin, cells in table.rows:
        for column in used:
            if isinstance(cells.get(column), _Uncomputed):
                raise UsageError(
                    f"The column '{column}' in {origin} holds a formula that has not been "
                    "computed. Open the file in a spreadsheet program and save it again."
                )
    return table


def _lines(sheet: Any, formulas: Any, is_stale: bool) -> Iterator[NumberedCells]:
    # Some programs record a wrong size, which would cut the table short.
    sheet.reset_dimensions()
    formulas.reset_dimensions()
    rows = zip(sheet.iter_rows(), formulas.iter_rows(), strict=True)
    for number, row in enumerate(islice(rows, _EXCEL_ROWS), 1):
        yield number, [_result(*cells, is_stale) for cells in zip(*row, strict=True)]


def _result(cell: Any, formula: Any, is_stale: bool) -> Any:
    # A result that is an empty string has no value either, but it is not typed as a number.
    is_unset = cell.data_type == "n" and (cell.value is None or (is_stale and cell.value == 0))
    return _Uncomputed(formula.value) if is_unset and formula.data_type == "f" else _shown(cell)


def _shown(cell: Any) -> Any:
    """A cell's value as the user sees it."""
    value = cell.value
    if isinstance(value, str):
        # Excel writes a carriage return as _x000D_.
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value)
    # Excel stores a date as its midnight.
    if isinstance(value, datetime) and value.time() == time.min:
        return value if "h" in cell.number_format.casefold() else value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return value
