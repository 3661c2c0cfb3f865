"""From columns of texts, tokens or frame scores to normalised transcripts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pydantic import Field

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.digests import digests_of
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.columns import Outputs, model_outputs, truth_column
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.normalising import NormalisingOptions, normalised
from pytest_modeleval.tasks.objections import HiddenTruth
from pytest_modeleval.tasks.sequences import Sequences, read_sequences, read_texts, split_texts, top_indexes
from pytest_modeleval.tasks.transcription.alternations import Alternations, rows_with_braces
from pytest_modeleval.tasks.transcription.data import TranscriptionData
from pytest_modeleval.tasks.transcription.vocabulary import collapsed


class TranscriptionOptions(NormalisingOptions):
    blank: str | None = Field(None, description="The CTC blank: an index, a symbol, `first` or `last` (default)")
    vocabulary: str | list[str] | None = Field(None, description="The symbol of each index, or a file of them")


@dataclass(frozen=True)
class Side:
    """How the truth (`model` is None) or a model gives its transcripts.

    `has_tokens` is for lists of tokens. Frames have `width` scores each, of which one is the `blank`. `pieces` holds
    the text that each token or index stands for.
    """

    model: int | None
    has_tokens: bool = False
    width: int = 0
    blank: int = 0
    pieces: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TranscriptionSchema(Schema):
    sides: Sequence[Side]
    indexed: bool
    symbols_are_letters: bool


def side_column(inputs: Inputs, model: int | None) -> tuple[Table, str]:
    if model is None:
        return inputs.split, truth_column(inputs)
    outputs = model_outputs(inputs)[model]
    return outputs.table, str(outputs.decision_column)


@once
def _best_path(inputs: Inputs, model: int, width: int, blank: int) -> Sequences:
    return collapsed(top_indexes(model_outputs(inputs)[model], width), blank)


def side_tokens(inputs: Inputs, side: Side) -> Sequences:
    """A side that is text has its words for tokens."""
    if side.model is not None and not model_outputs(inputs)[side.model].decisions:
        return _best_path(inputs, side.model, side.width, side.blank)
    table, column = side_column(inputs, side.model)
    return read_sequences(table, column) if side.has_tokens else split_texts(table, column, read_texts(table, column))


def _transcripts(inputs: Inputs, side: Side) -> Array:
    if not side.has_tokens:
        return read_texts(*side_column(inputs, side.model))
    tokens = side_tokens(inputs, side)
    return tokens.joined([side.pieces[name] for name in tokens.names])


def read_examples(inputs: Inputs, schema: TranscriptionSchema) -> Examples[TranscriptionData]:
    models = model_outputs(inputs)
    written, *given = (_transcripts(inputs, side) for side in schema.sides)
    normalise = partial(normalised, inputs=inputs, single_spaced=True)
    references = normalise(written)
    outputs = list(map(normalise, given))
    closest = [references] * len(models)
    if inputs.format.has_alternations:
        _refuse_alternations(given, models)
        alternations = Alternations(written, inputs.split, normalise)
        closest = [alternations.closest(references, texts) for texts in outputs]
    data = [
        TranscriptionData(*pair, schema.indexed, schema.symbols_are_letters)
        for pair in zip(closest, outputs, strict=True)
    ]
    hidden = HiddenTruth(inputs.split.name, all(text == "-1" for text in written))
    return row_examples(
        inputs, models, data, lambda: digests_of(map(" ".join, map(str.split, written))), objections=[hidden]
    )


def _refuse_alternations(outputs: list[Array], models: list[Outputs]) -> None:
    for texts, model in zip(outputs, models, strict=True):
        if (row := next((r for r in rows_with_braces(texts).tolist() if " / " in texts[r]), None)) is not None:
            raise InputError(
                f"{model.table.place(row)}: the output has an alternation in {shown('{ }')}, which only a reference "
                "may have. Give the one wording that the model chose."
            )
