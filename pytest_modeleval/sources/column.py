"""A column of a source. DuckDB holds or scans a `SqlColumn`, and an `ArrayColumn` is in memory."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.sources.values.numbers import NumberFormat
from pytest_modeleval.sources.values.text import Kind
from pytest_modeleval.sources.workspace import Workspace

# How a query gives a cell: as the source holds it, or as its `text_of` or `name_of`.
CellForm = Literal["stored", "text", "name"]
# In place of a length, for a cell that is no whole list.
BROKEN = -1


@dataclass(eq=False)
class Spelling:
    """What tells how a column of text is written. Each is found once, in the whole source: its first filled cells,
    which show whether it holds lists, and the format of its numbers.
    """

    head: list[str] | None = None
    numbers: NumberFormat | None = None


class Column(ABC):
    """Every selection of a column's rows shares its `spelling`."""

    kind: Kind
    spelling: Spelling

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> "Column": ...

    @property
    @abstractmethod
    def is_written(self) -> bool:
        """Whether the cells are strings, in which any number is written out."""

    @abstractmethod
    def stored(self) -> Array:
        """The cells as the source holds them, of their own type and untrimmed; masked where they are missing."""

    @abstractmethod
    def texts(self, form: CellForm = "text") -> Array:
        """This makes an object per row, so `take` the rows first where a few will do."""

    @abstractmethod
    def first_texts(self, count: int) -> list[str]:
        """The first filled cells."""

    @abstractmethod
    def spellings(self) -> tuple[Ints, list[str]]:
        """Codes, and the texts that they index. Some texts may be unused, untrimmed, or equal to others."""

    @abstractmethod
    def explode(self, separator: str | None, workspace: Workspace) -> tuple["Column", Ints]:
        """The entries of the lists end to end, and each list's length or `BROKEN`.

        Text that is no written list is split at `separator`, or else at white space. An empty cell
        is an empty list.
        """
