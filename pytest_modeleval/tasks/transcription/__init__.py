"""`transcription`: each utterance has a reference text, and errors are the edits that lead to the output."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, lowest_rows
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.figures import Alignment, Alignments, Figure
from pytest_modeleval.core.merging import Top
from pytest_modeleval.metrics.edits import aligned, difference, excerpt
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role
from pytest_modeleval.tasks.columns import only, truth_columns
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.plots import model_bars
from pytest_modeleval.tasks.transcription.data import METRICS, TranscriptionData
from pytest_modeleval.tasks.transcription.reading import TranscriptionOptions, TranscriptionSchema, read_examples
from pytest_modeleval.tasks.transcription.resolving import resolve_symbols

_KINDS = {"Substitutions": "substitution_rate", "Deletions": "deletion_rate", "Insertions": "insertion_rate"}
_BANDS = {"0": 0, "up to 0.1": 0.1, "0.1 to 0.25": 0.25, "0.25 to 0.5": 0.5, "0.5 to 1": 1, "over 1": np.inf}
_MOST_UTTERANCES = 10


class Transcription(Task[TranscriptionData, TranscriptionSchema]):
    name = "transcription"
    unit = "utterance"
    options = TranscriptionOptions
    incidental_options = frozenset({"blank", "vocabulary"})
    metrics = METRICS
    headline = ("wer", "cer", *_KINDS.values(), "sequence_error")
    usual_gates = ("wer", "cer")
    has_classes = True
    decodes_scores = True

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        if inputs.format.has_one_side and (absent := [model.role for model in inputs.models if model.in_split]):
            raise InputError(
                f"{inputs.split.name} holds only the references. Give the `path` of the outputs under `{absent[0]}`."
            )
        # Ids match in any case if either side's do, so the other side must compare them that way too.
        if any(table.caseless_ids for table in (inputs.split, *(model.table for model in inputs.models))):
            models = [replace(model, table=model.table.changed(caseless_ids=True)) for model in inputs.models]
            inputs = replace(inputs, split=inputs.split.changed(caseless_ids=True), models=models)
        return super().arrange(inputs, notes)

    def resolve(self, survey: Survey) -> TranscriptionSchema:
        return resolve_symbols(survey)

    def read(self, inputs: Inputs, schema: TranscriptionSchema) -> Examples[TranscriptionData]:
        return read_examples(inputs, schema)

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        try:
            column = only(truth_columns(split, dataset), "dataset.label")
        except InputError:
            # A training split need not have its transcripts.
            return split
        alias = "reference transcript" if split.find("transcript") else "transcript"
        return split.with_column(alias, split.cells[column]).changed(is_array=False)

    def summary(self, examples: Examples[TranscriptionData]) -> tuple[list[Floats], Top[Alignment]]:
        """Each model's weight of utterances by band, and the utterances with the most errors."""
        edits = examples.models[0].words.edits * (1 if examples.weights is None else examples.weights > 0)
        wrong = np.flatnonzero(edits)
        worst = wrong[lowest_rows(-edits[wrong], _MOST_UTTERANCES)]
        keys = list(zip((-edits[worst]).tolist(), examples.table.numbers_of(worst).tolist(), strict=True))
        pairs = [list(map(excerpt, map(aligned, *model.describe(worst)))) for model in examples.models]
        utterances = list(map(Alignment, examples.table.ids(worst), *pairs))
        return [_weights_by_band(model, examples.weights) for model in examples.models], Top(
            _MOST_UTTERANCES, keys, utterances
        )

    def shown(self, table: Table, models: Sequence[TranscriptionData], rows: Ints, column: int | None) -> ShownColumns:
        return by_role([list(map(difference, *model.describe(rows))) for model in models])

    def figures(self, measured: Measured[TranscriptionSchema]) -> list[Figure]:
        bands, worst = measured.summary()
        by_kind = [
            [self.metrics.request(name).compute(tally)[0] for tally in measured.tallies(name)]
            for name in _KINDS.values()
        ]
        shares = [weights / weights.sum() for weights in bands]
        figures: list[Figure] = [
            model_bars("Word errors by kind", "Per reference word", list(_KINDS), list(np.transpose(by_kind))),
            model_bars("Utterances by word error rate", "Share of the utterances", list(_BANDS), shares),
        ]
        if worst.items:
            figures.append(Alignments("Utterances with the most word errors", list(worst.items)))
        return figures


def _weights_by_band(data: TranscriptionData, weights: Floats | None) -> Floats:
    edits, expected, _ = data.words
    rates = np.where(expected > 0, edits / np.maximum(expected, 1), 2 * edits)
    return np.bincount(np.searchsorted(list(_BANDS.values()), rates), weights, len(_BANDS))


TASKS = {"transcription": Transcription()}
