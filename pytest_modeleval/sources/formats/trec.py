"""TREC files: judgments as `query 0 document grade`, and runs as `query Q0 document rank score tag`.

A run may also be MS MARCO's `query document rank`.
"""

import glob
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.plain_text import PlainRelation, PlainText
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
_RUN_OF_RANKS = TrecLayout("a run of ranks", ("query", "document", "rank"), "rank")


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    copy = workspace.scratch_file()
    has_colons = False
    with copy.open("wb") as stream:
        for block in map(_tidied, _whole_lines(text_chunks(file, name, reading.source.encoding))):
            stream.write(block)
            has_colons = has_colons or b":" in block
    layout = _JUDGMENTS
    if reading.is_predictions:
        _, first = next(_records(copy), (0, []))
        layout = _RUN_OF_RANKS if len(first) == len(_RUN_OF_RANKS.fields) else _RUN
    relation = _relation(name, workspace, copy, layout)
    relation.may_hold_colons = has_colons

    def position(row: int) -> Place:
        return Place(name, f"line {next(islice(_records(copy), row, None))[0]}")

    fields = _fields(reading)
    if layout is _RUN_OF_RANKS:
        _refuse_scores(workspace, relation.sql, name)
        del fields["score"]
        is_named = getattr(reading.source, "ranks", None)
        fields[reading.value_name if is_named else "score"] = Field("number" if is_named else "(-number)", "DOUBLE")
    return from_sql(relation, fields, position, is_tidy=True)


def _refuse_scores(workspace: Workspace, table: str, name: str) -> None:
    """A third field that was a score would turn each list upside down."""
    are_places = "min(number) IN (0, 1) AND count(DISTINCT number) = count(*) AND bool_and(number = trunc(number))"
    if odd := workspace.rows(f"SELECT query FROM {table} GROUP BY query HAVING NOT ({are_places}) ORDER BY 1 LIMIT 1"):
        raise InputError(
            f"{name} has three fields a line, which are `query document rank`, but the ranks of query "
            f"{shown(odd[0][0])} are not places from 0 or 1 on. For scores, write TREC's six fields, or a table."
        )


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


def _relation(name: str, workspace: Workspace, copy: Path, layout: TrecLayout) -> Relation:
    store = partial(_stored, name, workspace, copy, layout)
    if text := PlainText.of(copy, " ", len(layout.fields)):
        kept = {"query": "query", "document": "document", "number": layout.number}
        indexes = {column: layout.fields.index(field) for column, field in kept.items()}
        plain = PlainRelation(name, workspace, text, indexes, lambda: store()[0])
        if plain.plain_numbers("number") is not None:
            return plain
    table, length = store()
    return Relation(name, workspace, table, length=length)


def _stored(name: str, workspace: Workspace, copy: Path, layout: TrecLayout) -> tuple[str, int]:
    import duckdb

    columns = ", ".join(f"{field}: '{'DOUBLE' if field == layout.number else 'VARCHAR'}'" for field in layout.fields)
    try:
        return workspace.store_counted(f"""
            SELECT query, document, {layout.number} AS number
            FROM read_csv({literal(glob.escape(str(copy)))}, auto_detect = false, header = false,
                columns = {{{columns}}}, delim = ' ', quote = '', escape = '', comment = '', new_line = '\\n',
                max_line_size = 65536, hive_partitioning = false)""")
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        raise _malformed(name, copy, layout) from None


def _records(copy: Path) -> Iterator[tuple[int, list[str]]]:
    """Each filled line's number and fields. It is too slow for reading them all."""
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
