"""The report folder. A manifest lists what the plugin wrote there, and nothing else is ever replaced or removed."""

import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.files import drafting, replacing
from pytest_modeleval.core.results import Sheet

# Not a hidden file, since CI artifacts and `cp *` leave those behind.
MANIFEST = "modeleval-files.txt"
_HEADING = "# pytest-modeleval wrote these files, and removes them when it next runs."
_RESULTS = "results.json"
_RESULTS_START = re.compile(rb'\{\s*"format":\s*1,\s*"outcome":\s*"(passed|warned|failed|error)"')
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_LONGEST_NAME = 120


def spec_folders(spec_paths: Iterable[str]) -> dict[str, str]:
    """A folder of its own for each spec: its path without the suffix, inside the report folder on any file system."""
    folders = {}
    taken = set()
    for path in sorted(spec_paths):
        stem = re.sub(r"\.eval\.ya?ml(?=$|\[)", "", path).replace("::", "/")
        folder = wanted = "/".join(map(_folder_name, stem.split("/")))
        number = 1
        while folder.casefold() in taken:
            number += 1
            folder = f"{wanted}-{number}"
        taken.add(folder.casefold())
        folders[path] = folder
    return folders


def _folder_name(part: str) -> str:
    name = re.sub(r'[<>:"|?*\\\x00-\x1f]', "_", part).encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
    if not name.strip(". "):
        return "_" * max(len(name), 1)
    # It must not take the name of a report.
    return f"{name}_" if name.casefold().endswith((".csv", ".html", ".json", ".md", ".parquet", ".txt")) else name


def write_sheet(sheet: Sheet, path: Path) -> None:
    with replacing(path) as file:
        if sheet.header is None:
            file.writelines(f"{line}\n" for (line,) in sheet.rows())
        else:
            # The writer quotes a carriage return only if its line end has one. It writes a row at a time.
            lines = SimpleNamespace(write=lambda row: file.write(row.removesuffix("\r\n") + "\n"))
            writer = csv.writer(lines, lineterminator="\r\n")
            writer.writerow(map(_inert, sheet.header))
            writer.writerows(map(_inert, row) for row in sheet.rows())


def _inert(cell: object) -> object:
    """Spreadsheets would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


class ReportFolder:
    """Write to it within `replaced`. A file that cannot be written joins `faults`, and does not stop the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: list[str] = []

    @contextmanager
    def replaced(self) -> Iterator[None]:
        """Keep other runs out, and remove an earlier run's files. Raises `InputError` if the folder is unusable."""
        self.faults = []
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(_locked(self.path))
                self._clear()
            except OSError as error:
                raise InputError(self._unwritable(error)) from None
            yield

    def _unwritable(self, error: OSError) -> str:
        reason = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        return (
            f"The reports cannot be written to {self.path}: {reason}. Check permissions and free space, or choose "
            "another folder with --model-eval-report."
        )

    def _foreign(self, name: str) -> str:
        return (
            f"{self.path / name} was not written by pytest-modeleval, so it is left alone. Move it, or choose another "
            "folder with --model-eval-report."
        )

    def _is_plain(self, name: str) -> bool:
        """The plugin makes no links, so whatever lies behind one is the user's."""
        return Path(os.path.realpath(self.path / name)) == self.path.resolve() / name and not Path(name).is_absolute()

    def _written(self) -> Iterator[str]:
        """`results.json` is known by its start too, so that an earlier verdict goes even without the manifest."""
        with suppress(OSError), (self.path / _RESULTS).open("rb") as results:
            if _RESULTS_START.match(results.read(100)):
                yield _RESULTS
        manifest = self.path / MANIFEST
        if not os.path.lexists(manifest):
            return
        if not (self._is_plain(MANIFEST) and manifest.is_file()):
            raise InputError(self._foreign(MANIFEST))
        heading, *lines = manifest.read_text("utf-8", "replace").splitlines() or [""]
        # A full disk may have cut it.
        if not _HEADING.startswith(heading):
            raise InputError(self._foreign(MANIFEST))
        for line in lines:
            with suppress(ValueError):
                yield str(json.loads(line)).replace("\0", "")

    def _clear(self) -> None:
        for name in self._written():
            if self._is_plain(name) and (self.path / name).is_file():
                (self.path / name).unlink()
                with suppress(OSError):
                    for parent in Path(name).parents[:-1]:
                        (self.path / parent).rmdir()
        (self.path / MANIFEST).unlink(missing_ok=True)

    def _claim(self, name: str) -> bool:
        if os.path.lexists(self.path / name) or not self._is_plain(name):
            self.faults.append(self._foreign(name))
            return False
        with (self.path / MANIFEST).open("a", encoding="utf-8") as manifest:
            manifest.write(("" if manifest.tell() else f"{_HEADING}\n") + json.dumps(name) + "\n")
        return True

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.faults.append(self._unwritable(error))

    def write_text(self, name: str, text: str) -> None:
        with self._noting_faults():
            if self._claim(name):
                with replacing(self.path / name) as file:
                    file.write(text)

    def write_sheet(self, sheet: Sheet) -> None:
        with self._noting_faults():
            if self._claim(sheet.file_name):
                write_sheet(sheet, self.path / sheet.file_name)

    def take(self, file: Path, name: str) -> bool:
        """Move a file in, and tell whether that worked."""
        with self._noting_faults():
            if self._claim(name):
                with drafting(self.path / name) as draft:
                    shutil.move(file, draft)
                return True
        return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself, so no file is left, and it ends with the process however that ends."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        # Some network file systems have no locks.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
