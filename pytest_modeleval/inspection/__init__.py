"""`inspect`: files with a line per example. Everything is fetched here, since sheets outlive the workspace."""

from collections.abc import Callable

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import PerExample, Query, per_example_of
from pytest_modeleval.inspection import outputs, sequences
from pytest_modeleval.inspection.subject import SheetColumns, Subject
from pytest_modeleval.spec.model import Inspection

_SHOWS: dict[str, Callable[[Subject, Inspection], SheetColumns]] = {
    "errors": outputs.errors,
    "top_k": outputs.top_k,
    "top_frames": sequences.top_frames,
    "text": sequences.text,
    "values": outputs.values,
    "gradients": outputs.gradients,
}


def sheets(plan: Plan, measurements: Measurements) -> list[Sheet]:
    cutoffs = measurements.task.cutoffs(measurements)
    entries = plan.spec.inspect
    queries = [Query(_shown, (index,), (entry, cutoffs)) for index, entry in enumerate(entries)]
    measurements.ask(queries)
    made: dict[str, Sheet] = {}
    for index, (entry, query) in enumerate(zip(entries, queries, strict=True)):
        try:
            if entry.show in made:
                raise InputError("it is repeated, and both entries would write one file. Keep one.")
            made[entry.show] = measurements.get(query).whole.sheet()
        except InputError as error:
            raise plan.document.error(("inspect", index), f"`show: {entry.show}` cannot be written: {error}") from None
    return list(made.values())


def _shown(batch: Batch, _: int, entry: Inspection, cutoffs: tuple[float, ...]) -> PerExample[SheetColumns]:
    return per_example_of(batch, _SHOWS[entry.show](Subject(batch, cutoffs), entry))
