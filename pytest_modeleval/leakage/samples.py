"""What a column's first cells tell of it."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.leakage.precision import Digits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.dates import DayOrder, date_shapes, day_orders
from pytest_modeleval.sources.values.lists import is_written_list
from pytest_modeleval.sources.values.numbers import NumberFormat
from pytest_modeleval.sources.values.text import MISSING_WORDS, is_time_type, kind_of

Family = Literal["integer", "float32", "float64", "time", "text"]

_EXAMINED_CELLS = 64
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
# Three words, or a run of a script that has no spaces.
_PROSE = re.compile(r"[^\W\d]{2}.* .+ |[\u0e00-\u9fff]{4}")
_NAME = re.compile(r"[\w :#-]{1,40}")


@dataclass(frozen=True)
class SampledColumn:
    """A column's DuckDB type, and its first cells as text."""

    table: Table
    name: str
    type: str
    sample: list[str]
    tensor: Array | None = None

    @cached_property
    def family(self) -> Family:
        """Of the cells, or of a list's entries."""
        stored = self.type.partition("[")[0]
        if kind_of(stored) == "integer":
            return "integer"
        if stored in ("FLOAT", "DOUBLE"):
            return "float32" if stored == "FLOAT" else "float64"
        return "time" if is_time_type(stored) else "text"

    @cached_property
    def is_list(self) -> bool:
        filled = list(filter(None, self.sample))
        return self.type.endswith("]") or (bool(filled) and all(map(is_written_list, filled)))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.sample)

    @property
    def variety(self) -> int:
        return len(self.counts)

    @property
    def is_mostly_distinct(self) -> bool:
        return self.variety - ("" in self.counts) > 0.7 * (len(self.sample) - self.counts[""])

    @cached_property
    def examined(self) -> list[str]:
        """A few distinct filled cells, from all over the sample."""
        cells = list(self.counts)[:: self.variety // _EXAMINED_CELLS + 1]
        return [cell for cell in cells if cell and cell.lower() not in MISSING_WORDS]

    @cached_property
    def digits(self) -> Digits | None:
        """Of the numbers, if the cells or their entries are such."""
        cells = self.examined
        if self.tensor is not None:
            head = self.tensor[:_EXAMINED_CELLS]
            numbers = head[head != 0]
            cells = list(map(str, numbers[:: len(numbers) // _EXAMINED_CELLS + 1]))
        elif self.is_list:
            # A long cell is abridged after 50 characters, perhaps within a number.
            cells = [entry for cell in cells for entry in re.split(r"[][,\s]+", cell[:50])[1:-1]]
        elif any("," in cell for cell in cells):
            marks = str.maketrans(",", ".", ".") if self.number_format.decimal_comma else str.maketrans("", "", ",")
            cells = [cell.translate(marks) for cell in cells]
        written = list(filter(_NUMBER.fullmatch, cells))
        return Digits.of(written) if len(written) > len(cells) / 2 else None

    @cached_property
    def is_prose(self) -> bool:
        """Whether the cells are sentences, which are what an example is about."""
        if self.family != "text" or self.is_list or not self.is_mostly_distinct or self.variety == 1:
            return False
        return sum(bool(_PROSE.search(cell)) for cell in self.examined) > len(self.examined) / 2 and not self.is_time

    @property
    def is_time(self) -> bool:
        return self.family == "time" or bool(self.date_shapes)

    @cached_property
    def holds_names(self) -> bool:
        """Whether the cells are short words, codes or whole numbers."""
        if self.digits and not self.is_list:
            return self.digits.is_whole
        return all(map(_NAME.fullmatch, self.examined)) and not (self.is_time or self.is_prose)

    @cached_property
    def may_number_rows(self) -> bool:
        """In any order, and perhaps with gaps."""
        if not (self.digits and self.holds_names and self.variety == len(self.sample) > 1):
            return False
        return max(self.digits.values) - min(self.digits.values) < 2 * len(self.table)

    @cached_property
    def counts_rows(self) -> bool:
        """Whether the cells go 0, 1, 2 or 1, 2, 3 for too long to be a feature's."""
        start = int(self.sample[0] == "1")
        return len(self.sample) >= 5 and all(cell == str(row) for row, cell in enumerate(self.sample, start))

    @cached_property
    def date_shapes(self) -> set[str]:
        return date_shapes(self.sample) if self.family == "text" else set()

    @cached_property
    def day_orders(self) -> list[DayOrder]:
        if self.family != "text":
            return []
        return day_orders(self.table.workspace, self.table.whole.sql([self.name], "text"))

    @cached_property
    def number_format(self) -> NumberFormat:
        """Looking at all of a column is only worth it if its first cells hold a number."""
        has_digits = any(cell[:1] in "-+\u2212.,0123456789" for cell in self.sample if cell)
        return self.table.number_format(self.name) if has_digits else NumberFormat()

    @cached_property
    def may_count_days(self) -> bool:
        """Whether the cells could be dates that a spreadsheet saved as its day numbers, from 1927 to 2173."""
        return any(self.sample) and all(re.fullmatch(r"\d{5}([.,]\d+)?", cell) for cell in self.sample if cell)
