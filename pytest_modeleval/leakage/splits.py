"""What a leakage check compares, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_modeleval.arrays import Ints
from pytest_modeleval.plan import Plan
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset


@dataclass(frozen=True)
class Splits:
    """Tables with a row per example. `prediction_columns` holds names and patterns."""

    evaluated_name: str
    evaluated: Table
    training: dict[str, Table]
    dataset: Dataset
    folder: Path
    prediction_columns: list[str]

    @classmethod
    def of(cls, plan: Plan, sources: Sources) -> "Splits":
        def examples(name: str) -> Table:
            table = sources.split(name)
            return plan.task.leakage_view(table, plan.spec.dataset) if plan.task else table

        training = {name: examples(name) for name in plan.training}
        return cls(
            plan.evaluated,
            examples(plan.evaluated),
            training,
            plan.spec.dataset,
            sources.folder,
            plan.prediction_columns,
        )


@dataclass(frozen=True)
class Twins:
    """The leaked rows, rising, each with a training split's index and a row there. `how` ends "3 of 9 examples ..."."""

    rows: Ints
    split: Ints
    twin_rows: Ints
    how: str


def equal_keys(splits: Splits, keyed: Callable[[Table], str | None], how: str) -> Twins:
    """`keyed` gives the query for a table's `row, key`, or None to pass that split over."""
    found = [
        f"SELECT own.row, {index} AS split, min(twin.row) AS twin FROM ({keyed(splits.evaluated)}) own "
        f"JOIN ({query}) twin USING (key) GROUP BY ALL"
        for index, table in enumerate(splits.training.values())
        if (query := keyed(table))
    ]
    query = f"SELECT row, min(split), arg_min(twin, split) FROM ({' UNION ALL '.join(found)}) GROUP BY row ORDER BY row"
    rows, split, twin_rows = map(np.asarray, splits.evaluated.workspace.arrays(query))
    return Twins(rows, split, twin_rows, how)
