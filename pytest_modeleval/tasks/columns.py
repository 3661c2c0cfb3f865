"""Finding the truth, the weights and a model's outputs in tables that have a row per example."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError, listed, shown, suggestion
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.notes import Note
from pytest_modeleval.sources.labels import distinct_labels
from pytest_modeleval.sources.matching import check_ids, matched_by_id, refuse_other_length, refuse_other_order
from pytest_modeleval.sources.table import CALL_SECONDS, WHOLE_ARRAY, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.model import LOWEST_FIRST, OUTPUT_KEYS, Dataset, Predictions
from pytest_modeleval.spec.section import Columns, names_in
from pytest_modeleval.tasks.inputs import Inputs, Model

# Exported probabilities are often rounded, or computed in half precision.
_PROBABILITY_SLACK = 1e-3
# Words that turn a rank or a distance into a score.
_HIGHEST_FIRST = re.compile(
    r"scores?|sim(ilarity)?|neg(ative|ated)?|minus|inv(erse)?|reciprocal|signed|page|percentile"
)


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
        return Selected(list(found), distinct_labels(list(found.values())))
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
        columns = _own_columns(split)
        if len(columns) != 1 or columns[0] in reserved:
            hint = suggestion("label", split.columns, "columns")
            raise InputError(f"{split.name} has no column 'label'. Name the truth with `dataset.label`. {hint}")
        column = columns[0]
    return Selected([column])


@once
def truth_column(inputs: Inputs) -> str:
    return only(truth_columns(inputs.split, inputs.dataset), "dataset.label")


def _own_columns(table: Table) -> list[str]:
    """Those that may be taken for being the only one."""
    return [column for column in table.columns if column not in table.index_levels]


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
    return weights


def training_weights(inputs: Inputs) -> Floats:
    """A training split need not have the weights that the evaluated one has."""
    has_weights = inputs.dataset.weight and inputs.split.find(inputs.dataset.weight)
    weights = read_weights(inputs.split, inputs.dataset) if has_weights else None
    return np.ones(len(inputs.split)) if weights is None else weights


@dataclass(frozen=True, eq=False)
class Outputs:
    """One model's columns. `key` names its numbers, if it has any, and `kind` says what `matrix` makes of them.

    `source` is the model's table as it is. `table` has the split's rows in the split's order, and is matched only when
    its cells are needed.
    """

    model: Model
    split: Table
    reserved: dict[str, str]

    @property
    def role(self) -> str:
        return self.model.role

    @property
    def spec(self) -> Predictions:
        return self.model.spec

    @property
    def source(self) -> Table:
        return self.model.table

    @cached_property
    def table(self) -> Table:
        check_ids(self.split)
        if matches_by_id(self.split, self.model):
            return matched_by_id(self.split, self.source)
        return self.source

    @property
    def unused(self) -> Note:
        text = "{model} has {count} for ids outside the split, which were ignored."
        return Note(text, len(self.source) - len(self.table), "prediction", values={"model": self.source.name})

    @cached_property
    def key(self) -> str | None:
        return self.spec.output_key

    @property
    def kind(self) -> str | None:
        return OUTPUT_KEYS.get(self.key or "")

    @cached_property
    def decisions(self) -> Selected | None:
        """The `label` columns; None when the decision is to be made from the numbers."""
        if self.spec.label is not None:
            return select(self.source, self.spec.label, f"{self.role}.label", self.reserved)
        if self.key and not self.spec.label_probability:
            return None
        if (column := self.source.find("prediction")) and column not in self.reserved:
            return Selected([column])
        taken = {*self.reserved, *(self.numeric.columns if self.numeric else ())}
        others = [column for column in _own_columns(self.source) if column not in taken]
        if not self.model.in_split and len(others) == 1:
            return Selected(others)
        raise InputError(
            f"{self.source.name} has no column 'prediction'. Under `{self.role}`, give the `path` of the model's "
            f"outputs, or name their columns with `label`, `probabilities`, `logits` or `scores`. "
            f"{suggestion('prediction', others, 'other columns')}"
        )

    @cached_property
    def numeric(self) -> Selected | None:
        if self.key is None:
            return None
        return select(self.source, getattr(self.spec, self.key), f"{self.role}.{self.key}", self.reserved)

    @property
    def decision_column(self) -> str | None:
        return only(self.decisions, f"{self.role}.label") if self.decisions else None

    def matrix(self, columns: list[str], width: int | None = None, table: Table | None = None) -> Floats:
        """The numeric columns in the order given, of the matched table or of its lists' entries, checked for their
        range.
        """
        table = self.table if table is None else table
        values = table.matrix(columns, width)
        low = -_PROBABILITY_SLACK
        high = 1 + _PROBABILITY_SLACK
        if self.kind == "probabilities" and (values.min() < low or values.max() > high):
            outside = (values < low) | (values > high)
            column = int(outside.any(0).argmax()) if len(columns) > 1 else slice(None)
            rows = np.flatnonzero(outside[:, column].reshape(len(values), -1).any(1))
            advice = "Declare raw outputs as `logits`, and other numbers as `scores`."
            name = columns[column if isinstance(column, int) else 0]
            raise table.error(rows, name, f"but probabilities lie between 0 and 1. {advice}")
        return -values if self.key in LOWEST_FIRST else values

    def refuse_lowest_first(self) -> None:
        """For a task that takes the highest score for the best."""
        if self.key not in (None, "scores") or not (selected := self.numeric or self.decisions):
            return
        # A pattern's `*` stands for a class, whose name says nothing of the numbers.
        names = names_in(self.spec.scores) if selected.names else selected.columns
        if len(keys := set(map(key_by_name, names))) == 1 and (key := keys.pop()) != "scores":
            raise InputError(
                f"{self.source.name}: {shown(names[0])} looks like {key}, of which the lowest comes first, but it is "
                f"read as scores. Name it with `{self.role}.{key}`; if the highest does come first, add `_score` to "
                "its name."
            )


def key_by_name(column: str) -> str:
    """`ranks`, `distances` or `scores`: what numbers under such a header most likely are."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower())
    if any(map(_HIGHEST_FIRST.fullmatch, words)):
        return "scores"
    if words in (["pos"], ["position"]) or {"rank", "ranks", "ranking"}.intersection(words):
        return "ranks"
    return "distances" if {"dist", "dists", "distance", "distances"}.intersection(words) else "scores"


def matches_by_id(split: Table, model: Model) -> bool:
    by_position = model.in_split or model.spec.match == "position" or model.table.is_array
    return split.id_column is not None and not by_position


def check_matching(inputs: Inputs, truth: Selected | None) -> None:
    """What can be told of the whole sources before their rows are matched."""
    split = inputs.split
    require_id(split, inputs.dataset)
    for model in inputs.models:
        check_match(split, model)
        check_order(inputs, model, truth.columns if truth else ())


def check_order(inputs: Inputs, model: Model, aside: Sequence[str]) -> None:
    """Rows that match by position, though the spec does not say so, must agree in the columns that are not `aside`."""
    split = inputs.split
    table = model.table
    is_settled = split.id_column or model.in_split or model.spec.match or model.spec.call is not None
    # The columns of a file of tokens have no names, and the task compares the tokens.
    is_unnamed = table.is_array or inputs.format.rows_are_sentences or model.format.rows_are_sentences
    if is_settled or is_unnamed:
        return
    apart = table.named([*inputs.output_columns, *aside, *model.spec.where])
    shared = _unambiguous_names(split) & _unambiguous_names(table) if len(table.columns) > 1 else set()
    refuse_other_order(split, table, [name for name in table.columns if folded(name) in shared and name not in apart])


def require_id(split: Table, dataset: Dataset) -> None:
    for name in dataset.id or ():
        split.require(name, "`dataset.id`")


def check_match(split: Table, model: Model) -> None:
    table = model.table
    if model.spec.match == "id" and not split.id_column:
        raise InputError(f"`match: id` needs ids, but {split.name} has none. Name them with `dataset.id`.")
    if not matches_by_id(split, model):
        refuse_other_length(split, table)
    elif table.id_column is None:
        raise InputError(
            f"{table.name} has no id column {shown(split.id_column)}, though {split.name} has ids. Its "
            f"columns are {listed([*map(shown, table.columns)])}. Name its id column with `id`, or add "
            "`match: position` if its rows are in the split's order."
        )


@once
def model_outputs(inputs: Inputs, has_truth: bool = True) -> list[Outputs]:
    truth = truth_columns(inputs.split, inputs.dataset) if has_truth else None
    return [Outputs(model, inputs.split, _reserved(model, inputs.dataset, truth)) for model in inputs.models]


def _reserved(model: Model, dataset: Dataset, truth: Selected | None) -> dict[str, str]:
    table = model.table
    reserved = _bookkeeping(table, dataset)
    if truth is None:
        return reserved
    # In a file of their own, predictions may well be headed like the truth.
    has_others = len(table.columns) - len(reserved) > len(truth.columns)
    is_named = set(map(table.find, names_in(model.spec.label))) & set(truth.columns)
    if model.in_split or (has_others and truth.names is None and not is_named):
        reserved |= dict.fromkeys(filter(None, map(table.find, truth.columns)), "the truth")
    return reserved


def _unambiguous_names(table: Table) -> set[str]:
    return {name for name, count in Counter(map(folded, table.columns)).items() if count == 1}


def _bookkeeping(table: Table, dataset: Dataset) -> dict[str, str]:
    roles = {"the weight": dataset.weight, "the group": dataset.group, "the query": dataset.query}
    roles["the call's time"] = CALL_SECONDS
    found = {column: role for role, name in roles.items() if name and (column := table.find(name))}
    return found | dict.fromkeys(table.id_parts, "the id")
