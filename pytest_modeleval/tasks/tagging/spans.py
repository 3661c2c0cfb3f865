"""Entities as spans of characters, as spaCy, Hugging Face and annotation tools write them."""

import ast
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Hashes, Ints, mix, owners_of
from pytest_modeleval.core.errors import shown
from pytest_modeleval.core.figures import Difference
from pytest_modeleval.core.memo import once
from pytest_modeleval.metrics.chunks import Chunks
from pytest_modeleval.metrics.edits import excerpt
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical, is_sequence, text_of
from pytest_modeleval.tasks.tagging.data import Chunked

# How a cell of spans starts: with a record, or with a start, an end and a type.
SPANS = re.compile(r"\[?\s*\{|[\[(]\s*[\[(]\s*\d+\s*,\s*\d+\s*,")
# spaCy's `start` and `end` count tokens where it also gives characters.
_BOUNDS = (("start_char", "end_char"), ("start_offset", "end_offset"), ("start", "end"))
_TYPE_KEYS = ("label", "entity_group", "entity", "type", "labels")
_LIST_KEYS = ("entities", "ents", "spans")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_TOKEN_TAG = re.compile(r"[BI]-")
# Spans are placed on one line, on which each text has this much room.
_ROOM = 1 << 31
_HOW = 'Write a list of spans such as {"start": 0, "end": 3, "label": "PER"}, or [] for none.'


class Span(NamedTuple):
    start: int
    end: int
    type: str


class _BadSpans(Exception):
    """The message follows the cell in an error."""


def _parsed(text: str) -> Any:
    """pandas saves a list in CSV as Python prints it."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(_NUMPY_SCALAR.sub(r"\1", text).replace("}\n {", "}, {"))
    except (ValueError, TypeError, SyntaxError, RecursionError):
        return None


def _first_of(record: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _span(entry: Any) -> Span:
    if isinstance(entry, Mapping):
        start, end = (_first_of(entry, keys) for keys in zip(*_BOUNDS, strict=True))
        name = _first_of(entry, _TYPE_KEYS)
    elif is_sequence(entry) and len(entry) == len(Span._fields):
        start, end, name = entry
    else:
        raise _BadSpans(f"which has {shown(entry)} in place of a span. {_HOW}")
    name = canonical(text_of(next(iter(name)) if is_sequence(name) and len(name) == 1 else name))
    bounds = [text_of(start), text_of(end)]
    if not (name and all(bound.isdecimal() and len(bound) < 10 for bound in bounds)):
        raise _BadSpans(f"where a span lacks a type, or a start and an end that count from 0. {_HOW}")
    span = Span(int(bounds[0]), int(bounds[1]), name)
    if span.start >= span.end:
        raise _BadSpans("where a span does not end after its start. Give the place after its last character.")
    if _TOKEN_TAG.match(name):
        raise _BadSpans(
            "which has a span for each token. Join them into entities, as a Hugging Face pipeline does with "
            "`aggregation_strategy`."
        )
    return span


def _spans_in(cell: Any) -> list[Span]:
    entries = _parsed(cell.strip()) if isinstance(cell, str) else cell
    if isinstance(entries, Mapping):
        entries = _first_of(entries, _LIST_KEYS)
    if not is_sequence(entries):
        raise _BadSpans(f"not a list of spans. {_HOW}")
    return sorted(set(map(_span, entries)))


@once
def read_spans(table: Table, column: str) -> list[list[Span]]:
    """Each row's, in order. A span that is given twice counts once."""
    cells = table.stored_objects(column)
    if cells is None:
        cells = table.computed(column, "coalesce(to_json({0}) ->> '$', '')", "stored")
    spans = []
    for row, cell in enumerate(cells):
        try:
            spans.append(_spans_in(cell))
        except _BadSpans as problem:
            raise table.first_error(column, str(problem), row) from None
    return spans


@dataclass(frozen=True, eq=False)
class SpanAnnotation(Chunked):
    """One side's spans in every text. They may nest and overlap. `codes` holds the class of each type as written."""

    spans: Sequence[Sequence[Span]]
    codes: Mapping[str, int]

    def __len__(self) -> int:
        return len(self.spans)

    @cached_property
    def _all_chunks(self) -> Chunks:
        every = list(chain.from_iterable(self.spans))
        origins = owners_of(np.fromiter(map(len, self.spans), np.int64)) * _ROOM
        rows = [(start, end - 1, self.codes[name]) for start, end, name in every]
        first, last, types = np.array(rows, np.int64).reshape(-1, 3).T
        # Two spellings may stand for one type.
        return Chunks(*np.unique([origins + first, origins + last, types], axis=1))

    @cached_property
    def chunks(self) -> Chunks:
        return self.without_ignored(self._all_chunks)

    @cached_property
    def owners(self) -> Ints:
        return self.chunks.first // _ROOM

    def types_in(self, other: Chunked) -> Ints:
        ours = self.chunks.as_tuples()
        theirs = other.chunks.as_tuples()
        same = set(theirs)
        by_bounds = {chunk[:2]: chunk[2] for chunk in theirs}
        return np.array([chunk[2] if chunk in same else by_bounds.get(chunk[:2], -1) for chunk in ours], np.intp)

    def entries_of(self, rows: Ints) -> list[list[Span]]:
        return [list(self.spans[row]) for row in rows.tolist()]

    def described(self, rows: Ints) -> list[str]:
        return [", ".join(f"{name} {start}-{end}" for start, end, name in own) for own in self.entries_of(rows)]

    def digests(self) -> Hashes:
        chunks = self._all_chunks
        digests = np.zeros(len(self), np.uint64)
        of_chunks = mix(chunks.first % _ROOM, chunks.last % _ROOM, self.classes.digests()[chunks.type])
        np.add.at(digests, chunks.first // _ROOM, of_chunks)
        return digests


def marked_spans(text: str, truth: Sequence[Span], predicted: Sequence[Span]) -> Difference:
    """The text, in which a span that only one side has follows its last character."""
    pairs = []
    done = 0
    for span in sorted(set(truth) ^ set(predicted), key=lambda own: (own.end, own.start)):
        pairs += [(word, word) for word in text[done : span.end].split()]
        done = span.end
        mark = f"[{text[span.start : span.end] or f'{span.start}-{span.end}'}: {span.type}]"
        pairs.append((mark, "") if span in truth else ("", mark))
    return Difference(excerpt(pairs + [(word, word) for word in text[done:].split()]))
