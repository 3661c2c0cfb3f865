"""From a source in a spec to its table."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Bools
from pytest_modeleval.core.errors import InputError, listed, refuse_lack, shown, suggestion
from pytest_modeleval.core.results import InputFile
from pytest_modeleval.sources import remote
from pytest_modeleval.sources.array_table import table_of
from pytest_modeleval.sources.formats import EXTENSIONS, READERS, Reading
from pytest_modeleval.sources.labels import canonical
from pytest_modeleval.sources.paths import display_name, files_of, refuse_pointer, resolved, url_in
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.model import Dataset, Predictions, Source


class Sources:
    """Opens the sources of one spec, each file once. `headers` are the column names and patterns that the spec uses."""

    def __init__(self, dataset: Dataset, folder: Path, workspace: Workspace, headers: Sequence[str] = ()) -> None:
        self.dataset, self.folder, self.workspace, self._headers = dataset, folder, workspace, headers
        self.inputs: dict[str, InputFile] = {}
        self._files: dict[object, Table] = {}
        self._splits: dict[str, Table] = {}
        self._listings: dict[str, dict[str, int]] = {}

    def split(self, name: str) -> Table:
        """A split, with its id column set."""
        if name not in self._splits:
            table = self.open(self.dataset.splits[name], name)
            table.id_column = table.find(self.dataset.id or "id")
            if not len(table):
                raise InputError(f"{table.name} has no rows, so there is nothing to check. Export it again.")
            self._splits[name] = table
        return self._splits[name]

    def format_of(self, source: Source, default: str | None = None) -> str | None:
        """The format that the spec or the extension names, or else the default."""
        if source.format or source.path is None:
            return source.format
        named = {EXTENSIONS.get(_extension(file)) for file in self.addresses(source)} - {None}
        if len(named) > 1:
            raise InputError(
                f"{self.name_of(source)} holds files of several formats ({listed(sorted(map(str, named)))}). "
                "Use a pattern such as *.parquet to pick the shards."
            )
        found = named.pop() if named else default
        # COCO results are JSON, so beside a COCO split that extension does not name another format.
        return default if (found, default) == ("json", "coco") else found

    def name_of(self, source: Source) -> str:
        url = url_in(str(source.path))
        return remote.public_name(url) if url else display_name(resolved(str(source.path), self.folder), self.folder)

    def _listing(self, source: Source) -> dict[str, int]:
        path = str(source.path)
        if path not in self._listings:
            with _blaming(self.name_of(source)):
                url = url_in(path)
                found = (
                    remote.remote_files(url)
                    if url
                    else [(str(f), f.stat().st_size) for f in files_of(path, self.folder)]
                )
                self._listings[path] = dict(found)
        return self._listings[path]

    def addresses(self, source: Source) -> list[str]:
        """The paths or URLs of the source's files."""
        return list(self._listing(source))

    def size_of(self, source: Source) -> int:
        return sum(self._listing(source).values())

    def open(self, source: Source, role: str, default_format: str | None = None) -> Table:
        table: Table
        if source.path is None:
            table, files = table_of(source.data, role, self.workspace), dict[str, int]()
        else:
            table, files = self.unfiltered(source, default_format), self._listing(source)
        if source.where:
            table = table.take(np.flatnonzero(rows_where(table, source.where)))
        self.inputs[role] = InputFile(role, table.name, len(table), len(files), sum(files.values()))
        return table

    def unfiltered(self, source: Source, default_format: str | None = None) -> Table:
        """The table of a source's files, before any `where`."""
        name, addresses = self.name_of(source), self.addresses(source)
        if (format_name := self.format_of(source, default_format)) is None and addresses:
            raise InputError(
                f"{name}: its extension names no format. Add one, as in {{path: {name}, format: csv}}. "
                f"The formats are {', '.join(READERS)}; pickles are never loaded."
            )
        key = (name, format_name, source.encoding, source.sheet, isinstance(source, Predictions))
        if key not in self._files:
            with _blaming(name):
                self._files[key] = self._read(source, name, addresses, format_name or "csv")
        return self._files[key]

    def _read(self, source: Source, name: str, addresses: list[str], format_name: str) -> Table:
        folder, files = self.folder, list(map(Path, addresses))
        if url_in(str(source.path)):
            folder = self.workspace.scratch_file()
            files = [remote.fetched(address, folder) for address in addresses]
        for file in files:
            refuse_pointer(file, display_name(file, folder))
        reading = Reading(name, files, folder, format_name, source, self.dataset, self.workspace, self._headers)
        return import_module(f"pytest_modeleval.sources.formats.{READERS[format_name]}").read(reading)

    def same_rows(self, first: Source, second: Source) -> bool:
        """Whether two sources name the same rows of the same file."""
        if first.path is None or second.path is None:
            return first.data is second.data is not None
        same_file = resolved(first.path, self.folder).resolve() == resolved(second.path, self.folder).resolve()
        return same_file and first.sheet == second.sheet and second.where in ({}, first.where)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check permissions and free space.") from None


def rows_where(table: Table, where: Mapping[str, Sequence[str]]) -> Bools:
    kept = np.ones(len(table), bool)
    for name, values in where.items():
        labels = table.labels(table.require(name, "`where`"), allow_empty=True)
        kept &= chosen_names(labels.names, values, name, table.name)[labels.codes]
    if not kept.any():
        refuse_lack(f"{table.name}: no row has {described(where)} together.", "Loosen `where`.")
    return kept


def chosen_names(names: Sequence[str], values: Sequence[str], column: str, table_name: str) -> Bools:
    """Which names a `where` picks. A value that picks nothing is an error, since it is usually misspelt."""
    wanted = {canonical(value) for value in values}
    for absent in sorted(wanted - set(names)):
        problem = f"{table_name}: no row has {shown(absent)} in column {shown(column)}."
        refuse_lack(problem, suggestion(absent, names, "values"))
    return np.array([name in wanted for name in names], bool)


def described(where: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{column}={'|'.join(values)}" for column, values in where.items())


def _extension(address: str) -> str:
    name = remote.public_name(address) if "://" in address else address
    return os.path.splitext(name.lower().removesuffix(".gz"))[1]  # noqa: PTH122 (it may be a URL)
