"""Rows whose features are equal after folding, whatever their labels."""

import unicodedata

import numpy as np

from pytest_modeleval.errors import NotApplicable, listed
from pytest_modeleval.leakage.splits import Splits, Twins, equal_keys
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import DuplicatesCheck


def find(splits: Splits, check: DuplicatesCheck) -> Twins:
    columns = check.columns or _features(splits)
    if not columns:
        raise NotApplicable("the splits share no feature column.")
    return equal_keys(splits, lambda table: _row_keys(table, columns), f"equal a training row in {listed(columns, 30)}")


def _features(splits: Splits) -> list[str]:
    dataset, evaluated = splits.dataset, splits.evaluated
    labels = dataset.label if isinstance(dataset.label, list) else [dataset.label or "label"]
    others = [name for name in (evaluated.id_column, dataset.weight, *labels, *splits.prediction_columns) if name]
    excluded = {evaluated.find(name) for name in others}
    excluded.update(column for name in others if "*" in name and name != "*" for column in evaluated.matching(name))
    shared = [c for c in evaluated.columns if c not in excluded and all(t.find(c) for t in splits.training.values())]
    return [] if evaluated.is_array else shared


def _row_keys(table: Table, names: list[str]) -> str:
    workspace = table.workspace
    cells = table.sql([table.require(name, "`leakage.duplicates`") for name in names], as_text=True)
    every = [f"c{index}" for index in range(len(names))]
    accented = workspace.arrays(
        f"SELECT DISTINCT cell FROM (SELECT unnest([{', '.join(every)}]) AS cell FROM ({cells})) "
        "WHERE strlen(cell) <> length(cell)"
    )[0].tolist()
    folds = [" ".join(unicodedata.normalize("NFKC", cell).casefold().split()) for cell in accented]
    lookup = workspace.register({"cell": np.array(["", *accented], object), "fold": np.array(["", *folds], object)})
    parts = []
    for cell in every:
        plain = rf"trim(regexp_replace(lower({cell}), '\s+', ' ', 'g'))"
        text = f"coalesce((SELECT fold FROM {lookup} WHERE cell = {cell}), {plain})"
        parts.append(
            f"CASE WHEN abs(try_cast({cell} AS DOUBLE)) < 1e15 THEN hash({cell}::DOUBLE) ELSE hash({text}) END"
        )
    return f"SELECT row, hash({', '.join(parts)}) AS key FROM ({cells})"
