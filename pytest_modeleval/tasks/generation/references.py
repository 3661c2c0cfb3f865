"""The references of each example: a text, a list of texts, or several columns of either."""

import ast
import json
import re
from contextlib import suppress
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Hashes, Ints, mix, order_by, owners_of
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.digests import digests_of
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.lists import is_list_of_tokens
from pytest_modeleval.sources.values.text import is_sequence, text_of
from pytest_modeleval.tasks.columns import truth_columns
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.sequences import read_texts

# Which cells are lists of references: those that the source holds as lists, those that are lists in a JSON file, or
# those in which a list is written out.
Lists = Literal["stored", "json", "written"]
_PRINTED_ENTRY = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\b\d[\d.]*""")


class References(NamedTuple):
    """Every example's texts end to end, and how many each has. One without any has the empty text."""

    texts: Array
    counts: Ints

    def digests(self) -> Hashes:
        """The order of an example's references does not matter."""
        digests = np.zeros(len(self.counts), np.uint64)
        np.add.at(digests, owners_of(self.counts), mix(digests_of(self.texts)))
        return digests


class _Cells(NamedTuple):
    """How many of a column's cells are filled, look like lists of texts, are JSON, and are lists in a JSON file."""

    filled: int
    written: int
    in_json: int
    compact: int


def _json_list(text: str) -> list[object] | None:
    """Its entries, if it is a list of single values."""
    with suppress(ValueError, RecursionError):
        if text.startswith("[") and not {list, dict} & set(map(type, entries := json.loads(text))):
            return entries
    return None


def _is_compact(text: str) -> bool:
    """A JSON file's list comes to us without spaces between its entries, unlike a text that spells one out."""
    entries = _json_list(text)
    return (
        entries is not None and json.dumps(entries, ensure_ascii=False, separators=(",", ":")).lower() == text.lower()
    )


def _is_written(text: str) -> bool:
    return is_list_of_tokens(text) and (text == "[]" or "'" in text or '"' in text)


def _has_stored_lists(table: Table, column: str) -> bool:
    cells = table.stored_objects(column)
    has_objects = cells is not None and not set(map(type, cells)) <= {str} and any(map(is_sequence, cells))
    return has_objects or table.kind(column) == "list"


def _cells(inputs: Inputs, column: str) -> _Cells:
    if _has_stored_lists(inputs.split, column):
        return _Cells(len(inputs.split), 0, 0, 0)
    texts = list(filter(None, read_texts(inputs.split, column)))
    enclosed = [text for text in texts if text.endswith(("]", ")"))]
    written = list(filter(_is_written, enclosed))
    in_json = sum(_json_list(text) is not None for text in written)
    return _Cells(len(texts), len(written), in_json, sum(map(_is_compact, enclosed)))


def resolve_lists(survey: Survey) -> dict[str, Lists]:
    """For each column of references."""
    inputs = survey.inputs
    columns = truth_columns(inputs.split, inputs.dataset).columns
    if inputs.options.literal_references:
        return dict.fromkeys(columns, "stored")
    found = {}
    for column in columns:
        _refuse_records(inputs.split, column)
        cells = survey.gather(_cells, column)
        found[column] = _lists_in(inputs, column, cells)
        if found[column] != "stored":
            survey.notes.append(
                f"The lists in column {shown(column)} are read as several references. If a list is itself the right "
                "output, set `options.literal_references: true`."
            )
        elif cells.written:
            survey.notes.append(
                f"Column {shown(column)} has {counted(cells.written, 'text')} in the form of a list, each read as one "
                "reference. If they are several, set `options.literal_references: false`."
            )
    return found


def _lists_in(inputs: Inputs, column: str, cells: _Cells) -> Lists:
    """The right output may well be JSON or code. Only a spreadsheet has no other way than text to hold a list."""
    is_spreadsheet = inputs.format.has_header and not inputs.split.is_array
    printed = cells.written - cells.in_json
    is_usual = 2 * cells.written > cells.filled and (printed or is_spreadsheet)
    if cells.written and (is_usual or inputs.options.literal_references is False):
        return "written"
    if inputs.format.has_records and cells.compact:
        return "json"
    if printed:
        raise InputError(
            f"{inputs.split.name}: of the {cells.filled:,} texts in column {shown(column)}, {cells.written:,} look "
            "like lists. Set `options.literal_references` to false if each holds several references, or to true if it "
            "is one."
        )
    return "stored"


def _refuse_records(split: Table, column: str) -> None:
    first = split.texts(column, np.zeros(1, np.intp))[0]
    if first.startswith(("{", "[{")) and "answer_start" in first:
        raise InputError(
            f"{split.name}: column {shown(column)} holds SQuAD's records of answers, and not just their texts. Name a "
            f"list of texts in `dataset.label`, such as {column}.text."
        )


def _entries(table: Table, column: str, lists: Lists) -> tuple[Array, Ints]:
    """The texts of one column, and the row of each."""
    if _has_stored_lists(table, column) and (cells := table.stored_objects(column)) is not None:
        return _flattened([cell if is_sequence(cell) else [cell] for cell in cells])
    if table.kind(column) == "list":
        entries, lengths = table.explode(column)
        return entries.texts(column), owners_of(lengths)
    texts = read_texts(table, column)
    if lists == "written":
        return _flattened([_written_entries(text) if _is_written(text) else [text] for text in texts])
    if lists == "json":
        return _flattened([json.loads(text) if _is_compact(text) else [text] for text in texts])
    return texts, np.arange(len(table))


def _written_entries(text: str) -> list[object]:
    """Of a list as JSON, Python or numpy has it. `Table.explode` would read Python's escaped line break as an n."""
    return _json_list(text) or list(map(_unquoted, _PRINTED_ENTRY.findall(text.rpartition("]")[0] or text)))


def _unquoted(entry: str) -> object:
    with suppress(ValueError, SyntaxError):
        if "\\" in entry:
            return ast.literal_eval(entry)
    return entry[1:-1] if entry[0] in "'\"" else entry


def _flattened(lists: list[list[object]]) -> tuple[Array, Ints]:
    texts = np.fromiter(map(text_of, chain.from_iterable(lists)), object)
    return texts, owners_of(np.fromiter(map(len, lists), np.int64))


@once
def read_references(inputs: Inputs, lists: tuple[tuple[str, Lists], ...]) -> References:
    """An empty reference beside others is a missing one. It would otherwise be the nearest to every short output."""
    table = inputs.split
    texts, rows = map(np.concatenate, zip(*(_entries(table, *entry) for entry in lists), strict=True))
    is_filled = texts.astype(bool)
    unanswered = np.flatnonzero(np.bincount(rows[is_filled], minlength=len(table)) == 0)
    texts = np.concatenate([texts[is_filled], np.full(len(unanswered), "", object)])
    rows = np.concatenate([rows[is_filled], unanswered])
    return References(texts[order_by(rows, len(table))], np.bincount(rows))
