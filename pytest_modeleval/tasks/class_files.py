"""`dataset.classes`: a list of names, or a file of them."""

import csv
import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.labels import distinct_labels
from pytest_modeleval.sources.paths import files_of
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.document import parse_document
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes

_HEADING = re.compile(r"((class|label|category)[ _]?)?(names?)?|classes|labels|categories|x", re.IGNORECASE)
_INDEX_HEADING = re.compile(r"((class|label|category)[ _]?)?(index|idx|id)", re.IGNORECASE)
# Where Ultralytics' data.yaml and Hugging Face's config.json keep their classes.
_CLASS_LIST_KEYS = ("names", "id2label")
_INDEXED_LINE = re.compile(r'"?(\d{1,9}(?:\.0+)?|\d(?:\.\d+)?[eE]\+?0?\d)"?\s*[,;\t:]\s*(.*)')


def declared_classes(dataset: Dataset, folder: Path) -> Classes | None:
    """`dataset.classes`: a list, or a file with a name, or `index, name`, on each line."""
    if dataset.classes is None:
        return None
    if isinstance(dataset.classes, list):
        return _numbered(list(enumerate(dataset.classes)), "`dataset.classes`")
    text = "\n".join(read_text(file, dataset.classes) for file in files_of(dataset.classes, folder))
    suffix = Path(dataset.classes.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".yaml", ".yml"):
        return _numbered(_document_entries(text, suffix, dataset.classes), dataset.classes)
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


def _document_entries(text: str, suffix: str, origin: str) -> list[tuple[int, str]]:
    """A list of names, or a mapping from index to name or from name to index. It may stand under a usual key."""
    try:
        if suffix == ".json":
            parsed = json.loads(text, parse_int=str, parse_float=str)
        else:
            parsed = parse_document(text.encode(), origin, Path()).tree
    except (ValueError, RecursionError):
        parsed = None
    is_configuration = False
    for key in _CLASS_LIST_KEYS:
        if isinstance(parsed, dict) and isinstance(parsed.get(key), dict | list):
            parsed = parsed[key]
            is_configuration = True
    pairs = list(parsed.items() if isinstance(parsed, dict) else enumerate(parsed if isinstance(parsed, list) else ()))
    for entries in (pairs, [(index, name) for name, index in pairs]):
        if entries and all(
            re.fullmatch(r"[0-9]{1,9}", str(index)) and isinstance(name, str) for index, name in entries
        ):
            numbered = sorted((int(index), str(name)) for index, name in entries)
            return _told_apart(numbered) if is_configuration else numbered
    raise InputError(f'{origin} holds no list of class names. Write ["cat", "dog"] or {{"0": "cat", "1": "dog"}}.')


def _told_apart(entries: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """A model's file cannot be corrected by its user. ImageNet has two cranes, and DETR calls its unused ids N/A."""
    uses = Counter(name for _, name in entries)
    return [(index, f"{name} ({index})" if uses[name] > 1 else name) for index, name in entries]


def _numbered(entries: Sequence[tuple[int, str]], origin: str) -> Classes:
    names = distinct_labels([name for _, name in entries])
    if not names or "" in names:
        raise InputError(f"{origin} has an empty class name, or none at all. List each class once.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"{origin} lists {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Check the file.")
    for values in (names, [str(index) for index, _ in entries]):
        if repeated := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"{origin} lists {shown(repeated[0])} twice. List each class once.")
    return Classes(names, {str(index): position for position, (index, _) in enumerate(entries)})
