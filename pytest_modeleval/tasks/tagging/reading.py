"""From columns of tags to arrays, checked token by token against the truth."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.metrics.chunks import BEGIN, END, INSIDE, OUTSIDE, ROLES, SINGLE, Chunks
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Inputs
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes, declared_classes
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, only, read_weights, truth_columns
from pytest_modeleval.tasks.sequences import PADDING, Sequences, read_sequences, read_texts, top_indexes
from pytest_modeleval.tasks.tagging.data import Annotation, Sentences, Tagged
from pytest_modeleval.tasks.tagging.schemes import (
    IOB,
    IOBES,
    IOE,
    PLAIN,
    SCHEMES,
    BadTag,
    Scheme,
    Tag,
    TagReader,
    are_tags,
)

TOKENS = "tokens"


def read_examples(inputs: Inputs) -> Examples[Tagged]:
    split, options = inputs.split, inputs.options
    selected = truth_columns(split, inputs.dataset)
    if inputs.format == "conll":
        _check_conll(inputs)
    models, reader = matched_outputs(inputs, selected), _reader(inputs)
    sides = [read_sequences(split, only(selected, "dataset.label")), *(_predicted(m, reader) for m in models)]
    for side in sides[1:]:
        _check_lengths(sides[0], side)
    if PADDING in sides[0].names:
        padding = sides[0].equal_to(PADDING)
        inputs.notes.append(f"Left out {counted(int(padding.sum()), 'token')} whose true tag is {PADDING}.")
        sides = [side.where(~padding) for side in sides]
    if options.strict and reader.scheme is None:
        reader = replace(reader, scheme=_scheme_of(_tags(sides[0], reader), split))
    tags = [_tags(side, reader) for side in sides]
    classes = _classes(reader, tags, inputs)
    marks = reader.scheme.marks if reader.scheme and options.strict else INSIDE
    sentences = Sentences(sides[0].lengths, classes, marks, prefixed=reader.scheme is not PLAIN)
    truth, *predicted = (
        Annotation(sentences, _encoded(own, classes).take(side.codes)) for side, own in zip(sides, tags, strict=True)
    )
    if sentences.prefixed and inputs.format != "conll":
        _refuse_token_rows(truth, sides[0])
    inputs.notes.append(_mode(reader.scheme, truth))
    return Examples(
        split,
        [Tagged(truth, annotation) for annotation in predicted],
        truth.digests,
        read_weights(split, inputs.dataset),
        classes,
        truth.terms,
        [None if model.in_split else model.table for model in models],
    )


def _reader(inputs: Inputs) -> TagReader:
    options, declared = inputs.options, declared_classes(inputs.dataset, inputs.folder)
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


def _predicted(model: Outputs, reader: TagReader) -> Sequences:
    if model.decisions:
        return read_sequences(model.table, only(model.decisions, f"{model.role}.label"))
    indexes, width = top_indexes(model)
    tags = len(reader.tags or ())
    if not tags and reader.scheme and reader.types:
        tags = len(reader.types) * len(reader.scheme.roles) + 1
    if width and tags and width != tags:
        raise InputError(f"{model.table.name} has {width} scores per token, but there are {tags} tags. Give one each.")
    return indexes


def _check_conll(inputs: Inputs) -> None:
    """Two CoNLL files match by position, so only their tokens can show that a sentence was lost or moved."""
    split = inputs.split
    for model in inputs.models:
        if model.in_split and model.spec.label is None and not split.find("prediction"):
            raise InputError(
                f"{split.name}: the last column is the truth, so there are no predictions. Give their `path` under "
                f"`{model.role}`; for a file that ends in the truth and the prediction, write `label: -2` under "
                "`dataset`."
            )
        comparable = all(TOKENS in t.columns and t.kind(TOKENS) == "text" for t in (split, model.table))
        if comparable and not (model.in_split or model.spec.match == "position" or model.table.is_list(TOKENS)):
            _check_tokens(split, model.table, model.role)


def _check_tokens(split: Table, predictions: Table, role: str) -> None:
    shared = min(len(split), len(predictions))
    expected, given = (read_texts(table, TOKENS)[:shared] for table in (split, predictions))
    differing = np.flatnonzero(expected != given).tolist()
    if (row := next((r for r in differing if expected[r].casefold() != given[r].casefold()), None)) is None:
        return
    pairs = enumerate(zip_longest(expected[row].split(" "), given[row].split(" "), fillvalue=""))
    index, tokens = next((i, pair) for i, pair in pairs if pair[0].casefold() != pair[1].casefold())
    places = []
    for table, token in zip((split, predictions), tokens, strict=True):
        entries, lengths = table.explode(TOKENS)
        place = entries.position(int(lengths[:row].sum()) + min(index, int(lengths[row]) - 1))
        places.append(f"{place} {f'has the token {shown(token)}' if token else 'ends the sentence'}")
    raise InputError(
        f"{places[1]}, but {places[0]} (sentence {row + 1:,}). Tag the same tokens in the same order; if they are "
        f"only spelt differently, add `match: position` under `{role}`."
    )


def _check_lengths(truth: Sequences, predicted: Sequences) -> None:
    if len(uneven := np.flatnonzero(truth.lengths != predicted.lengths)):
        row = int(uneven[0])
        others = f" The lengths differ in {counted(len(uneven), 'sentence')}." if len(uneven) > 1 else ""
        origin = "" if predicted.table is truth.table else f" in {truth.table.position(row)}"
        raise InputError(
            f"{predicted.table.place(row)}: column {shown(predicted.column)} has "
            f"{counted(int(predicted.lengths[row]), 'tag')}, but the truth{origin} has {truth.lengths[row]:,}.{others} "
            "Give one tag per token, and check that long sentences were not cut."
        )


def _refuse_token_rows(truth: Annotation, side: Sequences) -> None:
    """With a row per token, every token would count as a chunk of its own."""
    if (side.lengths != 1).any() or side.table.is_list(side.column):
        return
    chunks = Chunks.of(truth.tags, side.offsets[[0, -1]])
    if len(longer := chunks.first[chunks.last > chunks.first]):
        problem = (
            "which continues a chunk from the row before, so the rows seem to be tokens. Give a row per sentence, "
            "with a list of tags, or use `format: conll`."
        )
        raise side.table.error(longer[:1] + 1, side.column, problem)


def _tags(side: Sequences, reader: TagReader) -> list[Tag]:
    if len(side.names) > MAX_CLASSES:
        raise InputError(
            f"{side.table.name}: column {shown(side.column)} has {len(side.names):,} distinct tags, and the limit is "
            f"{MAX_CLASSES:,}. Name the column of tags, not of tokens."
        )
    tags = []
    for name in side.names:
        try:
            tags.append(reader.read(name))
        except BadTag as problem:
            raise side.error(name, str(problem)) from None
    return tags


def _scheme_of(truth: list[Tag], split: Table) -> Scheme:
    roles = {tag.role for tag in truth}
    if SINGLE in roles or {BEGIN, END} <= roles:
        return IOBES
    if not roles & {BEGIN, END}:
        raise InputError(f"`options.strict` needs a `scheme`, and the tags of {split.name} show none. Add it.")
    return IOB if BEGIN in roles else IOE


def _classes(reader: TagReader, tags: list[list[Tag]], inputs: Inputs) -> Classes:
    truth, *predicted = ([tag.type for tag in side if tag.type is not None] for side in tags)
    classes = reader.types or Classes.seen_in(truth, (name for side in predicted for name in side))
    ignore = inputs.options.ignore or []
    if reader.types:
        ignored = frozenset(classes.require(name, "`options.ignore`") for name in ignore)
    else:
        ignored = frozenset(index for name in ignore if (index := classes.find(name)) is not None)
        if absent := [shown(name) for name in ignore if classes.find(name) is None]:
            inputs.notes.append(f"`options.ignore` names {listed(absent)}, but no chunk has that type.")
    if ignored and len(ignored) == len(classes):
        raise InputError(f"{inputs.split.name}: `options.ignore` drops every chunk. Ignore fewer types.")
    return replace(classes, ignored=ignored)


def _encoded(tags: list[Tag], classes: Classes) -> Ints:
    codes = [OUTSIDE if tag.type is None else classes.require(tag.type, "a tag") * ROLES + tag.role for tag in tags]
    return np.array(codes, np.min_scalar_type(-ROLES * (len(classes) + 1)))


def _mode(scheme: Scheme | None, truth: Annotation) -> str:
    if scheme is PLAIN:
        return "Tags are plain: each run of one type is a chunk."
    if not (scheme and truth.sentences.marks):
        tags = f"{scheme.name} tags" if scheme else "Tags"
        return f"{tags} are read in lenient mode, as conlleval does: a stray I or E tag starts a chunk."
    dropped = len(truth.lenient_chunks) - len(truth.chunks)
    lost = f" The truth itself has {counted(dropped, 'such chunk')}." if dropped else ""
    return f"{scheme.name} tags are read in strict mode: an ill-formed chunk does not count.{lost}"
