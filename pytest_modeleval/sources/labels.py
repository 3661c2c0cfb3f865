"""Columns of names: classes, slices, groups, tags."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Ints

# A zero fraction, an exponent as numpy and Excel write it, or a decimal comma that cannot be a thousands mark.
_WHOLE_AS_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})(\.0*|,00?)|-?\d(\.\d+)?[eE]\+0\d")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0+)?)?")
_NUMBER = re.compile(r"-?\d{1,30}(\.\d+)?")


@lru_cache(4096)
def canonical(text: str) -> str:
    """Trimmed and composed, with `1.0` as `1` and midnight as its date. Leading zeros stay: `007` is not `7`."""
    text = unicodedata.normalize("NFC", text.strip())
    if _WHOLE_AS_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    if text.endswith("00") and (midnight := _MIDNIGHT.fullmatch(text)):
        return midnight[1]
    return text.lower() if text.lower() in ("true", "false") else text


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, then the rest as text."""
    return sorted(names, key=lambda name: (0, float(name), name) if _NUMBER.fullmatch(name) else (1, 0.0, name))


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

    @classmethod
    def of(cls, codes: Ints, spellings: Sequence[str]) -> "Labels":
        """In order, whatever order the rows and the spellings came in."""
        used = np.flatnonzero(np.bincount(codes, minlength=len(spellings))).tolist()
        spelt = [canonical(spellings[code]) for code in used]
        names = in_order(set(spelt))
        position = {name: index for index, name in enumerate(names)}
        recoded = np.zeros(len(spellings), np.intp)
        recoded[used] = [position[name] for name in spelt]
        unchanged = np.array_equal(recoded, np.arange(len(spellings)))
        return cls(codes.astype(np.intp, copy=False) if unchanged else recoded[codes], names)

    def rows_with(self, *names: str) -> Ints:
        wanted = {canonical(name) for name in names}
        return np.flatnonzero(np.array([name in wanted for name in self.names], bool)[self.codes])
