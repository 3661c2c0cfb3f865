"""What a live model returned for a batch, as named arrays."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.sources.array_column import as_array
from pytest_modeleval.sources.building import frame_columns
from pytest_modeleval.sources.hosting import on_host
from pytest_modeleval.spec.model import Predictions


def columns_of(returned: Any, rows: int, spec: Predictions, shared: bool) -> dict[str, Array]:
    """An error's message goes on from "The model ..., ". With `shared`, the result serves two models."""
    with blaming("returned a value whose conversion to arrays", "(return arrays, lists or a dict of them)"):
        if _is_records(returned):
            returned = {key: [record.get(key) for record in returned] for key in dict.fromkeys(chain(*returned))}
        elif (columns := frame_columns(returned)) is not None:
            returned = columns
        if isinstance(returned, Mapping):
            # Libraries leave what was not asked for, such as a loss, as None.
            named = {str(key): as_array(_on_host(part)) for key, part in returned.items() if part is not None}
            bare = None
        else:
            named = {}
            bare = as_array(_on_host(returned))
    expected = f"Return an array with {counted(rows, 'entry')}, one per row, or a dict of such arrays."
    for key, values in named.items() if bare is None else [(None, bare)]:
        if values.shape[:1] != (rows,):
            found = f"shape {values.shape}" if values.ndim else f"a single {type(values.item()).__name__}"
            raise InputError(f"returned {found}{'' if key is None else f' under {shown(key)}'}. {expected}")
    if bare is not None:
        if shared:
            raise InputError(
                "returned one array, but the baseline has no `call` or `path`, and so reads the same result. Give it "
                "its own, or return a dict with the columns of both models."
            )
        named = _named(bare, spec)
    if not named:
        raise InputError(f"returned no columns. {expected}")
    return {key.strip(): _exact(values) for key, values in named.items()}


def _is_records(returned: Any) -> bool:
    return isinstance(returned, list) and bool(returned) and all(isinstance(entry, Mapping) for entry in returned)


def _on_host(values: Any) -> Any:
    values = on_host(values)
    if isinstance(values, list | tuple):
        return [_on_host(entry) for entry in values] if values and hasattr(values[0], "__array__") else values
    if hasattr(values, "toarray"):
        return values.toarray()
    return np.asanyarray(values)[()] if hasattr(values, "__array__") else values


def _named(values: Array, spec: Predictions) -> dict[str, Array]:
    """A bare array becomes the columns that the spec's one key looks for."""
    if (spec.label is not None and spec.output_key) or spec.label_probability:
        raise InputError(f"returned one array, but the spec names `label` and `{spec.output_key}`. Return a dict.")
    key = spec.output_key or "label"
    wanted = getattr(spec, key) or "prediction"
    if isinstance(wanted, str):
        return {wanted.replace("*", key): values}
    if values.dtype == object and {np.shape(row) for row in values} == {(len(wanted),)}:
        values = np.array(values.tolist())
    if values.shape[1:] != (len(wanted),):
        raise InputError(
            f"returned shape {values.shape}, but `{key}` lists {counted(len(wanted), 'column')}. "
            f"Return shape {(len(values), len(wanted))}."
        )
    return dict(zip(wanted, values.T, strict=True))


def _exact(values: Array) -> Array:
    """A copy, since a model may reuse its buffer; in float64, as its saved outputs will be read."""
    if values.dtype == object and isinstance(values[0], np.ndarray | list):
        cells = (_exact(cell) if isinstance(cell, np.ndarray) and cell.size else cell for cell in values)
        return np.fromiter(cells, object, len(values))
    return values.astype(np.float64 if values.dtype.kind == "f" else values.dtype)
