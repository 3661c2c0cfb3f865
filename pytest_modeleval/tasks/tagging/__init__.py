"""`tagging`: each token of a sentence has a tag, and runs of tags are chunks; or chunks are spans of characters."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.figures import Difference, Figure
from pytest_modeleval.metrics.edits import excerpt
from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.building import subtable
from pytest_modeleval.sources.formats import FORMATS
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role, shares_no_class
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.plots import model_bars
from pytest_modeleval.tasks.sequences import read_sequences
from pytest_modeleval.tasks.tagging.data import METRICS, TaggingData
from pytest_modeleval.tasks.tagging.reading import TaggingSchema, read_examples, resolve_tags
from pytest_modeleval.tasks.tagging.schemes import TaggingOptions
from pytest_modeleval.tasks.tagging.span_reading import SpanSchema, has_spans, read_span_examples, resolve_spans
from pytest_modeleval.tasks.tagging.spans import SpanAnnotation, marked_spans
from pytest_modeleval.tasks.tagging.tokens import TOKENS, check_token_files

_MOST_TYPES_DRAWN = 30
_TEXT_COLUMNS = ("text", "sentence")
_WORD_COLUMNS = (TOKENS, "words", *_TEXT_COLUMNS)
_MISTAKES = ["Wrong type", "Wrong boundary", "Missed", "Spurious"]

Resolved = TaggingSchema | SpanSchema


class Tagging(Task[TaggingData, Resolved]):
    name = "tagging"
    unit = "sentence"
    options = TaggingOptions
    incidental_options = frozenset({"scheme", "chunk_types"})
    metrics = METRICS
    headline = ("precision_micro", "recall_micro", "f1_micro", "f1_macro", "token_accuracy")
    class_headline = ("precision", "recall", "f1")
    usual_gates = ("f1_micro", "token_accuracy")
    has_classes = True

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        if inputs.format.rows_are_sentences:
            check_token_files(inputs)
        return super().arrange(inputs, notes)

    def unnamed_columns(self, table: Table, inputs: Inputs) -> tuple[str, ...]:
        return _WORD_COLUMNS

    def shown(self, table: Table, models: Sequence[TaggingData], rows: Ints, column: int | None) -> ShownColumns:
        truth = models[0].truth.entries_of(rows)
        if isinstance(models[0].truth, SpanAnnotation):
            texts = _texts_of(table, rows)
            return by_role([list(map(marked_spans, texts, truth, own.predicted.entries_of(rows))) for own in models])
        words = _words_of(table, rows, truth)
        return by_role([list(map(_marked, words, truth, model.predicted.entries_of(rows))) for model in models])

    def resolve(self, survey: Survey) -> Resolved:
        return resolve_spans(survey) if has_spans(survey) else resolve_tags(survey)

    def read(self, inputs: Inputs, schema: Resolved) -> Examples[TaggingData]:
        return read_span_examples(inputs, schema) if isinstance(schema, SpanSchema) else read_examples(inputs, schema)

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """Beside a CoNLL file, a table's lists of tokens are written as that file's are, so that they compare."""
        formats = [FORMATS[source.format] for source in dataset.splits.values() if source.format]
        column = split.find(TOKENS)
        if not (column and any(entry.rows_are_sentences for entry in formats) and split.is_list(column)):
            return split
        tokens = read_sequences(split.whole, column)
        sentences = tokens.joined([" " + "_".join(name.split()) for name in tokens.names])
        return split.with_column(column, ArrayColumn(sentences)).changed(columns=[*split.id_parts, column])

    def summary(self, examples: Examples[TaggingData]) -> list[Floats]:
        return [_mistakes(model, examples.weights) for model in examples.models]

    def baseline_fault(self, measured: Measured[Resolved], model: int, metric: Metric) -> str | None:
        fault = "has no chunk of any type that the truth has. Give its types the truth's names."
        return fault if shares_no_class(measured, model, metric) else None

    def figures(self, measured: Measured[Resolved]) -> list[Figure]:
        assert measured.schema.classes is not None
        tallies = measured.tallies("f1")
        scores = [self.metrics.request("f1").compute(tally, per_class=True)[0] for tally in tallies]
        commonest = np.argsort(-tallies[0]["actual"][0], kind="stable")
        drawn = commonest[~np.isnan(np.fmax.reduce(scores))[commonest]][:_MOST_TYPES_DRAWN]
        if not len(drawn):
            return []
        names = measured.schema.classes.names_at(drawn)
        return [
            model_bars("F1 of the most frequent chunk types", "F1", names, [values[drawn] for values in scores]),
            model_bars("Mistakes by kind", "Chunks", _MISTAKES, measured.summary()),
        ]


def _texts_of(table: Table, rows: Ints) -> list[str]:
    """Untrimmed, since spans count every character. Empty where the table has no text."""
    for column in table.named(_TEXT_COLUMNS)[:1]:
        return [cell if isinstance(cell, str) else "" for cell in table.take(rows).stored(column).tolist()]
    return [""] * len(rows)


def _words_of(table: Table, rows: Ints, tags: list[list[str]]) -> list[list[str]]:
    """Where a sentence has no word for each tag, its words are numbered."""
    sentences: list[list[str]] = [[] for _ in tags]
    for column in table.named(_WORD_COLUMNS)[:1]:
        with suppress(InputError):
            words = read_sequences(subtable(table, [column], rows), column)
            names = np.array(words.names, object)[words.codes]
            sentences = [own.tolist() for own in np.split(names, words.offsets[1:-1])]
    return [
        words if len(words) == len(own) else [f"#{place}" for place in range(1, len(own) + 1)]
        for words, own in zip(sentences, tags, strict=True)
    ]


def _marked(words: list[str], truth: list[str], predicted: list[str]) -> Difference:
    """Each word, followed by its true and its predicted tag where those differ."""
    pairs = []
    for word, true_tag, tag in zip(words, truth, predicted, strict=True):
        pairs += [(word, word)] + [(true_tag, tag)] * (true_tag != tag)
    return Difference(excerpt(pairs))


def _mistakes(data: TaggingData, weights: Floats | None) -> Floats:
    """True chunks given another type, other bounds or nothing; and predicted chunks that touch no true one."""
    truth = data.truth
    predicted = data.predicted
    given = data.given_types
    touched = truth.chunks.overlap(predicted.chunks)
    owners = [
        truth.owners[(given >= 0) & (given != truth.chunks.type)],
        truth.owners[(given < 0) & touched],
        truth.owners[~touched],
        predicted.owners[~predicted.chunks.overlap(truth.chunks)],
    ]
    return np.array([len(rows) if weights is None else weights[rows].sum() for rows in owners], float)


TASKS = {"tagging": Tagging()}
