"""Paths into nested data, such as `choices[0].message.content`, in JSON, Parquet and Python's objects."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytest_modeleval.sources.array_column import ArrayColumn, as_array
from pytest_modeleval.sources.column import Column, Spelling
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.values.lists import entries_sql, is_list_sql
from pytest_modeleval.sources.values.text import is_sequence
from pytest_modeleval.sources.workspace import literal

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

# A key, a place in a list, or None for `[*]`, which is every entry.
Step = str | int | None

_STEP = re.compile(r"""\.([^.\[\]]+)|\[\s*(-?\d{1,9}|\*)\s*\]|\[(["'])(.*?)\3\]""")


def steps_in(path: str) -> list[Step] | None:
    """Of a path that starts with a dot or a bracket. None if it is no path."""
    found = list(_STEP.finditer(path))
    if not found or "".join(step[0] for step in found) != path:
        return None
    return [step[1] or step[4] if step[2] is None else None if step[2] == "*" else int(step[2]) for step in found]


def at_path(value: Any, steps: Sequence[Step]) -> Any:
    """None where the path leads nowhere. Text on the way may itself be JSON."""
    for index, step in enumerate(steps):
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, Mapping) else None
        elif not is_sequence(value):
            return None
        elif step is None:
            return [at_path(entry, steps[index + 1 :]) for entry in value]
        else:
            value = value[step] if -len(value) <= step < len(value) else None
    return value


def paths_in(value: Any, path: str, depth: int = 4) -> Iterator[str]:
    """Those that lead through records to single values."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    for key, part in value.items() if isinstance(value, Mapping) and depth else ():
        step = f'["{key}"]' if re.search(r"[.\[\]]", str(key)) else f".{key}"
        if isinstance(part, Mapping):
            yield from paths_in(part, path + step, depth - 1)
        elif not is_sequence(part) and not isinstance(part, bytes):
            yield path + step


def column_at(column: Column, steps: Sequence[Step]) -> Column | None:
    """None if no row has anything there."""
    if isinstance(column, ArrayColumn):
        cells = [at_path(cell, steps) for cell in column.array] if column.kind in ("text", "list") else []
        return ArrayColumn(as_array(cells)) if any(cell is not None for cell in cells) else None
    assert isinstance(column, SqlColumn)
    relation = column.relation
    cell = _sql_at(column.cell, relation.workspace.connection.sqltype(column.type), steps)
    if cell is None or not len(relation.fetch("1", f"WHERE {cell} IS NOT NULL LIMIT 1")[0]):
        return None
    sql_type = relation.workspace.rows(f"DESCRIBE SELECT {cell} FROM {relation.sql}")[0][1]
    return replace(column, cell=cell, type=sql_type, is_tidy=False, spelling=Spelling())


def _sql_at(cell: str, kind: "DuckDBPyType | None", steps: Sequence[Step]) -> str | None:
    """`kind` is None within JSON text."""
    if not steps:
        return cell
    step, *rest = steps
    # A name for the cell keeps the SQL from growing with each use of it.
    name = f"level{len(steps)}"
    is_text = kind is None or kind.id == "varchar"
    children: dict[str, Any] = dict(kind.children) if kind and kind.id in ("struct", "map", "list", "array") else {}
    if isinstance(step, str):
        if is_text:
            pointer = literal("/" + step.replace("~", "~0").replace("/", "~1"))
            inner = f"CASE WHEN starts_with(ltrim({name}), '{{') THEN try(json_extract_string({name}, {pointer})) END"
            return _sql_at(f"list_transform([{cell}::VARCHAR], lambda {name}: {inner})[1]", None, rest)
        if kind is None or kind.id not in ("struct", "map"):
            return None
        child = children.get("value" if kind.id == "map" else step)
        return None if child is None else _sql_at(f"({cell})[{literal(step)}]", child, rest)
    if is_text:
        entries = f"CASE WHEN {is_list_sql(name)} THEN {entries_sql(name)} END"
        cell = f"list_transform([trim({cell}::VARCHAR)], lambda {name}: {entries})[1]"
    elif kind and kind.id not in ("list", "array"):
        return None
    if step is not None:
        return _sql_at(f"({cell})[{step + (step >= 0)}]", children.get("child"), rest)
    entry = _sql_at(f"entry{len(steps)}", children.get("child"), rest)
    return entry and f"list_transform({cell}, lambda entry{len(steps)}: {entry})"
