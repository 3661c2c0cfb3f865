"""JSON Lines, and JSON lists or mappings of records or of values. Cells are read as text, as in CSV."""

import glob
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading, is_named
from pytest_modeleval.sources.formats.json_documents import records_in, write_records
from pytest_modeleval.sources.formats.vectors import JSON_LAYOUT, dense_vector, is_written_vector
from pytest_modeleval.sources.limits import MAX_COLUMNS
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import WHOLE_ARRAY, Position, Table
from pytest_modeleval.sources.text import decoded_copy
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, blaming_file, literal

_MANY_KEYS = 100
_RARE_SHARE = 0.05


class _Keys(NamedTuple):
    """How many records use each key, the folded names that one spells in two ways, and how many lists of keys occur."""

    uses: Counter[str]
    twins: set[str]
    layouts: int


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    copy = decoded_copy(file, name, reading.source.encoding, workspace.scratch_file())
    by_line = _is_by_line(copy, name, reading.format)
    has_own_lines = by_line and not reading.source.records
    if reading.source.records or (not by_line and next(_lines(copy))[1].lstrip().startswith("{")):
        documents = _lines(copy) if by_line else iter([(1, copy.read_text(encoding="utf-8"))])
        copy = workspace.scratch_file()
        write_records(records_in(reading, name, documents), copy)
        by_line = True
    source = f"{workspace.bind(glob.escape(str(copy)))}, format = '{'newline_delimited' if by_line else 'array'}'"
    try:
        with blaming_file(name):
            records = workspace.store(f"SELECT json AS record FROM read_json_objects({source})")
    except InputError as unreadable:
        raise _malformed(copy, name, by_line) or unreadable from None

    # DuckDB accepts a list that was cut after a comma.
    if not by_line and not _ends_with_bracket(copy) and (malformed := _malformed(copy, name, by_line)):
        raise malformed

    def position(row: int) -> Place:
        return Place(name, f"line {next(islice(_lines(copy), row, None))[0]}" if has_own_lines else f"record {row + 1}")

    kinds = workspace.rows(f"SELECT starts_with(record, '{{'), min(rowid) FROM {records} GROUP BY 1 ORDER BY 2")
    if len(kinds) > 1:
        raise InputError(f"{position(kinds[1][1])}: records and bare values are mixed. Make every entry a record.")
    if not kinds or not kinds[0][0]:
        values = workspace.store(f"SELECT record ->> '$' AS c0 FROM {records}")
        return from_sql(Relation(name, workspace, values), {WHOLE_ARRAY: Field("c0")}, position, is_array=True)
    table, fields = _columns(workspace, records, _keys(workspace, records, position))
    workspace.rows(f"DROP TABLE {records}")
    if '"values"' in next(_lines(copy))[1]:
        fields = {column: _of_vector(field, table, workspace) for column, field in fields.items()}
    return from_sql(Relation(name, workspace, table), fields, position)


def _columns(workspace: Workspace, records: str, keys: _Keys) -> tuple[str, dict[str, Field]]:
    """A table of the records' cells. Where keys are many, a rare one is looked up only when it is asked for."""
    # Keys that differ only in case or spaces are one column, unless some record has both.
    spellings: dict[str, list[str]] = {}
    for key in filter(is_named, keys.uses):
        spellings.setdefault(key if folded(key) in keys.twins else folded(key), []).append(key)
    least_uses = _RARE_SHARE * max(keys.uses.values()) if len(keys.uses) > _MANY_KEYS else 0
    common = [key for key, uses in keys.uses.items() if uses >= least_uses]
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in common]
    # Finding each key by name takes the square of their number.
    paths = "'$.*'" if keys.layouts == 1 else workspace.bind(pointers)
    stored = {key: f"c{index}" for index, key in enumerate(common, 1)}
    selection = [f"cells[{index}] AS c{index}" for index in range(1, len(common) + 1)]
    if len(common) < len(keys.uses):
        selection.append("json_keys(record) AS own_keys, json_extract_string(record, '$.*') AS own_cells")
    table = workspace.store(
        f"SELECT {', '.join(selection) or 1} "
        f"FROM (SELECT record, json_extract_string(record, {paths}) AS cells FROM {records})"
    )
    fields = {}
    for same in spellings.values():
        cells = [stored.get(key) or f"own_cells[list_position(own_keys, {literal(key)})]" for key in same]
        cell = cells[0] if len(cells) == 1 else f"coalesce({', '.join(cells)})"
        fields[unicodedata.normalize("NFC", same[0].strip())] = Field(cell)
    return table, fields


def _of_vector(field: Field, table: str, workspace: Workspace) -> Field:
    ((first,),) = workspace.rows(f"SELECT {field.sql} FROM {table} LIMIT 1")
    return dense_vector(f"from_json({field.sql}, '{JSON_LAYOUT}')") if is_written_vector(first or "") else field


def _keys(workspace: Workspace, records: str, position: Position) -> _Keys:
    twins = set[str]()
    layouts = workspace.rows(f"SELECT json_keys(record), min(rowid), count(*) FROM {records} GROUP BY 1 ORDER BY 2")
    keys = Counter[str]()
    for layout, row, count in layouts:
        if repeated := _repeated(unicodedata.normalize("NFC", key.strip()) for key in layout):
            raise InputError(f"{position(row)}: the key {shown(repeated[0])} is repeated. Keep one of them.")
        twins.update(_repeated(map(folded, layout)))
        keys.update(dict.fromkeys(layout, count))
        if len(keys) > MAX_COLUMNS:
            raise InputError(f"{position(row)}: there are over {MAX_COLUMNS:,} keys. Put many numbers in one list.")
    if any("\0" in key for key in keys):
        raise InputError(f"{position(0)}: a key holds the character \\u0000. Rename it.")
    return _Keys(keys, twins, len(layouts))


def _repeated(keys: Iterable[str]) -> list[str]:
    return [key for key, count in Counter(keys).items() if count > 1]


def _lines(copy: Path) -> Iterator[tuple[int, str]]:
    with copy.open(encoding="utf-8", newline="\n") as stream:
        yield from ((number, line) for number, line in enumerate(stream, 1) if line.strip())


def _ends_with_bracket(copy: Path) -> bool:
    with copy.open("rb") as stream:
        stream.seek(max(copy.stat().st_size - 256, 0))
        return stream.read().rstrip().endswith(b"]")


def _is_by_line(copy: Path, name: str, format_name: str) -> bool:
    """A .json file may hold JSON Lines, as Spark and Hugging Face write them."""
    first_lines = [line.strip() for _, line in islice(_lines(copy), 2)]
    if not first_lines:
        raise InputError(f"{name} is empty. Check that the step that writes it has finished.")
    if format_name == "json":
        return len(first_lines) > 1 and first_lines[0].startswith("{") and first_lines[0].endswith("}")
    return first_lines[0] != "["


def _malformed(copy: Path, name: str, by_line: bool) -> InputError | None:
    for number, text in _lines(copy) if by_line else [(1, copy.read_text(encoding="utf-8"))]:
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            line = number if by_line else error.lineno
            return InputError(f"{name}, line {line}: this is not valid JSON ({error.msg}). Export the file again.")
        except (RecursionError, ValueError):
            break
    return None
