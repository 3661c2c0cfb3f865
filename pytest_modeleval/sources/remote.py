"""Sources named by a URL, which fsspec lists and fetches."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.paths import is_data, natural_order, public_name
from pytest_modeleval.sources.shards import is_parquet, refuse_versioned
from pytest_modeleval.sources.workspace import refuse_full_folder


class RemoteFile(NamedTuple):
    url: str
    size: int


@contextmanager
def _file_system(url: str) -> Iterator[tuple[Any, str]]:
    name = public_name(url)
    try:
        from fsspec import url_to_fs
    except ImportError:
        raise InputError(f"{name} is a URL. Install the `remote` extra of pytest-modeleval to read it.") from None
    try:
        yield url_to_fs(url)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(
            f"no file is at {name}, or it is closed to you. Check the address, and then your credentials."
        ) from None
    except (ImportError, ValueError) as error:
        raise InputError(
            f"{name} cannot be opened: {public_name(str(error))}. Check it, or install its driver."
        ) from None
    except Exception as error:
        refuse_full_folder(error)
        # Each driver has exceptions of its own, whose text may hold the address with its secrets.
        raise InputError(
            f"{name} cannot be fetched ({type(error).__name__}). Check the address, the network and your credentials."
        ) from None


def remote_files(url: str) -> list[RemoteFile]:
    """The file, the folder's files or the glob's matches."""
    with _file_system(url) as (system, path):
        # fsspec keeps each file system, with its listings, for the life of the process.
        system.invalidate_cache()
        system.dircache.clear()
        is_pattern = has_pattern(url) and ("*" in public_name(url) or not system.exists(path))
        if is_pattern:
            found = [file for file, details in system.glob(path, detail=True).items() if details["type"] == "file"]
        elif url.endswith("/") or (not _is_web_file(url) and system.isdir(path)):
            found = system.find(path)
        else:
            _refuse_versioned(url, system, [path])
            return [RemoteFile(url, system.size(path) or 0)]
        # A store has no folders, so tools mark one with an empty object of its name.
        found = [
            file for file in found if not file.endswith(("/", "_$folder$")) and (is_pattern or file != path.rstrip("/"))
        ]
        found = sorted((file for file in found if is_data(file.split("/"), path.split("/"))), key=natural_order)
        if not found:
            raise InputError(f"no file is at {public_name(url)}. Check the address.")
        _refuse_versioned(url, system, found)
        start = url[: url.find(path.rstrip("/"))] if path.rstrip("/") in url else ""
        return [
            RemoteFile(start + file if start else system.unstrip_protocol(file), system.size(file) or 0)
            for file in found
        ]


def has_pattern(url: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", public_name(url).partition("://")[2].partition("/")[2]))


def _is_web_file(url: str) -> bool:
    """A web server answers for any page as if it were a folder."""
    return url.lower().startswith("http") and bool(PurePosixPath(public_name(url)).suffix)


def _refuse_versioned(url: str, system: Any, files: list[str]) -> None:
    def names_in(folder: str) -> list[str]:
        # Most of these folders do not exist, and credentials need not allow listing the others.
        with suppress(Exception):
            return [entry.rpartition("/")[2] for entry in system.ls(folder, detail=False)]
        return []

    folders = set[str]()
    for file in filter(is_parquet, files):
        scheme, mark, path = file.rpartition("://")
        # Each folder costs requests, and the many that are partitions hold no log.
        above = (parent for parent in PurePosixPath(path).parents if parent.name and "=" not in parent.name)
        folders.update(f"{scheme}{mark}{parent}" for parent in above)
    refuse_versioned(public_name(url), sorted(folders), names_in)


def fetched(url: str, folder: Path) -> Path:
    """A copy under the folder, whose path from there reads as the address does."""
    parts = [part for part in public_name(url).partition("://")[2].split("/") if part not in ("", ".", "..")]
    # On Windows, `host:5000` can name no folder, and `C:` would lead out of this one.
    barred = r'[\\<>:"|?*]' if sys.platform == "win32" else r"\\"
    copy = folder.joinpath(*(re.sub(barred, "_", part) for part in parts))
    # Another file of the listing differs only in its query.
    while copy.exists():
        copy = copy.parent / "other" / copy.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    with _file_system(url) as (system, path):
        system.get_file(path, str(copy))
    return copy
