"""Finding the truth, the weights and a model's outputs in tables that have a row per example."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints
from pytest_modeleval.core.errors import InputError, counted, listed, refuse_lack, shown, suggestion
from pytest_modeleval.sources.labels import canonical
from pytest_modeleval.sources.matching import check_ids, matched, refuse_other_order
from pytest_modeleval.sources.table import CALL_SECONDS, WHOLE_ARRAY, Table, folded
from pytest_modeleval.spec.model import Columns, Dataset, Predictions
from pytest_modeleval.tasks.base import Inputs

# Exported probabilities are often rounded, or computed in half precision.
_PROBABILITY_SLACK = 1e-3


@dataclass(frozen=True)
class Selected:
    """The columns that a key names. With a pattern, `names` holds the text that `*` matched in each."""

    columns: list[str]
    names: list[str] | None = None


def select(table: Table, wanted: Columns, key: str, reserved: dict[str, str]) -> Selected:
    """A column, a list of columns or a pattern. `reserved` holds the columns that serve as something else."""
    if isinstance(wanted, str) and "*" in wanted and table.find(wanted) is None:
        if table.is_array:
            return Selected([WHOLE_ARRAY])
        if not (found := table.matching(wanted, exclude=reserved)):
            raise InputError(
                f"{table.name} has no column that matches {shown(wanted)} for `{key}`. "
                f"Its columns are {listed([*map(shown, table.columns)], 20)}."
            )
        if len(found) == 1 and table.is_list(next(iter(found))):
            return Selected(list(found))
        return Selected(list(found), [canonical(name) for name in found.values()])
    if table.is_array:
        raise InputError(f'{table.name} is a bare array, with no column {shown(wanted)}. Write `{key}: "*"`.')
    columns = [table.require(name, f"`{key}`") for name in ([wanted] if isinstance(wanted, str) else wanted)]
    if not columns or len(set(columns)) < len(columns):
        raise InputError(f"`{key}` must list each of its columns once, but it is {shown(wanted)}. Correct the list.")
    if taken := [column for column in columns if column in reserved]:
        raise InputError(
            f"{table.name}: column {shown(taken[0])} is {reserved[taken[0]]}, so it cannot also be `{key}`. "
            "Name another column."
        )
    return Selected(columns)


def truth_columns(split: Table, dataset: Dataset) -> Selected:
    reserved = _bookkeeping(split, dataset)
    if dataset.label is not None:
        return select(split, dataset.label, "dataset.label", reserved)
    if (column := split.find("label")) is None:
        if len(split.columns) != 1 or split.columns[0] in reserved:
            hint = suggestion("label", split.columns, "columns")
            raise InputError(f"{split.name} has no column 'label'. Name the truth with `dataset.label`. {hint}")
        column = split.columns[0]
    return Selected([column])


def only(selected: Selected, key: str) -> str:
    if len(selected.columns) != 1:
        found = listed([*map(shown, selected.columns)])
        raise InputError(f"`{key}` names {len(selected.columns)} columns ({found}), but this task takes one. Name it.")
    return selected.columns[0]


def read_weights(split: Table, dataset: Dataset) -> Floats | None:
    if dataset.weight is None:
        return None
    column = split.require(dataset.weight, "`dataset.weight`")
    weights = split.numbers(column).astype(np.float64, copy=False)
    if len(negative := np.flatnonzero(weights < 0)):
        raise split.error(negative, column, "but a weight cannot be negative. Use 0 to leave a row out.")
    if not weights.any():
        refuse_lack(f"{split.name}: every weight in column {shown(column)} is 0.", "Name another column.")
    return weights


def number_digests(values: Floats) -> Hashes:
    """Rounded to float32, so that a number hashes alike from text and from a file of either width."""
    with np.errstate(over="ignore"):
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


@dataclass(frozen=True)
class Outputs:
    """One model's table, in the split's order. `key` is `probabilities`, `logits`, `scores` or None."""

    role: str
    spec: Predictions
    table: Table
    in_split: bool
    reserved: dict[str, str]

    @property
    def key(self) -> str | None:
        return self.spec.output_key

    @cached_property
    def decisions(self) -> Selected | None:
        """The `label` columns; None when the decision is to be made from the numbers."""
        if self.spec.label is not None:
            return select(self.table, self.spec.label, f"{self.role}.label", self.reserved)
        if self.key:
            return None
        if (column := self.table.find("prediction")) and column not in self.reserved:
            return Selected([column])
        others = [column for column in self.table.columns if column not in self.reserved]
        if not self.in_split and len(others) == 1:
            return Selected(others)
        raise InputError(
            f"{self.table.name} has no column 'prediction'. Under `{self.role}`, give the `path` of the model's "
            f"outputs, or name their columns with `label`, `probabilities`, `logits` or `scores`. "
            f"{suggestion('prediction', others, 'other columns')}"
        )

    @cached_property
    def numeric(self) -> Selected | None:
        if self.key is None:
            return None
        return select(self.table, getattr(self.spec, self.key), f"{self.role}.{self.key}", self.reserved)

    def matrix(self, columns: list[str]) -> Floats:
        """The numeric columns in the order given, checked for their range."""
        values = self.table.matrix(columns)
        if self.key == "probabilities" and (
            values.min() < -_PROBABILITY_SLACK or values.max() > 1 + _PROBABILITY_SLACK
        ):
            outside = (values < -_PROBABILITY_SLACK) | (values > 1 + _PROBABILITY_SLACK)
            rows = np.flatnonzero(outside.any(1))
            column = columns[min(int(outside[rows[0]].argmax()), len(columns) - 1)]
            advice = "Declare raw outputs as `logits`, and other numbers as `scores`."
            raise self.table.error(rows, column, f"but probabilities lie between 0 and 1. {advice}")
        return values

    def take(self, rows: Ints) -> "Outputs":
        return Outputs(self.role, self.spec, self.table.take(rows), self.in_split, self.reserved)


def matched_outputs(inputs: Inputs, truth: Selected | None) -> list[Outputs]:
    """Each model's outputs, with one row for each of the split's."""
    split = inputs.split
    if inputs.dataset.id:
        split.require(inputs.dataset.id, "`dataset.id`")
    check_ids(split)
    outputs = []
    for model in inputs.models:
        table = split
        if not model.in_split:
            if model.spec.match == "id" and not split.id_column:
                raise InputError(f"`match: id` needs ids, but {split.name} has none. Name them with `dataset.id`.")
            match = matched(split, model.table, by_position=model.spec.match == "position")
            table = match.table
            if not split.id_column and model.spec.match is None and model.spec.path and not table.is_array:
                refuse_other_order(split, table, _shared_columns(split, table, truth, model.spec))
            if match.unused:
                unused = counted(match.unused, "prediction")
                inputs.notes.append(f"{table.name} has {unused} for ids outside the split, which were ignored.")
        reserved = _bookkeeping(table, inputs.dataset)
        if truth and (model.in_split or len(table.columns) - len(reserved) > len(truth.columns)):
            named = [model.spec.label] if isinstance(model.spec.label, str) else model.spec.label or []
            copies = filter(None, map(table.find, truth.columns))
            # In a file of their own, predictions may well be headed like the truth.
            if model.in_split or (truth.names is None and not set(map(table.find, named)) & set(truth.columns)):
                reserved |= dict.fromkeys(copies, "the truth")
        outputs.append(Outputs(model.role, model.spec, table, model.in_split, reserved))
    return outputs


def _shared_columns(split: Table, table: Table, truth: Selected | None, spec: Predictions) -> list[str]:
    """The columns of both tables that could name rows, those called like an id first."""
    outputs = [spec.label or "prediction", getattr(spec, spec.output_key or "label") or []]
    names = [name for entry in outputs for name in ([entry] if isinstance(entry, str) else entry)]
    taken = {folded(column) for name in names for column in (table.matching(name) if "*" in name else [name])}
    taken.update(map(folded, truth.columns if truth else ()))
    both = _spelt_once(split) & _spelt_once(table) - taken if len(table.columns) > 1 else set()
    return sorted((c for c in table.columns if folded(c) in both), key=lambda c: not folded(c).endswith("id"))


def _spelt_once(table: Table) -> set[str]:
    return {name for name, count in Counter(map(folded, table.columns)).items() if count == 1}


def _bookkeeping(table: Table, dataset: Dataset) -> dict[str, str]:
    roles = {"the weight": dataset.weight, "the group": dataset.group, "the query": dataset.query}
    roles["the call's time"] = CALL_SECONDS
    found = {column: role for role, name in roles.items() if name and (column := table.find(name))}
    return found | ({table.id_column: "the id"} if table.id_column else {})
