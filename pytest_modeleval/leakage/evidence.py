"""What the reports show of the leaks: every pair of ids, and sample pairs."""

import json
import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import counted
from pytest_modeleval.core.figures import ListedCell, Listing
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.leakage.pairs import LeakedPairs
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical

_ROWS_PER_CHUNK = 50_000
_SHOWN_PAIRS = 12
_SEARCHED_FOR_DISAGREEMENT = 2000
_SHOWN_COLUMNS = 8
_SHOWN_CHARACTERS = 400


class LeakList:
    """The rows of leaks.csv. They outlive the tables that they come from, so they are kept, compressed."""

    def __init__(self) -> None:
        self._chunks: list[tuple[str, str, bytes]] = []

    def add(self, check: str, pairs: LeakedPairs, splits: Splits) -> None:
        workspace = splits.evaluated.workspace
        for index, (name, table) in enumerate(splits.training.items()):
            if not (here := pairs.split == index).any():
                continue
            registered = workspace.register({"own_row": pairs.rows[here], "twin_row": pairs.training_rows[here]})
            own = _ids(splits.evaluated, registered, "own_row")
            twin = _ids(table, registered, "twin_row")
            cursor = workspace.connection.execute(
                f"SELECT own.id, twin.id FROM {registered} JOIN ({own}) own ON own.row = own_row "
                f"JOIN ({twin}) twin ON twin.row = twin_row ORDER BY own_row"
            )
            while chunk := cursor.fetchmany(_ROWS_PER_CHUNK):
                self._chunks.append((check, name, zlib.compress(json.dumps(chunk).encode(), 1)))

    def _rows(self) -> Iterator[tuple[str, str, str, str]]:
        for check, split, chunk in self._chunks:
            for own, twin in json.loads(zlib.decompress(chunk)):
                yield check, own, split, twin

    def sheets(self) -> list[Sheet]:
        return (
            [Sheet("leaks.csv", ["check", "id", "training_split", "training_id"], self._rows)] if self._chunks else []
        )


def _ids(table: Table, pairs: str, row: str) -> str:
    """`Table.ids` as a query, for the rows in one column of the pairs."""
    if table.id_column is None:
        return f"SELECT DISTINCT {row} AS row, ({row} + 1)::VARCHAR AS id FROM {pairs}"
    if table.kind(table.id_column) == "integer":
        cells = table.sql([table.id_column])
        text = "coalesce(c0::VARCHAR, '')"
    else:
        cells = table.sql([table.id_column], "text")
        text = "c0"
    return f"SELECT row, {text} AS id FROM ({cells}) WHERE row IN (SELECT {row} FROM {pairs})"


def sample_pairs(check: str, pairs: LeakedPairs, splits: Splits, are_copies: bool, known: Ints) -> Listing:
    """A few pairs side by side. Up to half the places are kept for those whose labels disagree.

    Near-copies leave out the `known` examples, which an earlier check has found.
    """
    repeated = np.isin(splits.evaluated.numbers_of(pairs.rows), known) & (pairs.similarity is not None)
    pairs = pairs.take(~repeated)
    total = len(pairs.rows)
    pairs = pairs.take(np.arange(min(len(pairs.rows), _SEARCHED_FOR_DISAGREEMENT)))
    labels = [label for label in splits.labels if all(table.find(label) for table in splits.tables)]
    own_labels, twin_labels = _sides(pairs, splits, labels)
    # The last training row is no copy of an early evaluated one, so their labels have no reason to agree.
    disagree = (own_labels != twin_labels) & (own_labels != "") & (twin_labels != "") & are_copies
    first = np.flatnonzero(disagree)[: _SHOWN_PAIRS // 2]
    chosen = np.concatenate([first, np.setdiff1d(np.arange(len(disagree)), first)])[:_SHOWN_PAIRS]
    pairs = pairs.take(chosen)
    names = list(splits.training)
    columns = list(filter(splits.evaluated.find, pairs.columns))[:_SHOWN_COLUMNS]
    own_content, twin_content = _sides(pairs, splits, columns)
    twin_ids = np.empty(len(chosen), object)
    for index, table in enumerate(splits.training.values()):
        twin_ids[pairs.split == index] = table.ids(pairs.training_rows[pairs.split == index])
    note = "leaks.csv lists every pair."
    cells: dict[str, Sequence[ListedCell] | None] = {
        "Id": splits.evaluated.ids(pairs.rows),
        "Evaluated": own_content.tolist() if columns else None,
        "Training twin": twin_content.tolist() if columns else None,
        "Twin's id": [f"{names[index]}: {name}" for index, name in zip(pairs.split, twin_ids, strict=True)],
        "Label": own_labels[chosen].tolist() if labels else None,
        "Twin's label": twin_labels[chosen].tolist() if labels else None,
        "Similarity": None if pairs.similarity is None else pairs.similarity.tolist(),
    }
    if pairs.are_texts:
        cells["Training twin"] = None
        # Every run imports this module, and most do without rapidfuzz.
        from pytest_modeleval.metrics.edits import difference

        cells["Evaluated"] = list(map(difference, *_whole_texts(pairs, splits, columns[0])))
        note += " A word of the training twin is struck out where the evaluated text has another."
    if pairs.passage:
        places = (pairs.rows.tolist(), pairs.split.tolist(), pairs.training_rows.tolist())
        cells["Training twin"] = list(map(pairs.passage, *places))
        note += " Of each training twin, only the passage is shown."
    if repeated.any():
        note += f" Left out here: {counted(int(repeated.sum()), 'pair')} that an earlier check found."
    present = {header: values for header, values in cells.items() if values is not None}
    marked = np.flatnonzero(disagree[chosen]).tolist()
    note += " The labels of the marked pairs disagree." if marked else ""
    rows = [list(row) for row in zip(*present.values(), strict=True)]
    return Listing(f"Leaked examples: {check}", list(present), rows, total, note, marked, [check])


def _whole_texts(pairs: LeakedPairs, splits: Splits, column: str) -> tuple[Array, Array]:
    """The twins' texts, and the evaluated ones."""
    twins = np.empty(len(pairs.rows), object)
    for index, table in enumerate(splits.training.values()):
        here = pairs.split == index
        twins[here] = _cells(table, table.require(column, "`leakage`"), pairs.training_rows[here])
    return twins, _cells(splits.evaluated, column, pairs.rows)


def _sides(pairs: LeakedPairs, splits: Splits, columns: list[str]) -> tuple[Array, Array]:
    """Each pair's cells in these columns, as one text per side."""
    theirs = np.empty(len(pairs.rows), object)
    for index, table in enumerate(splits.training.values()):
        theirs[pairs.split == index] = _content(table, pairs.training_rows[pairs.split == index], columns)
    return np.array(_content(splits.evaluated, pairs.rows, columns), object), theirs


def _content(table: Table, rows: Ints, names: list[str]) -> list[str]:
    columns = {name: column for name in names if (column := table.find(name))}
    if not columns or not len(rows):
        return [""] * len(rows)
    contents = []
    for cells in zip(*(_cells(table, column, rows) for column in columns.values()), strict=True):
        parts = [f"{name}: " * (len(names) > 1) + canonical(cell) for name, cell in zip(columns, cells, strict=True)]
        text = "; ".join(parts)
        contents.append(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "…")
    return contents


def _cells(table: Table, column: str, rows: Ints) -> Array:
    distinct, places = np.unique(rows, return_inverse=True)
    return table.texts(column, distinct)[places]
