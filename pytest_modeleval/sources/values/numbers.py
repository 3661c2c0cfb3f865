"""Numbers that are written out, perhaps with a decimal comma or with thousands marks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from pytest_modeleval.core.arrays import Floats

DECIMAL_COMMA = r"-?[\d.]+,\d+"

_SPACES = " \u00a0\u202f''\u2019"
_SIGN = "[-+\u2212]?"
_LEAD = _SIGN + r"[1-9]\d{0,2}"
_ADVICE = "Write the numbers with a decimal point and no thousands mark."


class Form(Enum):
    """What one cell tells of its column's marks. The first pattern that fits counts."""

    EITHER_POINT = rf"{_LEAD}\.\d\d\d"
    EITHER_COMMA = rf"{_LEAD},\d\d\d"
    POINT = rf"({_LEAD}(,\d\d\d)+(\.\d+)?)|[^,.]*\.\d*([eE][-+]?\d+)?"
    GROUPED_COMMA = rf"{_LEAD}(\.\d\d\d)+(,\d+)?"
    COMMA = r"[^,.]*,\d+([eE][-+]?\d+)?"


# The name of the form of the cell `{0}`. Text that starts with a letter has none.
FORM_SQL = " ".join(
    [
        "CASE WHEN {0} >= ':' AND {0} < '\u2212' THEN ''",
        *(f"WHEN regexp_full_match({{0}}, '{form.value}') THEN '{form.name}'" for form in Form),
        "ELSE '' END",
    ]
)


def plain_number_sql(text: str, target: str = "DOUBLE") -> str:
    """NULL unless the cell is a number as programs write it. DuckDB would read `1_23` and `12_3` as one number."""
    return f"CASE WHEN NOT contains({text}, '_') THEN try_cast({text} AS {target}) END"


def plain_floats(texts: Sequence[str]) -> Floats | None:
    """`plain_number_sql`, if all are finite and of digits, signs, a point and an exponent. Python accepts more."""
    if "".join(texts).encode().translate(None, b"0123456789+-.eE"):
        return None
    try:
        values = np.fromiter(map(float, texts), float, len(texts))
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


@dataclass(frozen=True)
class NumberFormat:
    """How a whole column writes its numbers. `fault` is the error for one whose cells leave that in doubt."""

    decimal_comma: bool = False
    has_marks: bool = False
    fault: str = ""

    def sql(self, text: str, target: str = "DOUBLE") -> str:
        """The cell's number, or NULL. A text such as `1,2,3` or `1.2.2024` is none."""
        mark, thousands = ",." if self.decimal_comma else ".,"
        whole = rf"{_LEAD}(([{thousands}]\d\d\d)+|([{_SPACES}]\d\d\d)+)|{_SIGN}\d*"
        is_number = rf"regexp_full_match({text}, '({whole})([{mark}]\d*)?([eE][-+]?\d+)?')"
        digits = f"translate({text}, '\u2212{mark}{thousands}{_SPACES}', '-.')"
        readings = [plain_number_sql(text, target), f"CASE WHEN {is_number} THEN try_cast({digits} AS {target}) END"]
        return f"coalesce({', '.join(reversed(readings) if self.decimal_comma else readings)})"


def decimal_mark(forms: Collection[Form], beside_commas: Callable[[], bool]) -> tuple[bool, Form | None, str]:
    """Whether a column with these forms has a decimal comma, then any form that leaves that in doubt, and why.

    `beside_commas` says whether the source's other columns have decimal commas.
    """
    has_comma = Form.COMMA in forms or Form.GROUPED_COMMA in forms
    if has_comma and Form.POINT in forms:
        return True, Form.POINT, f"while other rows have a decimal comma. {_ADVICE}"
    if Form.GROUPED_COMMA in forms or Form.POINT in forms:
        return has_comma, None, ""
    is_comma_likely = has_comma or (Form.EITHER_POINT in forms and beside_commas())
    if Form.EITHER_POINT in forms and (is_comma_likely or Form.EITHER_COMMA in forms):
        return (
            is_comma_likely,
            Form.EITHER_POINT,
            f"and beside decimal commas that point could mark decimals or thousands. {_ADVICE}",
        )
    if Form.EITHER_COMMA in forms and not has_comma:
        return False, Form.EITHER_COMMA, f"and that comma could mark decimals or thousands. {_ADVICE}"
    return has_comma, None, ""
