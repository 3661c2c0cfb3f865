"""Signs that a source's files are not all of its data, or are more than that."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pytest_modeleval.core.errors import InputError, listed

_NUMBERED = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,6})(?P<of>[-_]of[-_](?P<total>\d{1,6}))(?P<rest>\D.*|)")
# Each kind of table with the folder of its log, a file in there, and how to get its current rows.
_TABLE_LOGS = (
    ("a Delta", "_delta_log", r"\d{20}\..*", "deltalake.DeltaTable(path).to_pandas()"),
    ("an Iceberg", "metadata", r"(v\d+|\d+-[\w-]{36})(\.gz)?\.metadata\.json.*", "table.scan().to_pandas()"),
)


def refuse_gaps(source: str, files: Sequence[str]) -> None:
    """A shard of a series such as part-00001-of-00003 is missing if it is not there and the source would take it."""
    series: dict[tuple[str, str], list[tuple[PurePosixPath, re.Match[str]]]] = {}
    for file in map(PurePosixPath, files):
        if parts := _NUMBERED.fullmatch(file.name):
            series.setdefault((parts["stem"], parts["of"]), []).append((file, parts))
    for shards in series.values():
        # One series may be spread over folders, or each folder may have its own.
        is_spread = len({parts["number"] for _, parts in shards}) == len(shards)
        by_folder: dict[PurePosixPath | None, list[re.Match[str]]] = {}
        for file, parts in shards:
            by_folder.setdefault(None if is_spread else file.parent, []).append(parts)
        for folder, found in by_folder.items():
            if missing := _missing(found, PurePosixPath(source).name):
                raise InputError(
                    f"{folder or source} lacks the shard {listed(missing, 3)}. Check that the job or the download "
                    "finished; to judge only some shards, use a pattern that matches only those."
                )


def _missing(found: Sequence[re.Match[str]], pattern: str) -> list[str]:
    first = found[0]
    if pattern == first[0]:
        return []
    if not fnmatchcase(first[0], pattern):
        # The source is a folder.
        pattern = "*"
    numbers = {int(parts["number"]) for parts in found}
    total = int(first["total"])

    def absent(start: int) -> list[str]:
        gaps = (number for number in range(start, start + total) if number not in numbers)
        names = (f"{first['stem']}{number:0{len(first['number'])}}{first['of']}" for number in gaps)
        return [name for name in names if fnmatchcase(name + first["rest"], pattern)]

    # Numbers count from 0 or from 1. Any others, as in top-10-of-5, number no shards.
    starts = [start for start in (0, 1) if start <= min(numbers) and max(numbers) < start + total]
    return min(map(absent, starts), key=len, default=[])


def is_parquet(file: str) -> bool:
    return file.lower().endswith(".parquet")


def refuse_versioned(source: str, folders: Iterable[str], names_in: Callable[[str], Iterable[str]]) -> None:
    """`folders` are those above the source's Parquet files, and `names_in` lists a folder that may not exist."""
    for folder in folders:
        for kind, log, entry, current_rows in _TABLE_LOGS:
            if any(re.fullmatch(entry, name) for name in names_in(f"{folder}/{log}")):
                raise InputError(
                    f"{source} has files of {kind} table, which also hold the rows that were replaced or deleted. "
                    f"Export its current version to another folder, as with `{current_rows}.to_parquet(...)`, and "
                    "name that."
                )
