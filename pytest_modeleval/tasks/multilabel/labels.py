"""The ways in which a table says which classes a row has: indicator columns, lists or separated text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints, factorize, offsets_of, owners_of, ranges
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.array_table import ArrayTable
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.sql_table import entry_position
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.class_columns import ClassColumns, as_indexes
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.columns import Selected
from pytest_modeleval.tasks.multilabel.data import Marks

# numpy prints a float as `1.`.
_YES = frozenset(("1", "1.", "true", "yes"))
_NO = frozenset(("0", "0.", "false", "no"))
_NOT_AN_INDICATOR = "but an indicator is 0 or 1. Correct it; name a model's numbers under `probabilities`."
_SEPARATORS = ",;| "
_TORN_LIST = re.compile(r"""[\[{(](["']|[^\]})]*$)""")
# No cell holds this, so splitting at it leaves each whole.
_UNSPLIT = "\x1f"


@dataclass(frozen=True)
class Lists:
    """Each row's classes by name or index. `entries` has a row per label, which `labels` holds."""

    entries: Table
    column: str
    labels: Labels
    lengths: Ints

    def marks(self, classes: Classes) -> Marks:
        columns = classes.encode(self.labels, self.entries, self.column)
        return Marks.of_pairs(owners_of(self.lengths), columns, len(self.lengths), len(classes))


def _exploded(table: Table, column: str, separator: str | None = None) -> Lists:
    entries, lengths = table.explode(column, separator)
    return Lists(entries, column, entries.labels(column), lengths)


class _DistinctCells:
    """A column of text. Rows repeat few sets of labels, so each different cell is split only once."""

    def __init__(self, table: Table, column: str) -> None:
        codes, spellings = table.raw_labels(column)
        used, self._codes = factorize(codes)
        self.table, self.column, self.texts = table, column, [spellings[code].strip() for code in used.tolist()]
        self.bracketed = any(self.texts) and all(map(_is_bracketed, filter(None, self.texts)))

    def split(self, separator: str | None) -> Lists:
        table, column, codes = self.table, self.column, self._codes

        def first_use(code: int) -> str:
            return table.place(int(np.argmax(codes == code)))

        cells = ArrayTable(table.name, table.workspace, {column: np.array(self.texts, object)}, position=first_use)
        distinct = _exploded(cells, column, separator)
        lengths = distinct.lengths[codes]
        found = distinct.labels.codes[ranges(offsets_of(distinct.lengths)[codes], lengths)]
        names = {column: np.array(distinct.labels.names, object)[found]}
        entries = ArrayTable(table.name, table.workspace, names, position=entry_position(table, lengths))
        return Lists(entries, column, Labels(found, distinct.labels.names), lengths)


def _is_bracketed(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


@dataclass(frozen=True)
class LabelReader:
    """`known` are the class names found so far, and `width` their count if that is certain."""

    separator: str | None
    known: Sequence[str]
    width: int | None
    notes: list[str]

    def read(self, table: Table, selected: Selected, key: str) -> ClassColumns | Lists:
        where, column = f"{table.name}: `{key}`", selected.columns[0]
        if len(selected.columns) > 1 or selected.names is not None:
            columns = ClassColumns.fetch_order(selected)
            return ClassColumns(where, selected, _indicator_columns(table, columns))
        # An array with two columns or fewer could also hold indexes.
        stored = table.raw_matrix(column)
        if stored is not None and stored.shape[1] > 2 and ((mask := stored == 1) | (stored == 0)).all():
            return ClassColumns(where, selected, mask)
        if table.kind(column) == "list":
            separator, bracketed, lists = _UNSPLIT, True, _exploded(table, column)
        else:
            cells = _DistinctCells(table, column)
            separator, bracketed = self.separator or self._separator(cells), cells.bracketed
            lists = cells.split(None if separator == " " else separator)
        if self._are_indicators(lists, bracketed):
            mask = _indicators(lists.labels, lists.entries, column).reshape(len(table), -1)
            return ClassColumns(where, selected, mask)
        if not bracketed and self.separator is None and not self.known:
            _check_split(lists, separator, where)
        if not bracketed and self.separator is None and separator != _UNSPLIT:
            self.notes.append(f"{where} was split into labels at {shown(separator)}.")
        return lists

    def _separator(self, cells: _DistinctCells) -> str:
        """The mark that the cells hold and that no known class has in its name."""
        seen, inside = "".join(text for text in cells.texts if not _is_bracketed(text)), "".join(self.known)
        marks = [mark for mark in _SEPARATORS if mark in seen and mark not in inside]
        if len(punctuation := [mark for mark in marks if mark != " "]) > 1:
            raise InputError(
                f"{cells.table.name}: column {shown(cells.column)} holds {' and '.join(map(shown, punctuation))}. "
                f'Say which separates the labels, as in `options: {{separator: "{punctuation[-1]}"}}`.'
            )
        return marks[0] if marks else _UNSPLIT

    def _are_indicators(self, lists: Lists, bracketed: bool) -> bool:
        """Whether the lists hold a yes or no per class, or are meant to, rather than the classes themselves."""
        names, length = lists.labels.names, int(lists.lengths.max())
        two_valued = {name.lower() for name in names} <= _YES | _NO
        numbers = [number for name in names if (number := _number(name)) is not None]
        # Fractions, or fewer values than a row has entries, are not what lists of classes hold.
        like_a_matrix = len(numbers) == len(names) and (len(names) < length or all(abs(n) <= 1 for n in numbers))
        if not names or not (two_valued or like_a_matrix):
            return False
        if (lists.lengths != length).any():
            # Lists of the classes 0 and 1 would have two entries at most.
            if two_valued and np.median(lists.lengths) > 2:
                uneven = np.flatnonzero(lists.lengths != int(np.median(lists.lengths)))[0]
                first = min(int(lists.lengths[:uneven].sum()), len(lists.entries) - 1)
                raise InputError(
                    f"{lists.entries.position(first).rpartition(', entry')[0]}: lists of 0 and 1 differ in length "
                    "from here on. Give every row one entry per class."
                )
            return False
        if length != 2 or not two_valued:
            return length > 1 or (bracketed and self.width == 1)
        pairs = lists.labels.codes.reshape(-1, 2)
        return bool((pairs[:, 0] == pairs[:, 1]).any()) or (bracketed and self.width in (None, 2))


def image_labels(table: Table, column: str, declared: Classes | None) -> Lists:
    """An image list holds indexes, whatever they look like."""
    lists = _DistinctCells(table, column).split(None)
    return replace(lists, labels=as_indexes(lists.labels, declared, lists.entries, column))


def _number(name: str) -> float | None:
    try:
        return float(name)
    except ValueError:
        return None


def _indicator_columns(table: Table, columns: Sequence[str]) -> Bools:
    mask = np.empty((len(columns), len(table)), bool)
    step = max(1, 4_000_000 // len(table))
    for start in range(0, len(columns), step):
        for index, numbers in enumerate(table.raw_numbers(columns[start : start + step]).T, start):
            mask[index] = numbers == 1
            if np.count_nonzero(numbers) != np.count_nonzero(mask[index]):
                mask[index] = _indicators(table.labels(columns[index], allow_empty=True), table, columns[index])
    return mask.T


def _indicators(labels: Labels, table: Table, column: str) -> Bools:
    if odd := [name for name in labels.names if name.lower() not in _YES | _NO]:
        raise table.error(labels.rows_with(*odd), column, _NOT_AN_INDICATOR)
    return np.array([name.lower() in _YES for name in labels.names], bool)[labels.codes]


def _check_split(lists: Lists, separator: str, where: str) -> None:
    """Where no classes are known, nothing else would show that text was cut in the wrong places."""
    names = lists.labels.names
    if torn := [name for name in names if _TORN_LIST.match(name)]:
        problem = "which is part of a list. Write lists in square brackets, or as separated text."
        raise lists.entries.error(lists.labels.rows_with(*torn), lists.column, problem)
    if separator != " ":
        return
    codes, row = lists.labels.codes, owners_of(lists.lengths)
    follows = np.flatnonzero(row[1:] == row[:-1])
    pairs, together = np.unique(codes[follows] * len(names) + codes[follows + 1], return_counts=True)
    first, second = np.divmod(pairs, len(names))
    uses = np.bincount(codes)
    if len(bound := np.flatnonzero((uses[first] == together) & (uses[second] == together))):
        phrases = [shown(f"{names[first[pair]]} {names[second[pair]]}") for pair in bound[:3]]
        raise InputError(
            f'{where} holds {listed(phrases)}, which could be one class or two. Set `options: {{separator: " "}}` if '
            "spaces separate labels, or list the classes in `dataset.classes`."
        )
