"""From a source in a spec to its table."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

import numpy as np

from pytest_modeleval.arrays import Bools
from pytest_modeleval.errors import InputError, listed, shown, suggestion
from pytest_modeleval.results import InputFile
from pytest_modeleval.sources.array_table import table_of
from pytest_modeleval.sources.formats import EXTENSIONS, READERS, Reading
from pytest_modeleval.sources.labels import canonical
from pytest_modeleval.sources.paths import display_name, files_of, refuse_pointer, resolved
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
        named = {EXTENSIONS.get(_extension(file)) for file in files_of(source.path, self.folder)} - {None}
        if len(named) > 1:
            raise InputError(
                f"{source.path} holds files of several formats ({listed(sorted(map(str, named)))}). "
                "Use a pattern such as *.parquet to pick the shards."
            )
        found = named.pop() if named else default
        # COCO results are JSON, so beside a COCO split that extension does not name another format.
        return default if (found, default) == ("json", "coco") else found

    def open(self, source: Source, role: str, default_format: str | None = None) -> Table:
        table: Table
        if source.path is None:
            table, files = table_of(source.data, role, self.workspace), list[Path]()
        else:
            table, files = self._read(source, source.path, default_format)
        if source.where:
            table = table.take(np.flatnonzero(rows_where(table, source.where)))
        size = sum(file.stat().st_size for file in files)
        self.inputs[role] = InputFile(role, table.name, len(table), len(files), size)
        return table

    def _read(self, source: Source, path: str, default_format: str | None) -> tuple[Table, list[Path]]:
        target = resolved(path, self.folder)
        name = display_name(target, self.folder)
        try:
            files = files_of(path, self.folder)
            format_name = self.format_of(source, default_format)
            if format_name is None:
                raise InputError(
                    f"{name}: its extension names no format. Add one, as in {{path: {name}, format: csv}}. "
                    f"The formats are {', '.join(READERS)}; pickles are never loaded."
                )
            for file in files:
                refuse_pointer(file, display_name(file, self.folder))
            is_predictions = isinstance(source, Predictions)
            key = (target.resolve(), format_name, source.encoding, source.sheet, is_predictions)
            if key not in self._files:
                reading = Reading(
                    name, files, self.folder, format_name, source, self.dataset, self.workspace, self._headers
                )
                self._files[key] = import_module(f"pytest_modeleval.sources.formats.{READERS[format_name]}").read(
                    reading
                )
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}. Check permissions and free space.") from None
        return self._files[key], files

    def same_rows(self, first: Source, second: Source) -> bool:
        """Whether two sources name the same rows of the same file."""
        if first.path is None or second.path is None:
            return first.data is second.data is not None
        same_file = resolved(first.path, self.folder).resolve() == resolved(second.path, self.folder).resolve()
        return same_file and first.sheet == second.sheet and second.where in ({}, first.where)


def rows_where(table: Table, where: Mapping[str, Sequence[str]]) -> Bools:
    kept = np.ones(len(table), bool)
    for name, values in where.items():
        labels = table.labels(table.require(name, "`where`"), allow_empty=True)
        kept &= chosen_names(labels.names, values, name, table.name)[labels.codes]
    if not kept.any():
        raise InputError(f"{table.name}: no row has {described(where)} together. Loosen `where`.")
    return kept


def chosen_names(names: Sequence[str], values: Sequence[str], column: str, table_name: str) -> Bools:
    """Which names a `where` picks. A value that picks nothing is an error, since it is usually misspelt."""
    wanted = {canonical(value) for value in values}
    if absent := sorted(wanted - set(names)):
        hint = suggestion(absent[0], names, "values")
        raise InputError(f"{table_name}: no row has {shown(absent[0])} in column {shown(column)}. {hint}")
    return np.array([name in wanted for name in names], bool)


def described(where: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{column}={'|'.join(values)}" for column, values in where.items())


def _extension(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix
