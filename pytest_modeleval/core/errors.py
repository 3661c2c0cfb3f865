"""The errors that are the user's to fix, and the phrases that their messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(Exception):
    """A spec or a data file is at fault. The message gives the place, the value and the next step."""


class SpecError(InputError):
    """A spec is at fault, at a known line."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class NotApplicable(InputError):
    """The inputs do not allow a metric or check: it is left out by default, and an error when asked for."""


def shown(value: object, limit: int = 60) -> str:
    """A user's value, quoted, on one line and of bounded length."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "…")


def listed(items: Sequence[str], limit: int = 8, total: int | None = None) -> str:
    """The first few items, and a count of the rest."""
    rest = (len(items) if total is None else total) - min(limit, len(items))
    return ", ".join(items[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    if noun.endswith("y") and not noun.endswith("ey"):
        return f"{count:,} {noun[:-1]}ies"
    return f"{count:,} {noun}{'es' if noun.endswith(('s', 'x', 'ch')) else 's'}"


def suggestion(word: str, choices: Iterable[str], kind: str = "choices") -> str:
    """A sentence that offers the nearest valid name, or else the valid names."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold()[:200], by_folded, n=1):
        return f"Did you mean {shown(by_folded[near[0]])}?"
    if not by_folded:
        return f"There are no {kind}."
    return f"The {kind} are {listed([shown(choice) for choice in by_folded.values()], 20)}."
