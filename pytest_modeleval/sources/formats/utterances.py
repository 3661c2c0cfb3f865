"""What the formats with an utterance per line share."""

from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.words import composed
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading, line_in
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import read_text

_SINGLE_SPACED = r"""CASE
    WHEN contains(line, '  ') OR contains(line, chr(9)) THEN trim(regexp_replace(line, '\s+', ' ', 'g'))
    WHEN starts_with(line, ' ') OR ends_with(line, ' ') THEN trim(line)
    ELSE line END"""


def utterances(reading: Reading, file: Path, layout: str, id_sql: str, words_sql: str, kept: str = "true") -> Table:
    """A row per line that is filled and `kept`. The SQL reads `line`, and gives a NULL id for one not in the `layout`.

    A split has its words as `label`, and again as `text` for the leakage checks, which never compare labels.
    """
    name = reading.name_of(file)
    workspace = reading.workspace
    lines = np.array(composed(read_text(file, name, reading.source.encoding).split("\n")), object)
    numbered = workspace.register({"number": np.arange(1, len(lines) + 1), "line": lines})
    parsed = (
        f"SELECT number, {id_sql} AS id, {words_sql} AS words "
        f"FROM (SELECT number, {_SINGLE_SPACED} AS line FROM {numbered}) WHERE line <> '' AND {kept}"
    )
    relation, length = workspace.store_counted(f"SELECT number AS line, id, words FROM ({parsed})")
    if odd := workspace.rows(f"SELECT min(line) FROM {relation} WHERE id IS NULL")[0][0]:
        ending = lines[odd - 1].split()[-1:] or [""]
        raise InputError(
            f"{name}, line {odd}: the line ends in {shown(ending[0])}, but a {reading.format} line is `{layout}`. "
            "Correct it, or name the file's own `format`."
        )

    names = ["prediction"] if reading.is_predictions else ["label", "text"]
    fields = {"id": Field("id")} | dict.fromkeys(names, Field("words"))
    return from_sql(
        Relation(name, workspace, relation, length=length), fields, line_in(name, workspace, relation), is_tidy=True
    )
