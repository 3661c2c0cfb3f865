"""The classes of a task, and which of them a label means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Hashes, Ints
from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.sources.digests import digests_of
from pytest_modeleval.sources.labels import Labels, in_order
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import MISSING_MARK, MISSING_WORDS, canonical

MAX_CLASSES = 100_000

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SAME_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}


@dataclass(frozen=True)
class Classes:
    """`indexes` gives the class that a whole-number label stands for. `ignored` classes get no values of their own.

    `inferred` classes are just the labels that occur, so nobody has vouched for them.
    """

    names: list[str]
    indexes: dict[str, int] = field(default_factory=dict)
    ignored: frozenset[int] = frozenset()
    inferred: bool = field(default=False, compare=False)

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def seen_in(cls, truth: Iterable[str], others: Iterable[str] = ()) -> "Classes":
        """The truth's labels, and any other label that is not one of them in another spelling."""
        names = set(truth)
        if names & {"0", "1"}:
            names = {_SAME_TRUTH[name] if name in ("true", "false") else name for name in names}
        known = cls(list(names))
        return cls(in_order(names | {name for name in others if known.find(name) is None}), inferred=True)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _any_case(self) -> dict[str, int]:
        counts = Counter(name.casefold() for name in self.names)
        return {name.casefold(): index for index, name in enumerate(self.names) if counts[name.casefold()] == 1}

    def find(self, label: str) -> int | None:
        """By name; else as the only class of that name in any case; else as a truth value or an index."""
        label = label if label in self.written else canonical(label)
        twin = _SAME_TRUTH.get(label, "")
        tries = (
            (self._exact, label),
            (self._any_case, label.casefold()),
            (self._exact, twin),
            (self.indexes, label),
            (self.indexes, twin),
        )
        return next((known[key] for known, key in tries if key in known), None)

    def require(self, label: str, purpose: str) -> int:
        if (index := self.find(label)) is None:
            raise InputError(f"{purpose} names no class: {shown(label)}. {suggestion(label, self.names, 'classes')}")
        return index

    @cached_property
    def written(self) -> frozenset[str]:
        """The names that match as they are written, since another class would be the same label."""
        return frozenset(name for name in self.names if canonical(name) != name)

    def coding(self, labels: Counter[str]) -> "Coding":
        """For a whole column, in which each label occurs that often."""
        names = in_order(labels)
        indexes = {name: index for name in names if (index := self.find(name)) is not None}
        fault = self._doubtful(names, labels) if self.inferred else None
        if fault is None and (stray := next((name for name in names if name not in indexes), None)) is not None:
            hint = suggestion(stray, self.names, "classes")
            fault = (
                stray,
                f"not one of the classes. {hint} Correct it, or list every class in order in `dataset.classes`.",
            )
        by_index = [name for name in names if name in self.indexes and name not in self._exact]
        clashing = [name for name in names if self.indexes.get(name, -1) not in (-1, self._exact.get(name))]
        if fault is None and by_index and set(clashing) - set(by_index):
            problem = (
                "an index into `dataset.classes`, while other rows hold numbers that are class names. Use one kind."
            )
            fault = by_index[0], problem
        return Coding(indexes, fault)

    def _doubtful(self, names: Sequence[str], uses: Counter[str]) -> tuple[str, str] | None:
        """Marks of a missing value, and names that look alike, are classes only when declared."""
        advice = "list every class in `dataset.classes`"
        words = [name for name in self.names if name.casefold() not in MISSING_WORDS and not _is_number(name)]
        among_numbers = not words and any(map(_is_number, self.names))
        for name in names:
            if MISSING_MARK.fullmatch(name) or (among_numbers and name.casefold() in MISSING_WORDS):
                return name, f"which marks a missing value. Fill it in or remove the row; if it is a class, {advice}."
        if not (alike := [name for name in names if name in self._lookalikes]):
            return None
        name = min(alike, key=uses.__getitem__)
        other = next(other for other in self._lookalikes[name] if other != name)
        return name, f"while other rows have {shown(other)}. Spell them alike; if they are two classes, {advice}."

    @cached_property
    def _lookalikes(self) -> dict[str, list[str]]:
        """Names that differ only in case, width or a full stop. Character recognisers do tell single letters apart."""
        groups: dict[str, list[str]] = {}
        for name in self.names:
            if len(plain := unicodedata.normalize("NFKC", name).casefold().removesuffix(".")) > 1:
                groups.setdefault(plain, []).append(name)
        return {name: group for group in groups.values() if len(group) > 1 for name in group}

    def digests(self) -> Hashes:
        return digests_of(_SAME_TRUTH[name] if name in ("true", "false") else name for name in self.names)

    def typed(self) -> Array:
        """The classes as a user would compare with them: whole numbers, truth values, or else text."""
        if all(map(_WHOLE_NUMBER.fullmatch, self.names)):
            return np.array(list(map(int, self.names)))
        if set(self.names) <= {"true", "false"}:
            return np.array([name == "true" for name in self.names])
        return np.array(self.names)

    def names_at(self, indexes: Ints) -> list[str]:
        return np.array(self.names, object)[indexes].tolist()


class Coding(NamedTuple):
    """The class index of each label of one column. `fault` is a label that must be refused, and why."""

    indexes: Mapping[str, int]
    fault: tuple[str, str] | None = None

    def encode(self, labels: Labels, table: Table, column: str) -> Ints:
        if self.fault and self.fault[0] in labels.names:
            raise table.error(labels.rows_with(self.fault[0]), column, self.fault[1])
        # A label without a class is a fault that another partition reports.
        found = [self.indexes.get(name, 0) for name in labels.names]
        return labels.codes if found == list(range(len(found))) else np.array(found, np.intp)[labels.codes]


def _is_number(name: str) -> bool:
    return name.lstrip("-").isdecimal() or name in _SAME_TRUTH
