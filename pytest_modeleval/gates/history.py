"""A folder with a record of each run of each spec. A record is written once, under a name of its own."""

import json
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, get_args

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.files import relative_name, replacing
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import Outcome, SpecResult
from pytest_modeleval.engine.measurements import key_for
from pytest_modeleval.gates.stored import Stored, StoredValues, blaming_damage, file_text, values_in
from pytest_modeleval.sources.text import read_text

FORMAT = 1
START = "pass --model-eval-update-baseline once."
_LONGEST_STEM = 80


@dataclass(frozen=True)
class Record:
    time: datetime
    outcome: Outcome
    task: str | None
    options: dict[str, Any]
    values: StoredValues

    @classmethod
    def read(cls, file: Path) -> "Record":
        try:
            text = read_text(file, str(file))
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}. Check its permissions.") from None
        with blaming_damage(str(file), "history record", "Restore it, or remove it."):
            record = json.loads(text)
            if record["format"] != FORMAT:
                raise InputError(f"{file} has history format {shown(record['format'])}. Upgrade pytest-modeleval.")
            if record["outcome"] not in get_args(Outcome):
                raise ValueError(record["outcome"])
            time = datetime.fromisoformat(record["time"])
            return cls(time, record["outcome"], record["task"], dict(record["options"]), values_in(record["metrics"]))


@dataclass(frozen=True)
class Window:
    """The last passing runs as a baseline. With `may_start`, a gate that they have no value for is passed over."""

    values: StoredValues
    runs: int
    may_start: bool


class HistoryFolder(NamedTuple):
    """`root` is where the specs' names start."""

    path: Path
    root: Path

    def key_of(self, name: str) -> str:
        """From the top of the git checkout, if any: its projects may each have a root and a spec of one name."""
        spec = Path(os.path.normpath(self.root / name))
        top = next((folder for folder in spec.parents if (folder / ".git").exists()), self.root)
        return relative_name(spec, top)


class History:
    """The records of one spec, as they were before this run."""

    def __init__(self, folder: HistoryFolder, result: SpecResult, name: str | None = None) -> None:
        self.memo: dict[object, Any] = {}
        self._folder = folder.path
        self._result = result
        self._spec = folder.key_of(name or result.path)
        stem = re.sub(r"[^\w.-]+", "_", self._spec, flags=re.ASCII).strip("._")[-_LONGEST_STEM:]
        # Two specs may differ only in what the stem leaves out, or in case.
        self._prefix = f"{stem}-{sha256(self._spec.encode(errors='replace')).hexdigest()[:16]}-"

    @cached_property
    def _files(self) -> list[Path]:
        """Oldest first."""
        try:
            names = [file.name for file in self._folder.iterdir()] if self._folder.exists() else []
        except OSError as error:
            raise InputError(f"The history {self._folder} cannot be read: {error.strerror}. Name a folder.") from None
        own = (name for name in names if name.startswith(self._prefix) and name.endswith(".json"))
        return [self._folder / name for name in sorted(own)]

    @once
    def _comparable(self, file: Path) -> Record | None:
        """None for a run that measured nothing, or measured it with another task or other options."""
        record = Record.read(file)
        is_alike = (record.task, record.options) == (self._result.task, self._result.options)
        return record if is_alike and record.values else None

    def first(self) -> Record | None:
        return next(filter(None, map(self._comparable, self._files)), None)

    def last(self, count: int, passing: bool = False) -> list[Record]:
        """Oldest first. Only as many files are read as that takes."""
        records: list[Record] = []
        for record in filter(None, map(self._comparable, reversed(self._files))):
            if record.outcome in ("passed", "warned") or not passing:
                records.append(record)
            if len(records) == count:
                break
        return records[::-1]

    def window(self, count: int, may_start: bool) -> Window:
        records = self.last(count, passing=True)
        if not (records or may_start):
            alike = " with this task and these options" if self._files else ""
            raise InputError(
                f"The history {self._folder} has no passing run of {self._spec}{alike} to compare with. Check that "
                f"the folder was restored; to start a history, {START}"
            )
        values = {}
        for key in {key for record in records for key in record.values}:
            found = [record.values[key] for record in records if key in record.values]
            if runs := [stored.value for stored in found if stored.value is not None]:
                values[key] = Stored(fmean(runs), [*runs], sum(stored.support or 0 for stored in found))
        return Window(values, len(records), may_start)

    def add(self, outcome: Outcome, provenance: Provenance) -> None:
        """A record has the gated values, and the others on the whole data."""
        result = self._result
        now = datetime.now(UTC)
        head = {"format": FORMAT, "spec": self._spec, "time": now.isoformat()}
        rest = {"commit": provenance.commit, "dirty": provenance.dirty, "outcome": outcome, "task": result.task}
        data = {"options": result.options, "examples": result.examples, "fingerprint": result.fingerprint}
        rows = (row for row in result.metrics if row.is_gated or not row.scope)
        values = {key_for(row): Stored(row.value, row.runs, row.support) for row in rows}
        name = f"{self._prefix}{now:%Y%m%dT%H%M%S.%f}Z-{os.urandom(4).hex()}.json"
        try:
            with replacing(self._folder / name, durable=True) as file:
                file.write(file_text(head | rest | data, values))
        except OSError as error:
            raise InputError(
                f"The history {self._folder} cannot be written: {error.strerror}. Check permissions and free space."
            ) from None
