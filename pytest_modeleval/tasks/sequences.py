"""Columns whose cells are sequences: lists of tags or tokens, texts, and a row of scores per step."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import count, pairwise
from operator import iconcat, itemgetter
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Ints, factorize, offsets_of, owners_of, run_starts
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.words import Words, composed
from pytest_modeleval.metrics.probabilities import first_maximum
from pytest_modeleval.sources.table import Table, usual_length
from pytest_modeleval.tasks.columns import Outputs, model_outputs, only
from pytest_modeleval.tasks.inputs import Inputs, Survey

# What PyTorch and Hugging Face put where a sequence has no label.
PADDING = "-100"

_ENTRIES_PER_BLOCK = 10_000


@dataclass(frozen=True, eq=False)
class Sequences:
    """Every row's entries end to end: entry i is `names[codes[i]]`. Names occur, but two may be equal."""

    table: Table
    column: str
    codes: Ints
    lengths: Ints
    names: list[str]

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    def where(self, kept: Bools) -> "Sequences":
        lengths = np.bincount(owners_of(self.lengths)[kept], minlength=len(self.lengths))
        used, codes = factorize(self.codes[kept])
        return replace(self, codes=codes, lengths=lengths, names=[self.names[code] for code in used.tolist()])

    def equal_to(self, *names: str) -> Bools:
        wanted = set(names)
        return np.array([name in wanted for name in self.names], bool)[self.codes]

    def joined(self, pieces: list[str]) -> Array:
        """Each row as one text, trimmed and single-spaced, from the piece of text that each name stands for."""
        known = np.array([*(piece.replace("\0", " ") for piece in pieces), "\0"], object)
        order = np.full(len(self.codes) + len(self.lengths), len(pieces))
        order[np.arange(len(self.codes)) + owners_of(self.lengths)] = self.codes
        texts = re.sub("  +", " ", "".join(known[order].tolist())).split("\0")[:-1]
        return np.fromiter(composed(list(map(str.strip, texts))), object, len(texts))

    def refuse(self, problems: Mapping[str, str]) -> None:
        """Raise an error at the first entry whose name has a problem, if there is one. That follows the value."""
        if not problems.keys() & self.names:
            return
        first = int(self.equal_to(*problems).argmax())
        name = self.names[self.codes[first]]
        problem = problems[name]
        entries, lengths = self.table.explode(self.column)
        if not entries.is_list(self.column) and np.array_equal(lengths, self.lengths):
            raise entries.first_error(self.column, problem, first)
        row = int(np.searchsorted(self.offsets, first, "right")) - 1
        raise InputError(f"{self.table.place(row)}: column {self.column!r} gives {name!r}, {problem}")


@once
def read_texts(table: Table, column: str) -> Array:
    """`Table.texts`, with a shortcut for cells that are strings already."""
    if (cells := table.stored_objects(column)) is not None:
        try:
            texts = composed(list(map(str.strip, given := cells.tolist())))
        except TypeError:
            if len(lists := np.flatnonzero([isinstance(cell, list | tuple | np.ndarray) for cell in cells])):
                raise table.error(lists, column, "a list where other rows hold text. Use one kind.") from None
            return table.texts(column)
        return cells if texts == given else np.fromiter(texts, object, len(texts))
    return table.texts(column)


@once
def read_sequences(table: Table, column: str) -> Sequences:
    """From lists, lists written out, or words with white space between them."""
    if table.kind(column) == "list":
        if (found := _from_python_lists(table, column)) is not None:
            return found
    elif not table.is_list(column):
        return split_texts(table, column, read_texts(table, column))
    entries, lengths = table.explode(column)
    if entries.kind(column) == "list":
        advice = "If these are a model's outputs, name them under `probabilities`, `logits` or `scores`."
        raise InputError(f"{entries.position(0)}: a list stands where one tag or token is expected. {advice}")
    raw_codes, spellings = entries.spellings(column)
    used, codes = factorize(raw_codes.astype(np.intp, copy=False))
    return Sequences(table, column, codes, lengths, _trimmed([spellings[code] for code in used.tolist()]))


def _trimmed(spellings: list[str]) -> list[str]:
    return composed(list(map(str.strip, spellings)))


def split_texts(table: Table, column: str, texts: Array) -> Sequences:
    words = Words.of(texts.tolist())
    positions = np.flatnonzero(words.codes)
    distinct, codes = factorize(words.codes[positions])
    samples = np.empty(len(distinct), np.intp)
    samples[codes] = positions
    return Sequences(table, column, codes, words.counts(), _trimmed(words.texts_at(samples)))


def _from_python_lists(table: Table, column: str) -> Sequences | None:
    """A shortcut for lists of strings or integers, which looks each entry up once and builds nothing else."""
    cells = table.stored_objects(column)
    if cells is None or not set(map(type, rows := cells.tolist())) <= {list, tuple}:
        return None
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    offsets = offsets_of(lengths)
    known = defaultdict[Any, int](count().__next__)
    codes = np.empty(offsets[-1], np.intp)
    for start, end in pairwise([*run_starts(offsets[:-1] // _ENTRIES_PER_BLOCK).tolist(), len(rows)]):
        try:
            codes[offsets[start] : offsets[end]] = _codes(reduce(iconcat, rows[start:end], []), known)
        except TypeError:
            return None
    if not all(isinstance(entry, str) or type(entry) is int for entry in known):
        return None
    return Sequences(table, column, codes, lengths, _trimmed(list(map(str, known))))


def _codes(entries: list[Any], known: defaultdict[Any, int]) -> Ints:
    """New entries join `known`. One `itemgetter` call does all the look-ups without returning to Python."""
    found = itemgetter(*entries)(known) if len(entries) > 1 else [known[entry] for entry in entries]
    return np.frombuffer(bytearray(found), np.uint8) if len(known) <= 256 else np.asarray(array("L", found))


def _steps(model: Outputs) -> tuple[Table, str, Ints]:
    assert model.numeric is not None
    key = f"{model.role}.{model.key}"
    column = only(model.numeric, key)
    steps, lengths = model.table.explode(column)
    if len(steps) and not steps.is_list(column):
        raise InputError(
            f"{steps.position(0)}: `{key}` must hold a list of scores for each token or frame, as in "
            "[[0.9, 0.1], [0.2, 0.8]]. Name a column of tags or tokens under `label` instead."
        )
    return steps, column, lengths


def _step_widths(inputs: Inputs, model: int) -> Counter[int]:
    steps, column, _ = _steps(model_outputs(inputs)[model])
    return steps.list_lengths(column) if len(steps) else Counter()


def step_widths(survey: Survey) -> list[int]:
    """How many scores each model gives a token or a frame; 0 if it gives decisions, or has no steps."""
    models = enumerate(model_outputs(survey.inputs))
    return [0 if model.decisions else usual_length(survey.gather(_step_widths, index)) for index, model in models]


def top_indexes(model: Outputs, width: int) -> Sequences:
    """The first maximum of each step's scores."""
    steps, column, lengths = _steps(model)
    if not len(steps):
        return Sequences(model.table, column, np.zeros(0, np.intp), lengths, [])
    used, codes = factorize(first_maximum(model.matrix([column], width, steps)))
    return Sequences(model.table, column, codes, lengths, list(map(str, used.tolist())))
