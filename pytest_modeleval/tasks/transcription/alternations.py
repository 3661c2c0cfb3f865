"""sclite's alternations: `{ colour / color }` accepts either word, and `{ uh / @ }` a word or none."""

import re
from collections.abc import Callable
from itertools import chain, product
from math import prod

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, offsets_of, owners_of
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.words import words_of
from pytest_modeleval.metrics.edits import word_distances
from pytest_modeleval.sources.table import Table

# A reference as its stretches in order, each with the wordings that it allows.
Choices = list[list[str]]

_MARK = re.compile(r"([{}/])")
_NOTHING = re.compile(r"(?<!\S)@(?!\S)")
# Up to this many readings are all scored, in bulk. Beyond it, a search is quicker.
_MOST_READINGS = 32
_MOST_NESTED = 1000


class Alternations:
    """The references that have any. `normalise` takes and gives an array of texts."""

    def __init__(self, texts: Array, table: Table, normalise: Callable[[Array], Array]) -> None:
        self._choices: dict[int, Choices] = {}
        for row in rows_with_braces(texts).tolist():
            try:
                self._choices[row] = _parsed(texts[row])
            except ValueError as problem:
                raise InputError(f"{table.place(row)}: {problem} Write it as {{ one / other }}.") from None
        stretches = list(chain.from_iterable(self._choices.values()))
        wordings = iter(normalise(np.array(list(chain.from_iterable(stretches)), object)))
        for stretch in stretches:
            stretch[:] = [next(wordings) for _ in stretch]

    def closest(self, references: Array, outputs: Array) -> Array:
        """The references, each in the reading with the fewest word edits, and of those the shortest."""
        references = references.copy()
        readings = {}
        for row, choices in self._choices.items():
            if prod(map(len, choices)) > _MOST_READINGS:
                references[row] = _searched(choices, words_of(outputs[row]))
            else:
                readings[row] = _readings(choices)
        if readings:
            rows = np.array(list(readings))
            counts = np.array(list(map(len, readings.values())))
            texts = np.array(list(chain.from_iterable(readings.values())), object)
            owners = owners_of(counts)
            edits, lengths, _ = word_distances(texts, outputs[rows[owners]])
            references[rows] = texts[np.lexsort((lengths, edits, owners))[offsets_of(counts)[:-1]]]
        return references


def rows_with_braces(texts: Array) -> Ints:
    return np.flatnonzero(["{" in text or "}" in text for text in texts.tolist()])


def _readings(choices: Choices) -> list[str]:
    return [" ".join(filter(None, wordings)) for wordings in product(*choices)]


def _parsed(text: str) -> Choices:
    choices: Choices = []
    # For each open brace: the stretches before it, and the wordings that it has so far.
    open_braces: list[tuple[Choices, list[str]]] = []
    pending = ""
    pieces = _MARK.split(text)
    for before, mark, after in zip(pieces[::2], [*pieces[1::2], ""], [*pieces[2::2], ""], strict=True):
        pending += before
        # In `and/or`, a slash is part of a word, unless no slash of the text stands alone.
        in_word = before[-1:].strip() and after[:1].strip() and " / " in text
        if mark == "/" and (in_word or not open_braces):
            pending += mark
            continue
        choices.append([" ".join((_NOTHING.sub("", pending) if open_braces else pending).split())])
        pending = ""
        if mark == "{":
            open_braces.append((choices, []))
            choices = []
        elif mark:
            if not open_braces:
                raise ValueError("a `}` closes no alternation.")
            if prod(map(len, choices)) > _MOST_NESTED:
                raise ValueError(f"nested alternations allow over {_MOST_NESTED:,} wordings.")
            open_braces[-1][1].extend(_readings(choices))
            choices = []
            if mark == "}":
                choices, wordings = open_braces.pop()
                choices.append(wordings)
    if open_braces:
        raise ValueError("an alternation lacks its `}`.")
    return choices


def _searched(choices: Choices, output: list[str]) -> str:
    """Levenshtein's table, a row per reference word, keeping the best wording at the end of each stretch.

    A cell packs the edits, the words so far, and the column at which its path entered the stretch.
    """
    words = np.array(output, object)
    columns = np.arange(len(output) + 1)
    word = len(columns)
    edit = word * (sum(len(wording) for stretch in choices for wording in stretch) + 1)
    inserted = columns * edit
    costs = inserted
    trail = []
    for stretch in choices:
        ends = []
        for wording in stretch:
            row = costs + columns
            for expected in words_of(wording):
                diagonal = row[:-1] + edit * (words != expected)
                row = row + edit
                row[1:] = np.minimum(row[1:], diagonal)
                row = np.minimum.accumulate(row - inserted) + inserted + word
            ends.append(row)
        best = np.min(ends, axis=0)
        trail.append((np.argmin(ends, axis=0), best % word))
        costs = best - best % word
    column = len(output)
    chosen = []
    for stretch, (wording_at, entered_at) in zip(choices[::-1], trail[::-1], strict=True):
        chosen.append(stretch[wording_at[column]])
        column = entered_at[column]
    return " ".join(filter(None, chosen[::-1]))
