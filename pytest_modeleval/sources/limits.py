"""How large a file may claim to be. docs/files.md states each limit."""

from pytest_modeleval.core.errors import InputError

MAX_LINE_BYTES = 8 << 20
# DuckDB sets aside a buffer for each text column, and runs out of room well before 20,000 of them.
MAX_COLUMNS = 5000
MAX_SHEET_CELLS = 50_000_000
# Real data shrink some 5 to 30 times. Arrays that are mostly zeros shrink far more, so they get more room.
MAX_EXPANSION = 200
FREE_TEXT_BYTES = 256 << 20
FREE_ARRAY_BYTES = 2 << 30


def refuse_bomb(name: str, packed: int, unpacked: int, free: int = FREE_TEXT_BYTES) -> None:
    if unpacked > max(free, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks from {packed:,} bytes to over {free >> 20:,} MB, and the limit is {MAX_EXPANSION} times a "
            "file's size. If it is real data, store it uncompressed or as Parquet."
        )
