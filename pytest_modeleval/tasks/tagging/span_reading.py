"""From columns of spans to annotations whose types are classes."""

from collections.abc import Mapping
from dataclasses import dataclass

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes
from pytest_modeleval.tasks.columns import model_outputs, truth_column
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.tagging.data import TaggingData
from pytest_modeleval.tasks.tagging.reading import chunk_classes, tag_reader
from pytest_modeleval.tasks.tagging.schemes import Tag
from pytest_modeleval.tasks.tagging.spans import SPANS, SpanAnnotation, read_spans


@dataclass(frozen=True)
class SpanSchema(Schema):
    """`codes` holds the class of each type as it is written."""

    codes: Mapping[str, int]


def has_spans(survey: Survey) -> bool:
    """The first sentence with an entity tells."""
    head = survey.inputs.split.head(truth_column(survey.inputs))
    telling = [cell for cell in head if cell != "[]"]
    return bool(SPANS.match(telling[0])) if telling else survey.gather(_any_spans)


def _any_spans(inputs: Inputs) -> bool:
    return any(map(SPANS.match, inputs.split.texts(truth_column(inputs))))


def _sides(inputs: Inputs) -> list[tuple[Table, str]]:
    models = [(model.table, str(model.decision_column)) for model in model_outputs(inputs)]
    return [(inputs.split, truth_column(inputs)), *models]


def _types_seen(inputs: Inputs, declared: Classes | None) -> list[frozenset[str]]:
    seen = []
    for table, column in _sides(inputs):
        spans = read_spans(table, column)
        seen.append(frozenset(span.type for own in spans for span in own))
        if len(seen[-1]) > MAX_CLASSES:
            raise InputError(
                f"{table.name}: column {shown(column)} has over {MAX_CLASSES:,} types, which is the limit."
            )
        if declared and (others := {name for name in seen[-1] if declared.find(name) is None}):
            row, name = next((row, span.type) for row, own in enumerate(spans) for span in own if span.type in others)
            hint = suggestion(name, declared.names, "types")
            problem = f"whose type {shown(name)} is not among those declared. {hint} Correct it, or declare every type."
            raise table.first_error(column, problem, row)
    return seen


def resolve_spans(survey: Survey) -> SpanSchema:
    inputs = survey.inputs
    if inputs.options.scheme or inputs.options.strict:
        raise InputError(f"`options.scheme` and `strict` are for tags, but {inputs.split.name} has spans. Remove them.")
    for model in model_outputs(inputs):
        if not model.decisions:
            raise InputError(f"{inputs.split.name} has spans. Name the predicted ones with `{model.role}.label`.")
    reader = tag_reader(inputs)
    seen = survey.gather(_types_seen, reader.types)
    classes = chunk_classes(reader, [list(map(Tag, sorted(names))) for names in seen], survey)
    survey.notes.append("A span is right when its type and both its ends are those of a true one.")
    return SpanSchema({name: classes.require(name, "a span") for names in seen for name in names}, classes=classes)


def read_span_examples(inputs: Inputs, schema: SpanSchema) -> Examples[TaggingData]:
    assert schema.classes is not None
    truth, *predicted = (SpanAnnotation(schema.classes, read_spans(*side), schema.codes) for side in _sides(inputs))
    models = [TaggingData(truth, annotation) for annotation in predicted]
    return row_examples(inputs, model_outputs(inputs), models, truth.digests, truth.terms)
