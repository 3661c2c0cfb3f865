"""Running stages on a Dask cluster, whose scheduler repeats the work of a lost worker."""

import atexit
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from operator import getitem
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.resources import usable_cores
from pytest_modeleval.core.version import __version__
from pytest_modeleval.engine.runners import Call, Done
from pytest_modeleval.sources.workspace import Workspace

CONNECT_SECONDS = 10
WAIT_FOR_WORKERS_SECONDS = 60


@dataclass(frozen=True)
class _StageCall:
    """A stage with its arguments, which Dask would search and rebuild if they came as a tuple."""

    stage: Callable[..., Any]
    arguments: tuple[Any, ...]
    outputs: int
    version: str


def _on_worker(call: _StageCall, *contents: bytes | None) -> list[Any]:
    """The stage's value, then its output files as bytes: workers need not share a disk."""
    if call.version != __version__:
        raise InputError(f"A Dask worker has pytest-modeleval {__version__}. Install {call.version} on every worker.")
    with Workspace() as workspace:
        inputs, outputs = ([workspace.scratch_file() for _ in range(count)] for count in (len(contents), call.outputs))
        for file, content in zip(inputs, contents, strict=True):
            if content is not None:
                file.write_bytes(content)
        try:
            value = call.stage(workspace, inputs, outputs, *call.arguments)
        except InputError as error:
            # Returned and not raised, since a worker would log the call with a traceback.
            value = error
        return [value, *(file.read_bytes() if file.exists() else None for file in outputs)]


@cache
def _local_address() -> str:
    """One cluster serves all specs of a run."""
    from distributed import LocalCluster

    cleanup = ExitStack()
    cluster = LocalCluster(
        n_workers=min(usable_cores(), 8),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        local_directory=cleanup.enter_context(tempfile.TemporaryDirectory(prefix="modeleval-")),
        silence_logs=logging.ERROR,
    )
    atexit.register(cleanup.close)
    return str(cleanup.enter_context(cluster).scheduler_address)


class DaskRunner:
    is_local = False

    def __init__(self, address: str, workspace: Workspace) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--model-eval-dask needs Dask. Install the `dask` extra of pytest-modeleval.") from None
        self._address = shown(address)
        try:
            self._client = Client(
                _local_address() if address == "local" else address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError, RuntimeError):
            raise InputError(
                f"No Dask scheduler answers at {self._address}. Check the address, such as tcp://host:8786, or use "
                "`local` to start one."
            ) from None
        workspace.on_close(self._client.close)

    def take_over(self, file: Path) -> Any:
        """As a task, which the scheduler can repeat. Scattered data would be lost with their worker."""
        return self._client.submit(bytes, file.read_bytes(), key=f"piece-{os.urandom(8).hex()}")

    def run(self, stage: Callable[..., Any], calls: Iterable[Call]) -> Iterator[Done]:
        submitted = []
        for arguments, inputs, count in calls:
            call = _StageCall(stage, arguments, count, __version__)
            whole = self._client.submit(_on_worker, call, *inputs, key=f"{stage.__name__}-{os.urandom(8).hex()}")
            submitted.append(self._client.map(getitem, [whole] * (1 + count), range(1 + count)))
        for value, *outputs in submitted:
            if isinstance(result := self._result(value), InputError):
                raise InputError(f"On a Dask worker: {result}")
            yield Done(result, outputs)

    def discard(self, handles: Sequence[Any]) -> None:
        """Dask frees a result once nothing refers to it."""

    def _result(self, future: Any) -> Any:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        last_seen = time.monotonic()
        while time.monotonic() - last_seen < WAIT_FOR_WORKERS_SECONDS:
            try:
                try:
                    return future.result(timeout=2)
                except TimeoutError:
                    last_seen = time.monotonic() if self._client.nthreads() else last_seen
            except KilledWorker:
                raise InputError(
                    "One piece of work killed several Dask workers, most likely for want of memory. Give each worker "
                    "2 GB per thread, and cut large shards."
                ) from None
            except ModuleNotFoundError as error:
                raise InputError(
                    f"A Dask worker lacks {error.name}. Install pytest-modeleval on every worker."
                ) from None
            except (CancelledError, OSError) as error:
                reason = getattr(error, "strerror", None) or type(error).__name__
                raise InputError(f"The Dask cluster at {self._address} failed ({reason}). See its logs.") from None
        raise InputError(f"The Dask cluster at {self._address} has no worker. Start some, and run again.")
