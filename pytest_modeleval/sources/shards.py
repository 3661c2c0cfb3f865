"""Several tables with the same columns, read as one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, offsets_of
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.table import Kind, Table, folded


def refuse_other_columns(shards: Sequence[tuple[str, Sequence[str]]]) -> None:
    """Takes each shard's name and columns."""
    for name, columns in shards[1:]:
        if odd := sorted(set(map(folded, shards[0][1])) ^ set(map(folded, columns))):
            raise InputError(
                f"{name} and {shards[0][0]} are shards of one source, but only one of them has the column "
                f"{listed([*map(shown, odd)])}. Give all shards the same columns, or narrow the pattern."
            )


class Shards(Table):
    def __init__(self, name: str, parts: Sequence[Table]) -> None:
        first = parts[0]
        super().__init__(name, first.columns, first.workspace, first.is_array)
        refuse_other_columns([(part.name, part.columns) for part in parts])
        self.parts = [part for part in parts if len(part)] or [first]
        self._offsets = offsets_of(np.array([len(part) for part in self.parts]))

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def _each(self, column: str) -> list[tuple[Table, str]]:
        return [(part, _own(part, column)) for part in self.parts]

    def kind(self, column: str) -> Kind:
        kinds = {part.kind(own) for part, own in self._each(column)}
        return kinds.pop() if len(kinds) == 1 else "number" if kinds == {"integer", "number"} else "text"

    def position(self, row: int) -> str:
        index = int(np.searchsorted(self._offsets, row, "right")) - 1
        return self.parts[index].position(row - int(self._offsets[index]))

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        return " UNION ALL ".join(
            f"SELECT * REPLACE (row + {offset} AS row) FROM ({part.sql([_own(part, c) for c in columns], as_text)})"
            for part, offset in zip(self.parts, self._offsets.tolist(), strict=False)
        )

    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        return _joined([part.computed(own, expression, as_text) for part, own in self._each(column)])

    def stored(self, column: str) -> Array:
        return _joined([part.stored(own) for part, own in self._each(column)])

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        return np.concatenate([part.raw_numbers([_own(part, c) for c in columns]).T for part in self.parts], axis=1).T

    def raw_matrix(self, column: str) -> Floats | None:
        pieces = [piece for part, own in self._each(column) if (piece := part.raw_matrix(own)) is not None]
        whole = len(pieces) == len(self.parts) and len({piece.shape[1] for piece in pieces}) == 1
        return np.concatenate(pieces) if whole else None

    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        codes, spellings = [], list[str]()
        for part, own in self._each(column):
            part_codes, part_spellings = part.raw_labels(own)
            codes.append(part_codes.astype(np.intp) + len(spellings))
            spellings += part_spellings
        return np.concatenate(codes), spellings

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        if rows is None:
            return np.concatenate([part.texts(own) for part, own in self._each(column)])
        cells = np.empty(len(rows), object)
        owner = np.searchsorted(self._offsets, rows, "right") - 1
        for index in np.unique(owner).tolist():
            part, here = self.parts[index], owner == index
            cells[here] = part.texts(_own(part, column), rows[here] - self._offsets[index])
        return cells

    def explode(self, column: str, separator: str | None = None) -> tuple[Table, Ints]:
        entries, lengths = zip(*(part.explode(own, separator) for part, own in self._each(column)), strict=True)
        return Shards(self.name, entries), np.concatenate(lengths)


def _joined(pieces: list[Array]) -> Array:
    join: Any = np.ma.concatenate if any(hasattr(piece, "mask") for piece in pieces) else np.concatenate
    return join(pieces)


def _own(part: Table, column: str) -> str:
    return column if column in part.columns else part.require(column, "this source")
