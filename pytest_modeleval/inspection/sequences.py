"""What can be shown of a sequence per example: its highest frames, and its indexes as words."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, offsets_of, order_by, owners_of
from pytest_modeleval.core.errors import NotApplicable, counted, shown
from pytest_modeleval.inspection.subject import NamedCells, SheetColumns, Subject
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import OUTPUT_KEYS, Inspection
from pytest_modeleval.tasks.transcription.vocabulary import INDEX, read_symbols

# These would break a line of text.txt into others.
_LAYOUT_MARKS = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def top_frames(subject: Subject, entry: Inspection) -> SheetColumns:
    table, column = subject.list_column(entry.columns, (*OUTPUT_KEYS, "label"))
    frames, lengths = table.explode(column)
    if (lengths == 1).all() and not table.is_list(column):
        raise NotApplicable(
            f"column {shown(column)} of {table.name} has one value per row. Name a column of lists with `columns`."
        )
    scores = frames.matrix([column]).max(1) if len(frames) else np.zeros(0)
    offsets = offsets_of(lengths)
    order = descending_order(scores)
    order = order[order_by(owners_of(lengths)[order], len(lengths))]
    columns: list[NamedCells] = [("frames", lengths)]
    for rank in range(min(entry.k or 1, int(lengths.max()))):
        frame = order[np.minimum(offsets[:-1] + rank, len(order) - 1)]
        absent = lengths <= rank
        columns += [
            (f"position_{rank + 1}", np.ma.array(frame - offsets[:-1], mask=absent)),
            (f"score_{rank + 1}", np.ma.array(scores[frame], mask=absent)),
        ]
    return subject.sheet("top_frames", columns)


def text(subject: Subject, entry: Inspection) -> SheetColumns:
    """In the layout of PaddlePaddle's sequence printer."""
    if entry.columns is None and subject.spec.output_key and subject.task.decodes_scores:
        # Frame scores have no column of decisions, only what was decoded from them.
        table = _decoded(subject)
        column = "prediction"
    else:
        table, column = subject.list_column(entry.columns, ("label",))
    tokens, lengths = table.explode(column)
    nested = bool(len(tokens)) and tokens.is_list(column)
    sequence_counts = lengths if nested else np.ones(len(table), np.int64)
    if nested:
        tokens, lengths = tokens.explode(column)
    words = _words(subject, entry, tokens, column)
    scores = None if entry.probability is None else _probabilities(subject, entry.probability, sequence_counts)
    ids = subject.ids
    bounds = offsets_of(lengths)

    def lines() -> Iterator[str]:
        for name, (first, last) in zip(ids, pairwise(offsets_of(sequence_counts).tolist()), strict=True):
            spelt = ["".join(words[bounds[index] : bounds[index + 1]]) for index in range(first, last)]
            start = name.translate(_LAYOUT_MARKS)
            if scores is not None:
                ranked = (f"{rank}\t{scores[first + rank]:g}\t{line}\n" for rank, line in enumerate(spelt))
                yield f"{start}\n{''.join(ranked)}"
            else:
                yield f"{start}\t" + "\n\t".join(spelt) + "\n" * nested

    return SheetColumns("text.txt", None, [np.fromiter(lines(), object, len(ids))])


def _decoded(subject: Subject) -> Table:
    _, outputs = subject.data.describe(np.arange(len(subject.examples)))
    return from_arrays("the transcripts", subject.examples.table.workspace, {"prediction": np.array(outputs, object)})


def _words(subject: Subject, entry: Inspection, tokens: Table, column: str) -> Array:
    """Each token as it is printed. Without a dictionary, tokens stand for themselves."""
    labels = tokens.labels(column)
    names = labels.names
    if deeper := [name for name in names if name.startswith("[") and name[1:].lstrip("[ ")[:1].isdigit()]:
        raise tokens.error(
            labels.rows_with(*deeper), column, "a list where a token is expected. Nest two levels at most."
        )
    if entry.dictionary is not None:
        dictionary = read_symbols(entry.dictionary, subject.folder)
        if strays := [name for name in names if not INDEX.fullmatch(name) or int(name) >= len(dictionary)]:
            size = counted(len(dictionary), "word")
            problem = f"not an index into {entry.dictionary}, which has {size}, counted from 0. Correct one of them."
            raise tokens.error(labels.rows_with(*strays), column, problem)
        names = [dictionary[int(name)] for name in names]
    return np.array([" " * entry.delimited + name.translate(_LAYOUT_MARKS) for name in names], object)[labels.codes]


def _probabilities(subject: Subject, name: str, sequence_counts: Ints) -> Floats:
    table, column = subject.one(name, "probability")
    entries, lengths = table.explode(column) if table.is_list(column) else (table, np.ones(len(table), np.int64))
    if len(uneven := np.flatnonzero(lengths != sequence_counts)):
        problem = f"but the row has {counted(int(sequence_counts[uneven[0]]), 'sequence')}. Give one number for each."
        raise table.error(uneven, column, problem)
    return entries.numbers(column)
