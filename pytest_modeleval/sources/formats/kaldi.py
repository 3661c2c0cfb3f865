"""Kaldi's `text` files: an utterance's id, then its words, if any."""

from pathlib import Path

from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.utterances import utterances
from pytest_modeleval.sources.table import Table


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    gap = "instr(line || ' ', ' ')"
    return utterances(reading, file, "id words", f"left(line, {gap} - 1)", f"substr(line, {gap} + 1)")
