"""From columns of references and of outputs to normalised texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Literal

import numpy as np
from pydantic import Field

from pytest_modeleval.core.arrays import Array, Bools
from pytest_modeleval.core.errors import InputError, listed
from pytest_modeleval.core.notes import Note
from pytest_modeleval.core.tokens import ALONE, PART, Alphabet, code_points, is_unspaced
from pytest_modeleval.metrics.ngrams import Corpus
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.columns import Outputs, model_outputs
from pytest_modeleval.tasks.generation.data import NEEDS_TOKENIZER, GenerationData
from pytest_modeleval.tasks.generation.references import Lists, read_references, resolve_lists
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.normalising import NormalisingOptions, normalised
from pytest_modeleval.tasks.objections import HiddenTruth, Objection
from pytest_modeleval.tasks.sequences import read_texts

SCRIPTS = Alphabet(lambda character: ALONE if is_unspaced(character) else PART)
# A character of a script without spaces says about as much as three Latin letters.
_LETTERS_PER_CHARACTER = 3
_TEXTS_AT_ONCE = 1000


class GenerationOptions(NormalisingOptions):
    tokenize: Literal["13a", "intl", "zh", "char"] | None = Field(None, description="BLEU's tokenizer; default `13a`")
    lowercase: bool = Field(False, description="`true` makes BLEU and chrF ignore case")
    literal_references: bool | None = Field(None, description="Whether a text that looks like a list is one reference")


@dataclass(frozen=True)
class GenerationSchema(Schema):
    lists: tuple[tuple[str, Lists], ...]
    tokenize: str | None
    lowercase: bool
    # How many references the examples have.
    reference_counts: frozenset[int]


@dataclass(frozen=True)
class NoReferences:
    """Against nothing, an empty output would be an exact match."""

    message: str
    holds: bool

    def merge(self, other: "NoReferences") -> "NoReferences":
        return replace(self, holds=self.holds and other.holds)

    def check(self) -> None:
        if self.holds:
            raise InputError(self.message)


def resolve_texts(survey: Survey) -> GenerationSchema:
    options = survey.inputs.options
    for model in model_outputs(survey.inputs):
        if model.key:
            raise InputError(
                f"`task: generation` compares texts. Name them with `{model.role}.label`, not `{model.key}`."
            )
    lists = tuple(resolve_lists(survey).items())
    counts, characters, unspaced = survey.gather(_references_seen, lists)
    tokenize = options.tokenize or (None if _LETTERS_PER_CHARACTER * unspaced > characters - unspaced else "13a")
    if tokenize is None:
        survey.notes.append(f"There is no bleu, since {NEEDS_TOKENIZER}")
    if options.normalize:
        survey.notes.append(f"Texts are compared after normalising {listed(options.step_names)}.")
    return GenerationSchema(lists, tokenize, options.lowercase, counts)


def _references_seen(inputs: Inputs, lists: tuple[tuple[str, Lists], ...]) -> tuple[frozenset[int], int, int]:
    """Their numbers per example, their characters, and those of scripts without spaces."""
    texts, counts = read_references(inputs, lists)
    wide = [] if inputs.options.tokenize else list(filterfalse(str.isascii, texts))
    blocks = ("".join(wide[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(wide), _TEXTS_AT_ONCE))
    unspaced = sum(np.count_nonzero(SCRIPTS.kinds(code_points(block)) == ALONE) for block in blocks)
    return frozenset(np.flatnonzero(np.bincount(counts)).tolist()), sum(map(len, texts)), int(unspaced)


def _outputs(model: Outputs) -> Array:
    table = model.table
    column = str(model.decision_column)
    if table.kind(column) != "list":
        return read_texts(table, column)
    entries, lengths = table.explode(column)
    if len(several := np.flatnonzero(lengths != 1)):
        raise table.error(several, column, "a list where one text is expected. Give each sample a row of its own.")
    return entries.texts(column)


def _refuse_absent(table: Table, source_format: Format, columns: Sequence[str], noun: str) -> None:
    """A failed request is no answer, and no reference would match it. A spreadsheet cannot tell absent from empty."""
    if source_format.has_header and set(columns) <= set(table.columns):
        return
    if len(absent := np.flatnonzero(np.logical_and.reduce([_are_null(table, column) for column in columns]))):
        problem = f'since the row has no {noun}. Fill it in, or write "" if the {noun} is meant to be empty.'
        raise table.error(absent, columns[0], problem)


def _are_null(table: Table, column: str) -> Bools:
    if (cells := table.stored_objects(column)) is None:
        return table.computed(column, "{0} IS NULL", "stored")
    return np.array([cell is None or (isinstance(cell, float) and cell != cell) for cell in cells.tolist()], bool)


def read_examples(inputs: Inputs, schema: GenerationSchema) -> Examples[GenerationData]:
    split = inputs.split
    models = model_outputs(inputs)
    _refuse_absent(split, inputs.format, [column for column, _ in schema.lists], "reference")
    for model in models:
        _refuse_absent(model.table, model.model.format, [str(model.decision_column)], "output")
    written = read_references(inputs, schema.lists)
    references = normalised(written.texts, inputs)
    data = [
        GenerationData(
            Corpus(normalised(texts, inputs), references, written.counts), texts, schema.tokenize, schema.lowercase
        )
        for texts in map(_outputs, models)
    ]
    unanswered = data[0].corpus.owners[~written.texts.astype(bool)]
    text = "{split} has no reference for {count}: {examples}. An empty output is an exact match there."
    notes = [Note(text, len(unanswered), "example", split.first_ids(unanswered), {"split": split.name})]
    for model, own in zip(models, data, strict=True):
        empty = np.flatnonzero(~own.written.astype(bool))
        text = "`{role}` has an empty output for {count}: {examples}."
        notes.append(Note(text, len(empty), "example", split.first_ids(empty), {"role": model.role}))
    advice = " after `options.normalize`. Check its steps." if inputs.options.normalize else ". Check `dataset.label`."
    objections: list[Objection] = [
        NoReferences(f"{split.name}: every reference is empty{advice}", not any(references)),
        HiddenTruth(split.name, all(text == "-1" for text in written.texts)),
    ]
    return row_examples(inputs, models, data, written.digests, notes=notes, objections=objections)
