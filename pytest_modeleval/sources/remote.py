"""Sources named by a URL, which fsspec lists and fetches."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.paths import is_data, natural_order

_SECRETS = re.compile(r"(?<=://)[^/]*@|\?[^/]*=.*")


class RemoteFile(NamedTuple):
    url: str
    size: int


def public_name(url: str) -> str:
    """Without a password or a signature, since names reach logs and reports."""
    return _SECRETS.sub("", url)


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
    except (ImportError, ValueError) as error:
        raise InputError(
            f"{name} cannot be opened: {public_name(str(error))}. Check it, or install its driver."
        ) from None
    except Exception as error:
        # Each driver has exceptions of its own, whose text may hold the address with its secrets.
        raise InputError(
            f"{name} cannot be fetched ({type(error).__name__}). Check the address, the network and your credentials."
        ) from None


def remote_files(url: str) -> list[RemoteFile]:
    """The file, the folder's files or the glob's matches."""
    with _file_system(url) as (system, path):
        if "*" in public_name(url):
            found = [file for file, details in system.glob(path, detail=True).items() if details["type"] == "file"]
        elif url.endswith("/") or (not PurePosixPath(public_name(url)).suffix and system.isdir(path)):
            found = system.find(path)
        else:
            return [RemoteFile(url, system.size(path) or 0)]
        if not (found := sorted((file for file in found if is_data([file.rpartition("/")[2]])), key=natural_order)):
            raise InputError(f"no file is at {public_name(url)}. Check the address.")
        start = url[: url.find(path.rstrip("/"))] if path.rstrip("/") in url else ""
        return [
            RemoteFile(start + file if start else system.unstrip_protocol(file), system.size(file) or 0)
            for file in found
        ]


def fetched(url: str, folder: Path) -> Path:
    """A copy under the folder, whose path from there reads as the address does."""
    parts = [part for part in public_name(url).partition("://")[2].split("/") if part not in ("", ".", "..")]
    copy = folder.joinpath(*(part.replace("\\", "_") for part in parts))
    copy.parent.mkdir(parents=True, exist_ok=True)
    with _file_system(url) as (system, path):
        system.get_file(path, str(copy))
    return copy
