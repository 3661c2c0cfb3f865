"""The classes of a task, and which of them a label means."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Hashes, Ints
from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.sources.labels import Labels, canonical, in_order
from pytest_modeleval.sources.paths import files_of
from pytest_modeleval.sources.table import Table, digest
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.spec.model import Dataset

MAX_CLASSES = 100_000

_SAME_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}
_MISSING = re.compile(r"nan|NaN|<NA>|#(N/A|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!)")
_MAYBE_MISSING = {"na", "n/a", "null", "none", "nan"}
_HEADING = re.compile(r"((class|label|category)[ _]?)?(names?)?|classes|labels|categories|x", re.IGNORECASE)
_INDEX_HEADING = re.compile(r"((class|label|category)[ _]?)?(index|idx|id)", re.IGNORECASE)
_INDEXED_LINE = re.compile(r'"?(\d{1,9}(?:\.0+)?|\d(?:\.\d+)?[eE]\+?0?\d)"?\s*[,;\t:]\s*(.*)')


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
        if self.inferred:
            self._refuse_doubtful(labels, table, column)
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

    def _refuse_doubtful(self, labels: Labels, table: Table, column: str) -> None:
        """Marks of a missing value, and names that look alike, are classes only when declared."""
        advice = "list every class in `dataset.classes`"
        words = [name for name in self.names if name.casefold() not in _MAYBE_MISSING and not _is_number(name)]
        among_numbers = not words and any(map(_is_number, self.names))
        for name in labels.names:
            if _MISSING.fullmatch(name) or (among_numbers and name.casefold() in _MAYBE_MISSING):
                problem = f"which marks a missing value. Fill it in or remove the row; if it is a class, {advice}."
                raise table.error(labels.rows_with(name), column, problem)
        if twins := [name for name in labels.names if name in self._lookalikes]:
            name = min(twins[:20], key=lambda name: len(labels.rows_with(name)))
            other = next(other for other in self._lookalikes[name] if other != name)
            problem = f"while other rows have {shown(other)}. Spell them alike; if they are two classes, {advice}."
            raise table.error(labels.rows_with(name), column, problem)

    @cached_property
    def _lookalikes(self) -> dict[str, list[str]]:
        """Names that differ only in case, width or a full stop. Character recognisers do tell single letters apart."""
        groups: dict[str, list[str]] = {}
        for name in self.names:
            if len(plain := unicodedata.normalize("NFKC", name).casefold().removesuffix(".")) > 1:
                groups.setdefault(plain, []).append(name)
        return {name: group for group in groups.values() if len(group) > 1 for name in group}

    def digests(self) -> Hashes:
        return np.array([digest(_SAME_TRUTH[n] if n in ("true", "false") else n) for n in self.names], np.uint64)

    def spelt(self, indexes: Ints) -> list[str]:
        return np.array(self.names, object)[indexes].tolist()


def _is_number(name: str) -> bool:
    return name.lstrip("-").isdecimal() or name in _SAME_TRUTH


def declared_classes(dataset: Dataset, folder: Path) -> Classes | None:
    """`dataset.classes`: a list, or a file with a name, or `index, name`, on each line."""
    if dataset.classes is None:
        return None
    if isinstance(dataset.classes, list):
        return _numbered(list(enumerate(dataset.classes)), "`dataset.classes`")
    text = "\n".join(read_text(file, dataset.classes) for file in files_of(dataset.classes, folder))
    suffix = Path(dataset.classes.lower().removesuffix(".gz")).suffix
    if suffix == ".json":
        return _numbered(_json_entries(text, dataset.classes), dataset.classes)
    lines = [line.strip().rstrip(",;\t ") for line in text.split("\n") if line.strip().strip(" \t,;")]
    lines = lines[1:] if lines and lines[0].lower().startswith("sep=") else lines
    if suffix in (".csv", ".tsv") and (entries := _table_entries(lines)):
        return _numbered(entries, dataset.classes)
    indexed = [_INDEXED_LINE.fullmatch(line) for line in lines]
    if not any(indexed):
        names = list(map(_unquoted, lines))
        # A header taken for a class would shift every index by one.
        has_header = suffix in (".csv", ".tsv") and bool(names) and bool(_HEADING.fullmatch(names[0]))
        return _numbered(list(enumerate(names[has_header:])), dataset.classes)
    if not all(indexed[1:]):
        odd = lines[indexed.index(None, 1)]
        raise InputError(f"{dataset.classes}: the line {shown(odd)} is not `index, name` like others. Correct it.")
    return _numbered(sorted((round(float(line[1])), _unquoted(line[2])) for line in indexed if line), dataset.classes)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _table_entries(lines: Sequence[str]) -> list[tuple[int, str]] | None:
    """Where a header tells which of several columns hold the index and the name."""
    for start, separator in product(range(min(len(lines), 10)), ",;\t"):
        header = [cell.strip('" ') for cell in lines[start].split(separator)]
        index = next((at for at, cell in enumerate(header) if _INDEX_HEADING.fullmatch(cell)), None)
        names = [at for at, cell in enumerate(header) if cell and _HEADING.fullmatch(cell)]
        if index is not None and len(names) == 1:
            try:
                rows = list(csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True))
                if all(len(row) <= len(header) for row in rows):
                    return sorted((int(canonical(row[index])), row[names[0]]) for row in rows)
            except (csv.Error, ValueError, IndexError):
                return None
    return None


def _json_entries(text: str, origin: str) -> list[tuple[int, str]]:
    """A list of names, or a mapping from index to name or from name to index."""
    try:
        parsed = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        parsed = None
    pairs = list(parsed.items() if isinstance(parsed, dict) else enumerate(parsed if isinstance(parsed, list) else ()))
    for entries in (pairs, [(index, name) for name, index in pairs]):
        if entries and all(
            re.fullmatch(r"[0-9]{1,9}", str(index)) and isinstance(name, str) for index, name in entries
        ):
            return sorted((int(index), str(name)) for index, name in entries)
    raise InputError(f'{origin} is not a JSON list of class names. Write ["cat", "dog"] or {{"0": "cat", "1": "dog"}}.')


def _numbered(entries: Sequence[tuple[int, str]], origin: str) -> Classes:
    names = [canonical(name) for _, name in entries]
    if not names or "" in names:
        raise InputError(f"{origin} has an empty class name, or none at all. List each class once.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"{origin} lists {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Check the file.")
    for values in (names, [str(index) for index, _ in entries]):
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"{origin} lists {shown(repeated[0])} twice. List each class once.")
    return Classes(names, {str(index): position for position, (index, _) in enumerate(entries)})
