"""Which of the split's columns are searched, and whose values may be told in public."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.sources.base_table import HIDDEN
from pytest_modeleval.sources.features import Feature, Term, record_fields
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.tasks.columns import select
from pytest_modeleval.tasks.inputs import Inputs

MOST_COLUMNS = 1000
# A split that holds a model's outputs often holds more of them than the spec names.
_OUTPUT_NAME = re.compile(
    r"(.*[\W_])?(pred(s|icted|ictions?)?|prob(s|as?|ability|abilities)?|logits?|y_?hat|confidence)([\W_].*)?|scores?|results?",
    re.IGNORECASE,
)


def searched_columns(plan: Plan, inputs: Inputs) -> list[str]:
    """Raises `InputError` if `explain.columns` names one that is not there, or is never searched."""
    split = inputs.split
    dataset = inputs.dataset
    outputs = [name for name in inputs.output_columns if name != "*"]
    barred = {
        *split.id_parts,
        split.id_column or "",
        *split.index_levels,
        *split.named([*outputs, dataset.query or ""]),
    }
    if plan.searched_columns is None:
        truth = names_in(dataset.label) or ["label"]
        barred |= set(split.named([*truth, dataset.weight or "", dataset.group or ""]))
        # Of an image's fields, only those that name it are among the listed columns.
        columns = [column for column in split.cells if not column.startswith(HIDDEN)]
        columns = [column for column in columns if column not in barred and not _OUTPUT_NAME.fullmatch(column)]
        # The record that holds a model's answer holds the rest of its reply too.
        replies = _records_of(split.named(outputs)) - _records_of(split.named(truth))
        paths = [path for column in columns if column not in replies for path in record_fields(split, column)]
        fields = [path for path in paths if path not in barred and not _OUTPUT_NAME.fullmatch(path)]
        return list(dict.fromkeys(columns + fields))
    reserved = dict.fromkeys(barred, "an id or a model's output")
    named = (select(split, name, "explain.columns", reserved).columns for name in plan.searched_columns)
    return list(dict.fromkeys(chain.from_iterable(named)))


def _records_of(paths: Sequence[str]) -> set[str]:
    return {re.split(r"[.\[]", path)[0] for path in paths}


@dataclass(frozen=True)
class Searchable:
    """The split as the search sees it. Nothing is read until a gate needs it."""

    plan: Plan
    whole: Measurements

    @cached_property
    def columns(self) -> list[str]:
        return searched_columns(self.plan, self.whole.inputs)

    @cached_property
    def measurements(self) -> Measurements:
        return self.whole.aside([feature.column for feature in self._readable])

    @cached_property
    def _readable(self) -> list[Feature]:
        split = self.whole.inputs.split
        return list(filter(None, (Feature.of(split, column) for column in self.columns[:MOST_COLUMNS])))

    @cached_property
    def features(self) -> list[Feature]:
        """Those with one value per example. A query's documents may differ in a column."""
        varying = self.measurements.get(Query(_varying, (tuple(self._readable),)))
        return [feature for feature in self._readable if feature.column not in varying]

    def withheld(self, terms: Sequence[Term]) -> tuple[str, ...]:
        """The columns among these that the spec does not name."""
        named = self.whole.inputs.split.named([*self.plan.slice_columns, *(self.plan.searched_columns or ())])
        return tuple(term.feature.column for term in terms if term.feature.column not in named)


def _varying(batch: Batch, features: Sequence[Feature]) -> frozenset[str]:
    varying = set()
    for feature in features:
        try:
            batch.table.require(feature.column, "slicing")
        except InputError:
            varying.add(feature.column)
    return frozenset(varying)
