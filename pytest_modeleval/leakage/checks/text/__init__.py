"""Texts whose sets of character 5-grams are nearly those of a training text."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.checks.text.comparison import Candidates, TextComparison
from pytest_modeleval.leakage.checks.text.grams import GRAM, GramSets, pieces, sketch_words
from pytest_modeleval.leakage.checks.text.minhash import band_keys, colliding
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import TextCheck

# Up to this many pairs of distinct texts, the search misses nothing.
EXACT_PAIRS = 250_000_000
_CHARACTERS_AT_ONCE = 8_000_000
# A text with more candidates than this in one batch is cheaper to search for by its rarest grams.
_CROWD = 400
# Below this, bands are so many and so loose that they rule nothing out.
_LEAST_FOR_BANDS = 0.3
# To tell which matches rest on case, a larger training split is searched only among the twins found.
_SEARCHED_AGAIN = 20_000


class _Batch(NamedTuple):
    """Distinct folded texts in order of length, each with the first row that holds it."""

    texts: Array
    lengths: Ints
    rows: Ints

    def sets(self, chosen: Ints, words: int) -> GramSets:
        return GramSets(self.texts[chosen], self.lengths[chosen], words)


class _Texts:
    """A column's distinct folded texts, held by DuckDB. One shorter than a gram is padded to be its own only gram."""

    def __init__(self, cells: Cells, table: Table, name: str) -> None:
        self.column = table.require(name, "`leakage.text`")
        self.workspace = table.workspace
        folded = f"SELECT row, {cells.folded('c0::VARCHAR')} AS text FROM ({table.sql([self.column])})"
        if table.kind(self.column) != "text":
            folded = f"SELECT row, {cells.folded('c0')} AS text FROM ({table.sql([self.column], 'text')})"
        self._rows = self.workspace.store(folded)
        self._distinct = self.workspace.store(
            f"SELECT text, greatest(length(text), {GRAM}) AS size, min(row) AS first FROM {self._rows} "
            "WHERE text <> '' GROUP BY text ORDER BY size, first"
        )
        (self.lengths,) = self.workspace.arrays(f"SELECT size FROM {self._distinct}")
        if not len(self.lengths):
            raise InputError(
                f"{table.name}: column {shown(self.column)} holds no text. Name another in `leakage.text`."
            )

    def batch(self, piece: slice) -> _Batch:
        padded = f"CASE WHEN size = {GRAM} THEN rpad(text, {GRAM}, chr(10)) ELSE text END"
        within = f"rowid >= {piece.start} AND rowid < {piece.stop}"
        return _Batch(*self.workspace.arrays(f"SELECT {padded}, size, first FROM {self._distinct} WHERE {within}"))

    def batches(self) -> Iterator[_Batch]:
        return map(self.batch, pieces(self.lengths, _CHARACTERS_AT_ONCE))

    def rows_of(self, texts: Ints) -> list[Array]:
        """Every row that holds one of these texts, and that text's number."""
        wanted = f"SELECT text, rowid AS number FROM {self._distinct} WHERE rowid IN (FROM {self.workspace.register({'n': texts})})"  # noqa: E501
        return self.workspace.arrays(f"SELECT row, number FROM {self._rows} JOIN ({wanted}) USING (text)")

    def drop(self) -> None:
        self.workspace.rows(f"DROP TABLE {self._rows}; DROP TABLE {self._distinct}")


class _Search:
    """The evaluated texts, against one batch of training texts after another. A text leaves once it has a twin."""

    def __init__(self, own: _Batch, threshold: float) -> None:
        self._own = own
        self._threshold = threshold
        self.training_rows = np.full(len(own.texts), -1)
        self.similarity = np.zeros(len(own.texts))

    @cached_property
    def _keys(self) -> Array:
        return band_keys(self._own.texts, self._own.lengths, self._threshold)

    def exactly(self, batch: _Batch) -> None:
        others = np.arange(len(batch.texts))
        for texts, comparison in self._comparisons(np.flatnonzero(self.training_rows < 0), batch, others):
            comparison.search(np.arange(len(texts)), others)

    def by_bands(self, batch: _Batch) -> None:
        found = colliding(self._keys, self.training_rows < 0, band_keys(batch.texts, batch.lengths, self._threshold))
        others = found.named_members()
        load = np.bincount(found.texts, found.counts)
        members = _places(others, len(batch.texts))[found.members]
        for texts, comparison in self._comparisons(np.flatnonzero(load), batch, others):
            places = _places(texts, len(load))[found.texts]
            here = Candidates(places, found.starts, found.counts, members).take(places >= 0)
            crowded = (load[texts] > _CROWD)[here.texts]
            comparison.settle(here._replace(counts=np.where(crowded, 1, here.counts)))
            crowd = here.take(crowded & (comparison.twins[here.texts] < 0))
            if len(crowd.texts):
                comparison.search(np.flatnonzero(np.bincount(crowd.texts)), crowd.named_members())

    def _comparisons(self, texts: Ints, batch: _Batch, others: Ints) -> Iterator[tuple[Ints, TextComparison]]:
        """For the caller to fill, a bounded number of texts at a time. Its twins are then kept."""
        if not len(texts):
            return
        words = sketch_words(batch.lengths[others])
        other_sets = batch.sets(others, words)
        for piece in pieces(self._own.lengths[texts] + 8 * words, _CHARACTERS_AT_ONCE):
            comparison = TextComparison(self._own.sets(texts[piece], words), other_sets, self._threshold)
            yield texts[piece], comparison
            found = comparison.twins >= 0
            self.training_rows[texts[piece][found]] = batch.rows[others[comparison.twins[found]]]
            self.similarity[texts[piece][found]] = comparison.similarity[found]


def _places(chosen: Ints, count: int) -> Ints:
    """For each number below `count`, its place among the chosen, or -1."""
    places = np.full(count, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def _matches(own: _Texts, training: _Texts, threshold: float) -> Matches:
    progress = _Search(own.batch(slice(0, len(own.lengths))), threshold)
    is_exact = len(own.lengths) * len(training.lengths) <= EXACT_PAIRS or threshold < _LEAST_FOR_BANDS
    for batch in training.batches():
        (progress.exactly if is_exact else progress.by_bands)(batch)
    training.drop()
    rows, texts = own.rows_of(np.flatnonzero(progress.training_rows >= 0))
    return Matches(rows, progress.training_rows[texts], progress.similarity[texts])


def find(splits: Splits, check: TextCheck) -> LeakedPairs:
    cells = splits.cells.changed(keep_case=check.keep_case)
    column = str(check.column)
    own = _Texts(cells, splits.evaluated, column)

    def search(_: str, table: Table) -> Matches:
        found = _matches(own, _Texts(cells, table, column), check.similarity)
        if check.keep_case or not len(found.rows):
            return found
        cased = cells.changed(keep_case=True)
        twins = table if len(table) <= _SEARCHED_AGAIN else table.take(np.unique(found.training_rows))
        leaked = _Texts(cased, splits.evaluated.take(found.rows), column)
        with_case = _matches(leaked, _Texts(cased, twins, column), check.similarity)
        return replace(found, case_only=np.delete(found.rows, with_case.rows))

    how = f"are near-copies of a training text in {own.column}, at a similarity of {check.similarity:g} or more"
    return replace(splits.search(search, how, [own.column]), are_texts=True)


CHECK = Finder(find)
