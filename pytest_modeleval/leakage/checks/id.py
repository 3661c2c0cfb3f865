"""Ids that a training split also has."""

from dataclasses import replace

from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.shared_names import id_columns, shared_names
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import LeakageCheck


def find(splits: Splits, _: LeakageCheck) -> LeakedPairs:
    def search(name: str, training: Table) -> Matches:
        own_column, column = id_columns(splits, name)
        return shared_names(splits.evaluated, training, [own_column], [column])

    pairs = splits.search(search, "share their id with a training example", splits.own_features)
    return replace(pairs, remark=splits.task.shared_id_remark if splits.task else "")


CHECK = Finder(find)
