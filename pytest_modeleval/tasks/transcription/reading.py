"""From columns of texts, tokens or frame scores to normalised transcripts."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from pytest_modeleval.core.arrays import Array, Hashes
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.table import Table, digest
from pytest_modeleval.sources.views import AnyCaseIds
from pytest_modeleval.spec.model import Section
from pytest_modeleval.tasks.base import Examples, Inputs
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, only, read_weights, truth_columns
from pytest_modeleval.tasks.sequences import (
    PADDING,
    Sequences,
    are_written_lists,
    read_sequences,
    read_texts,
    split_texts,
    top_indexes,
)
from pytest_modeleval.tasks.transcription.alternations import Alternations, rows_with_braces
from pytest_modeleval.tasks.transcription.data import Transcribed
from pytest_modeleval.tasks.transcription.vocabulary import (
    INDEX,
    Speller,
    blank_index,
    collapsed,
    marks_words,
    read_symbols,
)

# Keras pads decoded sequences with -1.
_PADDINGS = (PADDING, "-1")

Step = Literal["lowercase", "punctuation"]
# Texts, or lists of tokens.
Side = Array | Sequences


class TranscriptionOptions(Section):
    blank: str | None = Field(None, description="The CTC blank: an index, a symbol, `first` or `last` (default)")
    vocabulary: str | list[str] | None = Field(None, description="The symbol of each index, or a file of them")
    normalize: Annotated[
        list[Step],
        BeforeValidator(lambda v: [v] if isinstance(v, str) else v, json_schema_input_type=Step | list[Step]),
    ] = Field([], description="What to even out on both sides: `lowercase`, `punctuation`")


def read_examples(inputs: Inputs) -> Examples[Transcribed]:
    split, options = inputs.split, inputs.options
    selected = truth_columns(split, inputs.dataset)
    column = only(selected, "dataset.label")
    if inputs.format in ("kaldi", "trn") and (absent := [model.role for model in inputs.models if model.in_split]):
        raise InputError(f"{split.name} holds only the references. Give the `path` of the outputs under `{absent[0]}`.")
    models = matched_outputs(_with_trn_ids(inputs), selected)
    truth = _side(split, column)
    symbols = None if options.vocabulary is None else read_symbols(options.vocabulary, inputs.folder)
    sides, symbols, decoded = _outputs(models, truth, column, symbols, inputs)
    speller = Speller(symbols, symbols is not None and _spells_out(symbols, truth))
    indexed = symbols is None and (decoded or any(map(_are_indexes, (truth, *sides))))
    if indexed and not decoded:
        _check_indexed([truth, *sides], [split, *(model.table for model in models)])
    written, *given = (speller.texts(side) if isinstance(side, Sequences) else side for side in (truth, *sides))
    normalise = partial(normalised, steps=options.normalize)
    references, outputs = normalise(written), list(map(normalise, given))
    closest = [references] * len(models)
    if inputs.format == "trn":
        _refuse_alternations(given, models)
        alternations = Alternations(written, split, normalise)
        closest = [alternations.closest(references, texts) for texts in outputs]
    steps = f"after normalising {listed(options.normalize)}" if options.normalize else "as written, case included"
    inputs.notes.append(f"Transcripts are compared {steps}.")
    return Examples(
        split,
        [Transcribed(*pair, indexed, speller.spells_out) for pair in zip(closest, outputs, strict=True)],
        partial(_digests, written),
        read_weights(split, inputs.dataset),
        sources=[None if model.in_split else model.table for model in models],
    )


def normalised(texts: Array, steps: Sequence[Step]) -> Array:
    """Punctuation is every character of a Unicode P category, as in jiwer. It is removed, not replaced by a space."""
    cells = texts.tolist()
    if "lowercase" in steps:
        cells = list(map(str.lower, cells))
    if "punctuation" in steps:
        cells = list(map(" ".join, map(str.split, _without_punctuation(cells))))
    return np.fromiter(cells, object, len(cells)) if steps else texts


def _without_punctuation(cells: list[str]) -> list[str]:
    joined = "\0".join(cells)
    if joined.count("\0") >= len(cells):
        return _without_punctuation([cell.replace("\0", " ") for cell in cells]) if cells else []
    for character in map(chr, range(128)) if joined.isascii() else set(joined):
        if unicodedata.category(character).startswith("P"):
            joined = joined.replace(character, "")
    return joined.split("\0")


def _digests(texts: Array) -> Hashes:
    return np.fromiter(map(digest, map(" ".join, map(str.split, texts))), np.uint64, len(texts))


def _with_trn_ids(inputs: Inputs) -> Inputs:
    """Ids match in any case if either side is a trn file, so the other side must compare them that way too."""
    if inputs.format != "trn" and all(model.spec.format != "trn" for model in inputs.models):
        return inputs
    models = [model if model.in_split else replace(model, table=AnyCaseIds(model.table)) for model in inputs.models]
    return replace(inputs, split=AnyCaseIds(inputs.split), models=models)


def _side(table: Table, column: str) -> Side:
    if table.kind(column) != "list" and not are_written_lists(texts := read_texts(table, column)):
        return texts
    tokens = read_sequences(table, column)
    padding = [name for name in tokens.names if name in _PADDINGS]
    if padding and all(name in padding or INDEX.fullmatch(name) for name in tokens.names):
        return tokens.where(~tokens.equal_to(*padding))
    return tokens


def _are_indexes(side: Side) -> bool:
    return isinstance(side, Sequences) and bool(side.names) and all(map(INDEX.fullmatch, side.names))


def _check_indexed(sides: list[Side], tables: list[Table]) -> None:
    """Indexes on one side and words on the other could only give an error rate near 1."""
    for side, table in zip(sides, tables, strict=True):
        if not isinstance(side, Sequences) and any(side) and not any(map(str.isdigit, " ".join(side[:1000]).split())):
            raise InputError(
                f"{table.name} has text, but it is compared with lists of indexes. Give the symbol of each index in "
                "`options.vocabulary`."
            )


def _outputs(
    models: list[Outputs], truth: Side, column: str, symbols: list[str] | None, inputs: Inputs
) -> tuple[list[Side], list[str] | None, bool]:
    """Each model's side, the symbols with a place for the blank, and whether any side was decoded from frames."""
    sides: list[Side] = []
    for model in models:
        if model.decisions:
            sides.append(_side(model.table, only(model.decisions, f"{model.role}.label")))
            continue
        path, width = top_indexes(model)
        if width is not None:
            blank = blank_index(inputs.options.blank, symbols, width)
            if symbols is not None and len(symbols) == width - 1:
                symbols = [*symbols[:blank], "", *symbols[blank:]]
            if symbols is not None and len(symbols) != width:
                raise InputError(
                    f"{model.table.name} has {width} scores per frame, but `options.vocabulary` has "
                    f"{counted(len(symbols), 'symbol')}. List one per score; only the blank may be left out."
                )
            if symbols is None or _are_indexes(truth):
                tokens = truth if isinstance(truth, Sequences) else split_texts(inputs.split, column, truth)
                _check_reachable(tokens, blank, width)
            path = collapsed(path, blank)
        sides.append(path)
    decoded = not all(model.decisions for model in models)
    if inputs.options.blank is not None and not decoded:
        raise InputError(
            "`options.blank` has no effect, since the predictions give a `label`. Remove it, or name the frames' "
            "`scores`, `logits` or `probabilities`."
        )
    return sides, symbols, decoded


def _check_reachable(truth: Sequences, blank: int, width: int) -> None:
    for name in truth.names:
        if not INDEX.fullmatch(name):
            raise truth.error(name, "but frames decode to indexes. Give their symbols in `options.vocabulary`.")
        if int(name) == blank:
            raise truth.error(name, "which is the blank. Give the blank's own index in `options.blank`.")
        if int(name) >= width:
            raise truth.error(name, f"but a frame has {width} scores, counted from 0. Correct the reference.")


def _spells_out(symbols: list[str], truth: Side) -> bool:
    """Symbols join into words if they mark where words end, or are letters while the truth has longer words."""
    if marks_words(symbols):
        return True
    letters = all(len(symbol) <= 1 or symbol[0] + symbol[-1] in ("<>", "[]") or "blank" in symbol for symbol in symbols)
    if not letters or isinstance(truth, Sequences):
        return False
    known = set(symbols)
    return any(len(word) > 1 and word not in known for text in truth for word in text.split())


def _refuse_alternations(outputs: list[Array], models: list[Outputs]) -> None:
    for texts, model in zip(outputs, models, strict=True):
        if (row := next((r for r in rows_with_braces(texts).tolist() if " / " in texts[r]), None)) is not None:
            raise InputError(
                f"{model.table.place(row)}: the output has an alternation in {shown('{ }')}, which only a reference "
                "may have. Give the one wording that the model chose."
            )
