"""Ids that a training split also has."""

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.shared_names import are_row_numbers, id_column_of, shared_names
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> LeakedPairs:
    own = splits.evaluated
    own_column = id_column_of(own)
    # A topic's number is its name, and all that a TREC file holds of the query.
    numbered = not splits.format.ids_are_names and are_row_numbers(own)

    def search(name: str, training: Table) -> Matches:
        column = id_column_of(training)
        if numbered and are_row_numbers(training):
            raise NotApplicable(f"the ids of {splits.plan.evaluated} and {name} are just their row numbers.")
        return shared_names(own, own_column, training, column)

    return splits.search(search, "share their id with a training example", splits.features(own))


CHECK = Finder(find)
