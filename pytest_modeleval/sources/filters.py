"""A `where`: the rows that have one of some values in a column, or none of them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools
from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.sources.labels import Labels, in_order
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.section import AllBut, Filter


class Condition(NamedTuple):
    column: str
    values: tuple[str, ...]
    is_negated: bool = False

    @classmethod
    def as_written(cls, column: str, given: Filter) -> "Condition":
        return cls(column, tuple(given.values), True) if isinstance(given, AllBut) else cls(column, tuple(given))

    @property
    def wanted(self) -> str:
        return "not " * self.is_negated + "|".join(self.values)

    def __str__(self) -> str:
        return f"{self.column}={self.wanted}"

    def holds(self, labels: Labels) -> Bools:
        return labels.among(self.values) != self.is_negated

    def refuse_absent(self, names: Collection[str], table_name: str) -> None:
        """A value that no row has is an error, since it is usually misspelt."""
        for absent in sorted(set(self.values) - set(names)):
            hint = suggestion(absent, in_order(names), "values")
            raise InputError(f"{table_name}: no row has {shown(absent)} in column {shown(self.column)}. {hint}")


def conditions_of(where: Mapping[str, Filter]) -> tuple[Condition, ...]:
    """The same for any order and spelling."""
    written = (Condition.as_written(column, given) for column, given in where.items())
    return tuple(sorted(own._replace(values=tuple(sorted(set(map(canonical, own.values))))) for own in written))


def described(conditions: Sequence[Condition]) -> str:
    return " and ".join(map(str, conditions)) + " together" * (len(conditions) > 1)


def rows_where(table: Table, where: Mapping[str, Filter]) -> Bools:
    kept = np.ones(len(table), bool)
    conditions = conditions_of(where)
    for condition in conditions:
        labels = table.labels(table.require(condition.column, "`where`"), allow_empty=True)
        condition.refuse_absent(labels.names, table.name)
        kept &= condition.holds(labels)
    if not kept.any():
        raise InputError(f"{table.name}: no row has {described(conditions)}. Loosen `where`.")
    return kept
