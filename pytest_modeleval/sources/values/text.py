"""A cell as text, as the name of a row, and as a label. Each step evens out more spellings than the one before."""

import datetime
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from pytest_modeleval.sources.values.lists import unwrapped

# `integer` and `number` are typed by the file; in `text`, numbers and lists may be written out.
Kind = Literal["integer", "number", "text", "list"]

# These always stand for a missing value, and the words do so among numbers.
MISSING_MARK = re.compile(r"nan|NaN|<NA>|#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!)")
MISSING_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none")

_INTEGER_TYPE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER")
_NUMBER_TYPE = re.compile(r"FLOAT|DOUBLE|DECIMAL.*")
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))
# ISO 8601: the date and time, the decimals of a second without trailing zeros, and the zone.
_MOMENT = r"(\d{4}-\d\d-\d\d[ T](?:[01]\d|2[0-3]):[0-5]\d)(:[0-5]\d)?(?:(\.\d*[1-9])0*|\.0+)?(Z|[-+]\d\d(?::?\d\d)?)?"
_IS_MOMENT = re.compile(_MOMENT, re.ASCII)
# A zero fraction, an exponent as numpy and Excel write it, or a decimal comma that cannot be a thousands mark.
_WHOLE_AS_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})(\.0*|,00?)|-?\d(\.\d+)?[eE]\+0\d")


def kind_of(sql_type: str) -> Kind:
    if sql_type.endswith("]"):
        return "list"
    if _INTEGER_TYPE.fullmatch(sql_type):
        return "integer"
    return "number" if _NUMBER_TYPE.fullmatch(sql_type) else "text"


def is_time_type(sql_type: str) -> bool:
    return sql_type.startswith(("DATE", "TIMESTAMP")) and not sql_type.endswith("]")


def is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) > 0


def text_of(cell: Any) -> str:
    """Trimmed and composed, and empty for a missing value. A typed 7.0 is `7`, and a typed time is its `name_of`."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())
    if is_sequence(cell):
        return f"[{', '.join(map(text_of, cell))}]"
    if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell:
        return ""
    if isinstance(cell, float | np.floating | Decimal) and abs(float(cell)) < 1e18 and cell == int(cell):
        return str(int(cell))
    if isinstance(cell, datetime.datetime | np.datetime64):
        return name_of(str(cell))
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    return text_of(cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))


def text_sql(cell: str, sql_type: str) -> str:
    """`text_of`, for a cell of that DuckDB type."""
    kind = kind_of(sql_type)
    # Some writers of Parquet store text as bytes.
    text = f"coalesce(try(decode({cell})), {cell}::VARCHAR)" if sql_type == "BLOB" else f"{cell}::VARCHAR"
    if kind == "integer":
        return f"coalesce({text}, '')"
    if kind == "number":
        whole = f"WHEN {cell} = trunc({cell}) AND abs({cell}) < 1e18 THEN {cell}::BIGINT::VARCHAR"
        return f"CASE WHEN {cell} IS NULL OR isnan({cell}) THEN '' {whole} ELSE {text} END"
    if is_time_type(sql_type):
        return name_sql(f"coalesce({text}, '')")
    # Trimming decodes every character, and most cells are ASCII with nothing to trim.
    tidied = f"coalesce(nfc_normalize(trim({text}, '{_WHITE_SPACE}')), '')"
    return f"CASE WHEN {is_tidy_sql(text)} THEN {text} ELSE {tidied} END"


def is_tidy_sql(text: str) -> str:
    """True for filled ASCII text with nothing to trim."""
    return f"{text} >= '!' AND strlen({text}) = length({text}) AND ({text})[-1] >= '!'"


def name_of(text: str) -> str:
    """What ids and groups are compared by: the text, but a moment is in UTC, and its date if that is midnight."""
    parts = _IS_MOMENT.fullmatch(text) if text[4:5] == "-" else None
    if parts is None:
        return text
    minute, second, decimals, zone = parts.groups("")
    try:
        moment = datetime.datetime.fromisoformat(f"{minute}{second}{zone or 'Z'}").astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        return text
    return (moment.isoformat(" ")[:19] + decimals).removesuffix(" 00:00:00")


def name_sql(text: str) -> str:
    """`name_of`."""
    minute, second, decimals, zone = (f"regexp_extract({text}, '^{_MOMENT}$', {group})" for group in range(1, 5))
    moment = f"try_cast({minute} || coalesce(nullif({second}, ''), ':00') || {zone} AS TIMESTAMPTZ)::TIMESTAMP"
    name = f"regexp_replace({moment}::VARCHAR || {decimals}, ' 00:00:00$', '')"
    return f"CASE WHEN contains({text}, ':') THEN coalesce({name}, {text}) ELSE {text} END"


@lru_cache(4096)
def canonical(text: str) -> str:
    """What labels are compared by: the name, with `1.0` and `tensor(1)` as `1`, `TRUE` as `true`. `007` is not `7`."""
    return plain_label(name_of(unwrapped(text_of(text))))


def plain_label(text: str) -> str:
    if _WHOLE_AS_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text.lower() if text.lower() in ("true", "false") else text


def folded(header: str) -> str:
    """What headers are compared by."""
    return unicodedata.normalize("NFC", header.strip()).casefold()
