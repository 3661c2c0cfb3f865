"""Parquet, scanned in place: only the columns that are used get read."""

import glob
import re
import unicodedata
from pathlib import Path

from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.header import Header, named_columns
from pytest_modeleval.sources.formats.vectors import dense_vector, is_vector_type
from pytest_modeleval.sources.nested import at_path, steps_in
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import INDEX, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, blaming_file, literal

_PANDAS_INDEX = "__index_level_0__"
_NUMBERED = re.compile(r"(.+)_\d+")


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    path = literal(glob.escape(str(file)))
    scan = f"read_parquet({path}, hive_partitioning = false)"
    with blaming_file(name):
        described = workspace.rows(f"DESCRIBE FROM {scan}")
        names = _as_written([column for column, *_ in described], path, workspace)
    header = Header(0, [unicodedata.normalize("NFC", column.strip()) for column in names], 0)
    # Columns go by position, so that none can hide `file_row_number` or a name in a query.
    sql = f"{scan} AS shard({', '.join(f'p{index}' for index in range(len(names)))})"
    every = [Field(f"p{index}", stored) for index, (_, stored, *_) in enumerate(described)]
    every = [dense_vector(field.sql) if is_vector_type(field.type) else field for field in every]
    fields = {column: every[index] for column, index in named_columns(header, name).items()}
    if _PANDAS_INDEX in names:
        fields[INDEX] = every[names.index(_PANDAS_INDEX)]
    relation = Relation(name, workspace, sql, "file_row_number")
    # A copy of a remote file is on this machine only.
    if not workspace.holds(file):
        relation.shards = [(len(relation), sql)]
    return from_sql(relation, fields)


def _as_written(columns: list[str], path: str, workspace: Workspace) -> list[str]:
    """DuckDB renames the second of `Label` and `label` to `label_1`, which would hide that the name is ambiguous."""
    taken = set(map(folded, columns))
    stems = {
        column: found[1] for column in columns if (found := _NUMBERED.fullmatch(column)) and folded(found[1]) in taken
    }
    if not stems:
        return columns
    written = {name for (name,) in workspace.rows(f"SELECT name FROM parquet_schema({path})")}
    return [column if column in written else stems.get(column, column) for column in columns]


def class_names(file: Path, column: str, workspace: Workspace) -> list[str] | None:
    """The names that Hugging Face keeps in the file for a column of class indexes, or of lists of them."""
    query = f"SELECT value FROM parquet_kv_metadata({literal(glob.escape(str(file)))}) WHERE key = 'huggingface'"
    for (metadata,) in workspace.rows(query):
        feature = at_path(metadata.decode(errors="replace"), ["info", "features", column])
        for path in (".names", ".feature.names", "[0].names"):
            if isinstance(names := at_path(feature, steps_in(path) or ()), list) and names:
                return list(map(str, names))
    return None
