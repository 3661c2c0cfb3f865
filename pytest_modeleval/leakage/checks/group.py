"""Groups that a training split also has."""

from pytest_modeleval.core.errors import NotApplicable, shown
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.shared_names import shared_names
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> LeakedPairs:
    if (group := splits.dataset.group) is None:
        raise NotApplicable("the spec names no groups. Name their column with `dataset.group`.")
    own_column = splits.evaluated.require(group, "`dataset.group`")

    def search(_: str, training: Table) -> Matches:
        if (column := training.find(group)) is None:
            raise NotApplicable(f"{training.name} has no column {shown(group)}. Add it there.")
        return shared_names(splits.evaluated, own_column, training, column)

    return splits.search(search, f"share their {own_column} with a training example", [own_column])


CHECK = Finder(find, "Split the data by group", copies=False)
