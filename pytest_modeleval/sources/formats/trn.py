"""sclite's trn files: an utterance's words, then its id in parentheses. Lines that start with `;;` are comments."""

from pathlib import Path

from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.formats.utterances import utterances
from pytest_modeleval.sources.table import Table

_TAIL = "split_part(line, '(', -1)"
# Sphinx writes a score after the id.
_ID = rf"""CASE WHEN ends_with(line, ')') AND contains(line, '(')
    THEN nullif(regexp_replace(trim(left({_TAIL}, -1)), ' -?[\d.]+$', ''), '') END"""
_WORDS = f"left(line, -length({_TAIL}) - 1 - ends_with(line, ' (' || {_TAIL})::INT)"


def read(reading: Reading) -> Table:
    return reading.as_shards(_read_file)


def _read_file(reading: Reading, file: Path) -> Table:
    return utterances(reading, file, "words (id)", _ID, _WORDS, kept="NOT starts_with(line, ';;')")
