"""CSV and TSV. Every cell is read as text, since DuckDB's type guesses can silently change values."""

import csv
import glob
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_modeleval.errors import InputError, shown
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.header import Header, find_header, named_columns
from pytest_modeleval.sources.sql_table import Field, SqlTable
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import text_chunks

_SEPARATORS = ",;\t|"
_HEAD_ROWS = 40
_MAX_LINE_BYTES = 32 << 20
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


class Layout(NamedTuple):
    """`lines` counts those up to the end of the header."""

    separator: str
    header: Header
    lines: int
    fit: tuple[int, float, int]


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name, workspace = reading.name_of(file), reading.workspace
    chunks = text_chunks(file, name, reading.source.encoding)
    head = _head(chunks)
    layout = _layout(head, reading)
    if layout is None:
        raise InputError(f"{name} is empty. Check that the step that writes it has finished.")
    body = workspace.scratch_file()
    with body.open("w", encoding="utf-8", newline="") as stream:
        stream.write("".join(head.split("\n", layout.lines)[layout.lines :]))
        stream.writelines(chunks)
    columns = named_columns(layout.header, f"{name}, line {layout.lines}")

    def position(row: int) -> str:
        lines = (line for line, cells in _records(body, layout) if any(cell.strip(" ") for cell in cells))
        return f"{name}, line {next(islice(lines, row, None), '?')}"

    fields = {column: Field(f"c{index}") for column, index in columns.items()}
    return SqlTable(name, workspace, _stored(reading, name, body, layout), fields, position=position)


def _head(chunks: Iterator[str]) -> str:
    head = ""
    while head.count("\n") <= _HEAD_ROWS and len(head) < _MAX_LINE_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head


def _layout(head: str, reading: Reading) -> Layout | None:
    """The separator under which the header has most of the spec's names, and the rows agree best with it."""
    declared = _SEPARATOR_LINE.match(head)
    separators = declared[1] if declared else "\t" + _SEPARATORS if reading.format == "tsv" else _SEPARATORS
    layouts = []
    for separator in separators:
        reader = _reader(io.StringIO("\n" + head[declared.end() :] if declared else head, newline="\n"), separator)
        rows = [(cells, reader.line_num) for cells in islice(reader, _HEAD_ROWS)]
        if header := find_header([cells for cells, _ in rows], reading.headers):
            width = len(header.cells)
            below = [len(cells) == width for cells, _ in rows[header.row :] if cells]
            fit = (header.known, sum(below) / len(below) * (width > 1), width)
            layouts.append(Layout(separator, header, rows[header.row][1], fit))
    best = max(layouts, key=lambda layout: layout.fit, default=None)
    # With one column there is no separator, and a comma in a cell is a decimal mark or part of the text.
    return best._replace(separator="\x1f") if best and len(best.header.cells) == 1 else best


def _reader(lines: "io.TextIOBase", separator: str, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    csv.field_size_limit(max(csv.field_size_limit(), 2 * _MAX_LINE_BYTES))
    return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True)


def _records(body: Path, layout: Layout, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. It is slow, and serves only to word errors."""
    with body.open(encoding="utf-8", newline="\n") as stream:
        reader, line = _reader(stream, layout.separator, strict), layout.lines + 1
        try:
            for cells in reader:
                yield line, cells
                line = layout.lines + reader.line_num + 1
        except csv.Error:
            yield line, ['"']


def _stored(reading: Reading, name: str, body: Path, layout: Layout) -> str:
    import duckdb

    workspace = reading.workspace
    cells = [f"c{index}" for index in range(len(layout.header.cells))]
    rejects = workspace.new_name()
    is_filled = (
        " OR ".join(f"trim({cell}, ' ') <> ''" for cell in cells[:1])
        + f" OR trim(concat({', '.join(cells)}), ' ') <> ''"
    )
    query = f"""FROM read_csv({workspace.bind(glob.escape(str(body)))}, auto_detect = false, header = false,
        columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}}, delim = {workspace.bind(layout.separator)},
        quote = '"', escape = '"', comment = '', new_line = '\\n', max_line_size = {_line_limit(body)},
        hive_partitioning = false, store_rejects = true, rejects_table = '{rejects}', rejects_scan = '{rejects}_scan')
        WHERE {is_filled}"""
    try:
        table = workspace.store(query)
        # Blank lines are rejected for their width, and are the only rejects that lose nothing.
        refused = workspace.rows(
            rf"SELECT csv_line FROM {rejects} WHERE NOT regexp_full_match(csv_line, '[\s,;|]*') LIMIT 1"
        )
    except duckdb.InvalidInputException as error:
        refused = [(str(error).splitlines()[0],)]
    if refused:
        raise _malformed(name, body, layout, refused[0][0])
    return table


def _line_limit(body: Path) -> int:
    # DuckDB's buffers grow with this limit, and clearing large ones would take longer than reading a small file.
    return min(max(body.stat().st_size, 1 << 16), _MAX_LINE_BYTES // 4)


def _malformed(name: str, body: Path, layout: Layout, refused: str) -> InputError:
    width = len(layout.header.cells)
    for line, cells in _records(body, layout, strict=True):
        if cells == ['"']:
            return InputError(
                f"{name}, line {line}: a quote is not closed where its cell ends. If the file was cut short, export it "
                'again; otherwise put cells that hold a quote in quotes, and double it ("").'
            )
        if any(cell.strip() for cell in cells) and (len(cells) < width or any(cells[width:])):
            return InputError(
                f"{name}, line {line}: this row has {len(cells)} cells but the header on line {layout.lines} has "
                f"{width}. If the file was cut short, export it again; otherwise quote the cells that hold "
                f"{shown(layout.separator)}, or remove the row."
            )
    return InputError(
        f"{name} cannot be read as a table near {shown(refused.strip())}. Check that line, or use Parquet."
    )
