"""From a path in a spec to the files that it stands for."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.spec.document import VARIABLE

_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
# A user, or a query. Outside HTTP, a question mark that starts no `key=value` belongs to a pattern.
_SECRETS = re.compile(r"(?<=://)[^/]*@|\?[^/]*=.*")
_HTTP_QUERY = re.compile(r"(https?://[^?#]*)[?#].*", re.IGNORECASE)
_LFS_POINTER = b"version https://git-lfs"
# Hidden files, and what Spark and Hadoop keep beside their output.
_NOT_DATA = (".", "_SUCCESS", "_metadata", "_common_metadata", "_spark_metadata", "_temporary")


def expanded(path: str) -> str:
    """With `${NAME}` read from the environment."""

    def value(variable: re.Match[str]) -> str:
        if not (text := os.environ.get(variable[1])):
            name = shown(public_name(path))
            raise InputError(f"{name} needs the environment variable {variable[1]}, which is not set. Set it.")
        return text

    return VARIABLE.sub(value, path)


def url_in(path: str) -> str | None:
    return url if _URL.match(url := expanded(path)) else None


def public_name(url: str) -> str:
    """Without a password or a signature, since names reach logs and reports. Two files may share it."""
    return _HTTP_QUERY.sub(r"\1", _SECRETS.sub("", url))


def resolved(path: str, folder: Path) -> Path:
    """Expanded, and relative to the spec's folder."""
    return folder / expanded(path)


def display_name(path: Path, folder: Path) -> str:
    # Comparing text is many times quicker than `relative_to`, which counts in folders of many small files.
    return "." if path == folder else path.as_posix().removeprefix(folder.as_posix().rstrip("/") + "/")


def files_of(path: str, folder: Path) -> list[Path]:
    """The file, the folder's files at any depth, or, if no such path exists, the glob's matches."""
    if url := url_in(path):
        raise InputError(f"{public_name(url)} is a URL, but this must be a local path. Download it first.")
    target = resolved(path, folder)
    if target.is_dir():
        return _in_order(_files_under(target), folder)
    return [target] if target.exists() else _in_order(matches_of(path, folder, with_folders=False), folder)


def matches_of(path: str, folder: Path, with_folders: bool = True) -> list[Path]:
    """The file or folder, or, if no such path exists, the glob's matches."""
    target = resolved(path, folder)
    name = display_name(target, folder)
    if target.exists():
        return [target]
    root = next(parent for parent in target.parents if parent.is_dir())
    if re.search(r"[*?\[]", pattern := target.relative_to(root).as_posix()):
        found = (match for match in root.glob(pattern) if is_data(match.parts, target.parts))
        if matches := [match for match in found if with_folders or not match.is_dir()]:
            return sorted(matches, key=lambda match: natural_order(match.as_posix()))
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


def _files_under(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this follows links, and does not pass over a folder that it may not read."""

    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_new and is_data([name]))
        yield from (Path(parent, name) for name in files if is_new and is_data([name]))


def _in_order(paths: Iterable[Path], folder: Path) -> list[Path]:
    files = []
    for path in paths:
        if path.is_file():
            files.append(path)
        elif not path.exists():
            raise InputError(f"{display_name(path, folder)} is a link to a missing file. Fetch that, or remove it.")
    return sorted(files, key=lambda path: natural_order(path.as_posix()))


def is_data(parts: Sequence[str], pattern: Sequence[str] = ()) -> bool:
    """Whether no part of a path is hidden or a leftover, other than those that the pattern spells out."""
    spelt = Counter(pattern)
    return all(uses <= spelt[part] for part, uses in Counter(parts).items() if part.startswith(_NOT_DATA))


def entries_of(folder: str) -> list[str]:
    """Nothing, if there is no such folder or it is closed to us."""
    with suppress(OSError):
        return [entry.name for entry in Path(folder).iterdir()]
    return []
