"""A baseline kept as metric values, with the fingerprints of the data that they were measured on."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.core.files import replacing
from pytest_modeleval.core.results import SpecResult
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.gates.stored import Stored, StoredValues, blaming_damage, file_text, values_in
from pytest_modeleval.sources.paths import refuse_pointer, resolved
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.tasks import task_named

# Format 2 adds each run's values. A snapshot of one run stays in format 1.
_FORMATS = (1, 2)
UPDATE = "run `pytest --model-eval --model-eval-update-baseline` with the model to compare with, and commit the file."


@dataclass(frozen=True)
class Snapshot:
    """`fingerprint` is that of the examples, and `slice_fingerprints` those of the slice columns.

    `options` holds the task's options that change what a metric means, where they are not the default.
    `value_fingerprints` are of the further columns that the gates rest on, such as their own weights.
    """

    task: str
    examples: int
    fingerprint: str
    slice_fingerprints: dict[str, str]
    values: StoredValues
    options: dict[str, object]
    value_fingerprints: dict[str, str] = field(default_factory=dict)
    # For the data at hand: their snapshot with times and untrimmed ids spelt as release 0.1.0 did.
    as_written: Callable[[], "Snapshot"] | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, text: str, name: str) -> "Snapshot":
        with blaming_damage(name, "snapshot", f"Restore it from git, or remove it and {UPDATE}"):
            record = json.loads(text)
            if record["format"] not in _FORMATS:
                raise InputError(f"{name} has snapshot format {shown(record['format'])}. Upgrade pytest-modeleval.")
            if type(record["examples"]) is not int:
                raise ValueError("a count that is none")
            values = values_in(record["metrics"])
            slices = dict(record["slices"])
            options = dict(record.get("options", {}))
            columns = dict(record.get("columns", {}))
            return cls(record["task"], record["examples"], record["fingerprint"], slices, values, options, columns)

    def text(self) -> str:
        version = 2 if any(stored.runs for stored in self.values.values()) else 1
        head = {"format": version, "task": self.task, "examples": self.examples, "fingerprint": self.fingerprint}
        head["slices"] = dict(sorted(self.slice_fingerprints.items()))
        head |= {"options": self.options} if self.options else {}
        head |= {"columns": dict(sorted(self.value_fingerprints.items()))} if self.value_fingerprints else {}
        return file_text(head, self.values)

    def difference_from(self, current: "Snapshot") -> str | None:
        """What is not the same about the evaluated data, if anything."""
        difference = self._difference_from(current)
        if difference and current.as_written and self.examples == current.examples:
            return self._difference_from(current.as_written()) and difference
        return difference

    def _difference_from(self, current: "Snapshot") -> str | None:
        if self.task != current.task:
            return f"it was taken for the task {self.task}"
        if self.options != current.options:
            return f"it was taken with other `options` ({json.dumps(self.options)})"
        if self.fingerprint != current.fingerprint:
            sizes = f"{counted(self.examples, 'example')} then, {current.examples:,} now"
            return f"the fingerprint of {task_named(self.task).fingerprinted} differs ({sizes})"
        for column, fingerprint in current.slice_fingerprints.items():
            if self.slice_fingerprints.get(column, fingerprint) != fingerprint:
                return f"the fingerprint of the slice column {shown(column)} differs"
        for column, fingerprint in current.value_fingerprints.items():
            if self.value_fingerprints.get(column, fingerprint) != fingerprint:
                return f"the fingerprint of the column {shown(column)} differs"
        return None


@dataclass(frozen=True)
class Draft:
    """A snapshot that is due to be written. `path` has its links resolved, and `name` is the spec's word for it."""

    path: Path
    name: str
    text: str

    @classmethod
    def of(cls, snapshot: Snapshot, name: str, folder: Path) -> "Draft":
        path = resolved(name, folder).resolve()
        if path.exists() and (path.stat().st_size or not path.is_file()):
            # It must be a snapshot of a known format: anything else is the user's, and stays.
            _read(path, name)
        return cls(path, name, snapshot.text())

    def write(self) -> str:
        """Returns a note for the report."""
        try:
            with replacing(self.path, durable=True) as file:
                file.write(self.text)
        except OSError as error:
            raise InputError(
                f"{self.name} cannot be written: {error.strerror}. Check permissions and free space."
            ) from None
        return f"Wrote the baseline snapshot {self.name}."


def write_drafts(due: Sequence[tuple[SpecResult, Draft]]) -> list[tuple[SpecResult, Exception]]:
    """Each file once. Returns the specs whose snapshots were not written, and why."""
    by_path: dict[Path, list[tuple[SpecResult, Draft]]] = {}
    for spec, draft in due:
        by_path.setdefault(draft.path, []).append((spec, draft))
    faults: list[tuple[SpecResult, Exception]] = []
    for sharers in by_path.values():
        _, draft = sharers[0]
        try:
            if len({draft.text for _, draft in sharers}) > 1:
                raise InputError(
                    f"{listed([spec.path for spec, _ in sharers])} would write different values to {draft.name}, "
                    "so it was not written. Give each its own snapshot, or update it from one of them alone."
                )
            note = draft.write()
        except Exception as error:
            faults += [(spec, error) for spec, _ in sharers]
            continue
        for spec, _ in sharers:
            spec.notes.append(note)
    return faults


def take_snapshot(plan: Plan, measurements: Measurements, whole: bool = False) -> Snapshot:
    """Only gated slice columns must stay the same. One to be stored `whole` has the others too, for later gates."""
    sliced = plan.slice_columns if whole else {column for gate in plan.gates for column in gate.view.columns}
    of_slices = fingerprints_of(sliced, measurements.fingerprint)
    of_values = fingerprints_of(plan.value_columns, measurements.values_fingerprint)
    values = {key: Stored(row.value, row.runs) for key, row in measurements.rows.items()}
    options = plan.meaningful_options
    task = str(plan.spec.task)
    examples = measurements.count
    as_written = cache(lambda: take_snapshot(plan, measurements.with_job(digests_as_written=True), whole))
    return Snapshot(task, examples, measurements.fingerprint(), of_slices, values, options, of_values, as_written)


def fingerprints_of(columns: Iterable[str], fingerprint: Callable[[str], str]) -> dict[str, str]:
    """Without the columns that cannot be read, which their gates report."""
    found = {}
    for column in columns:
        with suppress(InputError):
            found[column] = fingerprint(column)
    return found


def read_snapshot(name: str, folder: Path, current: Snapshot) -> Snapshot:
    """The snapshot in a file, which must be of the same data as `current`."""
    snapshot = _read(resolved(name, folder), name)
    if difference := snapshot.difference_from(current):
        raise InputError(f"{name} is a snapshot of other data: {difference}. If that change is meant, {UPDATE}")
    return snapshot


def _read(path: Path, name: str) -> Snapshot:
    try:
        if not path.exists():
            raise InputError(f"The baseline snapshot {name} does not exist. To create it, {UPDATE}")
        if not path.is_file():
            raise InputError(f"The baseline snapshot {name} is not a file. Give it a name such as baseline.json.")
        refuse_pointer(path, name)
        return Snapshot.parse(read_text(path, name), name)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check its permissions.") from None
