"""`values`: aggregates of any per-example number, with no need of a truth or a decision."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints
from pytest_modeleval.core.errors import InputError, NotApplicable, shown
from pytest_modeleval.metrics.registry import Registry, Request
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.sources.array_column import as_array
from pytest_modeleval.sources.building import frame_columns, named_index
from pytest_modeleval.sources.digests import cell_digests
from pytest_modeleval.sources.table import WHOLE_ARRAY, Table
from pytest_modeleval.tasks.base import Examples, Schema, Task, refuse_numbers, row_examples
from pytest_modeleval.tasks.columns import (
    Outputs,
    check_matching,
    model_outputs,
    truth_column,
    truth_columns,
)
from pytest_modeleval.tasks.inputs import Inputs, Survey

_TRUTH = "truth"
_NO_TRUTH = "the `values` task does not compare outputs with a truth. Choose a task that does, such as `regression`."


@dataclass(frozen=True, eq=False)
class ValuesData:
    """A model's table. The columns that a spec may name are read only by `inspect` and by users' own metrics.

    `texts` holds the roles, the truth's too, whose column is not all numbers.
    """

    split: Table
    truth_column: str | None
    outputs: Outputs
    texts: frozenset[str]

    def __len__(self) -> int:
        return len(self.split)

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

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        if self.truth_column is None:
            raise NotApplicable("it needs a truth. Name its column with `dataset.label`.")
        refuse_numbers(outputs, "scores")
        truth = self._cells(self.split, self.truth_column, _TRUTH)
        if outputs == "scores" or (column := self.outputs.decision_column) is None:
            return truth, self.named_outputs()[1]
        return truth, self._cells(self.outputs.table, column, self.outputs.role)

    def _cells(self, table: Table, column: str, role: str) -> Array:
        return table.texts(column) if role in self.texts else table.raw_numbers([column])[:, 0]


@dataclass(frozen=True)
class ValuesSchema(Schema):
    texts: frozenset[str]


def _roles_with_text(inputs: Inputs) -> frozenset[str]:
    columns = {_TRUTH: (inputs.split, truth_column(inputs))}
    for model in model_outputs(inputs, True):
        # A model needs decisions only if a custom metric asks for them.
        with suppress(InputError):
            columns |= {model.role: (model.table, column)} if (column := model.decision_column) else {}
    return frozenset(role for role, (table, column) in columns.items() if not _is_numeric(table, column))


def _is_numeric(table: Table, column: str) -> bool:
    return not table.number_format(column).fault and bool(np.isfinite(table.raw_numbers([column])).all())


class _OnlyAggregates(Registry):
    def request(self, spelling: str) -> Request:
        with suppress(InputError):
            return super().request(spelling)
        raise InputError(
            f"unknown metric {shown(spelling)}. The `values` task has `examples`, and aggregates of a column x: "
            "sum(x), mean(x), min(x), max(x), share(x=value), pass@k(x) and percentiles such as p95(x)."
        )


class Values(Task[ValuesData, ValuesSchema]):
    name = "values"
    metrics = _OnlyAggregates([])
    needs_truth = False

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        check_matching(inputs, None if inputs.dataset.label is None else truth_columns(inputs.split, inputs.dataset))
        return inputs

    def resolve(self, survey: Survey) -> ValuesSchema:
        has_truth = survey.inputs.dataset.label is not None
        for model in model_outputs(survey.inputs, has_truth):
            # A misspelt column is an error even where nothing would read it.
            _ = model.numeric, model.spec.label and model.decisions
        return ValuesSchema(survey.gather(_roles_with_text) if has_truth else frozenset())

    def read(self, inputs: Inputs, schema: ValuesSchema) -> Examples[ValuesData]:
        split = inputs.split
        column = None if inputs.dataset.label is None else truth_column(inputs)
        outputs = model_outputs(inputs, column is not None)

        def truth_digests() -> Hashes:
            return np.zeros(len(split), np.uint64) if column is None else cell_digests(split, column)

        models = [ValuesData(split, column, model, schema.texts) for model in outputs]
        return row_examples(inputs, outputs, models, truth_digests)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """`truth` is a table, or an array, which becomes the column `value`."""
        table = named_index(truth) | (frame_columns(truth) or {}) or {WHOLE_ARRAY: as_array(truth)}
        return {
            "dataset": {"splits": {"data": {"data": table | outputs | columns}}, **{key: key for key in columns}},
            "predictions": {key: key for key in outputs},
        }


TASKS = {"values": Values()}
