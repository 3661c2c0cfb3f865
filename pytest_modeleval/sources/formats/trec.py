"""TREC files: judgments as `query 0 document grade`, and runs as `query Q0 document rank score tag`."""

import glob
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import text_chunks
from pytest_modeleval.sources.workspace import Workspace, literal

_COMMENT = re.compile(rb"^#.*", re.MULTILINE)
_OTHER_SPACE = re.compile(r"[^\S\n]")


class TrecLayout(NamedTuple):
    kind: str
    fields: tuple[str, ...]
    number: str


_JUDGMENTS = TrecLayout("a file of judgments", ("query", "iteration", "document", "grade"), "grade")
_RUN = TrecLayout("a run", ("query", "q0", "document", "rank", "score", "tag"), "score")


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    layout = _RUN if reading.is_predictions else _JUDGMENTS
    copy = workspace.scratch_file()
    with copy.open("wb") as stream:
        stream.writelines(map(_tidied, _whole_lines(text_chunks(file, name, reading.source.encoding))))
    relation = _stored(workspace, copy, layout)
    if relation is None:
        raise _malformed(name, copy, layout)

    def position(row: int) -> Place:
        return Place(name, f"line {next(islice(_records(copy), row, None))[0]}")

    table, length = relation
    return from_sql(Relation(name, workspace, table, length=length), _fields(reading), position, is_tidy=True)


def _fields(reading: Reading) -> dict[str, Field]:
    """The columns take the spec's names, so that a TREC file goes with a table on the other side."""
    dataset = reading.dataset
    grade = dataset.label if isinstance(dataset.label, str) else "label"
    return {
        dataset.query or "query": Field("query"),
        reading.id_name: Field("document"),
        "score" if reading.is_predictions else grade: Field("number", "DOUBLE"),
    }


def _whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        end = chunk.rfind("\n") + 1
        if end:
            yield rest + chunk[:end]
        rest = chunk[end:] if end else rest + chunk
    yield rest and rest + "\n"


def _tidied(lines: str) -> bytes:
    """Composed, with one space between fields, none around them, and comments blanked. Lines keep their numbers."""
    if not lines.isascii():
        lines = _OTHER_SPACE.sub(" ", unicodedata.normalize("NFC", lines))
    block = lines.replace("\t", " ").encode()
    # This is several times quicker than the searches that it saves for a file without padding.
    is_gap = np.frombuffer(block, np.uint8) <= ord(" ")
    if block.startswith(b" ") or (is_gap[1:] & is_gap[:-1]).any():
        while len(shorter := block.replace(b"  ", b" ")) < len(block):
            block = shorter
        block = block.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")
    has_comment = b"#" in block and (block.startswith(b"#") or b"\n#" in block)
    return _COMMENT.sub(b"", block) if has_comment else block


def _stored(workspace: Workspace, copy: Path, layout: TrecLayout) -> tuple[str, int] | None:
    """None unless every filled line has the layout's fields."""
    import duckdb

    columns = ", ".join(f"{field}: '{'DOUBLE' if field == layout.number else 'VARCHAR'}'" for field in layout.fields)
    try:
        return workspace.store_counted(f"""
            SELECT query, document, {layout.number} AS number
            FROM read_csv({literal(glob.escape(str(copy)))}, auto_detect = false, header = false,
                columns = {{{columns}}}, delim = ' ', quote = '', escape = '', comment = '', new_line = '\\n',
                max_line_size = 65536, hive_partitioning = false)""")
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None


def _records(copy: Path) -> Iterator[tuple[int, list[str]]]:
    """Each filled line's number and fields. It is slow, and serves only to word errors."""
    with copy.open(encoding="utf-8", newline="\n") as stream:
        for number, line in enumerate(stream, 1):
            if line != "\n":
                yield number, line.removesuffix("\n").split(" ")


def _malformed(name: str, copy: Path, layout: TrecLayout) -> InputError:
    expected = f"{layout.kind} has {len(layout.fields)}, `{' '.join(layout.fields)}`, with white space between them"
    for line, fields in _records(copy):
        if len(fields) != len(layout.fields):
            return InputError(
                f"{name}, line {line} has {counted(len(fields), 'field')}, but in the TREC format {expected}. Correct "
                "the line or start it with #; for a table with a header, give its `format`, such as csv or tsv."
            )
        number = fields[layout.fields.index(layout.number)]
        try:
            float(number.encode())
        except ValueError:
            return InputError(
                f"{name}, line {line}: the {layout.number} is {shown(number)}, not a number. Write it with a decimal "
                "point, or start the line with # if it is a header."
            )
    return InputError(f"{name} cannot be read as TREC lines of under 64 kB: {expected}. Export it again.")
