"""`tagging`: each token of a sentence has a tag, and runs of tags are chunks."""

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.sources.array_table import ArrayTable
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.bars import model_bars
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.sequences import read_sequences
from pytest_modeleval.tasks.tagging.data import METRICS, Tagged
from pytest_modeleval.tasks.tagging.reading import TOKENS, read_examples
from pytest_modeleval.tasks.tagging.schemes import TaggingOptions

_MOST_TYPES_DRAWN = 30
_MISTAKES = ["Wrong type", "Wrong boundary", "Missed", "Spurious"]


class Tagging(Task[Tagged]):
    name = "tagging"
    unit = "sentence"
    options = TaggingOptions
    metrics = METRICS
    headline = ("precision_micro", "recall_micro", "f1_micro", "f1_macro", "token_accuracy")
    class_headline = ("precision", "recall", "f1")

    def read(self, inputs: Inputs) -> Examples[Tagged]:
        return read_examples(inputs)

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """Beside a CoNLL file, a table's lists of tokens are written as that file's are, so that they compare."""
        beside_conll = any(source.format == "conll" for source in dataset.splits.values())
        if not (beside_conll and (column := split.find(TOKENS)) and split.is_list(column)):
            return split
        tokens = read_sequences(split, column)
        cells = {split.id_column: split.texts(split.id_column)} if split.id_column else {}
        cells[column] = tokens.joined([" " + "_".join(name.split()) for name in tokens.names])
        view = ArrayTable(split.name, split.workspace, cells, position=split.position)
        view.id_column = split.id_column
        return view

    def figures(self, examples: Examples[Tagged], tallies: Tallies) -> list[Figure]:
        truth, f1 = examples.models[0].truth, self.metrics.request("f1")
        scores = [f1.compute(tallies("f1", model), per_class=True)[0] for model in range(len(examples.models))]
        support = truth.terms.total(Grouping(), len(examples))[0]
        commonest = np.argsort(-support, kind="stable")
        drawn = commonest[~np.isnan(np.fmax.reduce(scores))[commonest]][:_MOST_TYPES_DRAWN]
        if not len(drawn):
            return []
        names = truth.sentences.classes.spelt(drawn)
        mistakes = [_mistakes(model, examples.weights) for model in examples.models]
        return [
            model_bars("F1 of the most frequent chunk types", "F1", names, [values[drawn] for values in scores]),
            model_bars("Mistakes by kind", "Chunks", _MISTAKES, mistakes),
        ]


def _mistakes(data: Tagged, weights: Floats | None) -> Floats:
    """True chunks given another type, other bounds or nothing; and predicted chunks that touch no true one."""
    truth, predicted, given = data.truth, data.predicted, data.given_types
    touched = truth.chunks.overlap(predicted.chunks)
    owners = [
        truth.owners[(given >= 0) & (given != truth.chunks.type)],
        truth.owners[(given < 0) & touched],
        truth.owners[~touched],
        predicted.owners[~predicted.chunks.overlap(truth.chunks)],
    ]
    return np.array([len(rows) if weights is None else weights[rows].sum() for rows in owners], float)


TASKS = {"tagging": Tagging()}
