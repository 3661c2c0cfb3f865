"""Which class each of a row's numbers belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.labels import Labels, in_order, label_order
from pytest_modeleval.sources.table import Table, usual_length
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.section import Threshold
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.columns import Selected, model_outputs
from pytest_modeleval.tasks.inputs import Inputs, Survey


@dataclass(frozen=True)
class ClassColumns:
    """Each row has `width` numbers, one per class. `where` names the file and the key."""

    where: str
    selected: Selected
    width: int

    def fetch_order(self) -> list[str]:
        """A pattern's columns are fetched as their classes most likely will be ordered, which saves a copy."""
        if self.selected.names is None:
            return self.selected.columns
        pairs = zip(self.selected.names, self.selected.columns, strict=True)
        return [column for _, column in sorted(pairs, key=lambda pair: label_order(pair[0]))]

    def spellings(self) -> list[list[str]]:
        """The ways to read class names off the headers: a pattern's `*`, or listed headers with or without a prefix."""
        if self.selected.names is not None:
            return [in_order(self.selected.names)]
        headers = self.selected.columns
        if len(headers) < 2:
            return []
        shared = commonprefix(headers)  # noqa: RUF071 (these are not paths)
        cuts = dict.fromkeys((0, len(re.sub(r"[^\W_]+$", "", shared)), len(shared.rstrip("0123456789"))))
        return [[canonical(header[cut:]) for header in headers] for cut in cuts]

    def own_classes(self, labels: Sequence[str]) -> list[str]:
        """The classes that these columns define, where none are declared and the truth has these labels."""
        numbers = [str(index) for index in range(self.width)]
        if self.selected.names is not None:
            names = self.spellings()[0]
        else:
            whole_headers, *shortened = self.spellings() or [numbers]
            choices = map(Classes, (whole_headers, numbers, *shortened))
            names = next((known.names for known in choices if None not in map(known.find, labels)), numbers)
        if len(set(names)) < len(names):
            raise InputError(f"{self.where} has two columns that name the same class. Remove one.")
        seen = Classes.seen_in(labels)
        spelt = [name if (index := seen.find(name)) is None else seen.names[index] for name in names]
        return spelt if len(set(spelt)) == len(spelt) else names

    def settles_order(self) -> bool:
        """Whether "class order" has one meaning. A pattern's columns may be out of order in their file."""
        names = self.selected.names
        return names is None or names == in_order(names)

    def class_order(self, classes: Classes, order_is_settled: bool) -> list[int]:
        """The class of each number, as they are fetched."""
        advice = ""
        if self.selected.names is not None:
            order = [classes.require(name, f"{self.where} matches a column that") for name in self.spellings()[0]]
            if len(set(order)) < len(order):
                raise InputError(f"{self.where} matches two columns for one class. Narrow the pattern.")
            if missing := sorted(set(range(len(classes))) - set(order)):
                advice = f" None is for {listed([shown(classes.names[index]) for index in missing])}."
        if self.width != len(classes):
            raise InputError(
                f"{self.where} gives {counted(self.width, 'number')} per row for {counted(len(classes), 'class')} "
                f"({listed(classes.names)}). Give one per class.{advice}"
            )
        if self.selected.names is None:
            order = self._named_order(classes) or self._bare_order(classes, order_is_settled)
        return order

    def _named_order(self, classes: Classes) -> list[int] | None:
        """Listed columns go by their headers when those name every class. Beside declared classes, `p0` is an index."""
        for names in self.spellings():
            order = [index for name in names if (index := classes.find(name)) is not None]
            if len(set(order)) == len(classes) and not (classes.indexes and all(map(str.isdigit, names))):
                return order
        return None

    def _bare_order(self, classes: Classes, order_is_settled: bool) -> list[int]:
        numbers = [str(index) for index in range(self.width)]
        if not classes.indexes and set(classes.names) == set(numbers):
            return [classes.require(number, self.where) for number in numbers]
        if not order_is_settled:
            raise unsettled_order(self.where, classes)
        return list(range(self.width))


def in_class_order(values: Array, order: Sequence[int]) -> Array:
    return values if list(order) == sorted(order) else values.T[np.argsort(order)].T


def output_columns(survey: Survey) -> list[ClassColumns | None]:
    """Each model's numbers, if it has any."""
    found: list[ClassColumns | None] = []
    for index, model in enumerate(model_outputs(survey.inputs)):
        if (selected := model.numeric) is None:
            found.append(None)
            continue
        model.refuse_lowest_first()
        width = len(selected.columns)
        if width == 1 and model.source.is_list(selected.columns[0]):
            width = usual_length(survey.gather(_list_lengths, index, selected.columns[0]))
        found.append(ClassColumns(f"{model.source.name}: `{model.role}.{model.key}`", selected, width))
    return found


def _list_lengths(inputs: Inputs, model: int, column: str) -> Counter[int]:
    return model_outputs(inputs)[model].table.list_lengths(column)


def given_thresholds(inputs: Inputs) -> list[tuple[str, Threshold | None]]:
    """Each model's key for its threshold, and its value: its own, or else that of the options."""
    models = model_outputs(inputs)
    found = []
    for model in models:
        key = f"`{model.role}.threshold`"
        given = model.spec.threshold
        if given is not None and model.decisions:
            raise InputError(f"{key} has no effect, since the model gives a `label`. Remove one of them.")
        if given is None and not model.decisions:
            key = "`options.threshold`"
            given = inputs.options.threshold
        values = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [given or 0]
        if model.kind != "scores" and (outside := [value for value in values if not 0 <= value <= 1]):
            raise InputError(f"{key} is {outside[0]:g}, but with `{model.key}` it is a probability. Use 0 to 1.")
        found.append((key, given))
    is_used = any(model.spec.threshold is None and not model.decisions for model in models)
    if inputs.options.threshold is not None and not is_used:
        raise InputError(
            "`options.threshold` has no effect, since the predictions give a `label`, or a `threshold` of their own. "
            "Remove one of them."
        )
    return found


def with_headers(spec: dict[str, Any]) -> dict[str, Any]:
    """A spec from `Task.in_memory`, with data frames kept as columns, since their headers may name the classes."""
    (split,) = spec["dataset"]["splits"].values()
    predictions = spec["predictions"]
    table = {name: cells.toarray() if hasattr(cells, "toarray") else cells for name, cells in split["data"].items()}
    if any(_frame_columns(table[key]) for key in predictions):
        own: dict[str, Any] = {}
        for key in predictions:
            cells = table.pop(key)
            columns = _frame_columns(cells) or {key: cells}
            prefix = f"{key} " if len(predictions) > 1 else ""
            own |= {prefix + name: column for name, column in columns.items()}
            predictions[key] = [prefix + name for name in columns]
        predictions |= {"data": own, "match": "position"}
    if (columns := _frame_columns(table["truth"])) and not columns.keys() & table:
        del table["truth"]
        table = table | columns
        spec["dataset"]["label"] = list(columns)
    split["data"] = table
    return spec


def _frame_columns(cells: Any) -> dict[str, Any]:
    names = list(getattr(cells, "column_names", getattr(cells, "columns", ())))
    return {str(name): cells[name] for name in names} if len(set(map(str, names))) == len(names) > 1 else {}


def unsettled_order(where: str, classes: Classes) -> InputError:
    return InputError(
        f"{where} does not name its classes, and nothing says in which order {listed([*map(shown, classes.names)], 4)} "
        "come there. List them in that order in `dataset.classes`."
    )


def as_indexes(labels: Labels, declared: Classes | None, table: Table, column: str) -> Labels:
    """Labels that are indexes into the declared classes, even where those have numbers for names, as class names."""
    if declared is None:
        return labels
    if strays := [name for name in labels.names if name and name not in declared.indexes]:
        problem = "which is not an index in `dataset.classes`. Correct it, or add it to the label map."
        raise table.error(labels.rows_with(*strays), column, problem)
    names = [name and declared.names[declared.indexes[name]] for name in labels.names]
    return Labels.of(labels.codes, names, declared.written)
