"""CSV and TSV. Every cell is read as text, since DuckDB's type guesses can silently change values."""

import glob
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading, is_named
from pytest_modeleval.sources.formats.first_row import FirstRow, column_numbers, first_row, unclear
from pytest_modeleval.sources.formats.header import Header, find_header, named_columns
from pytest_modeleval.sources.formats.plain_text import PlainRelation, PlainText
from pytest_modeleval.sources.formats.stray_rows import may_have_stray_rows, repeated_headers
from pytest_modeleval.sources.limits import MAX_COLUMNS, MAX_LINE_BYTES
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import INDEX, Table
from pytest_modeleval.sources.text import text_chunks
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, blaming_file, literal

_SEPARATORS = ",;\t|"
# With one column there is no separator, and a comma in a cell is a decimal mark or part of the text.
_NO_SEPARATOR = "\x1f"
_HEAD_ROWS = 40
_MOST_BLANK_ROWS = 1000
_SEPARATOR_LINE = re.compile(r'"?sep=([\t -!#-~])"?[,;\t]*\n', re.IGNORECASE)
_BLANK_ROW = re.compile(r'[\s,;|"]*')
_R_ROW_NAME = re.compile(r'"\d+"')

# The limit on a cell's size is kept in the module behind `csv`. With our own instance, the user's stays as it is.
_csv: Any = module_from_spec(find_spec("_csv"))  # type: ignore[arg-type]
_csv.__spec__.loader.exec_module(_csv)
_csv.field_size_limit(4 * MAX_LINE_BYTES)


class Layout(NamedTuple):
    """`lines` counts those up to the end of the header. If the first row is data, `header` numbers the columns."""

    separator: str
    header: Header
    lines: int
    fit: tuple[int, float, int, bool, int]
    first_row: FirstRow


class Stored(NamedTuple):
    table: str
    length: int


@dataclass(frozen=True)
class Body:
    """The text below the header. A sheet's places are its rows, and a file's are its lines."""

    name: str
    file: Path
    layout: Layout
    is_sheet: bool
    has_quoting: bool = True

    @property
    def width(self) -> int:
        return len(self.layout.header.cells)

    @property
    def header_place(self) -> str:
        return f"row {self.layout.header.row + 1}" if self.is_sheet else f"line {self.layout.lines}"

    def records(self, strict: bool = False) -> Iterator[tuple[Place, list[str]]]:
        """Each record with its place. It is slow, and serves only to word errors."""
        with self.file.open(encoding="utf-8", newline="\n") as stream:
            reader = _reader(stream, self.layout.separator, strict, self.has_quoting)
            line = self.layout.lines + 1
            try:
                for row, cells in enumerate(reader, self.layout.header.row + 2):
                    yield Place(self.name, f"row {row}" if self.is_sheet else f"line {line}"), cells
                    line = self.layout.lines + reader.line_num + 1
            except _csv.Error:
                yield Place(self.name, f"line {line}"), ['"']

    def position(self, row: int) -> Place:
        places = (
            place
            for place, cells in self.records()
            if any(cell.strip(" ") for cell in cells) or (self.width == 1 and cells == [""])
        )
        return next(islice(places, row, None), Place(self.name, f"row {row + 1}"))


# Gives a file's name and its text.
TextOf = Callable[[Reading, Path], tuple[str, Iterator[str]]]


def read(reading: Reading) -> Table:
    return table_of_texts(reading, _text_of, "\t" + _SEPARATORS if reading.format == "tsv" else _SEPARATORS)


def _text_of(reading: Reading, file: Path) -> tuple[str, Iterator[str]]:
    name = reading.name_of(file)
    return name, text_chunks(file, name, reading.source.encoding)


def table_of_texts(
    reading: Reading, text_of: TextOf, separators: str, is_sheet: bool = False, has_quoting: bool = True
) -> Table:
    """All shards have the first one's separator, a header if it has one, and quoting unless one of them has none."""
    bodies: list[Body] = []

    def read_shard(_: Reading, file: Path) -> Table:
        name, chunks = text_of(reading, file)
        head = _head(chunks, name)
        layout = _layout(head, reading, name, separators, bodies[0] if bodies else None)
        body = Body(name, reading.workspace.scratch_file(), layout, is_sheet, has_quoting)
        body, shard = _table(reading.workspace, body, head, chunks)
        bodies.append(body)
        return shard

    table = reading.as_shards(read_shard)
    if len({body.has_quoting for body in bodies}) > 1:
        return table_of_texts(reading, text_of, separators, is_sheet, has_quoting=False)
    first_rows = {body.layout.first_row for body in bodies}
    return table.changed(
        header_is_presumed=first_rows == {FirstRow.PRESUMED_HEADER}, is_numbered=FirstRow.DATA in first_rows
    )


def _table(workspace: Workspace, body: Body, head: str, chunks: Iterator[str]) -> tuple[Body, Table]:
    name = body.name
    layout = body.layout
    if body.width > MAX_COLUMNS:
        raise InputError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Use a column of lists, or npy.")
    columns = named_columns(layout.header, f"{name}, {body.header_place}")
    has_commas = False
    with body.file.open("w", encoding="utf-8", newline="") as stream:
        for chunk in chain(head.split("\n", layout.lines)[layout.lines :], chunks):
            stream.write(chunk)
            has_commas = has_commas or "," in chunk
    dropped: list[int] = []
    relation = _plain_relation(workspace, body, head)
    if relation is None:
        with blaming_file(name):
            body, (table, length) = _stored(workspace, body, head)
            dropped = sorted(repeated_headers(workspace, table, length, layout.header.cells, body.position))
            if dropped:
                kept = f"FROM {table} WHERE NOT list_contains({workspace.bind(dropped)}, rowid)"
                table, length = workspace.store_counted(kept)
        relation = Relation(name, workspace, table, length=length)

    def position(row: int) -> Place:
        for repeat in dropped:
            row += repeat <= row
        return body.position(row)

    relation.commas_may_mark_decimals = has_commas and layout.separator != "," and not body.is_sheet
    fields = {column: Field(f"c{index}") for column, index in columns.items()}
    if not is_named(layout.header.cells[0]):
        fields[INDEX] = Field("c0")
    return body, from_sql(relation, fields, position)


def _plain_relation(workspace: Workspace, body: Body, head: str) -> Relation | None:
    text = PlainText.of(body.file, body.layout.separator, body.width)
    if text is None or may_have_stray_rows(text.column, body.layout.header.cells):
        return None
    indexes = {f"c{index}": index for index in range(body.width)}
    return PlainRelation(body.name, workspace, text, indexes, lambda: _stored(workspace, body, head)[1].table)


def _head(chunks: Iterator[str], name: str) -> str:
    head = ""
    while (
        head.count("\n") <= _HEAD_ROWS and len(head) < 2 * MAX_LINE_BYTES and (chunk := next(chunks, None)) is not None
    ):
        head += chunk
        if len(head) - head.rfind("\n") > MAX_LINE_BYTES:
            raise _too_long(Place(name, f"line {head.count(chr(10)) + 1}"))
    return head


def _too_long(place: Place) -> InputError:
    return InputError(f"{place}: this row is longer than the limit of {MAX_LINE_BYTES >> 20} MB. Use Parquet.")


def _layout(head: str, reading: Reading, name: str, separators: str, first_shard: Body | None) -> Layout:
    if declared := _SEPARATOR_LINE.match(head):
        separators = declared[1]
        head = "\n" + head[declared.end() :]
    layout = _likeliest_layout(head, reading, separators)
    if layout is None:
        raise InputError(f"{name} is empty. Check that the step that writes it has finished.")
    if first_shard:
        layout = _like_first(layout, name, first_shard)
    if layout.first_row is FirstRow.UNCLEAR:
        raise unclear(name, layout.header.cells, "the spec names a column by a number")
    if layout.first_row is not FirstRow.DATA:
        return layout
    if layout.header.row > len(list(takewhile(_BLANK_ROW.fullmatch, head.split("\n", layout.lines)))):
        raise InputError(
            f"{name} has no header above {shown(layout.separator.join(layout.header.cells))}, and a row of another "
            "shape before that. Give each column a header; in a single column, quote the cells that hold a comma."
        )
    numbers = column_numbers(len(layout.header.cells))
    lines = int(bool(declared))
    return layout._replace(header=Header(lines - 1, numbers, 0), lines=lines)


def _like_first(layout: Layout, name: str, first: Body) -> Layout:
    """A first row that could be either is what the first shard's is."""
    both = f"{name} and {first.name} are shards of one source, but"
    if layout.separator != first.layout.separator:
        raise InputError(f"{both} their columns are not separated alike. Save all shards in one way.")
    if first.layout.first_row is FirstRow.DATA:
        if layout.first_row is not FirstRow.HEADER:
            return layout._replace(first_row=FirstRow.DATA)
    elif layout.first_row is not FirstRow.DATA and (layout.first_row is FirstRow.HEADER or _same_names(layout, first)):
        return layout
    raise InputError(
        f"{both} they do not start with the same header: one starts with {shown(', '.join(layout.header.cells))}. "
        "Give every shard the header, or give none of them one and add `header: false`."
    )


def _same_names(layout: Layout, first: Body) -> bool:
    return {*map(folded, layout.header.cells)} == {*map(folded, first.layout.header.cells)}


def _likeliest_layout(head: str, reading: Reading, separators: str) -> Layout | None:
    """The separator under which the header has most of the spec's names, and the rows agree best with it."""
    stated = {True: FirstRow.HEADER, False: FirstRow.DATA, None: None}[reading.source.header]
    present = [separator for separator in separators if separator in head] or [separators[0]]
    absent = [separator for separator in separators if separator not in present]
    layouts = []
    blank_rows = min(len(head) - len(head.lstrip("\n")), _MOST_BLANK_ROWS)
    for separator in present + absent[:1]:
        reader = _reader(io.StringIO(head, newline="\n"), separator)
        rows = [(cells[: MAX_COLUMNS + 1], reader.line_num) for cells in islice(reader, blank_rows + _HEAD_ROWS)]
        if header := find_header(
            [cells for cells, _ in rows], reading.headers, may_have_title=stated is not FirstRow.DATA
        ):
            lines = rows[header.row][1]
            below = [cells for cells, _ in rows[header.row + 1 :] if cells]
            if stated is not FirstRow.DATA and _has_row_names(head, lines, len(header.cells), below):
                header = header._replace(cells=["", *header.cells])
            width = len(header.cells)
            agreement = (1 + sum(len(cells) == width for cells in below)) / (1 + len(below))
            # Where two separators fit alike, the header is no title, and the commas are decimal marks.
            fit = (header.known, agreement * (width > 1), -header.row, width > 1 and separator != ",", width)
            layouts.append(Layout(separator, header, lines, fit, stated or first_row(header, below)))
    best = max(layouts, key=lambda layout: layout.fit, default=None)
    return best._replace(separator=_NO_SEPARATOR) if best and len(best.header.cells) == 1 else best


def _has_row_names(head: str, lines: int, width: int, below: list[list[str]]) -> bool:
    """R's `write.table` starts each row with its quoted number, and gives that column no header."""
    if not below or any(len(cells) != width + 1 for cells in below) or not any(cells[-1] for cells in below):
        return False
    *_, header, rest = head.split("\n", lines)
    return header.startswith('"') and bool(_R_ROW_NAME.match(rest))


def _reader(lines: io.TextIOBase, separator: str, strict: bool = False, has_quoting: bool = True) -> Any:
    quoting = _csv.QUOTE_MINIMAL if has_quoting else _csv.QUOTE_NONE
    return _csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=separator != " ", quoting=quoting)


def _stored(workspace: Workspace, body: Body, head: str) -> tuple[Body, Stored]:
    """Many programs write TSV without quoting, so that a quote is just a character. The rows show which it is."""
    stored = _parsed(workspace, body)
    may_be_bare = body.layout.separator == "\t" and (body.layout.lines == 0 or not head.startswith('"'))
    if body.has_quoting and may_be_bare and _may_have_bare_quotes(workspace, body, stored):
        bare = replace(body, has_quoting=False)
        if isinstance(plain := _parsed(workspace, bare), Stored):
            return bare, plain
    if not isinstance(stored, Stored):
        raise _malformed(body, stored)
    return body, stored


def _may_have_bare_quotes(workspace: Workspace, body: Body, stored: Stored | str) -> bool:
    if isinstance(stored, Stored):
        # A quote that opens a cell swallows rows up to the next one, tabs and all.
        swallowed = "contains(COLUMNS(*), chr(10)) AND contains(COLUMNS(*), chr(9))"
        found = workspace.rows(f"SELECT bool_or({swallowed}) FROM {stored.table}")
        return any(found[0])
    with body.file.open("rb") as stream:
        stream.seek(max(body.file.stat().st_size - MAX_LINE_BYTES, 0))
        unfinished = stream.read().rpartition(b"\n")[2]
    was_cut_in_quotes = unfinished.count(b'"') % 2 == 1
    return not was_cut_in_quotes


def _parsed(workspace: Workspace, body: Body) -> Stored | str:
    """The rows that hold anything, or else the text of one that was refused."""
    import duckdb

    cells = [f"c{index}" for index in range(body.width)]
    rejects = workspace.new_name()
    quote = "'\"'" if body.has_quoting else "''"
    is_filled = f"CASE WHEN c0 >= '!' THEN true ELSE trim(concat({', '.join(cells)}), ' ') <> '' END"
    # In a single column, pandas writes an empty cell as "", which tells it from a blank line.
    is_filled += " OR c0 = ''" if body.width == 1 else ""
    # DuckDB's buffers grow with this limit, and clearing large ones would take longer than reading a small file.
    longest = min(max(body.file.stat().st_size + 2, 1 << 12), MAX_LINE_BYTES)
    query = f"""FROM read_csv({literal(glob.escape(str(body.file)))}, auto_detect = false, header = false,
        columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}}, delim = {literal(body.layout.separator)},
        quote = {quote}, escape = {quote}, comment = '', new_line = '\\n', max_line_size = {longest},
        allow_quoted_nulls = {body.width > 1}, hive_partitioning = false, store_rejects = true,
        rejects_table = '{rejects}', rejects_scan = '{rejects}_scan') WHERE {is_filled}"""
    try:
        stored = Stored(*workspace.store_counted(query))
        # Blank lines are rejected for their width, and are the only rejects that lose nothing.
        refused = workspace.rows(
            rf"SELECT csv_line FROM {rejects} WHERE NOT regexp_full_match(csv_line, '[\s,;|]*') LIMIT 1"
        )
    except (duckdb.InvalidInputException, duckdb.NotImplementedException) as error:
        return str(error).splitlines()[0]
    return refused[0][0] if refused else stored


def _malformed(body: Body, refused: str) -> InputError:
    for place, cells in body.records(strict=True):
        if cells == ['"']:
            return InputError(
                f"{place}: a quote is not closed where its cell ends. If the file was cut short, export it "
                'again; otherwise put cells that hold a quote in quotes, and double it ("").'
            )
        if sum(map(len, cells)) + len(cells) > MAX_LINE_BYTES:
            return _too_long(place)
        if any(cell.strip() for cell in cells) and (len(cells) < body.width or any(cells[body.width :])):
            first = "the first" if body.layout.first_row is FirstRow.DATA else f"the header on {body.header_place}"
            return InputError(
                f"{place}: this row has {counted(len(cells), 'cell')} but {first} has "
                f"{body.width}. If the file was cut short, export it again; otherwise give every column a header, "
                f"quote the cells that hold {shown(body.layout.separator)}, or remove the row."
            )
    return InputError(
        f"{body.name} cannot be read as a table near {shown(refused.strip())}. Check that line, or use Parquet."
    )
