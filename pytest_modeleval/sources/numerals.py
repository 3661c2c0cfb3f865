"""Numbers that are written with a decimal comma or with thousands marks."""

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.sources.table import Table

_SPACES = "[ \u00a0\u202f'\u2019]"
_LEAD = r"[-+\x{2212}]?[1-9]\d{0,2}"
# What a cell tells of its column. The first pattern that fits counts.
_EITHER_POINT, _EITHER_COMMA, _POINT, _COMMA, _GROUPED_COMMA = range(1, 6)
_PATTERNS = {
    _EITHER_POINT: rf"{_LEAD}\.\d\d\d",
    _EITHER_COMMA: rf"{_LEAD},\d\d\d",
    _POINT: rf"({_LEAD}(,\d\d\d)+(\.\d+)?)|[^,.]*\.\d*([eE][-+]?\d+)?",
    _GROUPED_COMMA: rf"{_LEAD}(\.\d\d\d)+(,\d+)?",
    _COMMA: r"[^,.]*,\d+([eE][-+]?\d+)?",
}
_PLAIN = "Write the numbers with a decimal point and no thousands mark."


def local_numbers(table: Table, column: str, file_has_decimal_commas: bool) -> Array:
    """The column's numbers, masked where a cell holds none. All its cells must agree on the decimal mark."""
    cases = " ".join(f"WHEN regexp_full_match({{0}}, '{pattern}') THEN {form}" for form, pattern in _PATTERNS.items())
    forms = table.computed(column, f"CASE {cases} ELSE 0 END")
    seen = set(np.flatnonzero(np.bincount(forms)).tolist())

    def refuse(form: int, problem: str) -> None:
        if form in seen:
            raise table.error(np.flatnonzero(forms == form), column, f"{problem}. {_PLAIN}")

    has_commas = bool(seen & {_COMMA, _GROUPED_COMMA})
    if has_commas:
        refuse(_POINT, "while other rows have a decimal comma")
    if _GROUPED_COMMA not in seen and _POINT not in seen:
        if has_commas or file_has_decimal_commas or _EITHER_COMMA in seen:
            refuse(_EITHER_POINT, "and beside decimal commas that point could mark decimals or thousands")
        if not has_commas:
            refuse(_EITHER_COMMA, "and that comma could mark decimals or thousands")
    spaces = _SPACES.replace("'", "''")
    cell = rf"CASE WHEN regexp_full_match({{0}}, '{_LEAD}({spaces}\d\d\d)+([.,]\d+)?') "
    cell += f"THEN regexp_replace({{0}}, '{spaces}', '', 'g') ELSE {{0}} END"
    cell = f"translate({cell}, '\u2212,.', '-.')" if has_commas else f"translate({cell}, '\u2212,', '-')"
    return np.ma.masked_where(
        _has_stray_marks(table, column, forms), table.computed(column, f"try_cast({cell} AS DOUBLE)")
    )


def _has_stray_marks(table: Table, column: str, forms: Array) -> Array:
    """As in `1,2,3` or the date `1.2.2024`, which would be numbers once their marks are removed."""
    return (forms == 0) & table.computed(column, "regexp_matches({0}, '[.,]')")
