"""Groups that a training split also has."""

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.shared_names import require_names, shared_names
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import LeakageCheck

_WAY_OUT = "To run without this check, set `leakage: {group: false}`."


def find(splits: Splits, _: LeakageCheck) -> LeakedPairs:
    if (group := splits.dataset.group) is None:
        raise NotApplicable("the spec names no groups. Name their column with `dataset.group`.")
    own = splits.by_part.evaluated
    own_columns = require_names(own, [group], "dataset.group", _WAY_OUT)

    def search(name: str, _: Table) -> Matches:
        training = splits.by_part.training[name]
        columns = require_names(training, [group], "dataset.group", _WAY_OUT)
        return splits.of_examples(name, shared_names(own, training, own_columns, columns))

    return splits.search(search, f"share their {own_columns[0]} with a training example", own_columns)


CHECK = Finder(find, "Split the data by group", copies=False)
