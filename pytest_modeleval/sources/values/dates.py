"""Dates as people and spreadsheets write them. The SQL gives microseconds since 1970, or NULL; no zone means UTC."""

import re
from collections.abc import Sequence
from typing import Literal

from pytest_modeleval.sources.workspace import Workspace

DayOrder = Literal["day", "month"]

YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}),?"
_YEAR_FIRST: dict[DayOrder, str] = {"day": r"\3-\2-\1", "month": r"\3-\1-\2"}
_DAY_NUMBER_OF_1970 = 25569
_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_SPELLINGS = [date + clock for date in _DATES for clock in _CLOCKS] + ["%Y-%m", "%Y.%m.%d", "%Y%m%d"]
_ZONED = ["%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %Z", "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%d %H:%M:%S %z"]
_DATE = re.compile(
    rf"({YEAR_LAST}|\d{{4}}([-/.]\d\d?){{2}}|\d\d?[ -][A-Za-z]{{3,9}}[ -]\d{{4}}|[A-Za-z]{{3,9}} \d\d?,? \d{{4}})"
    r"([ T]\d\d?:\d\d.{0,30})?"
)


def typed_moment_sql(cell: str, sql_type: str = "") -> str:
    """A type without a zone is in UTC already, and converting it would double the time."""
    has_no_zone = sql_type in ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")
    return f"epoch_us(try_cast({cell} AS {'TIMESTAMP' if has_no_zone else 'TIMESTAMPTZ'}))"


def patterned_moment_sql(text: str, patterns: str | list[str]) -> str:
    """`patterns` are SQL for one strptime pattern, or our own. DuckDB gives all of one list a zone, or none."""
    return typed_moment_sql(f"try_strptime({text}, {patterns})")


def moment_sql(text: str, order: DayOrder | None = None) -> str:
    """`order` says what comes first in dates such as 01/02/2024. Without it they are not read."""
    if order:
        text = f"regexp_replace({text}, '{YEAR_LAST}', '{_YEAR_FIRST[order]}')"
    # Left to itself, DuckDB reads 01/02/03 as the year 1.
    standard = rf"CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]') THEN {typed_moment_sql(text)} END"
    others = ", ".join(patterned_moment_sql(text, patterns) for patterns in (_SPELLINGS, _ZONED))
    return rf"coalesce({standard}, CASE WHEN regexp_matches({text}, '\d{{4}}') THEN coalesce({others}) END)"


def day_number_sql(number: str) -> str:
    """The moment that a spreadsheet saved as a count of days."""
    return f"try_cast(round(({number} - {_DAY_NUMBER_OF_1970}) * 86400) * 1e6 AS BIGINT)"


def day_orders(workspace: Workspace, texts: str) -> list[DayOrder]:
    """What may come first in a whole column, a query for `c0`. Neither does where the year is first.

    Where no order fits every date, the answer is the one that fits longest.
    """
    first, second = (f"try_cast(regexp_extract(c0, '{YEAR_LAST}', {group}) AS INTEGER)" for group in (1, 2))
    ((dates, day_first, month_first),) = workspace.rows(
        "SELECT count(first), min(row) FILTER (first > 12), min(row) FILTER (second > 12) "
        f"FROM (SELECT row, {first} AS first, {second} AS second FROM ({texts}))"
    )
    if not dates:
        return []
    if day_first is None and month_first is None:
        return ["day", "month"]
    return ["day"] if month_first is None or (day_first is not None and day_first <= month_first) else ["month"]


def date_shapes(cells: Sequence[str]) -> set[str]:
    """How these cells spell their dates, such as 0000-00-00; none unless all filled cells are dates."""
    filled = list(filter(None, cells))
    if not all(map(_DATE.fullmatch, filled)):
        return set()
    return {re.sub(r"\d", "0", cell) for cell in filled}
