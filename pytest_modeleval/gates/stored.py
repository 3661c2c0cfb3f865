"""Metric values in a file: sorted JSON with a value per line, so that a change reads well in a diff."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import isfinite
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.measurements import ValueKey, key_of
from pytest_modeleval.sources.values.text import name_of


class Stored(NamedTuple):
    """A value, and the runs that it is the mean of if there were several. `support` counts the examples behind it."""

    value: float | None
    runs: list[float | None] | None = None
    support: int | None = None


StoredValues = dict[ValueKey, Stored]


@contextmanager
def blaming_damage(name: str, kind: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        line = f", line {error.lineno}," if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{name}{line} is not a whole {kind}. {advice}") from None


def values_in(entries: list[dict[str, Any]]) -> StoredValues:
    values = {_key_in(entry): _stored(entry) for entry in entries}
    if len(values) != len(entries):
        raise ValueError("a value that a merge left twice")
    return values


def file_text(head: Mapping[str, object], values: StoredValues) -> str:
    ordered = sorted(values.items(), key=lambda entry: (entry[0][0], entry[0][2], entry[0][1] or ""))
    fields = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    lines = (json.dumps(_entry(key, stored), ensure_ascii=False, allow_nan=False) for key, stored in ordered)
    metrics = ",\n    ".join(lines)
    return f'{{\n{fields}  "metrics": [\n    {metrics}\n  ]\n}}\n'


def _entry(key: ValueKey, stored: Stored) -> dict[str, Any]:
    metric, label, cut = key
    entry: dict[str, Any] = {"metric": metric, "class": label, "slice": dict(cut), "value": _rounded(stored.value)}
    if stored.runs:
        entry["runs"] = list(map(_rounded, stored.runs))
    if stored.support is not None:
        entry["support"] = stored.support
    return entry


def _key_in(entry: dict[str, Any]) -> ValueKey:
    """Release 0.1.0 named the slices of a column of times as their file spelt them."""
    return key_of(entry["metric"], entry["class"], {key: name_of(name) for key, name in entry["slice"].items()})


def _stored(entry: dict[str, Any]) -> Stored:
    runs = list(map(_number, entry.get("runs", ())))
    if entry["value"] is not None and None in runs:
        raise ValueError("a mean of runs that are undefined")
    return Stored(_number(entry["value"]), runs or None, int(entry["support"]) if "support" in entry else None)


def _number(value: Any) -> float | None:
    if value is not None and (type(value) not in (int, float) or not isfinite(value)):
        raise ValueError(value)
    return value


def _rounded(value: float | None) -> float | None:
    """The last digits vary with the order of the rows, and would clutter every diff."""
    return None if value is None else float(f"{value:.13g}")
