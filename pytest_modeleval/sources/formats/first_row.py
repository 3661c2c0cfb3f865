"""Whether a table's first row is its header or its first example. Taken for a header, an example would be lost."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from itertools import zip_longest

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.formats import is_named
from pytest_modeleval.sources.formats.header import USUAL_NAME, Header
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.lists import is_written_list, unwrapped
from pytest_modeleval.sources.values.text import MISSING_MARK, MISSING_WORDS, canonical

_NUMBER = re.compile(r"[-+\u2212]?([.,]?\d[\d.,'\s]*(e[-+]?\d+)?%?|inf)|true|false", re.IGNORECASE)
_FRACTION = re.compile(r"0?[.,]\d+|[01]([.,]0*)?|\d([.,]\d+)?e(-\d+|\+00)", re.IGNORECASE)


class FirstRow(Enum):
    HEADER = auto()
    # It is read as a header. If that is wrong, the table is a row shorter than the one that it is matched with.
    PRESUMED_HEADER = auto()
    DATA = auto()
    UNCLEAR = auto()


def first_row(header: Header, below: Sequence[Sequence[str]]) -> FirstRow:
    """Judged by the first rows `below` it. Numbers may be a header too: pandas' count of columns, or classes."""
    width = len(header.cells)
    words: dict[str, list[str]] = {}
    values: list[str] = []
    under_values: list[str] = []
    for name, *cells in zip_longest(header.cells, *below, fillvalue=""):
        filled = list(filter(None, map(str.strip, cells)))
        if _is_value(name):
            values.append(name)
            under_values += filled
        elif is_named(name):
            words[name] = filled
    # The spec may mean the second column by `2`, and a cell may say so by chance.
    is_known = header.known > len({*values} & {*column_numbers(width)})
    if words and (is_known or all(map(USUAL_NAME.fullmatch, words))):
        return FirstRow.HEADER
    if any(cells and all(map(_is_value, cells)) for cells in words.values()):
        return FirstRow.HEADER
    if len(set(values)) < len(values) or (width == 1 and header.cells[0] in words.get(header.cells[0], ())):
        return FirstRow.DATA
    is_whole = len(values) > 1 and all(_is_integer(canonical(value)) for value in values)
    if len(values) > 1 and _are_fractions(under_values) and not _are_fractions(values):
        return FirstRow.HEADER if is_whole else FirstRow.PRESUMED_HEADER
    if _is_counted(values):
        return FirstRow.PRESUMED_HEADER
    if header.known and not is_known:
        return FirstRow.UNCLEAR
    return FirstRow.PRESUMED_HEADER if len(values) < width or is_whole or is_known else FirstRow.DATA


def column_numbers(width: int) -> list[str]:
    return [str(index + 1) for index in range(width)]


def _is_value(cell: str) -> bool:
    is_missing = cell.lower() in MISSING_WORDS or MISSING_MARK.fullmatch(cell)
    return bool(is_missing or _NUMBER.fullmatch(unwrapped(cell))) or is_written_list(cell)


def _is_integer(cell: str) -> bool:
    return cell.removeprefix("-").isdigit()


def _is_counted(names: Sequence[str]) -> bool:
    return bool(names) and all(name == str(index) for index, name in enumerate(names))


def _are_fractions(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(_FRACTION.fullmatch, cells))


def refuse_lost_rows(split: Table, predictions: Table) -> None:
    """The lengths of two tables confirm a presumed header, unless both have one."""
    for table, other in ((split, predictions), (predictions, split)):
        if table.header_is_presumed and (len(table.columns) == 1 or all(map(_is_value, table.columns))):
            if len(table) + max(len(table.shards), 1) == len(other):
                raise unclear(table.name, table.columns, f"without it {other.name} has more rows")
            if len(table) == len(other) and other.header_is_presumed and not _is_unlike_data(table, other):
                raise unclear(table.name, table.columns, f"so could that of {other.name}")


def _is_unlike_data(table: Table, other: Table) -> bool:
    """Whether the header is pandas' 0 above no other integer, or a word that is none of a few recurring classes."""
    if _is_counted(table.columns):
        return not any(_is_integer(cell) for column in table.columns for cell in table.head(column))
    if _is_value(table.columns[0]):
        return False
    own, others = (each.labels(each.columns[0], allow_empty=True).counts() for each in (table, other))
    seen_once = sum(uses == 1 for uses in own.values())
    is_closed = seen_once < len(table) and seen_once <= max(1, len(table) // 20)
    return is_closed and canonical(table.columns[0]) not in own + others


def unclear(name: str, cells: Sequence[str], reason: str) -> InputError:
    return InputError(
        f"{name}: the first row, {shown(', '.join(cells))}, could be a header or data, and {reason}. Add "
        "`header: true` to the source if it names the columns, or `header: false` if it is data."
    )
