"""A model's symbols: which is the CTC blank, and how a sequence of them becomes text."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.sources.paths import files_of
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.tasks.sequences import Sequences

INDEX = re.compile(r"\d{1,9}")

_NUMBERED_LINE = re.compile(r"(.+?)[ \t]+(\d{1,9})\s*")
_SPACES = (" ", "|", "<space>", "<sp>", "[space]")
# SentencePiece and byte-level BPE mark the start of a word, and WordPiece its continuation.
_WORD_STARTS = ("▁", "Ġ")
_CONTINUATION = "##"
_BLANKS = ("<blank>", "<blk>", "[blank]", "<ctc_blank>", "<pad>", "[pad]")


def read_symbols(vocabulary: str | list[str], folder: Path) -> list[str]:
    """A list; or a file with a symbol, or `symbol index`, on each line; or a JSON list, or object of indexes."""
    if isinstance(vocabulary, list):
        return vocabulary
    text = "".join(read_text(file, vocabulary) for file in files_of(vocabulary, folder))
    if vocabulary.lower().removesuffix(".gz").endswith(".json"):
        try:
            parsed = json.loads(text)
            entries = [(i, s) for s, i in parsed.items()] if isinstance(parsed, dict) else list(enumerate(parsed))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{vocabulary} is not a JSON list or object ({error}). Export it again.") from None
    else:
        lines = text.rstrip("\n").split("\n")
        numbered = [found for line in lines if (found := _NUMBERED_LINE.fullmatch(line))]
        entries = [(int(n[2]), n[1]) for n in numbered] if len(numbered) == len(lines) else list(enumerate(lines))
    symbols = {index: symbol for index, symbol in entries if type(index) is int and isinstance(symbol, str)}
    if not text.strip() or not entries or set(symbols) != set(range(len(entries))):
        raise InputError(f"{vocabulary} must give one symbol to each index from 0 up. Correct it.")
    return [symbols[index] for index in range(len(entries))]


def blank_index(blank: str | None, symbols: list[str] | None, width: int) -> int:
    """`blank` is `first`, `last`, an index (from the end if negative) or one of the `width` symbols."""
    listed = symbols if symbols and len(symbols) == width else []
    if blank is None:
        named = [symbol for symbol in listed if symbol.lower() in _BLANKS or not symbol]
        if named and listed[-1] not in named:
            raise InputError(
                f"the blank is the last class by default, but the vocabulary has {shown(named[0])} at index "
                f"{listed.index(named[0])}. Say which it is with `options.blank`."
            )
        return width - 1
    blank = {"first": "0", "last": "-1"}.get(blank, blank)
    if INDEX.fullmatch(blank.removeprefix("-")):
        if not -width <= int(blank) < width:
            raise InputError(f"`options.blank` is {blank}, but a frame has {width} scores. Count them from 0.")
        return int(blank) % width
    if blank not in listed:
        hint = suggestion(blank, [*listed, "first", "last"])
        raise InputError(f"`options.blank` is {shown(blank)}, which is not an index or a listed symbol. {hint}")
    return listed.index(blank)


def collapsed(path: Sequences, blank: int) -> Sequences:
    """CTC's best path: runs of one index merge, and then blanks go."""
    is_new = np.ones(len(path.codes) + 1, bool)
    is_new[1:-1] = path.codes[1:] != path.codes[:-1]
    is_new[path.offsets] = True
    return path.where(is_new[:-1] & ~path.equal_to(str(blank)))


def marks_words(symbols: list[str]) -> bool:
    return any(s.lower() in _SPACES or s.startswith(_WORD_STARTS) or _continues(s) for s in symbols)


def _continues(symbol: str) -> bool:
    return symbol.startswith(_CONTINUATION) and len(symbol) > len(_CONTINUATION)


@dataclass(frozen=True)
class Speller:
    """Without `symbols`, entries stand for themselves. With `spells_out` they join into words; else each is a word."""

    symbols: list[str] | None = None
    spells_out: bool = False

    def pieces(self, names: list[str]) -> list[str]:
        if not self.spells_out:
            # A token stays one word, even if it is a space or holds one.
            return [" " + ("␣".join(name.split()) or "␣") for name in names]
        assert self.symbols is not None
        if any(map(_continues, self.symbols)):
            return [name.removeprefix(_CONTINUATION) if _continues(name) else " " + name for name in names]
        # `|` is an ordinary character where the vocabulary has a better mark.
        marks = [s for s in _WORD_STARTS if any(symbol.startswith(s) for symbol in self.symbols)][:1]
        spaces = [s for s in _SPACES if s != "|" or not (marks or " " in self.symbols)]
        names = [" " if name.lower() in spaces or not name else name for name in names]
        return [name.replace(marks[0], " ") for name in names] if marks else names
