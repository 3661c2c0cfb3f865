"""A baseline kept as metric values: sorted JSON with a value per line, so that a change reads well in a diff."""

import json
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from pytest_modeleval.errors import InputError, shown
from pytest_modeleval.files import replacing
from pytest_modeleval.measurements import Measurements, ValueKey, key_of
from pytest_modeleval.plan import Plan
from pytest_modeleval.sources.text import read_text

FORMAT = 1
UPDATE = "run `pytest --model-eval --model-eval-update-baseline` with the model to compare with, and commit the file."


@dataclass(frozen=True)
class Snapshot:
    """`fingerprint` is that of the examples, and `slice_fingerprints` those of the gated slice columns."""

    task: str
    examples: int
    fingerprint: str
    slice_fingerprints: dict[str, str]
    values: dict[ValueKey, float | None]

    @classmethod
    def parse(cls, text: str, name: str) -> "Snapshot":
        try:
            record = json.loads(text)
            if record["format"] != FORMAT:
                raise InputError(f"{name} has snapshot format {shown(record['format'])}. Upgrade pytest-modeleval.")
            values = {key_of(m["metric"], m["class"], m["slice"]): _number(m["value"]) for m in record["metrics"]}
            return cls(record["task"], record["examples"], record["fingerprint"], dict(record["slices"]), values)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            line = f", line {error.lineno}," if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(
                f"{name}{line} is not a whole snapshot. Restore it from git, or remove it and {UPDATE}"
            ) from None

    def write(self, path: Path, name: str) -> None:
        if path.exists() and path.stat().st_size:
            # It must be a snapshot of a known format: anything else is the user's, and stays.
            self.parse(read_text(path, name), name)
        head = {"format": FORMAT, "task": self.task, "examples": self.examples, "fingerprint": self.fingerprint}
        head["slices"] = dict(sorted(self.slice_fingerprints.items()))
        lines = [
            json.dumps(
                {"metric": metric, "class": label, "slice": dict(cut), "value": _rounded(value)}, ensure_ascii=False
            )
            for (metric, label, cut), value in sorted(
                self.values.items(), key=lambda e: (e[0][0], e[0][2], e[0][1] or "")
            )
        ]
        try:
            with replacing(path) as file:
                file.write("{\n" + "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items()))
                file.write('  "metrics": [\n    ' + ",\n    ".join(lines) + "\n  ]\n}\n")
        except OSError as error:
            raise InputError(f"{name} cannot be written: {error.strerror}. Check permissions and free space.") from None

    def difference_from(self, current: "Snapshot") -> str | None:
        """What is not the same about the evaluated data, if anything."""
        if self.task != current.task:
            return f"it was taken for the task {self.task}"
        if self.fingerprint != current.fingerprint:
            sizes = f"{self.examples:,} examples then, {current.examples:,} now"
            return f"the fingerprint of the ids, labels and weights differs ({sizes})"
        for column, fingerprint in current.slice_fingerprints.items():
            if self.slice_fingerprints.get(column, fingerprint) != fingerprint:
                return f"the fingerprint of the slice column {shown(column)} differs"
        return None


def _number(value: object) -> float | None:
    if value is not None and (type(value) not in (int, float) or not isfinite(value)):  # type: ignore[arg-type]
        raise ValueError(value)
    return value  # type: ignore[return-value]


def _rounded(value: float | None) -> float | None:
    """The last digits vary with the order of the rows, and would clutter every diff."""
    return None if value is None else float(f"{value:.13g}")


def take_snapshot(plan: Plan, measurements: Measurements) -> Snapshot:
    fingerprints = {}
    for column in {column for gate in plan.gates for column in gate.view.columns}:
        try:
            fingerprints[column] = measurements.fingerprint(column)
        except InputError:
            continue  # The gate reports its own missing column.
    values = {key: row.value for key, row in measurements.rows.items()}
    return Snapshot(str(plan.spec.task), len(measurements.examples), measurements.fingerprint(), fingerprints, values)


def apply_snapshot(path: Path, name: str, plan: Plan, measurements: Measurements) -> Snapshot:
    """Read the snapshot, and give every value measured so far its baseline."""
    if not path.is_file():
        raise InputError(f"The baseline snapshot {name} does not exist. To create it, {UPDATE}")
    snapshot = Snapshot.parse(read_text(path, name), name)
    if difference := snapshot.difference_from(take_snapshot(plan, measurements)):
        raise InputError(f"{name} is a snapshot of other data: {difference}. If that change is meant, {UPDATE}")
    for key, row in measurements.rows.items():
        row.baseline = snapshot.values.get(key)
    return snapshot
