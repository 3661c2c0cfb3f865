"""Putting together what was found in two partitions of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from typing import Any, Generic, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

Found = TypeVar("Found")
Item = TypeVar("Item")


@runtime_checkable
class Mergeable(Protocol):
    def merge(self, other: Self) -> Self:
        """What would have been found in both partitions together."""


def merge(first: Any, second: Any) -> Any:
    """Numbers add, sets unite, a truth value holds if either does, and containers merge entry by entry."""
    if first is None or second is None:
        return second if first is None else first
    match first:
        case Mergeable():
            return first.merge(second)
        case bool() | frozenset():
            return first | second
        case int() | float() | np.ndarray():
            return first + second
        case dict():
            return type(first)({key: merge(first.get(key), second.get(key)) for key in {**first, **second}})
        case list() | tuple():
            entries = [merge(ours, theirs) for ours, theirs in zip(first, second, strict=True)]
            return getattr(first, "_make", type(first))(entries)
    raise TypeError(f"{type(first).__name__} does not merge")


class Accumulator(Generic[Found]):
    """Merges in a balanced tree, so that results which grow with the rows are not copied once per partition."""

    def __init__(self) -> None:
        self._stack: list[tuple[int, Found]] = []

    def add(self, found: Found) -> None:
        size = 1
        while self._stack and self._stack[-1][0] == size:
            found = merge(self._stack.pop()[1], found)
            size *= 2
        self._stack.append((size, found))

    def total(self) -> Found:
        return reduce(merge, (found for _, found in self._stack))


@dataclass(frozen=True)
class Top(Generic[Item]):
    """The `limit` items with the lowest keys, in order. Keys end in a row number, so that none tie."""

    limit: int
    keys: Sequence[Any] = ()
    items: Sequence[Item] = ()

    def merge(self, other: "Top[Item]") -> "Top[Item]":
        both = zip([*self.keys, *other.keys], [*self.items, *other.items], strict=True)
        kept = sorted(both, key=itemgetter(0))[: self.limit]
        return Top(self.limit, [key for key, _ in kept], [item for _, item in kept])


@dataclass(frozen=True)
class Highest:
    value: float

    def merge(self, other: "Highest") -> "Highest":
        return Highest(max(self.value, other.value))
