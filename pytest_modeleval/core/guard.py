"""Turning any failure into an `error` check, so that nothing that went unjudged can pass."""

import traceback
from collections.abc import Iterable

from pytest_modeleval.core.errors import InputError, SpecError
from pytest_modeleval.core.interrupts import raise_if_interrupted
from pytest_modeleval.core.results import Check, CheckKind

DESELECTED = "Deselected."
NOT_JUDGED = "Not judged. "


def error_check(kind: CheckKind, name: str, line: int | None, error: Exception) -> Check:
    raise_if_interrupted()
    if isinstance(error, InputError):
        at = error.line if isinstance(error, SpecError) and error.line else line
        details = "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
        return Check(kind, name, "error", str(error), at, details=details)
    if isinstance(error, MemoryError):
        return Check(kind, name, "error", "There was not enough memory. Use a larger machine, or less data.", line)
    # The exception's own text may quote data, and messages reach public pull requests.
    message = (
        f"pytest-modeleval failed with an unexpected {type(error).__name__}, so this was not judged. "
        "That is a bug in the plugin: please report it, with the traceback from the terminal."
    )
    return Check(kind, name, "error", message, line, details="".join(traceback.format_exception(error)))


def distinct_faults(checks: Iterable[Check]) -> list[Check]:
    """The checks that did not pass. One fault in the data leaves every gate unjudged, and is listed once."""
    faults: dict[object, Check] = {}
    for check in checks:
        if check.outcome not in ("passed", "skipped"):
            faults.setdefault(check.message.removeprefix(NOT_JUDGED) if check.outcome == "error" else id(check), check)
    return list(faults.values())
