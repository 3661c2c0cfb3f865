"""The measurements of all batches together."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, NotApplicable, counted
from pytest_modeleval.engine.batch import Tallied
from pytest_modeleval.engine.measurements import Kept, Key, Measurements
from pytest_modeleval.engine.slices import MAX_SLICES, WHOLE, Slices, View
from pytest_modeleval.noise.spread import pooled
from pytest_modeleval.sources.labels import in_order
from pytest_modeleval.sources.opening import chosen_names, described
from pytest_modeleval.tasks.classes import Classes

_COUNT = re.compile(r"([\d,]+) (prediction|row|(?:judged )?quer)(?:s|y|ies)?\b")


@dataclass(frozen=True)
class _Examples:
    """All that is known of the examples once their arrays are gone."""

    count: int
    classes: Classes | None
    models: Sequence[None]
    kept: Ints | None
    sources: Sequence[None] = ()

    def __len__(self) -> int:
        return self.count


class Merged(Measurements):
    """What the batches recorded is looked up; values, verdicts and reports are then made as for a single batch."""

    def __init__(self, whole: Tallied, models: int, table_name: str) -> None:
        self.examples = _Examples(whole.examples, whole.classes, [None] * models, whole.kept)  # type: ignore[assignment]
        self.rows, self._kept, self._whole, self._table_name = {}, {}, whole, table_name
        self.drawn = whole.figures

    def once(self, key: Key, make: Callable[[], Kept]) -> Kept:
        recorded = self._whole.recorded
        if (key := self._whole.shared.get(key, key)) not in recorded:
            return super().once(key, make)
        if isinstance(recorded[key], Exception):
            raise recorded[key]
        return recorded[key]

    def _slices(self, view: View) -> Slices:
        keys = self._whole.slice_keys[view]
        for column, values in view.where:
            chosen_names(sorted(self._whole.wanted[column]), values, column, self._table_name)
        if not keys:
            raise InputError(
                f"{self._table_name}: no example has {described(dict(view.where))} together. Loosen `where`."
            )
        return Slices(keys, None, len(keys) + bool(view.where) if view != WHOLE else 1)

    def without(self, dropped: Ints) -> Measurements:
        raise NotApplicable("They are not computed for data that are evaluated in batches.")


class Merger:
    """Adds up batches that number their classes and slices alike, and learns the union from those that do not."""

    def __init__(self, first: Tallied) -> None:
        self.whole, self.agreed = first, True
        self._class_lists = [_classes_of(first)]
        self._slice_keys = dict(first.slice_keys)
        self._parts = {key: [value] for key, value in first.recorded.items()}
        self._notes = [first.notes]

    def add(self, batch: Tallied) -> None:
        whole = self.whole
        whole.lacks = {problem: advice for problem, advice in whole.lacks.items() if problem in batch.lacks}
        if not batch.examples:
            return
        self.agreed &= batch.classes == whole.classes and batch.slice_keys == self._slice_keys
        self._class_lists.append(_classes_of(batch))
        for view, keys in batch.slice_keys.items():
            both = {tuple(key.items()): key for key in (*whole.slice_keys.get(view, ()), *keys)}
            if len(both) > MAX_SLICES:
                raise InputError(
                    f"slicing by {', '.join(view.by)} gives over {MAX_SLICES:,} slices. Use a coarser column."
                )
            whole.slice_keys[view] = list(both.values())
        if not self.agreed:
            return
        whole.examples += batch.examples
        self._notes.append(batch.notes)
        for column, names in batch.wanted.items():
            whole.wanted.setdefault(column, set()).update(names)
        for key, value in batch.recorded.items():
            parts = self._parts.setdefault(key, [])
            parts.append(value)
            if key[0] != "spread":
                parts[:] = [reduce(_joined, parts)]

    def all_classes(self, binary: bool) -> list[str] | None:
        """None if the batches had the same ones."""
        if all(names == self._class_lists[0][1] for _, names in self._class_lists):
            return None
        # A binary batch with one class makes up the other.
        fullest, names = max(self._class_lists)
        return (
            names if binary and fullest == 2 else in_order({name for _, names in self._class_lists for name in names})
        )

    def finish(self) -> Tallied:
        for problem, advice in self.whole.lacks.items():
            raise InputError(f"{problem} {advice}".strip())
        for key, parts in self._parts.items():
            self.whole.recorded[key] = _finished(key, parts, len(self._notes))
        self.whole.notes = _added_notes([note for notes in self._notes for note in notes])
        return self.whole


def _classes_of(batch: Tallied) -> tuple[int, list[str]]:
    """How many classes have examples, and all their names."""
    return int(
        np.count_nonzero(batch.recorded.get(("classes", WHOLE), 0))
    ), batch.classes.names if batch.classes else []


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, Exception) or second is None:
        return first
    if isinstance(second, Exception) or first is None:
        return second
    if hasattr(first, "merge"):
        return first.merge(second)
    return first + second if isinstance(first, int | np.ndarray) else first


def _finished(key: Key, parts: list[Any], batches: int) -> Any:
    if errors := [part for part in parts if isinstance(part, Exception)]:
        return errors[0]
    if key[0] != "spread" or batches == 1:
        return parts[0]
    return None if any(part is None for part in parts) else pooled(parts)


def _added_notes(notes: list[str]) -> list[str]:
    """Each kind of note once, with the sum of its counts and the first batch's examples."""
    kinds: dict[str, list[str]] = {}
    for note in notes:
        kinds.setdefault(_COUNT.sub("", note.partition(": ")[0], 1), []).append(note)
    added = []
    for first, *others in kinds.values():
        if others and (count := _COUNT.search(first)):
            total = sum(int(found[1].replace(",", "")) for note in (first, *others) if (found := _COUNT.search(note)))
            noun = count[2] + "y" * count[2].endswith("quer")
            first = first.replace(count[0], counted(total, noun), 1)
            first = re.sub(r"( and [\d,]+ more)?\.$", " and more.", first) if ": " in first else first
        added.append(first)
    return added
