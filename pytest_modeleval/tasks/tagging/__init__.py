"""`tagging`: each token of a sentence has a tag, and runs of tags are chunks."""

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.formats import FORMATS
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Measured, Task, shares_no_class
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.plots import model_bars
from pytest_modeleval.tasks.sequences import read_sequences
from pytest_modeleval.tasks.tagging.data import METRICS, TaggingData
from pytest_modeleval.tasks.tagging.reading import TaggingSchema, read_examples, resolve_tags
from pytest_modeleval.tasks.tagging.schemes import TaggingOptions
from pytest_modeleval.tasks.tagging.tokens import TOKENS, check_token_files

_MOST_TYPES_DRAWN = 30
_MISTAKES = ["Wrong type", "Wrong boundary", "Missed", "Spurious"]


class Tagging(Task[TaggingData, TaggingSchema]):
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

    def resolve(self, survey: Survey) -> TaggingSchema:
        return resolve_tags(survey)

    def read(self, inputs: Inputs, schema: TaggingSchema) -> Examples[TaggingData]:
        return read_examples(inputs, schema)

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

    def baseline_fault(self, measured: Measured[TaggingSchema], model: int, metric: Metric) -> str | None:
        fault = "has no chunk of any type that the truth has. Give its types the truth's names."
        return fault if shares_no_class(measured, model, metric) else None

    def figures(self, measured: Measured[TaggingSchema]) -> list[Figure]:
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
