"""The classes of a task, and which of them a label means."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from pytest_modeleval.arrays import Hashes, Ints
from pytest_modeleval.errors import InputError, shown, suggestion
from pytest_modeleval.sources.labels import Labels, canonical, in_order
from pytest_modeleval.sources.paths import files_of
from pytest_modeleval.sources.table import Table, digest
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.spec.model import Dataset

MAX_CLASSES = 100_000

_SAME_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}
_INDEXED_LINE = re.compile(r'"?(\d{1,9})(?:\.0+)?"?\s*[,;\t:]\s*(.*)')


@dataclass(frozen=True)
class Classes:
    """`indexes` gives the class that a whole-number label stands for. `ignored` classes get no values of their own."""

    names: list[str]
    indexes: dict[str, int] = field(default_factory=dict)
    ignored: frozenset[int] = frozenset()

    def __len__(self) -> int:
        return len(self.names)

    @classmethod
    def seen_in(cls, truth: Iterable[str], others: Iterable[str] = ()) -> "Classes":
        """The truth's labels, and any other label that is not one of them in another spelling."""
        names = set(truth)
        if names & {"0", "1"}:
            names = {_SAME_TRUTH[name] if name in ("true", "false") else name for name in names}
        known = cls(list(names))
        return cls(in_order(names | {name for name in others if known.find(name) is None}))

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _any_case(self) -> dict[str, int]:
        counts = Counter(name.casefold() for name in self.names)
        return {name.casefold(): index for index, name in enumerate(self.names) if counts[name.casefold()] == 1}

    def find(self, label: str) -> int | None:
        """By name; else as the only class of that name in any case; else as a truth value or an index."""
        label = canonical(label)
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

    def encode(self, labels: Labels, table: Table, column: str) -> Ints:
        """Each row's class index."""
        found = [self.find(name) for name in labels.names]
        if None in found:
            stray = labels.names[found.index(None)]
            hint = suggestion(stray, self.names, "classes")
            problem = f"not one of the classes. {hint} Correct it, or list every class in order in `dataset.classes`."
            raise table.error(labels.rows_with(stray), column, problem)
        by_index = [name for name in labels.names if name in self.indexes and name not in self._exact]
        clashing = [name for name in labels.names if self.indexes.get(name, -1) not in (-1, self._exact.get(name))]
        if by_index and set(clashing) - set(by_index):
            problem = (
                "an index into `dataset.classes`, while other rows hold numbers that are class names. Use one kind."
            )
            raise table.error(labels.rows_with(by_index[0]), column, problem)
        return labels.codes if found == list(range(len(found))) else np.array(found, np.intp)[labels.codes]

    def digests(self) -> Hashes:
        return np.array([digest(_SAME_TRUTH[n] if n in ("true", "false") else n) for n in self.names], np.uint64)

    def spelt(self, indexes: Ints) -> list[str]:
        return np.array(self.names, object)[indexes].tolist()


def declared_classes(dataset: Dataset, folder: Path) -> Classes | None:
    """`dataset.classes`: a list, or a file with a name, or `index, name`, on each line."""
    if dataset.classes is None:
        return None
    if isinstance(dataset.classes, list):
        return _numbered(list(enumerate(dataset.classes)), "`dataset.classes`")
    text = "\n".join(read_text(file, dataset.classes) for file in files_of(dataset.classes, folder))
    lines = [line.strip().rstrip(",;\t ") for line in text.split("\n") if line.strip(" \t,;")]
    indexed = [_INDEXED_LINE.fullmatch(line) for line in lines]
    if not any(indexed):
        return _numbered(list(enumerate(lines)), dataset.classes)
    if not all(indexed[1:]):
        odd = lines[indexed.index(None, 1)]
        raise InputError(f"{dataset.classes}: the line {shown(odd)} is not `index, name` like others. Correct it.")
    return _numbered(sorted((int(line[1]), line[2].strip('" ')) for line in indexed if line), dataset.classes)


def _numbered(entries: Sequence[tuple[int, str]], origin: str) -> Classes:
    names = [canonical(name) for _, name in entries]
    if not names or "" in names:
        raise InputError(f"{origin} has an empty class name, or none at all. List each class once.")
    for values in (names, [str(index) for index, _ in entries]):
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"{origin} lists {shown(repeated[0])} twice. List each class once.")
    return Classes(names, {str(index): position for position, (index, _) in enumerate(entries)})
