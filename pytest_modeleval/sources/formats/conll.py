"""CoNLL files: a token per line, in columns, and an empty line between sentences.

A row is a sentence, and a cell holds a column's fields with a space between them. The table has the `tokens`, the last
column as `label` or `prediction`, and the columns that the spec names by number. Other columns are annotations, which
must not tell two copies of a sentence apart.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Ints, offsets_of, owners_of, ranges, run_starts
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.core.words import spans
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.column import Column
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace

TOKENS = "tokens"

_TAB, _LINE_END, _SPACE = b"\t\n "
_UNIVERSAL = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_FIELDS_PER_BLOCK = 20_000
_COLUMN_NUMBER = re.compile(r"-?[1-9]\d{0,5}")
_SURE_COMMENT = re.compile(r"#+ +([\w.:-]+( \w+)? ?=|new(doc|par)\b)")
_LIKELY_COMMENT = re.compile(r"#+( |$|begin |end |\w+ ?=)")


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


@dataclass(frozen=True, eq=False)
class _Lines:
    """Some lines of a file, by their numbers, each with `counts` words from word `first` on."""

    letters: Array
    line_ends: Ints
    starts: Ints
    ends: Ints
    numbers: Ints
    first: Ints
    counts: Ints

    @classmethod
    def filled_in(cls, text: str) -> "_Lines":
        letters = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
        starts, ends = spans(letters > _SPACE)
        line_ends = np.flatnonzero(letters == _LINE_END)
        first = np.searchsorted(starts, line_ends)
        counts = np.diff(first)
        return cls(letters, line_ends, starts, ends, np.arange(1, len(first)), first[:-1], counts).where(counts > 0)

    def where(self, kept: Bools) -> "_Lines":
        if kept.all():
            return self
        return replace(self, numbers=self.numbers[kept], first=self.first[kept], counts=self.counts[kept])

    def text(self, line: int) -> str:
        number = self.numbers[line]
        return self.letters[self.line_ends[number - 1] : self.line_ends[number]].tobytes().decode().strip()

    def starting_with(self, prefix: bytes) -> Bools:
        starts = self.starts[self.first]
        found = self.letters[starts] == prefix[0]
        for offset, letter in enumerate(prefix[1:], 1):
            found[found] = self.letters[starts[found] + offset] == letter
        return found


class _Words(ArrayColumn):
    """A space separates the entries, even in a sentence that stands in brackets."""

    def explode(self, separator: str | None, workspace: Workspace) -> tuple[Column, Ints]:
        lengths = np.array([cell.count(" ") + 1 for cell in self.array], np.int64)
        return ArrayColumn(np.array(" ".join(self.array).split(" "), object)), lengths


class _Sentences(Table):
    def __init__(self, name: str, reading: Reading, cells: dict[str, Array], lines: Ints, opening: Ints, width: int):
        """`lines` holds each token's line, and `opening` each sentence's first token."""

        def token_position(row: int, token: int = 0) -> Place:
            return Place(name, f"line {lines[opening[row] + token]}")

        super().__init__(name, reading.workspace, {key: _Words(words) for key, words in cells.items()}, token_position)
        self.entry_position = token_position
        self._width = width

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is not None:
            return column
        if _index(name, self._width) is not None:
            raise InputError(
                f"{self.name}: column {name} is the truth, so it cannot also be {purpose}. For a file that ends in "
                "the truth and the prediction, write `label: -2` under `dataset`."
            )
        raise InputError(
            f"{self.name} has no column {shown(name)} for {purpose}. Its lines have {counted(self._width, 'column')}, "
            "numbered from 1, or from -1 at the end."
        )


def _read_file(reading: Reading, file: Path) -> Table:
    name = reading.name_of(file)
    text = read_text(file, name, reading.source.encoding)
    lines = _Lines.filled_in(text)
    if "-DOCSTART-" in text:
        lines = lines.where(~lines.starting_with(b"-DOCSTART-"))
    sentence = lines.numbers - np.arange(len(lines.numbers))
    hashed = lines.starting_with(b"#")
    indexed = not hashed.all() and _is_indexed(lines.where(~hashed), sentence[~hashed])
    kept = _whole_words(lines) if indexed else ~_comments(lines, sentence, hashed)
    if not kept.any():
        raise InputError(f"{name} has no tokens, so there is nothing to check. Export it again.")
    lines = lines.where(kept)
    opening = run_starts(sentence[kept])
    starts, ends = _fields(lines, name)
    width = starts.shape[1]
    is_universal = indexed and width == len(_UNIVERSAL) and not reading.source.format and ".conllu" in file.name.lower()
    columns = _universal_columns(reading) if is_universal else _columns(reading, width, token_column=int(indexed))
    for index in {index for column, index in columns.items() if column != TOKENS}:
        if len(empty := np.flatnonzero(starts[:, index] == ends[:, index])):
            raise InputError(f"{name}, line {lines.numbers[empty[0]]}: column {index + 1} is empty. Fill in its tag.")
    joined = {index: _joined(lines.letters, starts[:, index], ends[:, index], opening) for index in {*columns.values()}}
    cells = {column: joined[index] for column, index in columns.items()}
    return _Sentences(name, reading, cells, lines.numbers, opening, width)


def _is_indexed(lines: _Lines, sentence: Ints) -> bool:
    """Whether lines start with the token's number, as in CoNLL-U."""
    initials = lines.letters[lines.starts[lines.first]]
    if lines.counts.min() < 3 or (initials - np.uint8(ord("0")) > 9).any():
        return False
    # Tokens can be numbers too, but then they do not count up in every sentence.
    whole = _whole_words(lines)
    opening = run_starts(sentence[whole])
    places = ranges(np.zeros(len(opening), np.intp), np.diff(opening, append=np.count_nonzero(whole)))
    last_digits = lines.letters[lines.ends[lines.first[whole]] - 1] - ord("0")
    return any(np.array_equal((places + first) % 10, last_digits) for first in (0, 1))


def _whole_words(lines: _Lines) -> Bools:
    """Of indexed lines, those that are not a comment, a range such as `1-2` or an empty node such as `1.1`."""
    starts = lines.starts[lines.first]
    lengths = lines.ends[lines.first] - starts
    is_other = lines.letters[ranges(starts, lengths)] - np.uint8(ord("0")) > 9
    return np.bincount(owners_of(lengths)[is_other], minlength=len(starts)) == 0


def _comments(lines: _Lines, sentence: Ints, hashed: Bools) -> Bools:
    """`#` is also a token, so a comment must come before its sentence and must not look like a token's line."""
    found = np.zeros(len(hashed), bool)
    if hashed.any():
        width = int(np.bincount(lines.counts if hashed.all() else lines.counts[~hashed]).argmax())
        for line in np.flatnonzero(hashed).tolist():
            leading = line == 0 or sentence[line] != sentence[line - 1] or found[line - 1]
            found[line] = leading and _is_comment(lines, line, width)
    return found


def _is_comment(lines: _Lines, line: int, width: int) -> bool:
    return bool((_SURE_COMMENT if lines.counts[line] == width else _LIKELY_COMMENT).match(lines.text(line)))


def _fields(lines: _Lines, name: str) -> tuple[Ints, Ints]:
    """Where each field starts and ends, of shape (lines, columns). Between tabs, one may hold spaces or nothing."""
    counts = lines.counts
    words = slice(None) if counts.sum() == len(lines.starts) else ranges(lines.first, counts)
    starts = lines.starts[words]
    ends = lines.ends[words]
    if counts.min() == counts.max():
        return starts.reshape(len(counts), -1), ends.reshape(len(counts), -1)
    tabs = np.flatnonzero(lines.letters == _TAB)
    line = owners_of(counts)
    column = np.searchsorted(tabs, starts) - np.searchsorted(tabs, lines.line_ends[lines.numbers - 1])[line]
    widths = column[np.cumsum(counts) - 1] + 1
    widths = widths if np.median(widths) > 1 else counts
    tallies = np.bincount(widths)
    width = int(np.flatnonzero(tallies == tallies.max())[-1])
    if len(odd := np.flatnonzero(widths != width)):
        raise InputError(
            f"{name}, line {lines.numbers[odd[0]]} has {counted(int(widths[odd[0]]), 'column')} where others have "
            f"{width}. Give every token the same columns, with tabs between them if a token holds a space."
        )
    field_starts, field_ends = np.zeros((2, len(counts), width), np.intp)
    opening = run_starts(line * width + column)
    field_starts[line[opening], column[opening]] = starts[opening]
    field_ends[line[opening], column[opening]] = np.maximum.reduceat(ends, opening)
    return field_starts, field_ends


def _index(name: str, width: int) -> int | None:
    if not _COLUMN_NUMBER.fullmatch(name) or abs(int(name)) > width:
        return None
    return int(name) % width if int(name) < 0 else int(name) - 1


def _columns(reading: Reading, width: int, token_column: int) -> dict[str, int]:
    columns = {name: index for name in reading.headers if (index := _index(name, width)) is not None}
    columns["prediction"] = width - 1
    label = reading.dataset.label if isinstance(reading.dataset.label, str) else "label"
    truth = width - 1 if label == "label" else _index(label, width)
    if not reading.is_predictions and truth is not None:
        columns = {label: truth} | {name: index for name, index in columns.items() if index != truth}
    if getattr(reading.source, "label", label) == str(token_column + 1):
        # Some corpora put the tag before the token.
        token_column += 1
    return {TOKENS: token_column} | columns if width > max(token_column, 1) else columns


def _universal_columns(reading: Reading) -> dict[str, int]:
    """Both sides have their tags in one field of CoNLL-U, which is UPOS unless the spec names or numbers another."""

    def index_of(name: object) -> int | None:
        name = folded(str(name))
        return _UNIVERSAL.index(name) if name in _UNIVERSAL[1:] else _index(name, len(_UNIVERSAL))

    tags = index_of(reading.dataset.label) or _UNIVERSAL.index("upos")
    named = (index_of(getattr(reading.source, "label", None)) if reading.is_predictions else None) or tags
    is_known = reading.is_predictions or reading.dataset.label is None or index_of(reading.dataset.label)
    return {TOKENS: 1} | ({reading.value_name: named} if is_known else {})


def _joined(letters: Array, starts: Ints, ends: Ints, opening: Ints) -> Array:
    """One column's fields as a string per sentence. A space within a field becomes `_`."""
    lengths = ends - starts + 1
    blocks = [slice(start, start + _FIELDS_PER_BLOCK) for start in range(0, len(starts), _FIELDS_PER_BLOCK)]
    picked = np.concatenate([letters.take(ranges(starts[block], lengths[block])) for block in blocks])
    offsets = offsets_of(lengths)
    picked[picked == _SPACE] = ord("_")
    picked[offsets[1:] - 1] = _SPACE
    picked[offsets[opening[1:]] - 1] = _LINE_END
    return np.array(picked[:-1].tobytes().decode().split("\n"), object)
