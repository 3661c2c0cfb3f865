"""`inspect`: files with a line per example. Everything is fetched here, since sheets outlive the workspace."""

from collections.abc import Callable

from pytest_modeleval.errors import InputError, listed
from pytest_modeleval.inspection import outputs, sequences
from pytest_modeleval.inspection.subject import Subject
from pytest_modeleval.measurements import Measurements
from pytest_modeleval.plan import Plan
from pytest_modeleval.results import Sheet
from pytest_modeleval.spec.model import Inspection

# Each `show`, with the keys that it takes.
_SHOWS: dict[str, tuple[Callable[[Subject, Inspection], Sheet], tuple[str, ...]]] = {
    "errors": (outputs.errors, ()),
    "top_k": (outputs.top_k, ("k", "columns")),
    "top_frames": (sequences.top_frames, ("k", "columns")),
    "text": (sequences.text, ("columns", "dictionary", "delimited", "probability")),
    "values": (outputs.values, ("columns",)),
    "gradients": (outputs.gradients, ("columns",)),
}


def check_entries(plan: Plan) -> None:
    """Refuse what is wrong whatever the data."""
    seen = set()
    for index, entry in enumerate(plan.spec.inspect):
        if entry.show in seen:
            message = f"`show: {entry.show}` is repeated, and both would write one file. Keep one entry."
            raise plan.document.error(("inspect", index), message)
        seen.add(entry.show)
        keys = _SHOWS[entry.show][1]
        if strays := sorted(entry.model_fields_set - {"show", *keys}):
            takes = listed([f"`{key}`" for key in keys]) or "no other key"
            message = f"`{strays[0]}` does not belong to `show: {entry.show}`, which takes {takes}. Remove it."
            raise plan.document.error(("inspect", index, strays[0]), message)


def sheets(plan: Plan, measurements: Measurements) -> list[Sheet]:
    check_entries(plan)
    subject, made = Subject(measurements), []
    for index, entry in enumerate(plan.spec.inspect):
        try:
            made.append(_SHOWS[entry.show][0](subject, entry))
        except InputError as error:
            raise plan.document.error(("inspect", index), f"`show: {entry.show}` cannot be written: {error}") from None
    return made
