"""Image lists: no header, and on each line a path followed by any number of class indexes.

The table has the columns `id` (the path as written) and `label` (empty, an index, or several in brackets), or the names
that the spec gives those. A split also has `path`, which leads to the image from the spec's folder.
"""

import glob
from pathlib import Path, PurePosixPath

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.building import Field, from_sql
from pytest_modeleval.sources.formats import Reading, line_in
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import decoded_copy
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import literal

_INDEX = r"\d{1,9}(?:\.0+)?"
# Each separator with what shows that a file uses it. Paths may hold spaces, so there an index must follow an extension.
_SEPARATORS = {mark: rf'{mark} *"?\d+(\.0+)?"? *({mark}|$)' for mark in (",", ";", r"\t", r"\|")} | {
    " ": r'\.\w+"? +\d+( |$)'
}


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    workspace = reading.workspace
    copy = workspace.bind(glob.escape(str(decoded_copy(file, name, reading.source.encoding, workspace.scratch_file()))))
    lines = workspace.store(rf"""
        SELECT * FROM (
            SELECT unnest(range(1, len(texts) + 1)) AS line, trim(unnest(texts), ' ' || chr(9)) AS text
            FROM (SELECT string_split(content, chr(10)) AS texts FROM read_text({copy}))
        ) WHERE NOT regexp_full_match(text, '(?i)[\s,;|"]*|"?sep=.[\s,;"]*')""")
    separator = _separator(reading, lines)
    index = rf' *{separator} *"?(?:{_INDEX})?"?'
    parts = workspace.store(rf"""
        SELECT line, text, trim(parts.path) AS path, regexp_extract_all(parts.indexes, '(\d+)(?:\.0+)?', 1) AS indexes
        FROM (SELECT *, regexp_extract(text, '^(.*?)((?:{index})*)$', ['path', 'indexes']) AS parts FROM {lines})""")
    is_quoted = """regexp_full_match(path, '"([^"]|"")+"')"""
    stray = "[,;]" if separator == " " else separator
    faulty = rf"""NOT {is_quoted} AND regexp_matches(path, '^$|^"|{stray}|\.\w+[,;|\t]')"""
    if faults := workspace.rows(f"SELECT line, text FROM {parts} WHERE {faulty} ORDER BY line LIMIT 1"):
        raise InputError(
            f"{name}, line {faults[0][0]}: {shown(faults[0][1])} is not a path followed by class indexes, as in "
            "`img/1.jpg, 0, 2`. An image list has no header; for a table with one, use `format: csv`."
        )
    path = f"""CASE WHEN {is_quoted} THEN replace(path[2:-2], '""', '"') ELSE path END"""
    label = "CASE WHEN len(indexes) > 1 THEN indexes::VARCHAR ELSE coalesce(indexes[1], '') END"
    rows = workspace.store(f"SELECT line, {path} AS path, {label} AS label FROM {parts}")

    return from_sql(Relation(name, workspace, rows), _fields(reading, name), line_in(name, workspace, rows))


def _separator(reading: Reading, lines: str) -> str:
    """As a pattern. Masterful writes commas; spreadsheets and older tools write the others."""
    tests = ", ".join(f"count(*) FILTER (regexp_matches(text, '{sign}'))" for sign in _SEPARATORS.values())
    uses = reading.workspace.rows(f"SELECT {tests} FROM {lines}")[0]
    return list(_SEPARATORS)[uses.index(max(uses))]


def _fields(reading: Reading, name: str) -> dict[str, Field]:
    dataset = reading.dataset
    label = dataset.label if isinstance(dataset.label, str) and "*" not in dataset.label else "label"
    fields = {reading.id_name: Field("path"), label: Field("label")}
    if not reading.is_predictions and "path" not in map(folded, fields):
        folder = PurePosixPath(name).parent
        prefix = literal(f"{folder}/" if folder.parts else "")
        fields["path"] = Field(f"(CASE WHEN regexp_matches(path, '^(/|\\w+:)') THEN '' ELSE {prefix} END || path)")
    return fields
