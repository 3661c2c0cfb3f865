"""From columns of tags to arrays, checked token by token against the truth."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.notes import Note, RowsError
from pytest_modeleval.metrics.chunks import BEGIN, END, INSIDE, OUTSIDE, ROLE_COUNT, SINGLE, Chunks
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.class_files import declared_classes
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes
from pytest_modeleval.tasks.columns import model_outputs, truth_column
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.sequences import PADDING, Sequences, read_sequences, step_widths, top_indexes
from pytest_modeleval.tasks.tagging.data import Annotation, Sentences, TaggingData
from pytest_modeleval.tasks.tagging.schemes import (
    IOB,
    IOBES,
    IOE,
    PARTS_OF_SPEECH,
    PLAIN,
    SCHEMES,
    BadTag,
    Scheme,
    Tag,
    TagReader,
    are_tags,
)


@dataclass(frozen=True)
class TaggingSchema(Schema):
    """`tags` holds the code of each tag as it is written. `marks` are those that a chunk needs in order to count."""

    widths: tuple[int, ...]
    tags: Mapping[str, int]
    marks: int
    prefixed: bool


class _Seen(NamedTuple):
    """Each side's tags, the tokens left out as padding, and whether any row has other than one tag."""

    tags: list[frozenset[str]]
    padding: int
    has_sentences: bool


def resolve_tags(survey: Survey) -> TaggingSchema:
    inputs = survey.inputs
    reader = tag_reader(inputs)
    widths = tuple(step_widths(survey))
    for model, width in zip(inputs.models, widths, strict=True):
        _check_width(model, width, reader)
    seen = survey.gather(_tags_seen, widths)
    if seen.padding:
        survey.notes.append(f"Left out {counted(seen.padding, 'token')} whose true tag is {PADDING}.")

    def tags_of(side: int) -> dict[str, Tag]:
        tags = {}
        problems = {}
        for name in sorted(seen.tags[side]):
            try:
                tags[name] = reader.read(_whole(name))
            except BadTag as problem:
                problems[name] = str(problem)
        if problems:
            survey.gather(_refuse_tags, widths, side, problems)
        return tags

    if reader.scheme is None and seen.tags[0] and seen.tags[0] <= PARTS_OF_SPEECH:
        reader = replace(reader, scheme=PLAIN)
    if inputs.options.strict and reader.scheme is None:
        reader = replace(reader, scheme=_scheme_of(tags_of(0).values(), inputs.split))
    sides = list(map(tags_of, range(len(seen.tags))))
    classes = chunk_classes(reader, [side.values() for side in sides], survey)
    codes = {name: _encoded(tag, classes) for side in sides for name, tag in side.items()}
    marks = reader.scheme.marks if reader.scheme and inputs.options.strict else INSIDE
    schema = TaggingSchema(widths, codes, marks, reader.scheme is not PLAIN, classes=classes)
    if schema.prefixed and not seen.has_sentences and not inputs.format.rows_are_sentences:
        _refuse_token_rows(inputs.split, truth_column(inputs), codes)
    survey.notes.append(_mode(reader.scheme, marks))
    return schema


def read_examples(inputs: Inputs, schema: TaggingSchema) -> Examples[TaggingData]:
    assert schema.classes is not None
    sides, _ = _sides(inputs, schema.widths)
    sentences = Sentences(sides[0].lengths, schema.marks, schema.prefixed)
    code_type = np.min_scalar_type(-ROLE_COUNT * (len(schema.classes) + 1))
    truth, *predicted = (
        Annotation(
            schema.classes, sentences, np.array([schema.tags[name] for name in side.names], code_type).take(side.codes)
        )
        for side in sides
    )
    ill_formed = Note(
        "The truth itself has {count}.", len(truth.lenient_chunks) - len(truth.chunks), "ill-formed chunk"
    )
    models = [TaggingData(truth, annotation) for annotation in predicted]
    return row_examples(inputs, model_outputs(inputs), models, truth.digests, truth.terms, [ill_formed])


@once
def _sides(inputs: Inputs, widths: tuple[int, ...]) -> tuple[list[Sequences], int]:
    """The truth's tags and each model's, without padding; and how much of that there was."""
    truth = read_sequences(inputs.split, truth_column(inputs))
    sides = [truth]
    for model, width in zip(model_outputs(inputs), widths, strict=True):
        column = model.decision_column
        sides.append(read_sequences(model.table, column) if column else top_indexes(model, width))
        _check_lengths(truth, sides[-1])
    if not (paddings := [name for name in truth.names if _whole(name) == PADDING]):
        return sides, 0
    is_padding = truth.equal_to(*paddings)
    return [side.where(~is_padding) for side in sides], int(is_padding.sum())


def _whole(name: str) -> str:
    """An index may have been saved as a float."""
    return canonical(name) if name[:1] in "-0123456789" else name


def _tags_seen(inputs: Inputs, widths: tuple[int, ...]) -> _Seen:
    sides, padding = _sides(inputs, widths)
    for side in sides:
        if len(side.names) > MAX_CLASSES:
            raise InputError(
                f"{side.table.name}: column {shown(side.column)} has over {MAX_CLASSES:,} distinct tags, which is the "
                "limit. Name the column of tags, not of tokens."
            )
    return _Seen([frozenset(side.names) for side in sides], padding, bool((sides[0].lengths != 1).any()))


def _refuse_tags(inputs: Inputs, widths: tuple[int, ...], side: int, problems: Mapping[str, str]) -> None:
    _sides(inputs, widths)[0][side].refuse(problems)


def tag_reader(inputs: Inputs) -> TagReader:
    options = inputs.options
    declared = declared_classes(inputs.dataset, inputs.folder)
    reader = TagReader(SCHEMES.get(options.scheme))
    if options.chunk_types is not None:
        if declared:
            raise InputError("`dataset.classes` and `options.chunk_types` are both given. Keep one of them.")
        if not options.chunk_types or len(set(options.chunk_types)) < len(options.chunk_types):
            raise InputError(f"`options.chunk_types` is {shown(options.chunk_types)}. List each type once.")
        as_classes = inputs.dataset.model_copy(update={"classes": options.chunk_types})
        return replace(reader, types=declared_classes(as_classes, inputs.folder))
    if declared is None or not are_tags(declared.names, reader.scheme):
        return replace(reader, types=declared)
    types = []
    for name in declared.names:
        try:
            types.append(reader.from_text(name).type)
        except BadTag as problem:
            raise InputError(f"`dataset.classes` lists {shown(name)}, {problem}") from None
    return replace(reader, types=Classes(list(dict.fromkeys(filter(None, types)))), tags=declared)


def _check_width(model: Model, width: int, reader: TagReader) -> None:
    tags = len(reader.tags or ())
    if not tags and reader.scheme and reader.types:
        tags = len(reader.types) * len(reader.scheme.roles) + 1
    if width and tags and width != tags:
        raise InputError(f"{model.table.name} has {width} scores per token, but there are {tags} tags. Give one each.")


def _check_lengths(truth: Sequences, predicted: Sequences) -> None:
    if len(uneven := np.flatnonzero(truth.lengths != predicted.lengths)):
        row = int(uneven[0])
        table = predicted.table
        origin = "" if table is truth.table else f" in {truth.table.position(row)}"
        first = (
            f"{table.place(row)}: column {shown(predicted.column)} has "
            f"{counted(int(predicted.lengths[row]), 'tag')}, but the truth{origin} has {truth.lengths[row]:,}."
        )
        text = "{first} Give one tag per token, and check that long sentences were not cut."
        more = " The lengths differ in {count}."
        note = Note(text, len(uneven), "sentence", table.first_ids(uneven, 1), {"first": first}, more)
        raise RowsError(note, (table.name, predicted.column))


def _refuse_token_rows(split: Table, column: str, codes: Mapping[str, int]) -> None:
    """With a row per token, every token would count as a chunk of its own."""
    if split.is_list(column):
        return
    rows = read_sequences(split, column)
    tags = np.array([codes.get(name, OUTSIDE) for name in rows.names])[rows.codes]
    chunks = Chunks.of(tags, rows.offsets[[0, -1]])
    if len(longer := chunks.first[chunks.last > chunks.first]):
        problem = (
            "which continues a chunk from the row before, so the rows seem to be tokens. Give a row per sentence, "
            "with a list of tags, or use `format: conll`."
        )
        raise split.first_error(column, problem, longer[0] + 1)


def _scheme_of(truth: Iterable[Tag], split: Table) -> Scheme:
    roles = {tag.role for tag in truth}
    if SINGLE in roles or {BEGIN, END} <= roles:
        return IOBES
    if not roles & {BEGIN, END}:
        raise InputError(f"`options.strict` needs a `scheme`, and the tags of {split.name} show none. Add it.")
    return IOB if BEGIN in roles else IOE


def chunk_classes(reader: TagReader, tags: Sequence[Iterable[Tag]], survey: Survey) -> Classes:
    inputs = survey.inputs
    truth, *predicted = ([tag.type for tag in side if tag.type is not None] for side in tags)
    classes = reader.types or Classes.seen_in(truth, (name for side in predicted for name in side))
    ignore = inputs.options.ignore or []
    if reader.types:
        ignored = frozenset(classes.require(name, "`options.ignore`") for name in ignore)
    else:
        ignored = frozenset(index for name in ignore if (index := classes.find(name)) is not None)
        if absent := [shown(name) for name in ignore if classes.find(name) is None]:
            survey.notes.append(f"`options.ignore` names {listed(absent)}, but no chunk has that type.")
    if ignored and len(ignored) == len(classes):
        raise InputError(f"{inputs.split.name}: `options.ignore` drops every chunk. Ignore fewer types.")
    return replace(classes, ignored=ignored)


def _encoded(tag: Tag, classes: Classes) -> int:
    return OUTSIDE if tag.type is None else classes.require(tag.type, "a tag") * ROLE_COUNT + tag.role


def _mode(scheme: Scheme | None, marks: int) -> str:
    if scheme is PLAIN:
        return "Tags are plain: each run of one type is a chunk."
    if scheme and marks:
        return f"{scheme.name} tags are read in strict mode: an ill-formed chunk does not count."
    tags = f"{scheme.name} tags" if scheme else "Tags"
    return f"{tags} are read in lenient mode, as conlleval does: a stray I or E tag starts a chunk."
