"""SQL that reads dates as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from functools import cached_property

from pytest_modeleval.sources.workspace import Workspace

YEAR_LAST = r"^(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}),?"
ORDERS = {"day": r"\3-\2-\1", "month": r"\3-\1-\2"}

_DATES = ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_SPELLINGS = [date + clock for date in _DATES for clock in _CLOCKS] + ["%Y-%m", "%Y.%m.%d", "%Y%m%d"]
_ZONED = ["%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %Z", "%a %b %d %H:%M:%S %z %Y", "%Y-%m-%d %H:%M:%S %z"]
_DATE = re.compile(
    rf"({YEAR_LAST}|\d{{4}}([-/.]\d\d?){{2}}|\d\d?[ -][A-Za-z]{{3,9}}[ -]\d{{4}}|[A-Za-z]{{3,9}} \d\d?,? \d{{4}})"
    r"([ T]\d\d?:\d\d.{0,30})?"
)


class Dates:
    """Each expression gives microseconds since 1970, or NULL. A time without a zone is in UTC."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        workspace.rows("SET TimeZone = 'UTC'")

    @cached_property
    def _patterns(self) -> list[str]:
        # DuckDB gives all patterns of one list a zone, or none.
        return [self._workspace.bind(_SPELLINGS), self._workspace.bind(_ZONED)]

    def typed(self, cell: str) -> str:
        return f"epoch_us(try_cast({cell} AS TIMESTAMPTZ))"

    def by_pattern(self, text: str, pattern: str) -> str:
        return self.typed(f"try_strptime({text}, {pattern})")

    def spelt(self, text: str, order: str | None = None) -> str:
        """`order` says what comes first in dates such as 01/02/2024. Without it they are not read."""
        if order:
            text = f"regexp_replace({text}, '{YEAR_LAST}', '{ORDERS[order]}')"
        # Left to itself, DuckDB reads 01/02/03 as the year 1.
        standard = rf"CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]') THEN {self.typed(text)} END"
        others = ", ".join(self.by_pattern(text, patterns) for patterns in self._patterns)
        return rf"coalesce({standard}, CASE WHEN regexp_matches({text}, '\d{{4}}') THEN coalesce({others}) END)"


def date_shapes(cells: Sequence[str]) -> set[str]:
    """How these cells spell their dates, such as 0000-00-00; none unless all filled cells are dates."""
    filled = list(filter(None, cells))
    if not all(map(_DATE.fullmatch, filled)):
        return set()
    return {re.sub(r"\d", "0", cell) for cell in filled}


def possible_orders(cells: Sequence[str]) -> list[str]:
    """Whether the day or the month may come first; neither, where the year does."""
    parts = [(int(found[1]), int(found[2])) for cell in cells if (found := re.match(YEAR_LAST, cell))]
    return [order for order, month in (("day", 1), ("month", 0)) if parts and all(p[month] <= 12 for p in parts)]
