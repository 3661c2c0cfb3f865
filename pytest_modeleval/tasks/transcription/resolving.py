"""Whether transcripts are text, tokens, indexes or frames, and what text each symbol stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_modeleval.core.errors import InputError, counted, listed
from pytest_modeleval.sources.values.lists import is_list_of_tokens
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.columns import model_outputs
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.sequences import PADDING, read_texts, step_widths
from pytest_modeleval.tasks.transcription.reading import Side, TranscriptionSchema, side_column, side_tokens
from pytest_modeleval.tasks.transcription.vocabulary import INDEX, Speller, blank_index, marks_words, read_symbols

# Keras pads decoded sequences with -1.
_PADDINGS = (PADDING, "-1")


def resolve_symbols(survey: Survey) -> TranscriptionSchema:
    inputs = survey.inputs
    options = inputs.options
    symbols = None if options.vocabulary is None else read_symbols(options.vocabulary, inputs.folder)
    decodes = [not model.decisions for model in model_outputs(inputs)]
    if options.blank is not None and not any(decodes):
        raise InputError(
            "`options.blank` has no effect, since the predictions give a `label`. Remove it, or name the frames' "
            "`scores`, `logits` or `probabilities`."
        )
    truth = _written_side(survey, None)
    sides = [truth]
    for index, width in enumerate(step_widths(survey)):
        if not decodes[index]:
            sides.append(_written_side(survey, index))
            continue
        blank = blank_index(options.blank, symbols, width) if width else 0
        if width and symbols is not None:
            symbols = _with_blank(symbols, blank, width, inputs.models[index])
        if width and (symbols is None or _are_indexes(_tokens(survey, truth) if truth.has_tokens else {})):
            _check_reachable(survey, truth, blank, width)
        sides.append(Side(index, True, width, blank))
    tokens = [_tokens(survey, side) if side.has_tokens else {} for side in sides]
    speller = Speller(symbols, symbols is not None and _spells_out(survey, symbols, truth))
    indexed = symbols is None and (any(decodes) or any(map(_are_indexes, tokens)))
    if indexed and not any(decodes):
        _check_indexed(survey, sides)
    sides = [replace(side, pieces=_pieces(survey, side, own, speller)) for side, own in zip(sides, tokens, strict=True)]
    steps = f"after normalising {listed(options.step_names)}" if options.normalize else "as written, case included"
    survey.notes.append(f"Transcripts are compared {steps}.")
    return TranscriptionSchema(sides, indexed, speller.spells_out)


def _written_side(survey: Survey, model: int | None) -> Side:
    has_lists, has_text = survey.gather(_lists_and_text, model)
    return Side(model, has_tokens=has_lists and not has_text)


def _lists_and_text(inputs: Inputs, model: int | None) -> tuple[bool, bool]:
    table, column = side_column(inputs, model)
    if table.kind(column) == "list":
        return True, False
    texts = read_texts(table, column)
    return any(texts), not all(map(is_list_of_tokens, filter(None, texts)))


def _tokens(survey: Survey, side: Side) -> dict[str, str | None]:
    """What each token stands for: itself, an index that was saved as a float, or None for padding."""
    names = sorted(survey.gather(_token_names, side))
    whole = list(map(canonical, names))
    if not all(name in _PADDINGS or name.removeprefix("-").isdigit() for name in whole):
        return dict(zip(names, names, strict=True))
    is_padded = all(name in _PADDINGS or INDEX.fullmatch(name) for name in whole)
    return {name: None if is_padded and index in _PADDINGS else index for name, index in zip(names, whole, strict=True)}


def _token_names(inputs: Inputs, side: Side) -> frozenset[str]:
    return frozenset(side_tokens(inputs, side).names)


def _refuse(inputs: Inputs, side: Side, problems: Mapping[str, str]) -> None:
    side_tokens(inputs, side).refuse(problems)


def _are_indexes(tokens: Mapping[str, str | None]) -> bool:
    meant = [token for token in tokens.values() if token is not None]
    return bool(meant) and all(map(INDEX.fullmatch, meant))


def _with_blank(symbols: list[str], blank: int, width: int, model: Model) -> list[str]:
    if len(symbols) == width - 1:
        return [*symbols[:blank], "", *symbols[blank:]]
    if len(symbols) != width:
        raise InputError(
            f"{model.table.name} has {width} scores per frame, but `options.vocabulary` has "
            f"{counted(len(symbols), 'symbol')}. List one per score; only the blank may be left out."
        )
    return symbols


def _check_reachable(survey: Survey, truth: Side, blank: int, width: int) -> None:
    problems = {}
    for name, token in _tokens(survey, truth).items():
        if token is None:
            continue
        if not INDEX.fullmatch(token):
            problems[name] = "but frames decode to indexes. Give their symbols in `options.vocabulary`."
        elif int(token) == blank:
            problems[name] = "which is the blank. Give the blank's own index in `options.blank`."
        elif int(token) >= width:
            problems[name] = f"but a frame has {width} scores, counted from 0. Correct the reference."
    if problems:
        survey.gather(_refuse, truth, problems)


def _check_indexed(survey: Survey, sides: Sequence[Side]) -> None:
    """Indexes on one side and words on the other could only give an error rate near 1."""
    tables = [survey.inputs.split, *(model.table for model in survey.inputs.models)]
    for side, table in zip(sides, tables, strict=True):
        words = () if side.has_tokens else survey.gather(_token_names, side)
        if words and not any(map(str.isdigit, words)):
            raise InputError(
                f"{table.name} has text, but it is compared with lists of indexes. Give the symbol of each index in "
                "`options.vocabulary`."
            )


def _spells_out(survey: Survey, symbols: list[str], truth: Side) -> bool:
    """Symbols join into words if they mark where words end, or are letters while the truth has longer words."""
    if marks_words(symbols):
        return True
    letters = all(len(symbol) <= 1 or symbol[0] + symbol[-1] in ("<>", "[]") or "blank" in symbol for symbol in symbols)
    if not letters or truth.has_tokens:
        return False
    return any(len(word) > 1 for word in survey.gather(_token_names, truth) - set(symbols))


def _pieces(survey: Survey, side: Side, tokens: Mapping[str, str | None], speller: Speller) -> dict[str, str]:
    meant = {name: token for name, token in tokens.items() if token is not None}
    symbols = speller.symbols
    if symbols is not None and all(INDEX.fullmatch(token.removeprefix("-")) for token in meant.values()):
        if strays := [name for name, token in meant.items() if not 0 <= int(token) < len(symbols)]:
            problem = f"but the vocabulary has {len(symbols):,} symbols, counted from 0. List them all."
            survey.gather(_refuse, side, dict.fromkeys(strays, problem))
        if not (set(meant.values()) <= set(symbols) and survey.gather(_has_quoted_tokens, side)):
            meant = {name: symbols[int(token)] for name, token in meant.items()}
    return dict.fromkeys(tokens, "") | dict(zip(meant, speller.pieces(list(meant.values())), strict=True))


def _has_quoted_tokens(inputs: Inputs, side: Side) -> bool:
    """Digits that were given as text are symbols of a vocabulary of digits, and not indexes into it."""
    tokens = side_tokens(inputs, side)
    table = tokens.table
    column = tokens.column
    if side.width or not len(tokens.codes):
        return False
    if table.kind(column) == "list":
        return table.explode(column)[0].kind(column) == "text"
    return any(quote in table.texts(column, tokens.lengths.argmax(0, keepdims=True))[0] for quote in "'\"")
