"""From a path in a spec to the files that it stands for."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_modeleval.core.errors import InputError, shown, suggestion

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_LFS_POINTER = b"version https://git-lfs"


def expanded(path: str) -> str:
    """With `${NAME}` read from the environment."""

    def value(variable: re.Match[str]) -> str:
        if not (text := os.environ.get(variable[1])):
            raise InputError(f"{shown(path)} needs the environment variable {variable[1]}, which is not set. Set it.")
        return text

    return _VARIABLE.sub(value, path)


def url_in(path: str) -> str | None:
    return url if _URL.match(url := expanded(path)) else None


def resolved(path: str, folder: Path) -> Path:
    """Expanded, and relative to the spec's folder."""
    return folder / expanded(path)


def display_name(path: Path, folder: Path) -> str:
    # Comparing text is many times quicker than `relative_to`, which counts in folders of many small files.
    return "." if path == folder else path.as_posix().removeprefix(folder.as_posix().rstrip("/") + "/")


def files_of(path: str, folder: Path) -> list[Path]:
    """The file, the folder's files at any depth, or, if no such path exists, the glob's matches."""
    target = resolved(path, folder)
    name = display_name(target, folder)
    if target.is_dir():
        return [file for file in _in_order(list(target.rglob("*"))) if is_data(file.parts[len(target.parts) :])]
    if target.exists():
        return [target]
    root = next(parent for parent in target.parents if parent.is_dir())
    if re.search(r"[*?\[]", pattern := target.relative_to(root).as_posix()):
        if matches := [file for file in _in_order(list(root.glob(pattern))) if is_data([file.name])]:
            return matches
        raise InputError(f"no file matches {name}. Check the pattern; it is relative to the spec's folder.")
    hint = suggestion(pattern.partition("/")[0], sorted(entry.name for entry in root.iterdir()), "files there")
    raise InputError(f"{name} does not exist; paths are relative to the spec's folder. {hint}")


def refuse_pointer(file: Path, name: str) -> None:
    with file.open("rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{name} is a Git LFS pointer, not the data. Run `git lfs pull`, or check out with LFS.")


def natural_order(path: str) -> list[str]:
    """part-2 comes before part-10, since arrays match by position."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path)]


def _in_order(paths: list[Path]) -> list[Path]:
    return sorted(filter(Path.is_file, paths), key=lambda path: natural_order(path.as_posix()))


def is_data(parts: Sequence[str]) -> bool:
    """Hidden files and the marker files of Spark and Hadoop are not."""
    return not any(part.startswith((".", "_SUCCESS", "_metadata", "_common_metadata", "_temporary")) for part in parts)
