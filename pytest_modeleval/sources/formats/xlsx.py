"""Excel workbooks. A sheet's cells become text, and from there on it is read as a CSV file is."""

import csv
import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError, listed, shown, suggestion
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.delimited import table_of_texts
from pytest_modeleval.sources.formats.header import find_header
from pytest_modeleval.sources.limits import MAX_SHEET_CELLS, refuse_bomb
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import folded

# The column and row of a cell that holds something.
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]+)(\d{1,12})["'][^<>/]*>""")
_CHUNK_BYTES = 1 << 20
_ROWS_PER_CHUNK = 2000
# A spreadsheet keeps 15 digits, so a longer id has been rounded, and must not pass for a whole one.
_EXACT_BELOW = 1e15


def read(reading: Reading) -> Table:
    return table_of_texts(reading, _text_of, ",", is_sheet=True)


def _text_of(reading: Reading, file: Path) -> tuple[str, Iterator[str]]:
    name = reading.name_of(file)
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise InputError(
            f"{name} is a workbook, which needs the `xlsx` extra. Run `pip install 'pytest-modeleval[xlsx]'`, or "
            "save the sheet as CSV."
        ) from None
    with _blaming_workbook(name):
        _refuse_vast(file, name)
        with file.open("rb") as stream:
            sheet = _chosen_sheet(CalamineWorkbook.from_filelike(stream), reading, name)
    return f"{name}, sheet {shown(sheet.name)}", _as_csv(_rows(sheet), name)


@contextmanager
def _blaming_workbook(name: str) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except BaseException as error:
        damage = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError)
        # A panic in Rust arrives as an exception that cannot be imported, and is no `Exception`.
        if not isinstance(error, damage) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{name} is not a whole xlsx workbook ({str(error)[:100]}). Save it again without a password, or name its "
            "`format` if it is another kind of file."
        ) from None


def _refuse_vast(file: Path, name: str) -> None:
    """The reader allocates the whole rectangle around a sheet's cells, and ends the process if that fails."""
    with zipfile.ZipFile(file) as archive:
        refuse_bomb(name, file.stat().st_size, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            letters = set[bytes]()
            height = 0
            tail = b""
            with archive.open(member) as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    if cells := _FILLED_CELL.findall(tail + chunk):
                        columns, rows = zip(*cells, strict=True)
                        letters.update(columns)
                        height = max(height, *map(int, set(rows)))
                    tail = chunk[-200:]
            last = max(
                (column.upper()[:8] for column in letters), key=lambda column: (len(column), column), default=b""
            )
            width = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
            if width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet that reaches to column {last.decode()} and row {height:,}, and the limit is "
                    f"{MAX_SHEET_CELLS:,} cells. Delete any stray cells far from the table, or use Parquet."
                )


def _chosen_sheet(workbook: Any, reading: Reading, name: str) -> Any:
    """The named sheet; else the only visible one with anything in it; else the only one with the spec's columns."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (wanted := reading.source.sheet) is not None:
        names = [sheet.name for sheet in worksheets]
        if (found := next((own for own in names if folded(own) == folded(wanted)), None)) is None:
            raise InputError(f"{name} has no sheet {shown(wanted)}. {suggestion(wanted, names, 'sheets')}")
        return workbook.get_sheet_by_name(found, load_merged_cells=True)
    names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    visible = (workbook.get_sheet_by_name(own, load_merged_cells=True) for own in names)
    filled = [sheet for sheet in visible if sheet.start is not None]
    if not filled:
        raise InputError(f"{name} is empty. Check that the step that writes it has finished.")
    fitting = filled if len(filled) == 1 else [sheet for sheet in filled if _has_known_columns(sheet, reading)]
    if len(fitting) != 1:
        names = [sheet.name for sheet in fitting or filled]
        raise InputError(
            f"{name} has several sheets: {listed([*map(shown, names)])}. Name one, as in "
            f"{{path: {name}, sheet: {shown(names[0])}}}."
        )
    return fitting[0]


def _has_known_columns(sheet: Any, reading: Reading) -> bool:
    header = find_header(list(islice(_rows(sheet), sheet.start[0], sheet.start[0] + 40)), reading.headers)
    return bool(header and header.known)


def _rows(sheet: Any) -> Iterator[list[str]]:
    """From the sheet's first row, so that errors can name rows as Excel does."""
    if sheet.start is not None:
        # A cell that is merged downwards holds its value in each of its rows.
        merged: dict[int, list[tuple[int, int]]] = {}
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right and sheet.start[1] <= left <= sheet.end[1]:
                merged.setdefault(top, []).append((left - sheet.start[1], bottom))
        carried: dict[int, tuple[str, int]] = {}
        for row, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
            texts = list(map(_text, cells))
            for column, (text, bottom) in carried.items():
                texts[column] = text if row <= bottom else texts[column]
            carried.update((column, (texts[column], bottom)) for column, bottom in merged.get(row, ()))
            yield texts if any(texts) else []


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if type(cell) is float:
        if abs(cell) >= _EXACT_BELOW:
            return f"{cell:.15e}"
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    # An error cell is spelt as Excel shows it, such as #N/A.
    return str(cell).lower() if isinstance(cell, bool) else str(getattr(cell, "value", cell))


def _as_csv(rows: Iterator[list[str]], name: str) -> Iterator[str]:
    with _blaming_workbook(name):
        while piece := list(islice(rows, _ROWS_PER_CHUNK)):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(piece)
            yield text.getvalue()
