"""The evaluated split named under `training`, or the same data under two names."""

import numpy as np

from pytest_modeleval.leakage.splits import Splits, Twins
from pytest_modeleval.sources.table import Table, folded
from pytest_modeleval.spec.model import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> Twins:
    rows = np.arange(len(splits.evaluated))
    for index, (name, table) in enumerate(splits.training.items()):
        if name == splits.evaluated_name or _same_data(splits.evaluated, table):
            return Twins(rows, np.full(len(rows), index), rows, f"are the training split {name} itself")
    return Twins(rows[:0], rows[:0], rows[:0], "are a training split under another name")


def _same_data(first: Table, second: Table) -> bool:
    if len(first) != len(second) or set(map(folded, first.columns)) != set(map(folded, second.columns)):
        return False
    cells = ", ".join(f"c{index}" for index in range(len(first.columns)))
    sums = [
        first.workspace.rows(f"SELECT sum(hash({cells})) FROM ({table.sql(sorted(table.columns, key=folded), True)})")
        for table in (first, second)
    ]
    return sums[0] == sums[1]
