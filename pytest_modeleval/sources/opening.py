"""From a source in a spec to its table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, listed
from pytest_modeleval.core.results import InputFile
from pytest_modeleval.sources import remote
from pytest_modeleval.sources.building import table_of
from pytest_modeleval.sources.digests import file_digest
from pytest_modeleval.sources.filters import rows_where
from pytest_modeleval.sources.formats import FORMATS, IN_MEMORY, Format, Reading, format_by_extension, value_name
from pytest_modeleval.sources.formats.first_row import refuse_lost_rows
from pytest_modeleval.sources.formats.json_documents import records_of
from pytest_modeleval.sources.formats.parquet import class_names
from pytest_modeleval.sources.formats.unread import refuse_unread
from pytest_modeleval.sources.joining import joined, with_only_column_named
from pytest_modeleval.sources.paths import (
    display_name,
    entries_of,
    files_of,
    matches_of,
    public_name,
    refuse_pointer,
    resolved,
    url_in,
)
from pytest_modeleval.sources.shards import is_parquet, refuse_versioned
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import text_chunks
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, refuse_full_folder
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.spec.source import Joined, Source

_TEXT_FILE = re.compile(r"\.txt(\.gz)?$", re.IGNORECASE)
_JSON_START = re.compile(r"""\s*(\{\s*"|\[\s*[-\d"{\[])""")


class Sources:
    """Opens the sources of one spec, each file once. `headers` are the column names and patterns that the spec uses."""

    def __init__(
        self,
        dataset: Dataset,
        folder: Path,
        workspace: Workspace,
        headers: Sequence[str] = (),
        has_queries: bool = False,
    ) -> None:
        self.dataset = dataset
        self.folder = folder
        self.workspace = workspace
        self._headers = headers
        self._has_queries = has_queries
        self.inputs: dict[str, InputFile] = {}
        self._files: dict[object, Table] = {}
        self._own: dict[Table, Table] = {}
        self._splits: dict[str, Table] = {}
        self._listings: dict[str, dict[str, int]] = {}
        self._local_copies: dict[str, list[Path]] = {}

    def split(self, name: str) -> Table:
        """A split, with its id column set."""
        if name not in self._splits:
            table = with_found_id(self.open(self.dataset.splits[name], name), self.dataset.id_columns)
            if not len(table):
                raise InputError(f"{table.name} has no rows, so there is nothing to check. Export it again.")
            self._splits[name] = table
        return self._splits[name]

    def format_of(self, source: Source, default: Format | None = None) -> Format:
        """The format that the spec or the extension names, or else the default."""
        if source.path is None:
            return IN_MEMORY
        if source.format:
            return FORMATS[source.format]
        files = [public_name(file) if "://" in file else file for file in self._listing(source)]
        name = self.name_of(source)
        refuse_unread(name, files)
        named = set(map(format_by_extension, files))
        found = sorted(entry.name for entry in named if entry)
        is_text_file = all(_TEXT_FILE.search(file) for file in [*files, name])
        if is_text_file and not self._may_be_like(source, default):
            return FORMATS["lines"]
        if default and default.is_file_per_image and len(found) < len(named):
            # A folder of a file per image may also hold a run's metrics.
            return default
        if len(found) > 1:
            raise InputError(
                f"{name} holds files of several formats ({listed(found)}). Use a pattern such as *.parquet to pick the "
                "shards."
            )
        if default and default is not IN_MEMORY and found in ([], [default.written_in]):
            return default
        if named and not found:
            likely = "label-maps" if all(file.lower().endswith(".png") for file in files) else "csv"
            raise InputError(
                f"{name}: its extension names no format. Add one, as in {{path: {name}, format: {likely}}}. "
                f"The formats are {', '.join(FORMATS)}."
            )
        # Any reader says that a folder is empty.
        return FORMATS[found[0] if found else "csv"]

    def _may_be_like(self, source: Source, split_format: Format | None) -> bool:
        """Whether a .txt file of predictions could be in its split's format."""
        if split_format is None or not split_format.is_text:
            return False
        if not split_format.has_records or url_in(str(source.path)):
            return True
        first = next(text_chunks(Path(next(iter(self._listing(source)))), self.name_of(source), source.encoding))
        return bool(_JSON_START.match(first))

    def name_of(self, source: Source) -> str:
        url = url_in(str(source.path))
        return public_name(url) if url else display_name(resolved(str(source.path), self.folder), self.folder)

    def each_match(self, source: Source) -> list[Source]:
        """A source for each file or folder that a pattern matches."""
        if source.path is None:
            return [source]
        with _blaming(self.name_of(source)):
            if url := url_in(source.path):
                paths = list(self._listing(source)) if remote.has_pattern(url) else [source.path]
            else:
                paths = list(map(str, matches_of(source.path, self.folder)))
        return [source.model_copy(update={"path": path}) for path in paths]

    def _listing(self, source: Source) -> dict[str, int]:
        path = str(source.path)
        if path not in self._listings:
            with _blaming(self.name_of(source)):
                url = url_in(path)
                self._listings[path] = dict(remote.remote_files(url)) if url else self._local_files(source)
        return self._listings[path]

    def _local_files(self, source: Source) -> dict[str, int]:
        files = files_of(str(source.path), self.folder)
        parents = {file.resolve().parent for file in files if is_parquet(file.name)}
        folders = {str(folder) for parent in parents for folder in (parent, *parent.parents)}
        refuse_versioned(self.name_of(source), sorted(folders), entries_of)
        return {str(file): file.stat().st_size for file in files}

    def open(self, source: Source, role: str, default_format: Format | None = None) -> Table:
        table = self._table(source, role, default_format)
        files = self._listing(source) if source.path else {}
        if isinstance(source, Predictions):
            # Only the evaluated split is open by now.
            for split in self._splits.values():
                refuse_lost_rows(split, table)
        self.inputs[role] = InputFile(role, table.name, len(table), len(files), sum(files.values()))
        return table

    def _table(self, source: Source, role: str, default_format: Format | None = None) -> Table:
        if source.path is None:
            table = table_of(self._records_of(source, role), role, self.workspace)
        else:
            table = self._read(source, self.format_of(source, default_format))
        id_names = names_in(getattr(source, "id", None) or self.dataset.id_columns)
        if source.column_name or (table.is_array and (source.joined or isinstance(source, Joined))):
            table = with_only_column_named(table, value_name(source, self.dataset), id_names)
        for index, other in enumerate(source.joined, 1):
            query = [self.dataset.query or "query"]
            keys = [[*query, *id_names], query, id_names] if self._has_queries else [id_names]
            if named := list(self.dataset.forecast_keys.values()):
                keys = [named[:count] for count in range(len(named), 0, -1)]
            added = self._table(other, f"{role}, join {index}")
            table = joined(table, added, keys, other.id, set(map(folded, self._headers)))
        if source.where:
            return table.take(np.flatnonzero(rows_where(table, source.where))).changed(row_numbers=None)
        # What a table remembers may name things that last for this spec alone.
        return self._own.setdefault(table, table.changed())

    def _records_of(self, source: Source, role: str) -> Any:
        """Judgments and runs in Python are often mappings of query to document to number."""
        data = source.data
        if self._has_queries and isinstance(data, Mapping) and isinstance(next(iter(data.values()), None), Mapping):
            return records_of(data, role, self._reading(role, [], self.folder, IN_MEMORY, source))
        return data

    def _reading(self, name: str, files: list[Path], folder: Path, file_format: Format, source: Source) -> Reading:
        return Reading(
            name,
            files,
            folder,
            file_format.name,
            source,
            self.dataset,
            self.workspace,
            self._headers,
            self._has_queries,
        )

    def _read(self, source: Source, file_format: Format) -> Table:
        """The table of a source's files, before any `where`."""
        name = self.name_of(source)
        address = url_in(str(source.path)) or name
        roles = (isinstance(source, Predictions), isinstance(source, Joined))
        key = (
            address,
            file_format,
            roles,
            source.encoding,
            source.header,
            source.sheet,
            source.records,
            source.column_name,
        )
        if key not in self._files:
            # A reader may also go by the columns that the spec names.
            filters = {column for own in (source, *self.dataset.splits.values()) for column in own.where}
            named = (str(self.dataset.model_dump(exclude={"splits"})), *self._headers, *sorted(filters))
            read = partial(self._read_files, source, file_format)
            self._files[key] = self.workspace.read_once(str(source.path), (key, named), read)
        return self._files[key]

    def _read_files(self, source: Source, file_format: Format) -> Table:
        name = self.name_of(source)
        with _blaming(name):
            folder = self.folder
            files = list(map(Path, self._listing(source)))
            if url_in(str(source.path)):
                folder = self.workspace.scratch_file()
                files = [remote.fetched(url, folder) for url in self._listing(source)]
                self._local_copies[str(source.path)] = files
            for file in files:
                refuse_pointer(file, display_name(file, folder))
            return file_format.read(self._reading(name, files, folder, file_format, source))

    def _local_files_of(self, source: Source) -> list[Path]:
        """Those behind a URL are there only if this spec has fetched them."""
        if source.path and not url_in(source.path):
            return list(map(Path, self._listing(source)))
        return self._local_copies.get(str(source.path), [])

    def class_names(self, source: Source, column: str) -> list[str] | None:
        """The names that the source itself keeps for a column's indexes."""
        files = [file for file in self._local_files_of(source) if is_parquet(file.name)]
        return class_names(files[0], column, self.workspace) if files else None

    def digest(self, source: Source) -> str | None:
        """The SHA-256 of a source's file. Of several files, it is that of their digests in order."""
        files = self._local_files_of(source)
        if not files:
            return None
        with _blaming(self.name_of(source)):
            digests = list(map(file_digest, files))
        return digests[0] if len(digests) == 1 else sha256("".join(digests).encode()).hexdigest()

    def same_rows(self, first: Source, second: Source) -> bool:
        """Whether two sources name the same rows of the same file."""
        if first.path is None or second.path is None:
            return first.data is second.data is not None
        same_file = resolved(first.path, self.folder).resolve() == resolved(second.path, self.folder).resolve()
        same_table = same_file and all(
            getattr(first, key) == getattr(second, key) for key in ("sheet", "header", "records", "column_name")
        )
        return same_table and second.joined in ((), first.joined) and second.where in ({}, first.where)


def with_found_id(table: Table, names: Sequence[str]) -> Table:
    """With those columns as its id, if it has them all."""
    columns = list(map(table.find, names))
    return table.with_id(*columns) if all(columns) else table


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        refuse_full_folder(error)
        raise InputError(f"{name} cannot be read: {error.strerror}. Check its permissions.") from None
