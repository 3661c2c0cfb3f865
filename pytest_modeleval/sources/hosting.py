"""What frameworks hold, as things that numpy can read."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def is_lazy(value: Any) -> bool:
    """Whether it is a query for a data frame, as polars' `LazyFrame` is."""
    return hasattr(type(value), "collect_schema") and hasattr(type(value), "collect")


def on_host(values: Any) -> Any:
    """Tensors may track gradients, live on a GPU, or have a width that numpy lacks. Anything else stays as it is."""
    if is_lazy(values):
        return values.collect()
    if isinstance(values, dict):
        return {key: on_host(part) for key, part in values.items()} if _holds_tensors(values) else values
    if isinstance(values, list | tuple):
        return list(map(on_host, values)) if _holds_tensors(values) else values
    if not _is_tensor(values):
        return values
    if hasattr(type(values), "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    array = np.asarray(values)
    return (array.astype(np.float32) if array.dtype.name == "bfloat16" else array)[()]


def _is_tensor(value: Any) -> bool:
    # A frame may have a column named `detach`, so its type is asked.
    return hasattr(type(value), "detach") or getattr(getattr(value, "dtype", None), "name", None) == "bfloat16"


def _holds_tensors(value: Any) -> bool:
    """By the first entry of each list."""
    if isinstance(value, Mapping):
        return any(map(_holds_tensors, value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and _holds_tensors(value[0])
    return _is_tensor(value)
