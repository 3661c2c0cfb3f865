"""A module per file format, each with `read(reading: Reading) -> Table`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.paths import display_name
from pytest_modeleval.sources.shards import Shards
from pytest_modeleval.sources.sql_table import SqlTable
from pytest_modeleval.sources.table import Table, folded
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.model import Dataset, Predictions, Source

READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "parquet": "parquet",
    "jsonl": "json_records",
    "json": "json_records",
    "xlsx": "xlsx",
    "npy": "numpy_files",
    "npz": "numpy_files",
    "trec": "trec",
    "conll": "conll",
    "kaldi": "kaldi",
    "trn": "trn",
    "coco": "coco",
    "voc": "voc",
    "yolo": "yolo",
    "image-list": "image_list",
}
EXTENSIONS = {f".{name}": name for name in ("csv", "tsv", "parquet", "jsonl", "json", "xlsx", "npy", "npz")} | {
    ".ndjson": "jsonl",
    ".pq": "parquet",
    ".xlsm": "xlsx",
}
# What pandas calls an index that it saved as a column.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


@dataclass(frozen=True)
class Reading:
    """A source to read. `headers` are the column names and patterns that the spec uses."""

    name: str
    files: list[Path]
    folder: Path
    format: str
    source: Source
    dataset: Dataset
    workspace: Workspace
    headers: Sequence[str]

    @property
    def is_predictions(self) -> bool:
        return isinstance(self.source, Predictions)

    def name_of(self, file: Path) -> str:
        return display_name(file, self.folder)

    def as_shards(self, read_file: Callable[["Reading", Path], Table]) -> Table:
        """One table from every file."""
        if not self.files:
            raise InputError(f"{self.name} is an empty folder. Check that the step that fills it has run.")
        parts = [self._with_partitions(read_file(self, file), file) for file in self.files]
        return parts[0] if len(parts) == 1 else Shards(self.name, parts)

    def _with_partitions(self, table: Table, file: Path) -> Table:
        """A folder named `country=DE` gives that column, if the spec uses it and the file lacks it."""
        if "=" in (path := self.name_of(file)) and isinstance(table, SqlTable) and not table.is_array:
            filters = [column for source in (self.source, *self.dataset.splits.values()) for column in source.where]
            used = set(map(folded, (*self.headers, *filters)))
            for column, is_partition, value in (unquote(part).partition("=") for part in path.split("/")[-2::-1]):
                if is_partition and folded(column) in used and table.find(column) is None:
                    table.add_constant(column, "" if value == "__HIVE_DEFAULT_PARTITION__" else value)
        return table


def is_named(header: str) -> bool:
    return not _UNNAMED.fullmatch(header.strip())
