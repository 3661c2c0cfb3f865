"""Writing a file so that readers see all of it or none, and names and output that suit any system."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

SPEC_SUFFIXES = (".eval.yaml", ".eval.yml")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """The path for a file that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}.tmp")
    try:
        yield draft
        with suppress(OSError):
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[TextIO]:
    """A UTF-8 draft of `path`. A `durable` one is whole even after a power cut."""
    with drafting(path) as draft, draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield file
        if durable:
            file.flush()
            os.fsync(file.fileno())


def relative_name(path: Path, folder: Path) -> str:
    """The way from the folder, with forward slashes. Windows has none to another drive, so that path stays whole."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.absolute().as_posix()


def escape_what_stdout_lacks() -> None:
    """A pipe on Windows has a code page. At any other letter `print` fails, and pytest escapes all line ends."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def is_file(file: Path) -> bool:
    """False too for a name that the system refuses."""
    try:
        return file.is_file()
    except OSError:
        return False
