"""The evaluated split named under `training`, or the same data under two names."""

from dataclasses import replace

import numpy as np

from pytest_modeleval.core.errors import listed
from pytest_modeleval.leakage.equal_rows import equal_rows
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.shared_names import are_row_numbers
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> LeakedPairs:
    same = []

    def search(name: str, training: Table) -> Matches:
        found = _matches(splits, name, training)
        if len(found.rows):
            same.append(name)
        return found

    pairs = splits.search(search, "are a training split under another name", [])
    if splits.plan.evaluated in same:
        return replace(pairs, how=f"were trained on, since `training.splits` names {splits.plan.evaluated}")
    return replace(pairs, how=f"are the same data as the training split {listed(same)}") if same else pairs


def _matches(splits: Splits, name: str, training: Table) -> Matches:
    own = splits.evaluated
    sources = splits.dataset.splits
    same_source = splits.sources.same_rows(sources[splits.plan.evaluated], sources[name])
    same_source &= sources[name].where in ({}, sources[splits.plan.evaluated].where)
    if same_source and len(own) == len(training):
        return Matches(np.arange(len(own)), np.arange(len(own)))
    shared = [column for column in own.columns if training.find(column)]
    if not shared or not (same_source or len(own) == len(training)):
        return Matches.none()
    if not same_source:
        has_ids = own.id_column and training.id_column and not are_row_numbers(own)
        is_same = _same_rows if has_ids or splits.features(name) else _same_sequence
        if not is_same(splits, training, shared):
            return Matches.none()
    return equal_rows(splits.cells, own, training, shared)


def _same_rows(splits: Splits, training: Table, columns: list[str], compared: str = "key") -> bool:
    """In any order, unless `compared` also selects the `row`."""
    own = splits.evaluated
    cells = splits.cells

    def keys(names: list[str]) -> list[str]:
        pairs = ((own, training), (training, own))
        return [f"SELECT {compared} FROM ({cells.row_keys(table, other, names)})" for table, other in pairs]

    # The hashes of one column are enough to tell most splits apart, and much quicker on a wide table.
    ours, theirs = (
        cells.workspace.rows(f"SELECT sum(hash({compared})) FROM ({query})") for query in keys(columns[-1:])
    )
    return ours == theirs and not cells.workspace.rows(f"FROM ({' EXCEPT ALL '.join(keys(columns))}) LIMIT 1")


def _same_sequence(splits: Splits, training: Table, columns: list[str]) -> bool:
    """Two balanced splits hold the same labels, so labels alone prove a copy only by an order that follows no rule."""
    own = splits.evaluated
    columns = [column for column in columns if column not in own.id_parts]
    if not columns or not _same_rows(splits, training, columns, "row, key"):
        return False
    triples = "[key, lag(key, 1) OVER in_order, lag(key, 2) OVER in_order]"
    keys = splits.cells.row_keys(own, training, columns)
    ((values, runs),) = own.workspace.rows(
        "SELECT count(DISTINCT key), count(DISTINCT triple) FILTER (row >= 2) "
        f"FROM (SELECT row, key, {triples} AS triple FROM ({keys}) WINDOW in_order AS (ORDER BY row))"
    )
    # Sorted or cycling labels make fewer than three triples per value.
    return len(own) >= 20 and (runs > 3 * values or values > len(own) / 2)


CHECK = Finder(find, "Evaluate on data that the model was not trained on")
