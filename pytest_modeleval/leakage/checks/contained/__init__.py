"""Evaluated texts that stand inside a training document or chat."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.leakage.checks.contained.search import Index, Search, passage_of
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import ContainedCheck

_CHARACTERS_AT_ONCE = 400_000
_ROWS_PER_FETCH = 32
_ESCAPE = re.compile(r"\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})")


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _leaves(part)
    elif value is not None:
        yield str(value)


def _text_in(cell: str) -> str:
    """Of a list or a record, the values. Left as it is, the `n` of an escaped line break would join the next word."""
    if cell.startswith(("[", "{")):
        try:
            cell = "\n".join(_leaves(json.loads(cell, parse_float=str, parse_int=str)))
        except (ValueError, RecursionError):
            cell = _ESCAPE.sub(" ", cell)
    return unicodedata.normalize("NFC", cell)


def _documents(table: Table, column: str) -> Iterator[tuple[int, str]]:
    """Each row's number and text. No other query may run before the last has been taken."""
    cell = "CASE WHEN typeof(c0) = 'BLOB' THEN try(decode(c0::BLOB)) ELSE to_json(c0) ->> '$' END"
    if table.cells[column].is_written:
        cell = "c0"
    cursor = table.workspace.connection.execute(f"SELECT row, coalesce({cell}, '') FROM ({table.sql([column])})")
    while fetched := cursor.fetchmany(_ROWS_PER_FETCH):
        yield from ((row, _text_in(cell)) for row, cell in fetched)


def _blocks(table: Table, column: str) -> Iterator[dict[int, str]]:
    block = {}
    size = 0
    for row, text in _documents(table, column):
        block[row] = text
        size += len(text) + 1
        if size >= _CHARACTERS_AT_ONCE:
            yield block
            block = {}
            size = 0
    if block:
        yield block


def _without_words(table: Table, column: str) -> InputError:
    return InputError(f"{table.name}: column {shown(column)} holds no words. Name another in `leakage.contained`.")


def find(splits: Splits, check: ContainedCheck) -> LeakedPairs:
    evaluated = splits.evaluated
    column = evaluated.require(str(check.column), "`leakage.contained`")
    texts = [text for _, text in sorted(_documents(evaluated, column))]
    index = Index(texts, check.overlap)
    if not index.counts.any():
        raise _without_words(evaluated, column)

    def searched_column(table: Table) -> str:
        return table.require(check.within or column, "`leakage.contained.in`")

    def search(_: str, table: Table) -> Matches:
        progress = Search(index)
        for block in _blocks(table, searched_column(table)):
            progress.look_in(np.array(list(block)), list(block.values()))
        if not progress.has_seen_words:
            raise _without_words(table, searched_column(table))
        rows = np.flatnonzero(progress.twins >= 0)
        return Matches(rows, progress.twins[rows], progress.overlaps[rows])

    def passage(row: int, split: int, training_row: int) -> str:
        table = list(splits.training.values())[split]
        ((_, document),) = _documents(table.take(np.array([training_row])), searched_column(table))
        return passage_of(texts[row], document)

    how = f"have their {column} inside a training row, at an overlap of {check.overlap:g} or more"
    return replace(splits.search(search, how, [column]), passage=passage)


CHECK = Finder(find, "Remove those passages from training, or the examples from the evaluation", copies=False)
