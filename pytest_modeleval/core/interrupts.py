"""Ctrl-C and SIGTERM end a run, with every cleanup done, whatever code they strike."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

_interrupts: list[BaseException] = []
# The handlers that were replaced, in order.
_replaced: list[tuple[int, Any]] = []


class Terminated(SystemExit, KeyboardInterrupt):
    """To pytest it is an interrupt. A script that does not catch it exits quietly, with the status of SIGTERM."""


@contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    earlier = signal.getsignal(number)
    # Only the main thread may set a handler, and one that Python did not set (None) could not be restored.
    if threading.current_thread() is not threading.main_thread() or earlier in (signal.SIG_IGN, None):
        yield
        return
    _replaced.append((number, earlier))
    signal.signal(number, handler)
    try:
        yield
    finally:
        # The user's code may have set one of its own since.
        if signal.getsignal(number) is handler:
            signal.signal(number, earlier)
        del _replaced[-1:]


@contextmanager
def stopping_on_sigterm() -> Iterator[None]:
    """Only the first SIGTERM raises, since a second would cut the cleanup short. An earlier handler runs last."""
    earlier = signal.getsignal(signal.SIGTERM)
    received = []

    def stop(number: int, _: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise Terminated(128 + number)

    try:
        with _handling(signal.SIGTERM, stop):
            yield
    finally:
        if received and callable(earlier):
            earlier(signal.SIGTERM, None)


@contextmanager
def interruptible(stop_query: Callable[[], None]) -> Iterator[None]:
    """DuckDB discards what a signal's handler raises in a query, waits for its threads, and raises an ordinary error.

    So the interrupt is kept here and raised again, and `stop_query` is called to end the wait.
    """
    earlier: dict[int, Callable[..., object]] = {}

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            earlier[number](number, frame)
        except BaseException as interrupt:
            _interrupts.append(interrupt)
            stop_query()
            raise

    with ExitStack() as handlers:
        handlers.enter_context(stopping_on_sigterm())
        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)):
                earlier[number] = handler
                handlers.enter_context(_handling(number, remember))
        try:
            yield
        finally:
            if _interrupts and threading.current_thread() is threading.main_thread():
                interrupt = _interrupts[0]
                _interrupts.clear()
                raise interrupt from None


def raise_if_interrupted() -> None:
    if _interrupts:
        raise _interrupts[0] from None


def _restore_handlers() -> None:
    """A pool or a data loader ends the processes that it forks with SIGTERM, and expects them to die of it."""
    while _replaced:
        number, earlier = _replaced.pop()
        if getattr(signal.getsignal(number), "__module__", None) == __name__:
            signal.signal(number, earlier)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_handlers)
