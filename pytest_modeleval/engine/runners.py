"""Where the stages of a batched evaluation run. Stages pass their bulk data to each other as files."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pytest_modeleval.sources.workspace import Workspace


class Call(NamedTuple):
    """`stage(workspace, input files, output files, *arguments)`, which need not write every output."""

    arguments: tuple[Any, ...]
    inputs: Sequence[Any] = ()
    outputs: int = 0


class Done(NamedTuple):
    """What a stage returned, and a handle on each of its output files for later calls."""

    value: Any
    outputs: Sequence[Any]


class Runner(Protocol):
    # Whether stages run in this process, so that their arguments may refer to its tables.
    is_local: bool

    def run(self, stage: Callable[..., Any], calls: Iterable[Call]) -> Iterator[Done]:
        """The results, in the order of the calls."""

    def take_over(self, file: Path) -> Any:
        """A handle on a file that was written here."""

    def discard(self, handles: Sequence[Any]) -> None: ...


def _read_ahead(files: Sequence[Path]) -> None:
    """Have the system fetch the next call's files from disk while this one computes."""
    if hasattr(os, "posix_fadvise"):
        for file in files:
            with suppress(OSError), file.open("rb") as stream:
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)


class LocalRunner:
    """One call after another in this process, with the files in the workspace's scratch folder."""

    is_local = True

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def take_over(self, file: Path) -> Path:
        return file

    def run(self, stage: Callable[..., Any], calls: Iterable[Call]) -> Iterator[Done]:
        for call, following in pairwise(chain(calls, [Call(())])):
            _read_ahead(following.inputs)
            outputs = [self._workspace.scratch_file() for _ in range(call.outputs)]
            with Workspace() as workspace:
                value = stage(workspace, list(call.inputs), outputs, *call.arguments)
            yield Done(value, outputs)

    def discard(self, handles: Sequence[Path]) -> None:
        for file in handles:
            file.unlink(missing_ok=True)
