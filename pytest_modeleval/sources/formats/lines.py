"""A value on each line, empty lines included. Rows of numbers, as `numpy.savetxt` writes them, are lists."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.first_row import unclear
from pytest_modeleval.sources.formats.header import USUAL_NAME
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import WHOLE_ARRAY, Table
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.values.text import folded

_DECIMAL = r"[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|[-+]?\d+[eE][-+]?\d+"
_NUMBER = rf"(?:{_DECIMAL}|[-+]?\d+|nan|-?inf)"
_ROW_OF_NUMBERS = re.compile(rf"\s*{_NUMBER}((\s*[,;]\s*|\s+){_NUMBER})*\s*")
_BETWEEN_NUMBERS = re.compile(r"[\s,;]+")
_EXAMINED_LINES = 200
_FEWEST_TO_SUSPECT = 2


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    if not (text := read_text(file, name, reading.source.encoding)):
        raise InputError(f"{name} is empty. Check that the step that writes it has finished.")
    lines = text.removesuffix("\n").split("\n")
    comments = next((number for number, line in enumerate(lines) if not line.startswith("#")), 0)
    are_numbers = all(map(_ROW_OF_NUMBERS.fullmatch, filter(str.strip, lines[comments:][:_EXAMINED_LINES])))
    skipped = comments if are_numbers and comments else int(_has_header(reading, name, lines))
    lines = lines[skipped:]
    # An empty text can be an answer, but an empty number cannot.
    while are_numbers and any(lines) and not lines[-1].strip():
        lines.pop()
    if are_numbers and _is_matrix(lines):
        lines = ["[" + _BETWEEN_NUMBERS.sub(", ", line.strip()) + "]" for line in lines]
    elif not reading.source.format:
        _refuse_columns(name, lines[:_EXAMINED_LINES], reading.has_queries)
    workspace = reading.workspace
    cells = workspace.store(
        f"SELECT line::VARCHAR AS line FROM {workspace.register({'line': np.array(lines, object)})}"
    )

    def position(row: int) -> Place:
        return Place(name, f"line {skipped + row + 1}")

    return from_sql(
        Relation(name, workspace, cells, length=len(lines)), {WHOLE_ARRAY: Field("line")}, position, is_array=True
    )


def _is_matrix(lines: Sequence[str]) -> bool:
    """Whole numbers could be a sequence's tokens, and `0,5` one number."""
    first = next(filter(str.strip, lines), "")
    return bool(_BETWEEN_NUMBERS.search(first.strip()) and re.search(_DECIMAL, first))


def _has_header(reading: Reading, name: str, lines: Sequence[str]) -> bool:
    if reading.source.header is not None:
        return reading.source.header
    first = lines[0].strip()
    is_a_name = folded(first) in map(folded, reading.headers) or USUAL_NAME.fullmatch(first)
    if is_a_name and lines.count(lines[0]) == 1:
        raise unclear(name, [first], "a file of lines has no header unless the spec says so")
    return False


def _refuse_columns(name: str, lines: Sequence[str], has_queries: bool) -> None:
    """Many formats end in .txt, and read as whole lines, their ids or tags would count as part of the value."""
    rows = [line.split() for line in lines if line.strip()]
    firsts = [row[0] for row in rows]
    widths = set(map(len, rows))
    has_columns = len(widths) == 1 and min(widths) > 1
    signs = {
        "trec": has_queries and has_columns,
        "trn": all(re.fullmatch(r"\(\S+\)", row[-1]) for row in rows),
        "conll": has_columns and len(rows) < len(lines),
        "image-list": all(re.search(r"\.(jpe?g|png|bmp|webp|tiff?)\W*(\d|$)", first, re.IGNORECASE) for first in firsts)
        and max(widths, default=0) > 1,
        "tsv": all("\t" in line for line in lines if line.strip()),
        "kaldi": len(set(firsts)) == len(rows)
        and max(widths, default=0) > 1
        and all(re.search(r"\d", first) for first in firsts)
        and not all(map(_ROW_OF_NUMBERS.fullmatch, lines)),
    }
    for kind in (kind for kind, is_seen in signs.items() if is_seen and len(rows) >= _FEWEST_TO_SUSPECT):
        raise InputError(
            f"{name}: a .txt file is read as a value a line, but its lines look like the format {kind}, as "
            f"{shown(' '.join(rows[0]))} does. Add `format: {kind}`, or `format: lines` if each line is one value."
        )
