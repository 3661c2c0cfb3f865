"""SQL that gives equal cells one hash, whatever type each file stores them in."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from uuid import uuid4

from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace

Family = Literal["integer", "float32", "float64", "time", "text"]

INTEGER_TYPE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER")
TIME_TYPE = re.compile(r"DATE|TIMESTAMP.*")
# Folding these characters is the same as DuckDB's `lower`: Latin, Cyrillic, kana, Han and Hangul, with exceptions.
SIMPLY_FOLDED = " -~À-Þà-ÿЀ-џ、。ぁ-ゖァ-ー一-鿕가-힣"
_SAMPLE_CELLS = 100_000
_SAMPLE_ROWS = 1000
# A cell may hold a whole document. Its ends and its hash keep all that a sample is asked.
_ABRIDGED = "CASE WHEN strlen({0}) > 200 THEN left({0}, 50) || hash({0}) || right({0}, 50) ELSE {0} END"
_EMPTY = "hash('')"


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True)
class Column:
    """A column's DuckDB type, and its first cells as text."""

    name: str
    type: str
    sample: list[str]

    @property
    def family(self) -> Family:
        """Of the cells, or of a list's entries."""
        stored = self.type.partition("[")[0]
        if INTEGER_TYPE.fullmatch(stored):
            return "integer"
        if stored in ("FLOAT", "DOUBLE"):
            return "float32" if stored == "FLOAT" else "float64"
        return "time" if TIME_TYPE.fullmatch(stored) else "text"

    @cached_property
    def is_list(self) -> bool:
        filled = list(filter(None, self.sample))
        return self.type.endswith("]") or (bool(filled) and all(c[0] == "[" and c[-1] == "]" for c in filled))

    @cached_property
    def variety(self) -> int:
        return len(set(self.sample))


class Cells:
    """Describes columns, each once, and writes the SQL that compares them. `cleanup` removes what it adds to DuckDB."""

    def __init__(self, workspace: Workspace, cleanup: ExitStack) -> None:
        self.workspace, self._cleanup = workspace, cleanup
        self._described: dict[tuple[Table, str], Column] = {}

    @cached_property
    def _fold_function(self) -> str:
        # DuckDB has neither NFKC nor casefold. Its functions are shared by all connections, hence the unique name.
        name, connection = f"fold_{uuid4().hex}", self.workspace.connection
        text: Any = "VARCHAR"
        connection.create_function(name, fold, [text], text)
        self._cleanup.callback(connection.remove_function, name)
        return name

    def folded(self, text: str) -> str:
        unusual = f"regexp_matches({text}, '[^{SIMPLY_FOLDED}]|^ | $|  ')"
        return f"CASE WHEN {unusual} THEN {self._fold_function}({text}) ELSE lower({text}) END"

    def moment(self, cell: str) -> str:
        """Microseconds since 1970, or NULL. A time without a zone is in UTC, whatever the machine's zone."""
        self.workspace.rows("SET TimeZone = 'UTC'")
        return f"epoch_us(try_cast({cell} AS TIMESTAMPTZ))"

    def describe(self, table: Table, names: Sequence[str]) -> list[Column]:
        columns = [table.require(name, "`leakage`") for name in names]
        if new := [column for column in dict.fromkeys(columns) if (table, column) not in self._described]:
            cells = f"SELECT * EXCLUDE (row) FROM ({table.sql(new)})"
            types = [row[1] for row in self.workspace.rows(f"DESCRIBE {cells}")]
            limit = min(_SAMPLE_ROWS, max(100, _SAMPLE_CELLS // len(new)))
            texts = f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM ({cells} LIMIT {limit})"
            rows = self.workspace.rows(f"SELECT {_ABRIDGED.format('COLUMNS(*)')} FROM ({texts})")
            for column, stored, sample in zip(new, types, zip(*rows, strict=True), strict=True):
                self._described[table, column] = Column(column, stored, [cell.strip() for cell in sample])
        return [self._described[table, column] for column in columns]

    def hashes(self, table: Table, other: Table, names: Sequence[str]) -> tuple[str, list[str]]:
        """A query for the table's cells, and over it, a hash of each column that can be compared with `other`'s."""
        pairs = list(zip(self.describe(table, names), self.describe(other, names), strict=True))
        hashes = [self._hash(f"c{index}", own, theirs) for index, (own, theirs) in enumerate(pairs)]
        return table.sql([own.name for own, _ in pairs]), hashes

    def row_keys(self, table: Table, other: Table, names: Sequence[str], among: str | None = None) -> str:
        """A query for `row, key`. `among` is a query for the only rows that are wanted."""
        cells, hashes = self.hashes(table, other, names)
        return f"SELECT row, hash({', '.join(hashes)}) AS key FROM ({cells})" + (
            f" WHERE row IN ({among})" if among else ""
        )

    def _hash(self, cell: str, own: Column, other: Column) -> str:
        if own.type == other.type == "BLOB":
            return f"hash(coalesce({cell}, ''::BLOB))"
        if not (own.is_list or other.is_list):
            return self._scalar_hash(cell, own, other)
        entry = self._scalar_hash("entry", own, other)
        if own.type.endswith("]"):
            entries, otherwise = cell, _EMPTY
            for _ in range(own.type.count("[") - 1):
                entries = f"flatten({entries})"
        else:
            # Quoted entries are text. Without quotes, any mix of brackets, commas and spaces separates numbers.
            text = f"trim({cell}::VARCHAR)"
            entries = (
                f"""CASE WHEN NOT starts_with({text}, '[') THEN NULL WHEN regexp_matches({text}, '[''"]') """
                rf"THEN try_cast({text} AS VARCHAR[]) WHEN regexp_matches({text}, '\pL \pL') "
                rf"THEN try_cast({text} AS VARCHAR[]) ELSE regexp_extract_all({text}, '[^\[\],\s]+') END"
            )
            otherwise = self._scalar_hash(cell, own, other)
        hashed = f"list_transform({entries}, lambda entry: {entry})"
        return f"CASE WHEN ({entries}) IS NULL THEN {otherwise} ELSE hash({hashed}) END"

    def _scalar_hash(self, cell: str, own: Column, other: Column) -> str:
        """Numbers are compared at the precision of the narrower type, since that is all that a copy has kept."""
        families = {own.family, other.family}
        width = "FLOAT" if "float32" in families else "DOUBLE"
        rounded = bool(families & {"float32", "float64"})
        if families == {"integer"}:
            return f"hash({cell})" if own.type == other.type else f"hash({cell}::HUGEINT::VARCHAR)"
        if own.family == "time":
            return f"CASE WHEN {cell} IS NULL THEN {_EMPTY} ELSE hash({self.moment(cell)}) END"
        if own.family != "text" and rounded:
            number = f"coalesce(try_cast({cell} AS {width}), 'inf')"
            return f"CASE WHEN {cell} IS NULL OR isnan({cell}) THEN {_EMPTY} ELSE hash({number}) END"
        if own.family == "integer":
            short = f"WHEN abs({cell}::DOUBLE) < 1e15 THEN hash({cell}::DOUBLE)"
            return f"CASE WHEN {cell} IS NULL THEN {_EMPTY} {short} ELSE hash({cell}::VARCHAR) END"
        return self._text_hash(f"{cell}::VARCHAR", other, width, rounded)

    def _text_hash(self, text: str, other: Column, width: str, rounded: bool) -> str:
        def number(spelt: str) -> str:
            return f"hash(coalesce(try_cast({spelt} AS {width}), 'inf'))"

        value = f"try_cast({text} AS DOUBLE)"
        cases = [f"WHEN {text} IS NULL THEN {_EMPTY}"]
        if other.family == "time":
            cases.append(rf"WHEN {self.moment(text)} IS NOT NULL THEN hash({self.moment(text)})")
        # DuckDB reads 1_23 and 12_3 as one number.
        limit = f"NOT isnan({value})" if rounded else f"abs({value}) < 1e15"
        cases.append(f"WHEN {limit} AND NOT contains({text}, '_') THEN {number(value)}")
        missing = "'nan'" if other.family == "text" else "'nan', 'na', 'n/a', 'null', 'none', 'nat'"
        rest = rf"""CASE
            WHEN word IN ({missing}) THEN {_EMPTY}
            WHEN word IN ('true', 'false') THEN {number("word = 'true'")}
            WHEN word >= ':' THEN hash(word)
            WHEN regexp_full_match(word, '[-+]?\d{{16,}}(\.0*)?') THEN hash(regexp_replace(word, '^\+|\.0*$', '', 'g'))
            WHEN regexp_full_match(word, '[-+]?\d+([.,]\d+)?(e[-+]\d\d)?') AND NOT regexp_full_match(word, '-?[1-9]\d?\d?,000')
                THEN {number("try_cast(replace(word, ',', '.') AS DOUBLE)")}
            ELSE hash(word) END"""  # noqa: E501
        # The lambda gives the folded text a name, so that it is folded once.
        return f"CASE {' '.join(cases)} ELSE list_transform([{self.folded(text)}], lambda word: {rest})[1] END"
