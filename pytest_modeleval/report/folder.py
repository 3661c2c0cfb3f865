"""The report folder. A manifest lists what the plugin wrote there, and nothing else is ever replaced or removed."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TextIO

from pytest_modeleval.errors import InputError
from pytest_modeleval.files import replacing
from pytest_modeleval.results import Sheet

MANIFEST = ".modeleval-files"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spec_folder(spec_path: str) -> str:
    """The spec's path without its suffix, kept inside the report folder."""
    path = PurePosixPath(spec_path.removesuffix(".eval.yaml").replace(".eval.yml", ".yml"))
    return "/".join("_" * len(part) if part in ("..", "/") else part.replace(":", "_") for part in path.parts) or "_"


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def _written(self) -> set[str]:
        names = set()
        with suppress(FileNotFoundError), (self.path / MANIFEST).open(encoding="utf-8", errors="replace") as manifest:
            for line in manifest:
                with suppress(ValueError):
                    names.add(str(json.loads(line)))
        return names

    def _is_inside(self, file: Path) -> bool:
        return file.parent.resolve().is_relative_to(self.path.resolve())

    def clear(self) -> None:
        """Remove an earlier run's files."""
        with self._blaming_the_disk():
            for file in filter(self._is_inside, (self.path / name for name in self._written())):
                file.unlink(missing_ok=True)
                with suppress(OSError):
                    for parent in file.relative_to(self.path).parents[:-1]:
                        (self.path / parent).rmdir()
            (self.path / MANIFEST).unlink(missing_ok=True)

    @contextmanager
    def _blaming_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"The reports cannot be written to {self.path}: {error.strerror}. Free some space, or choose another "
                "folder with --model-eval-report."
            ) from None

    @contextmanager
    def _creating(self, name: str) -> Iterator[TextIO]:
        file = self.path / name
        with self._blaming_the_disk():
            if name not in self._written():
                if file.exists() or not self._is_inside(file):
                    raise InputError(
                        f"{file} was not written by pytest-modeleval, so it is left alone. Move it, or choose another "
                        "folder with --model-eval-report."
                    )
                self.path.mkdir(parents=True, exist_ok=True)
                with (self.path / MANIFEST).open("a", encoding="utf-8") as manifest:
                    manifest.write(json.dumps(name) + "\n")
            with replacing(file) as stream:
                yield stream

    def write_text(self, name: str, text: str) -> None:
        with self._creating(name) as file:
            file.write(text)

    def write_sheet(self, sheet: Sheet, spec_path: str | None = None) -> str:
        """Returns the file's path within the folder."""
        name = sheet.file_name if spec_path is None else f"{spec_folder(spec_path)}/{sheet.file_name}"
        with self._creating(name) as file:
            if sheet.header is None:
                file.writelines(f"{line}\n" for (line,) in sheet.rows())
            else:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(map(_inert, sheet.header))
                writer.writerows(map(_inert, row) for row in sheet.rows())
        return name


def _inert(cell: object) -> object:
    """Spreadsheets would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
