"""Columns of names: classes, slices, groups, tags."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints, interleaved, offsets_of
from pytest_modeleval.sources.values.text import canonical, text_of

_NUMBER = re.compile(r"-?\d{1,30}(\.\d+)?")


def label_order(name: str) -> tuple[int, float, str]:
    """Numbers by value, then the rest as text."""
    return (0, float(name), name) if _NUMBER.fullmatch(name) else (1, 0.0, name)


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=label_order)


def distinct_labels(texts: Sequence[str]) -> list[str]:
    """Canonical, except where that would make one label of two texts, such as the codes `250.0` and `250.00`."""
    uses = Counter(map(canonical, set(map(text_of, texts))))
    return [canonical(text) if uses[canonical(text)] == 1 else text_of(text) for text in texts]


class _Codes(dict[Any, int]):
    def __missing__(self, key: Any) -> int:
        self[key] = code = len(self)
        return code


def coded(cells: Sequence[Any]) -> tuple[Ints, list[Any]]:
    """Each cell's position among the distinct cells, and those in the order that they occur."""
    seen = _Codes()
    return np.fromiter(map(seen.__getitem__, cells), np.intp, len(cells)), list(seen)


@dataclass(frozen=True)
class Labels:
    """Row i is `names[codes[i]]`. Each name is canonical and occurs; an empty cell is `""`."""

    codes: Ints
    names: list[str]
    _uses: Ints | None = None

    @classmethod
    def of(cls, codes: Ints, spellings: Sequence[str], exact: Collection[str] = ()) -> "Labels":
        """In order, whatever order the rows and the spellings came in. The `exact` texts stay as they are written."""
        uses = np.bincount(codes, minlength=len(spellings))
        used = np.flatnonzero(uses).tolist()
        texts = (spellings[code] for code in used)
        own_names = [text_of(text) if exact and text_of(text) in exact else canonical(text) for text in texts]
        names = in_order(set(own_names))
        position = {name: index for index, name in enumerate(names)}
        recoded = np.zeros(len(spellings), np.intp)
        recoded[used] = [position[name] for name in own_names]
        unchanged = np.array_equal(recoded, np.arange(len(spellings)))
        codes = codes.astype(np.intp, copy=False) if unchanged else recoded[codes]
        return cls(codes, names, np.bincount(recoded[used], uses[used]).astype(np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Labels"], positions: Sequence[Ints]) -> "Labels":
        starts = offsets_of(np.array([len(part.names) for part in parts]))
        codes = interleaved([part.codes + start for part, start in zip(parts, starts, strict=False)], positions)
        return cls.of(codes, [name for part in parts for name in part.names])

    def counts(self) -> Counter[str]:
        uses = np.bincount(self.codes) if self._uses is None else self._uses
        return Counter(dict(zip(self.names, uses.tolist(), strict=True)))

    def among(self, names: Iterable[str]) -> Bools:
        wanted = set(names)
        return np.array([name in wanted for name in self.names], bool)[self.codes]

    def rows_with(self, *names: str) -> Ints:
        return np.flatnonzero(self.among(names))

    def at(self, row: int) -> str:
        return self.names[self.codes[row]]
