"""Hashes of cells that are the same in every release and file format. Snapshots store sums of them."""

import datetime
import hashlib
import re
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import cast

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import plain_label, text_of

# The first 8 bytes of the MD5, in reverse.
_DIGEST = "(md5_number({0}) & 18446744073709551615::UHUGEINT)::UBIGINT"
# A cast that fails is slow, so text that cannot start a short number is not tried.
_PLAIN_NUMBER = """CASE WHEN {0} >= ':' OR strlen({0}) > 18 THEN -1
    WHEN try_cast({0} AS UBIGINT)::VARCHAR = {0} THEN {0}::BIGINT ELSE -1 END"""
_IS_PLAIN_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}").fullmatch
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00(:00(\.0+)?)?$")
_PRINTED = (datetime.datetime, np.datetime64, Decimal)


def digest(text: str) -> int:
    return int.from_bytes(hashlib.md5(text.encode(errors="replace"), usedforsecurity=False).digest()[:8])


def digests_of(texts: Iterable[str]) -> Hashes:
    return np.fromiter(map(digest, texts), np.uint64)


def _plain_texts(table: Table, column: str) -> list[str] | None:
    is_in_sql = isinstance(table.cells[column], SqlColumn)
    texts = cast(SqlColumn, table.column(column)).plain_texts() if is_in_sql else None
    return None if texts is None else texts.tolist()


def cell_digests(table: Table, column: str) -> Hashes:
    if table.digests_as_written:
        return digests_of(written_texts(table, column))
    if (texts := _plain_texts(table, column)) is not None:
        return digests_of(texts)
    if table.kind(column) == "list" and isinstance(table.cells[column], ArrayColumn):
        return digests_of(table.texts(column))
    return table.changed(caseless_ids=False).computed(column, _DIGEST, "name").byteswap()


def id_digests(table: Table, column: str) -> Hashes:
    """Much quicker than `cell_digests` for whole numbers, which stand for themselves."""
    texts = written_texts(table, column) if table.digests_as_written else _plain_texts(table, column)
    if texts is not None:
        return np.array([int(text) if _IS_PLAIN_NUMBER(text) else digest(text) for text in texts], np.uint64)
    if table.kind(column) == "integer" and 0 <= (ids := table.stored_integers(column)).min() <= ids.max() < 10**18:
        return np.asarray(ids).astype(np.uint64)
    numbers = table.computed(column, _PLAIN_NUMBER)
    plain = numbers.astype(np.uint64)
    return np.where(numbers < 0, cell_digests(table, column), plain) if np.any(numbers < 0) else plain


def label_digests(table: Table, column: str, labels: Labels) -> Hashes:
    if not table.digests_as_written:
        return digests_of(labels.names)[labels.codes]
    return digests_of(plain_label(_MIDNIGHT.sub("", text.strip())) for text in written_texts(table, column))


def written_texts(table: Table, column: str) -> list[str]:
    """The cells as release 0.1.0 spelt them: times as each backend prints them, and in a file, tabs untrimmed."""
    cells = table.cells[column]
    if isinstance(cells, ArrayColumn):
        stored = table.stored(column)
        return [str(cell) if isinstance(cell, _PRINTED) and cell == cell else text_of(cell) for cell in stored]
    if not isinstance(cells, SqlColumn) or cells.kind != "text" or cells.type == "BLOB":
        return table.texts(column).tolist()
    with table.workspace.in_local_time():
        return table.computed(column, "coalesce(nfc_normalize(trim({0}::VARCHAR)), '')", "stored").tolist()


def number_digests(values: Floats) -> Hashes:
    """Rounded to float32, so that a number hashes alike from text and from a file of either width."""
    with np.errstate(over="ignore"):
        return (values.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)


def file_digest(file: Path) -> str:
    status = file.stat()
    return _file_digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(64)
def _file_digest(file: Path, *_version: int) -> str:
    """The specs of a matrix share their files."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
