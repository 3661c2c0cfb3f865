"""`transcription`: each utterance has a reference text, and errors are the edits that lead to the output."""

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.figures import Alignment, Alignments, Figure
from pytest_modeleval.metrics.edits import aligned
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.views import WithAlias
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.bars import model_bars
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.columns import only, truth_columns
from pytest_modeleval.tasks.transcription.data import METRICS, Transcribed
from pytest_modeleval.tasks.transcription.reading import TranscriptionOptions, read_examples

_KINDS = {"Substitutions": "substitution_rate", "Deletions": "deletion_rate", "Insertions": "insertion_rate"}
_BANDS = {"0": 0, "up to 0.1": 0.1, "0.1 to 0.25": 0.25, "0.25 to 0.5": 0.5, "0.5 to 1": 1, "over 1": np.inf}
_MOST_UTTERANCES = 10
_MOST_WORDS = 150
_WORDS_BEFORE_AN_ERROR = 10


class Transcription(Task[Transcribed]):
    name = "transcription"
    unit = "utterance"
    options = TranscriptionOptions
    metrics = METRICS
    headline = ("wer", "cer", *_KINDS.values(), "sequence_error")

    def read(self, inputs: Inputs) -> Examples[Transcribed]:
        return read_examples(inputs)

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        try:
            column = only(truth_columns(split, dataset), "dataset.label")
        except InputError:
            # A training split need not have its transcripts.
            return split
        return WithAlias(split, column, "transcript" if not split.find("transcript") else "reference transcript")

    def figures(self, examples: Examples[Transcribed], tallies: Tallies) -> list[Figure]:
        models = range(len(examples.models))
        rates = [
            np.concatenate([self.metrics.request(name).compute(tallies(name, model)) for name in _KINDS.values()])
            for model in models
        ]
        shares = [_shares_by_band(model, examples.weights) for model in examples.models]
        figures: list[Figure] = [
            model_bars("Word errors by kind", "Per reference word", list(_KINDS), rates),
            model_bars("Utterances by word error rate", "Share of the utterances", list(_BANDS), shares),
        ]
        if len(worst := _worst(examples)):
            pairs = [list(map(_excerpt, *model.describe(worst))) for model in examples.models]
            utterances = list(map(Alignment, examples.table.ids(worst), *pairs))
            figures.append(Alignments("Utterances with the most word errors", utterances))
        return figures


def _shares_by_band(data: Transcribed, weights: Floats | None) -> Floats:
    edits, expected, _ = data.words
    rates = np.where(expected > 0, edits / np.maximum(expected, 1), 2 * edits)
    totals = np.bincount(np.searchsorted(list(_BANDS.values()), rates), weights, len(_BANDS))
    return totals / totals.sum()


def _worst(examples: Examples[Transcribed]) -> Ints:
    edits = examples.models[0].words.edits * (1 if examples.weights is None else examples.weights > 0)
    wrong = np.flatnonzero(edits)
    return wrong[np.argsort(-edits[wrong], kind="stable")[:_MOST_UTTERANCES]]


def _excerpt(reference: str, output: str) -> list[tuple[str, str]]:
    """A long utterance is cut to a stretch from shortly before its first error."""
    pairs = aligned(reference, output)
    first_error = next((index for index, (expected, given) in enumerate(pairs) if expected != given), 0)
    start = max(0, min(first_error - _WORDS_BEFORE_AN_ERROR, len(pairs) - _MOST_WORDS))
    gap = [("…", "…")]
    return gap * (start > 0) + pairs[start : start + _MOST_WORDS] + gap * (start + _MOST_WORDS < len(pairs))


TASKS = {"transcription": Transcription()}
