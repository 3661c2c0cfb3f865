"""Paths whose files hold the same bytes."""

import hashlib
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.leakage.files import Files
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches, equal_keys
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import ColumnCheck


def find(splits: Splits, check: ColumnCheck) -> LeakedPairs:
    own = Files(splits, splits.plan.evaluated, splits.evaluated, str(check.column), "files")
    own_sizes = _sizes(own)
    workspace = splits.evaluated.workspace

    def keys(files: Files, sizes: Ints, other_sizes: Ints) -> str:
        """Only a file with the size of one on the other side is worth reading."""
        rows = np.flatnonzero(np.isin(sizes, other_sizes))
        digests = workspace.register({"row": rows, "digest": files.read(_digest, rows, object)})
        return f"SELECT row, digest::VARCHAR AS key FROM {digests}"

    def search(name: str, training: Table) -> Matches:
        files = Files(splits, name, training, str(check.column), "files")
        sizes = _sizes(files)
        return equal_keys(workspace, keys(own, own_sizes, sizes), keys(files, sizes, own_sizes))

    return splits.search(search, f"name a file in {own.column} with the same bytes as a training file", [own.column])


def _sizes(files: Files) -> Ints:
    return files.read(lambda path: path.stat().st_size, np.arange(len(files.table)), np.int64)


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


CHECK = Finder(find)
