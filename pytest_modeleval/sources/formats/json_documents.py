"""A JSON document that is not itself a list of records: the list is somewhere inside it, or it is a mapping."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.nested import at_path, steps_in
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.source import Joined

_DEEPEST_HINT = 3


def records_in(reading: Reading, name: str, documents: Iterator[tuple[int, str]]) -> Iterator[Any]:
    """From each document's first line and its text."""
    for line, text in documents:
        document = _parsed(text, name, line)
        if path := reading.source.records:
            steps = steps_in(path if path.startswith("[") else f".{path}")
            found = at_path(document, steps) if steps else None
            if not isinstance(found, list | dict):
                raise InputError(f"{name} has no list at {shown(path)} for `records`. {_lists_in(document)}")
            document = found
            for _ in range((steps or []).count(None)):
                document = [entry for own in document for entry in (own if isinstance(own, list) else [own])]
        yield from document if isinstance(document, list) else records_of(document, name, reading)


def _parsed(text: str, name: str, line: int) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{name}: the key {shown(key)} is repeated. Keep one of them.")
        return mapping

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        place = f"{name}, line {line + error.lineno - 1}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg}). Export the file again.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{name} is nested too deeply, or has too long a number. Export it again.") from None


def records_of(mapping: Mapping[Any, Any], name: str, reading: Reading) -> Sequence[Mapping[str, Any]]:
    """A mapping of columns; of id to value or record; or of query to document to number."""
    values = list(mapping.values())
    are_mappings = bool(values) and all(isinstance(value, Mapping) for value in values)
    names = set(map(folded, reading.headers))
    if any(folded(str(key)) in names for key in mapping) and (columns := _as_columns(mapping, are_mappings)):
        return columns
    if are_mappings and reading.has_queries and not isinstance(reading.source, Joined):
        query = reading.dataset.query or "query"
        pairs = ((key, *entry) for key, documents in mapping.items() for entry in documents.items())
        return [dict(zip((query, reading.id_name, reading.value_name), pair, strict=True)) for pair in pairs]
    if are_mappings and not reading.source.column_name:
        return [{**record, reading.id_name: key} for key, record in mapping.items()]
    is_nested = [
        isinstance(value, Mapping) or (isinstance(value, list) and any(isinstance(e, Mapping) for e in value[:1]))
        for value in values
    ]
    is_mixed = any(is_nested) and any(not isinstance(value, list | Mapping | None) for value in values)
    if not values or is_mixed or (any(is_nested) and (len(values) == 1 or "annotations" in mapping)):
        raise InputError(
            f"{name} holds one JSON object, which is no list and no mapping of ids to values. Name its list with "
            f"`records`, or add `format: coco` if that is what it is. {_lists_in(mapping)}"
        )
    return [{reading.id_name: key, reading.value_name: value} for key, value in mapping.items()]


def _as_columns(mapping: Mapping[Any, Any], by_index: bool) -> list[dict[str, Any]] | None:
    """As a dict of lists is saved, and as pandas saves a frame by default."""
    columns = list(mapping.values())
    if by_index and all(column.keys() == columns[0].keys() for column in columns):
        return [{key: column[index] for key, column in mapping.items()} for index in columns[0]]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(mapping, row, strict=True)) for row in zip(*columns, strict=True)]
    return None


def _lists_in(document: Any) -> str:
    def paths(value: Any, path: str, depth: int) -> Iterator[str]:
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            yield path
        elif isinstance(value, Mapping) and depth < _DEEPEST_HINT:
            for key, part in value.items():
                yield from paths(part, f"{path}.{key}".removeprefix("."), depth + 1)

    found = [shown(path) for path in paths(document, "", 0) if path]
    return f"It has lists of records at {listed(found)}." if found else "It holds no list of records under a key."


def write_records(records: Iterator[Any], file: Path) -> None:
    with file.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)
