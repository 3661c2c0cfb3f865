"""Renaming examples, queries, documents, images and groups changes nothing."""

import re

from tests.laws.files import FORMATS, Project
from tests.laws.samples.base import Names
from tests.laws.support import assert_same, evaluated, every_task, seeds

pytestmark = every_task
# DuckDB's hash collides on the first kind, and the second differs only far from its start.
LONG_NAMES = [Names("{kind}{high:03}_frame{low:02}"), Names("archive/2024/export/{kind}{high:03}_frame{low:02}")]


def shortened(text):
    # A leaked query is listed with a digest of its documents' names.
    if re.fullmatch(r"-?\d{12,}", text):
        return "a digest"
    return re.sub(r"(?:archive/2024/export/)?([a-z])[a-z]+(\d{3})_frame(\d\d)", r"\1\2\3", text)


@seeds(cost=30)
def test_renaming_ids_changes_nothing(task, tmp_path, seed):
    short = Project(task, seed)
    long = Project(task, seed, short.random.choice(LONG_NAMES))
    long.shuffle_outputs()
    file_format = short.random.choice(FORMATS)
    expected = evaluated(short.spec(tmp_path, file_format))
    assert_same(evaluated(long.spec(tmp_path, file_format)), expected, shortened)
