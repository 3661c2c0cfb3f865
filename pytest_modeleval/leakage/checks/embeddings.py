"""Vectors whose cosine similarity with a training vector reaches a threshold. Every pair is compared."""

from collections.abc import Iterator

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.nearest import Nearest
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import EmbeddingsCheck

_BLOCK_CELLS = 8_000_000
_TOLERANCE = 1e-12


def find(splits: Splits, check: EmbeddingsCheck) -> LeakedPairs:
    own = splits.evaluated
    name = str(check.column)
    threshold = check.similarity - _TOLERANCE
    is_pattern = "*" in name and not own.find(name)
    matched = (own.columns if own.is_array else list(own.matching(name, own.id_parts))) if is_pattern else []
    columns = matched or [own.require(name, "`leakage.embeddings`")]

    def search(_: str, training: Table) -> Matches:
        nearest = Nearest(len(own))
        for own_start, own_vectors in _blocks(splits.cells, own, columns):
            for start, vectors in _blocks(splits.cells, training, columns):
                if vectors.shape[1] != own_vectors.shape[1]:
                    raise InputError(
                        f"{training.place(start)} has a vector of {vectors.shape[1]} numbers, but "
                        f"{own.place(own_start)} has one of {own_vectors.shape[1]}. Embed all rows with one model."
                    )
                _compare(nearest, own_vectors, own_start, vectors, start, threshold)
        rows = np.flatnonzero(nearest.products >= threshold)
        return Matches(rows, nearest.rows[rows], np.minimum(nearest.products[rows], 1))

    how = f"have a cosine similarity of at least {check.similarity:g} with a training row in {name}"
    return splits.search(search, how, [column for column in splits.own_features if column not in columns])


def _compare(nearest: Nearest, own: Floats, own_start: int, others: Floats, start: int, threshold: float) -> None:
    """float32 is twice as fast, and rules out most rows. float64 decides the rest."""
    rough = Nearest(len(own))
    rough.offer(own.astype(np.float32), np.arange(len(own)), others.astype(np.float32), 0)
    error = (own.shape[1] + 2) * float(np.finfo(np.float32).eps)
    so_far = nearest.products[own_start : own_start + len(own)]
    close = np.flatnonzero(
        (rough.products >= threshold - error) & (rough.products > so_far + error * (so_far >= threshold))
    )
    products = np.einsum("ij,ij->i", own[close], others[rough.rows[close]])
    nearest.products[close + own_start] = products
    nearest.rows[close + own_start] = rough.rows[close] + start
    unsure = close[products < threshold]
    nearest.offer(own[unsure], unsure + own_start, others, start)


def _blocks(cells: Cells, table: Table, names: list[str]) -> Iterator[tuple[int, Floats]]:
    """Each block's first row, and its vectors at unit length. A vector of zeros stays so, and matches nothing."""
    columns = [table.require(name, "`leakage.embeddings`") for name in names]
    stored = cells.describe(table, columns)[0].tensor if len(columns) == 1 else None
    start = 0
    step = 256
    has_direction = False
    while start < len(table):
        stop = min(start + step, len(table))
        block = _fetched(cells, table, columns, start, stop) if stored is None else stored[start:stop]
        if len(broken := np.flatnonzero(~np.isfinite(block).all(1))):
            raise table.error(
                broken + start, columns[0], "not a list of finite numbers. Correct it, or remove the row."
            )
        if block.shape[1] < 2:
            problem = "one number where a vector is expected. Name a column of lists, or a pattern such as `e_*`."
            raise table.error(np.array([start]), columns[0], problem)
        has_direction = has_direction or bool(block.any())
        yield start, _at_unit_length(block)
        start = stop
        step = max(1, _BLOCK_CELLS // block.shape[1])
    if not has_direction:
        raise table.first_error(columns[0], "and every vector is all zeros, so none could match. Embed the rows again.")


def _at_unit_length(block: Floats) -> Floats:
    # Scaling by the largest entry first keeps the squares from overflowing or vanishing.
    largest = np.maximum(block.max(1), -block.min(1)).astype(np.float64)
    vectors = block / np.where(largest > 0, largest, 1)[:, None]
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1)[:, None]
    return vectors


def _fetched(cells: Cells, table: Table, columns: list[str], start: int, stop: int) -> Floats:
    workspace = table.workspace
    described = cells.describe(table, columns)
    stored = workspace.store(f"FROM ({table.sql(columns)}) WHERE row >= {start} AND row < {stop} ORDER BY row")
    try:
        if len(columns) == 1 and described[0].is_list:
            vector = "try_cast(c0 AS DOUBLE[])"
            (lengths,) = workspace.arrays(f"SELECT coalesce(len({vector}), 0) FROM {stored}")
            if lengths.min() == lengths.max() > 0:
                (entries,) = workspace.arrays(f"SELECT unnest({vector}) FROM {stored}")
                if not hasattr(entries, "mask"):
                    return entries.reshape(stop - start, -1)
        # The general reader knows more spellings, and names the cell at fault.
        fields = {column.name: Field(f"c{index}", column.type) for index, column in enumerate(described)}
        block = from_sql(Relation(table.name, workspace, stored), fields, lambda row: table.place(start + row))
        return block.matrix(columns)
    finally:
        workspace.rows(f"DROP TABLE {stored}")


CHECK = Finder(find)
