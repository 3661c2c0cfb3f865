"""The ways in which a table says which classes a row has: indicator columns, lists or separated text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints, factorize, offsets_of, owners_of, ranges
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import ListEntries, Table, counts_of, usual_length
from pytest_modeleval.sources.values.lists import is_written_list
from pytest_modeleval.sources.values.text import text_of
from pytest_modeleval.tasks.class_columns import ClassColumns, as_indexes
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.columns import Selected, model_outputs, only, truth_columns
from pytest_modeleval.tasks.inputs import Inputs, Survey

# numpy prints a float as `1.`.
_YES = frozenset(("1", "1.", "true", "yes"))
_NO = frozenset(("0", "0.", "false", "no"))
_NOT_AN_INDICATOR = "but an indicator is 0 or 1. Correct it; name a model's numbers under `probabilities`."
_SEPARATORS = ",;| "
_TORN_LIST = re.compile(r"""[\[{(](["']|[^\]})]*$)""")
# No cell holds this, so splitting at it leaves each whole.
_UNSPLIT = "\x1f"


# The truth's side is `TRUTH`, and a model's is its index.
TRUTH = -1


@dataclass(frozen=True)
class LabelLayout:
    """How one side gives its classes: as indicators, one for each of the `columns`, or as lists of the `labels`.

    Cells of text are split at `separator`.
    """

    side: int
    columns: ClassColumns | None = None
    labels: Counter[str] = field(default_factory=Counter)
    separator: str = _UNSPLIT


class Lists(NamedTuple):
    """Each row's classes by name or index. `entries` has a row per label, which `labels` holds."""

    entries: Table
    column: str
    labels: Labels
    lengths: Ints


class _CellsSeen(NamedTuple):
    """Whether any cell is no row of indicators, is filled, or is text without brackets; and the marks in such text."""

    other_than_indicators: bool
    filled: bool = False
    unbracketed: bool = False
    marks: frozenset[str] = frozenset()


class _ListsSeen(NamedTuple):
    """`neighbours` counts the labels that follow each other."""

    labels: Counter[str]
    lengths: Counter[int]
    has_equal_pair: bool
    neighbours: Counter[tuple[str, str]]


def _source(inputs: Inputs, side: int, matched: bool = True) -> tuple[Table, Selected, Format]:
    if side == TRUTH:
        return inputs.split, truth_columns(inputs.split, inputs.dataset), inputs.format
    model = model_outputs(inputs)[side]
    assert model.decisions is not None
    return model.table if matched else model.source, model.decisions, model.model.format


@dataclass(frozen=True)
class LayoutFinder:
    """`known` are the class names found so far, and `width` their count if that is certain."""

    survey: Survey
    declared: Classes | None
    known: Sequence[str]
    width: int | None

    def find(self, side: int, key: str) -> LabelLayout:
        survey = self.survey
        table, selected, file_format = _source(survey.inputs, side, matched=False)
        where = f"{table.name}: `{key}`"
        if file_format.labels_are_indexes:
            only(selected, key)
            return LabelLayout(side, labels=survey.gather(_lists_seen, side, " ", self.declared).labels, separator=" ")
        if len(selected.columns) > 1 or selected.names is not None:
            return LabelLayout(side, ClassColumns(where, selected, len(selected.columns)))
        cells = survey.gather(_cells_seen, side)
        if not cells.other_than_indicators:
            return LabelLayout(side, ClassColumns(where, selected, table.stored(selected.columns[0]).shape[1]))
        is_bracketed = cells.filled and not cells.unbracketed
        is_guessed = not is_bracketed and survey.inputs.options.separator is None
        separator = survey.inputs.options.separator or self._separator(cells.marks, table, selected.columns[0])
        lists = survey.gather(_lists_seen, side, separator, self.declared)
        if self._are_indicators(lists, is_bracketed):
            return LabelLayout(side, ClassColumns(where, selected, usual_length(lists.lengths)), separator=separator)
        if is_guessed and separator != _UNSPLIT:
            survey.notes.append(f"{where} was split into labels at {shown(separator)}.")
        if is_guessed and not self.known:
            # Where no classes are known, nothing else would show that text was cut in the wrong places.
            if any(map(_TORN_LIST.match, lists.labels)):
                survey.gather(_refuse_torn_lists, side, separator)
            _refuse_cut_phrases(lists, where)
        return LabelLayout(side, None, lists.labels, separator)

    def _separator(self, seen: frozenset[str], table: Table, column: str) -> str:
        """The mark that the cells hold and that no known class has in its name."""
        inside = "".join(self.known)
        marks = [mark for mark in _SEPARATORS if mark in seen and mark not in inside]
        if len(punctuation := [mark for mark in marks if mark != " "]) > 1:
            raise InputError(
                f"{table.name}: column {shown(column)} holds {' and '.join(map(shown, punctuation))}. "
                f'Say which separates the labels, as in `options: {{separator: "{punctuation[-1]}"}}`.'
            )
        return marks[0] if marks else _UNSPLIT

    def _are_indicators(self, lists: _ListsSeen, is_bracketed: bool) -> bool:
        """Whether the lists hold a yes or no per class, or are meant to, rather than the classes themselves."""
        names = list(lists.labels)
        length = max(lists.lengths)
        two_valued = {name.lower() for name in names} <= _YES | _NO
        numbers = [number for name in names if (number := _number(name)) is not None]
        # Fractions, or fewer values than a row has entries, are not what lists of classes hold.
        like_a_matrix = len(numbers) == len(names) and (len(names) < length or all(abs(n) <= 1 for n in numbers))
        if not names or not (two_valued or like_a_matrix):
            return False
        if len(lists.lengths) > 1:
            # Lists of the classes 0 and 1 would have two entries at most.
            return two_valued and usual_length(lists.lengths) > 2
        if length != 2 or not two_valued:
            return length > 1 or (is_bracketed and self.width == 1)
        return lists.has_equal_pair or (is_bracketed and self.width in (None, 2))


def _refuse_torn_lists(inputs: Inputs, side: int, separator: str) -> None:
    entries, column, labels, _ = read_lists(inputs, side, separator, None)
    if torn := list(filter(_TORN_LIST.match, labels.names)):
        problem = "which is part of a list. Write lists in square brackets, or as separated text."
        raise entries.error(labels.rows_with(*torn), column, problem)


def _refuse_cut_phrases(lists: _ListsSeen, where: str) -> None:
    uses = lists.labels
    if bound := sorted(pair for pair, count in lists.neighbours.items() if uses[pair[0]] == uses[pair[1]] == count):
        raise InputError(
            f"{where} holds {listed([shown(' '.join(pair)) for pair in bound[:3]])}, which could be one class or two. "
            'Set `options: {separator: " "}` if spaces separate labels, or list the classes in `dataset.classes`.'
        )


def _cells_seen(inputs: Inputs, side: int) -> _CellsSeen:
    table, selected, _ = _source(inputs, side)
    column = selected.columns[0]
    if table.kind(column) == "list":
        return _CellsSeen(_stored_indicators(table, column) is None, filled=True)
    texts = list(filter(None, _distinct_cells(table, column)[1]))
    plain = "".join(text for text in texts if not is_written_list(text))
    return _CellsSeen(True, bool(texts), bool(plain), frozenset(mark for mark in _SEPARATORS if mark in plain))


def _lists_seen(inputs: Inputs, side: int, separator: str, declared: Classes | None) -> _ListsSeen:
    _, _, labels, lengths = read_lists(inputs, side, separator, declared)
    codes = labels.codes
    names = labels.names
    pairs = offsets_of(lengths)[:-1][lengths == 2]
    neighbours = Counter[tuple[str, str]]()
    if separator == " ":
        follows = np.flatnonzero(np.diff(owners_of(lengths)) == 0)
        for pair, count in counts_of(codes[follows] * len(names) + codes[follows + 1]).items():
            neighbours[names[pair // len(names)], names[pair % len(names)]] = count
    return _ListsSeen(labels.counts(), counts_of(lengths), bool((codes[pairs] == codes[pairs + 1]).any()), neighbours)


@once
def _stored_indicators(table: Table, column: str) -> Bools | None:
    """An array with two columns or fewer could also hold indexes."""
    stored = table.stored_matrix(column)
    if stored is None or stored.shape[1] <= 2:
        return None
    mask = stored == 1
    return mask if (mask | (stored == 0)).all() else None


@once
def _distinct_cells(table: Table, column: str) -> tuple[Ints, list[str]]:
    codes, spellings = table.spellings(column)
    used, codes = factorize(codes)
    return codes, [text_of(spellings[code]) for code in used.tolist()]


def read_lists(inputs: Inputs, side: int, separator: str, declared: Classes | None) -> Lists:
    table, selected, file_format = _source(inputs, side)
    column = selected.columns[0]
    if not file_format.labels_are_indexes:
        return _lists_in(table, column, separator, declared.written if declared else frozenset())
    lists = _lists_in(table, column, separator, frozenset())
    return lists._replace(labels=as_indexes(lists.labels, declared, lists.entries, column))


@once
def _lists_in(table: Table, column: str, separator: str, written: frozenset[str]) -> Lists:
    def exploded(cells: Table) -> Lists:
        entries, lengths = cells.explode(column, None if separator == " " else separator)
        return Lists(entries, column, entries.labels(column, False, written), lengths)

    if table.kind(column) == "list":
        return exploded(table)
    # Rows repeat few sets of labels, so each different cell is split only once.
    codes, texts = _distinct_cells(table, column)
    try:
        distinct = exploded(from_arrays(table.name, table.workspace, {column: np.array(texts, object)}))
    except InputError:
        # Only the table itself can name the rows at fault.
        return exploded(table)
    lengths = distinct.lengths[codes]
    names = distinct.labels.names
    found = distinct.labels.codes[ranges(offsets_of(distinct.lengths)[codes], lengths)]
    entries = ListEntries(table, column, ArrayColumn(np.array(names, object)[found]), lengths)
    return Lists(entries, column, Labels(found, names), lengths)


def read_indicators(inputs: Inputs, layout: LabelLayout, columns: ClassColumns) -> Bools:
    table, selected, _ = _source(inputs, layout.side)
    column = selected.columns[0]
    if len(selected.columns) > 1 or selected.names is not None:
        return _indicator_columns(table, columns.fetch_order())
    if (stored := _stored_indicators(table, column)) is not None:
        return stored
    lists = _lists_in(table, column, layout.separator, frozenset())
    if len(uneven := np.flatnonzero(lists.lengths != columns.width)):
        raise table.error(
            uneven, column, "but these lists of 0 and 1 differ in length. Give every row one entry per class."
        )
    return _indicators(lists.labels, lists.entries, column).reshape(len(table), -1)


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
