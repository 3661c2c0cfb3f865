"""The registry of file formats. Each has a module with `read(reading: Reading) -> Table`, imported when needed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os.path import getsize
from pathlib import Path
from urllib.parse import unquote

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import stacked
from pytest_modeleval.sources.paths import display_name
from pytest_modeleval.sources.shards import refuse_gaps
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Position, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, literal
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.spec.source import Joined, Source


@dataclass(frozen=True)
class Format:
    """What the rest of the plugin may know of a format."""

    name: str
    module: str
    extensions: tuple[str, ...] = ()
    is_text: bool = True
    # Every cell is text, and what a column holds is read from its cells.
    is_untyped: bool = False
    has_sheets: bool = False
    has_header: bool = False
    has_records: bool = False
    # The task of a format whose lines are not examples.
    implies_task: str | None = None
    # The format that an extension names where it also stands for this one.
    written_in: str | None = None
    # A file is the truth or the outputs, never both.
    has_one_side: bool = False
    # The columns that repeat the truth or offer another answer, which a live model must not see.
    answer_columns: tuple[str, ...] = ()
    # A label is an index into the classes, even where they have numbers for names.
    labels_are_indexes: bool = False
    # An id that is a small number is still a name, and no row number.
    ids_are_names: bool = False
    ids_ignore_case: bool = False
    # A row is a sentence, and a cell holds its tokens or tags with a space between them.
    rows_are_sentences: bool = False
    has_alternations: bool = False
    # Boxes are judged by Pascal VOC's rules, and both their edges count as pixels.
    has_voc_rules: bool = False
    # A file holds the boxes of the picture that it is named after, and a class number counts from 0.
    is_file_per_image: bool = False

    def read(self, reading: "Reading") -> Table:
        table: Table = import_module(f"{__name__}.{self.module}").read(reading)
        return table.changed(caseless_ids=True) if self.ids_ignore_case else table


_utterances = partial(Format, implies_task="transcription", has_one_side=True, answer_columns=("label", "text"))
FORMATS = {
    entry.name: entry
    for entry in (
        Format("csv", "delimited", (".csv",), is_untyped=True, has_header=True),
        Format("tsv", "delimited", (".tsv",), is_untyped=True, has_header=True),
        Format("parquet", "parquet", (".parquet", ".pq"), is_text=False),
        Format("jsonl", "json_records", (".jsonl", ".ndjson"), is_untyped=True, has_records=True),
        Format("json", "json_records", (".json",), is_untyped=True, has_records=True),
        Format("lines", "lines", is_untyped=True, has_header=True),
        Format("xlsx", "xlsx", (".xlsx", ".xlsm"), is_text=False, is_untyped=True, has_sheets=True, has_header=True),
        Format("npy", "numpy_files", (".npy",), is_text=False),
        Format("npz", "numpy_files", (".npz",), is_text=False),
        Format("trec", "trec", (".qrels", ".trec"), implies_task="ranking", ids_are_names=True),
        Format(
            "conll",
            "conll",
            (".conll", ".conllu", ".iob"),
            implies_task="tagging",
            answer_columns=("prediction",),
            rows_are_sentences=True,
        ),
        _utterances("kaldi", "kaldi"),
        _utterances("trn", "trn", (".trn",), ids_ignore_case=True, has_alternations=True),
        Format("coco", "coco", implies_task="detection", written_in="json"),
        Format("voc", "voc", implies_task="detection", has_voc_rules=True, is_file_per_image=True),
        Format("yolo", "yolo", implies_task="detection", is_file_per_image=True),
        Format(
            "label-maps",
            "label_maps",
            is_text=False,
            implies_task="segmentation",
            written_in="npy",
            is_file_per_image=True,
        ),
        Format("image-list", "image_list", labels_are_indexes=True),
        Format("image-folder", "image_folder", is_text=False),
    )
}
# Of data given in Python, and of a live model's outputs.
IN_MEMORY = Format("memory", "", is_text=False)
_MANY_SHARDS = 100
_SMALL_SHARD_BYTES = 250_000
# What pandas calls an index that it saved as a column.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__")


def format_by_extension(file_name: str) -> Format | None:
    name = file_name.lower().removesuffix(".gz")
    return next((entry for entry in FORMATS.values() if name.endswith(entry.extensions)), None)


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
    has_queries: bool = False

    @property
    def value_name(self) -> str:
        """What to call the one column of a format that has no header."""
        return value_name(self.source, self.dataset)

    @property
    def is_predictions(self) -> bool:
        return isinstance(self.source, Predictions)

    def name_of(self, file: Path) -> str:
        return display_name(file, self.folder)

    def as_shards(self, read_file: Callable[["Reading", Path], Table]) -> Table:
        """One table from every file."""
        if not self.files:
            raise InputError(f"{self.name} is an empty folder. Check that the step that fills it has run.")
        refuse_gaps(self.name, list(map(self.name_of, self.files)))
        parts = [self._with_partitions(read_file(self, file), file) for file in self.files]
        # Each query of a union takes the square of its parts, so many small shards are copied into one table.
        as_copy = len(parts) > _MANY_SHARDS and sum(map(getsize, self.files)) < len(parts) * _SMALL_SHARD_BYTES
        return parts[0] if len(parts) == 1 else stacked(self.name, parts, as_copy)

    def _with_partitions(self, table: Table, file: Path) -> Table:
        """A folder named `country=DE` gives that column, if the spec uses it and the file lacks it."""
        path = self.name_of(file)
        first = next(iter(table.cells.values()))
        if "=" in path and isinstance(first, SqlColumn) and not table.is_array:
            filters = [column for source in (self.source, *self.dataset.splits.values()) for column in source.where]
            used = set(map(folded, (*self.headers, *filters)))
            for folder in path.split("/")[-2::-1]:
                column, is_partition, value = unquote(folder).partition("=")
                if is_partition and folded(column) in used and table.find(column) is None:
                    text = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
                    table = table.with_column(column, SqlColumn(first.relation, literal(text)))
        return table

    @property
    def id_name(self) -> str:
        """What to call the id column of a format that has no header."""
        return names_in(getattr(self.source, "id", None) or self.dataset.id_columns)[0]


def value_name(source: Source, dataset: Dataset) -> str:
    """The name under `as`, or else that by which the spec looks for the source's truth or outputs."""
    if source.column_name:
        return source.column_name
    if isinstance(source, Joined):
        return Path(source.path or "value").name.partition(".")[0]
    named = getattr(source, source.output_key or "label") if isinstance(source, Predictions) else dataset.label
    usual = "prediction" if isinstance(source, Predictions) else "label"
    return named if isinstance(named, str) and "*" not in named else usual


def is_named(header: str) -> bool:
    return not _UNNAMED.fullmatch(header.strip())


def line_in(name: str, workspace: Workspace, table: str) -> Position:
    """For a stored table that has each row's `line`."""
    return lambda row: Place(name, f"line {workspace.rows(f'SELECT line FROM {table} WHERE rowid = {row}')[0][0]}")
