"""Parquet, scanned in place: only the columns that are used get read."""

import glob
import unicodedata
from pathlib import Path

from pytest_modeleval.sources import sql_table
from pytest_modeleval.sources.formats import Reading, is_named
from pytest_modeleval.sources.sql_table import Field, SqlTable
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import quoted


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name, workspace = reading.name_of(file), reading.workspace
    relation = f"read_parquet({workspace.bind(glob.escape(str(file)))}, hive_partitioning = false)"
    with sql_table.reading(name):
        described = workspace.rows(f"DESCRIBE FROM {relation}")
    fields = {
        unicodedata.normalize("NFC", column.strip()): Field(quoted(column), stored)
        for column, stored, *_ in described
        if is_named(column)
    }
    return SqlTable(name, workspace, relation, fields, row="file_row_number")
