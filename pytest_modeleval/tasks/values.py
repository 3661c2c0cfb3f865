"""`values`: aggregates of any per-example number, with no need of a truth or a decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints
from pytest_modeleval.core.errors import InputError, NotApplicable, shown
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.registry import Registry, Request
from pytest_modeleval.sources.array_table import as_array
from pytest_modeleval.sources.table import WHOLE_ARRAY, Table
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, only, read_weights, truth_columns

_NO_TRUTH = "the `values` task does not compare outputs with a truth. Choose a task that does, such as `regression`."


@dataclass(frozen=True, eq=False)
class Valued:
    """A model's table. The columns that a spec may name are read only by `inspect` and by users' own metrics."""

    split: Table
    truth_column: str | None
    outputs: Outputs

    def errors(self) -> Floats:
        raise NotApplicable(_NO_TRUTH)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        raise NotApplicable(_NO_TRUTH)

    def gradients(self) -> Floats:
        raise NotApplicable(_NO_TRUTH)

    def named_outputs(self) -> tuple[list[str], Floats]:
        if (selected := self.outputs.numeric) is None:
            raise NotApplicable("it needs the model's `probabilities`, `logits` or `scores`.")
        matrix = self.outputs.matrix(selected.columns)
        names = selected.names or selected.columns
        return (names if len(names) == matrix.shape[1] else list(map(str, range(matrix.shape[1])))), matrix

    def arrays(self) -> tuple[Array, Array]:
        if self.truth_column is None:
            raise NotApplicable("it needs a truth. Name its column with `dataset.label`.")
        truth = _numbers_or_texts(self.split, self.truth_column)
        if (decisions := self.outputs.decisions) is None:
            return truth, self.named_outputs()[1]
        return truth, _numbers_or_texts(self.outputs.table, only(decisions, f"{self.outputs.role}.label"))


def _numbers_or_texts(table: Table, column: str) -> Array:
    numbers = table.raw_numbers([column])[:, 0]
    return numbers if np.isfinite(numbers).all() else table.texts(column)


class _OnlyAggregates(Registry):
    def request(self, spelling: str) -> Request:
        raise InputError(
            f"unknown metric {shown(spelling)}. The `values` task has aggregates of a column x: "
            "sum(x), mean(x), min(x), max(x), and percentiles such as p95(x)."
        )


class Values(Task[Valued]):
    name = "values"
    metrics = _OnlyAggregates([])
    headline = ()

    def read(self, inputs: Inputs) -> Examples[Valued]:
        split, dataset = inputs.split, inputs.dataset
        truth = None if dataset.label is None else truth_columns(split, dataset)
        column = None if truth is None else only(truth, "dataset.label")
        outputs = matched_outputs(inputs, truth)
        for model in outputs:
            # A misspelt column is an error even where nothing would read it.
            _ = model.numeric, model.spec.label and model.decisions

        def truth_digests() -> Hashes:
            return np.zeros(len(split), np.uint64) if column is None else split.digests(column)

        models = [Valued(split, column, model) for model in outputs]
        weights = read_weights(split, dataset)
        return Examples(split, models, truth_digests, weights, sources=[model.table for model in outputs])

    def figures(self, examples: Examples[Valued], tallies: Tallies) -> list[Figure]:
        """Every task gets a chart of each aggregated column, and there is nothing else to draw."""
        return []

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """`truth` is a table, or an array, which becomes the column `value`."""
        names = truth if isinstance(truth, dict) else getattr(truth, "column_names", getattr(truth, "columns", None))
        table = {WHOLE_ARRAY: as_array(truth)} if names is None else {name: truth[name] for name in names}
        return {
            "dataset": {"splits": {"data": {"data": table | outputs | columns}}, **{key: key for key in columns}},
            "predictions": {key: key for key in outputs},
        }


TASKS = {"values": Values()}
