"""A recogniser's transcripts beside the references, and the metrics of both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, ratio
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.edits import Distances, character_distances, substitutions, word_distances
from pytest_modeleval.metrics.registry import NON_NEGATIVE, UNIT_RANGE, Metric, Registry
from pytest_modeleval.metrics.sums import Addends, Terms, mean, per_example
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers


@dataclass(frozen=True, eq=False)
class TranscriptionData:
    """Normalised texts. `indexed` words are class indexes. With `symbols_are_letters`, symbols spell words."""

    references: Array
    outputs: Array
    indexed: bool = False
    symbols_are_letters: bool = False

    def __len__(self) -> int:
        return len(self.references)

    @cached_property
    def words(self) -> Distances:
        return word_distances(self.references, self.outputs)

    @cached_property
    def characters(self) -> Distances:
        if self.indexed:
            raise NotApplicable("the transcripts are indexes, which have no characters. Give `options.vocabulary`.")
        return character_distances(self.references, self.outputs)

    def errors(self) -> Floats:
        """The word edits."""
        return self.words.edits.astype(float)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        return self.references[rows].tolist(), self.outputs[rows].tolist()

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        refuse_numbers(outputs)
        return self.references, self.outputs


def _edit_counts(distances: Distances) -> Addends:
    return Addends(len(distances.edits), {"edits": Terms(distances.edits), "length": Terms(distances.expected)})


def word_edits(data: TranscriptionData) -> Addends:
    return _edit_counts(data.words)


def character_edits(data: TranscriptionData) -> Addends:
    return _edit_counts(data.characters)


def edits_by_kind(data: TranscriptionData) -> Addends:
    edits, expected, produced = data.words
    substituted = substitutions(data.references, data.outputs, data.words)
    deleted = (edits - substituted + expected - produced) // 2
    counts = {"substituted": substituted, "deleted": deleted, "inserted": edits - substituted - deleted}
    return Addends(len(edits), {name: Terms(count) for name, count in (counts | {"length": expected}).items()})


def wrong_sequences(data: TranscriptionData) -> Addends:
    return per_example(data.words.edits > 0)


def normalised_distances(data: TranscriptionData) -> Addends:
    edits, expected, produced = data.characters if data.symbols_are_letters else data.words
    return per_example(edits / np.maximum(np.maximum(expected, produced), 1))


def _rate(
    name: str, summary: str, evidence: Callable[..., Addends], count: str, bounds: tuple[float, float] = NON_NEGATIVE
) -> Metric:
    return Metric(
        name,
        summary,
        evidence,
        lambda sums: ratio(sums[count], sums["length"]),
        better="lower",
        bounds=bounds,
        is_rate=True,
        undefined="every reference is empty",
    )


METRICS = Registry(
    [
        _rate("wer", "Word edits per reference word", word_edits, "edits"),
        _rate("cer", "Character edits per reference character, spaces included", character_edits, "edits"),
        _rate("substitution_rate", "Substituted words per reference word", edits_by_kind, "substituted", UNIT_RANGE),
        _rate("deletion_rate", "Deleted words per reference word", edits_by_kind, "deleted", UNIT_RANGE),
        _rate("insertion_rate", "Inserted words per reference word", edits_by_kind, "inserted"),
        Metric("sequence_error", "Share of the utterances with any word wrong", wrong_sequences, mean, better="lower"),
        Metric(
            "ctc_error",
            "Mean over the utterances of the edit distance divided by the longer side's length",
            normalised_distances,
            mean,
            better="lower",
        ),
    ],
    hints=dict.fromkeys(["ser", "accuracy"], "Use sequence_error for whole utterances, or wer for words."),
)
