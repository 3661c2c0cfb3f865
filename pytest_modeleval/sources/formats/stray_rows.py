"""Rows of a sheet that are not examples: a header repeated where files were joined, and a total."""

import re
from collections.abc import Callable, Sequence

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.table import Position
from pytest_modeleval.sources.values.numbers import NumberFormat
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, literal

_TOTAL = re.compile(
    r"((grand|sub|overall) ?)?(total[es]?|sum|summe|gesamt|somme|suma|totaal|mean|average|avg|all|overall|合计|合計):?"
)
_BOM = "\ufeff"


def repeated_headers(
    workspace: Workspace, table: str, length: int, header: Sequence[str], position: Position
) -> list[int]:
    """The rows to leave out of a table of `length` rows with the text columns c0, c1, ... A total is an error."""
    names = [folded(cell) for cell in header]
    probe, spellings = _probe(header)
    # A class may be named like a column, so the first column must look like a header too.
    opening = " OR ".join(f"contains(lower(c0), {literal(name.lower())})" for name in header[:20] if name)
    listed = ", ".join(map(literal, spellings)) or "NULL"
    is_like = f"CASE WHEN c{probe} IN ({listed}) THEN c0 IS NULL OR {opening or 'false'} END"
    candidates = workspace.rows(f"SELECT rowid, * FROM {table} WHERE rowid = {length - 1} OR {is_like}")
    repeats = []
    for row, *stored in candidates:
        cells = [folded((cell or "").lstrip(_BOM).strip('"')) for cell in stored]
        if sorted(cells) == sorted(names) and any(map(_has_letter, names)):
            if cells != names or len(names) == 1:
                order = "" if cells == names else " with its columns in another order"
                raise InputError(
                    f"{position(row)}: this row repeats the header{order}. If files were joined, keep them apart and "
                    "name them with a pattern such as part-*.csv. If the first row is data, add `header: false`."
                )
            repeats.append(row)
        elif row == length - 1 and row > 1 and _is_total(workspace, table, row, cells):
            raise InputError(
                f"{position(row)}: the row {shown(next(filter(None, stored)))} sums up the others, so it is not an "
                "example. Remove it."
            )
    return repeats


def may_have_stray_rows(column: Callable[[int], Sequence[str]], header: Sequence[str]) -> bool:
    """Whether `repeated_headers` could find any among these cells, of which the first column's are filled."""
    probe, spellings = _probe(header)
    last = folded(column(0)[-1])
    return last in map(folded, header) or bool(_TOTAL.fullmatch(last)) or not set(spellings).isdisjoint(column(probe))


def _probe(header: Sequence[str]) -> tuple[int, list[str]]:
    """One column finds the candidates, by these cells: the last named one, since the first may start with a BOM."""
    probe = max((index for index, cell in enumerate(header) if _has_letter(cell)), default=0)
    return probe, sorted({*filter(_has_letter, (*header, *map(folded, header)))})


def _has_letter(name: str) -> bool:
    """Columns headed 0 and 1 may well hold 0 and 1."""
    return any(map(str.isalpha, name))


def _is_total(workspace: Workspace, table: str, row: int, cells: Sequence[str]) -> bool:
    """It is named like one, and holds the sum or the mean of a column to the digits shown."""
    if not _TOTAL.fullmatch(next(filter(None, cells), "")):
        return False
    first = next(index for index, cell in enumerate(cells) if cell)
    namesakes = f"SELECT count(*) FROM {table} WHERE lower(trim(c{first})) = {literal(cells[first])}"
    if workspace.rows(namesakes)[0][0] > 1:
        return False
    for index, cell in enumerate(cells[:50]):
        if number := re.fullmatch(r"-?\d+(?:[.,](\d+))?", cell):
            value = float(cell.replace(",", "."))
            slack = 0.51 * 0.1 ** len(number[1] or "")
            above = NumberFormat(decimal_comma="," in cell).sql(f"trim(c{index})")
            (summary,) = workspace.rows(f"SELECT sum({above}), avg({above}) FROM {table} WHERE rowid < {row}")
            if value and any(total and abs(total - value) <= slack + 1e-9 * abs(value) for total in summary):
                return True
    return False
