"""Ids that a training split also has."""

from pytest_modeleval.errors import NotApplicable
from pytest_modeleval.leakage.splits import Splits, Twins, equal_keys
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> Twins:
    tables = [splits.evaluated, *splits.training.values()]
    if lacking := [table.name for table in tables if table.id_column is None]:
        raise NotApplicable(f"{lacking[0]} has no id column. Name one with `dataset.id`.")
    if all(map(_are_row_numbers, tables)):
        raise NotApplicable("the ids are just each split's row numbers.")
    return equal_keys(splits, _ids, "share their id with a training example")


def _ids(table: Table) -> str:
    return f"SELECT row, c0 AS key FROM ({table.sql([str(table.id_column)], as_text=True)}) WHERE c0 <> ''"


def _are_row_numbers(table: Table) -> bool:
    numbered = " OR ".join(f"bool_and(key = (row + {first})::VARCHAR)" for first in (0, 1))
    return bool(table.workspace.rows(f"SELECT {numbered} FROM ({_ids(table)})")[0][0])
