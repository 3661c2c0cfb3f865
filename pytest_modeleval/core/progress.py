"""Progress of long work, on a terminal only. Work that ends within two seconds shows nothing and imports nothing."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TextIO

QUIET_SECONDS = 2.0
_REDRAW_SECONDS = 0.2


@dataclass
class _Work:
    activity: str
    total: int | None
    unit: str
    done: int = 0

    def advance(self, amount: int) -> None:
        self.done += amount


@dataclass
class _Display:
    """One line, for the innermost work that is under way."""

    held: TextIO | None = None
    under_way: list[_Work] = field(default_factory=list)


_display = _Display()


def _is_watched(stream: TextIO | None) -> bool:
    # Some CI runners give their jobs a terminal, and xdist's workers would draw over each other.
    if os.environ.get("CI") or os.environ.get("PYTEST_XDIST_WORKER") or os.environ.get("TERM") == "dumb":
        return False
    with suppress(AttributeError, OSError, ValueError):
        return stream is not None and stream.isatty()
    return False


def hold_terminal() -> Callable[[], None]:
    """Keep a way to the terminal for when output is captured. Returns the function that lets go of it."""
    if _display.held or not _is_watched(sys.stderr):
        return lambda: None
    _display.held = held = os.fdopen(os.dup(sys.stderr.fileno()), "w", errors="replace")

    def release() -> None:
        _display.held = None
        held.close()

    return release


@contextmanager
def progress(activity: str, total: int | None = None, unit: str = "row") -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done. Without a `total`, only the time is shown."""
    work = _Work(activity, total, unit)
    stream = _display.held or sys.stderr
    if not _is_watched(stream):
        yield work.advance
        return
    ended = threading.Event()
    painter = None if _display.under_way else threading.Thread(target=_paint, args=(stream, ended), daemon=True)
    _display.under_way.append(work)
    if painter:
        painter.start()
    try:
        yield work.advance
    finally:
        _display.under_way[:] = [other for other in _display.under_way if other is not work]
        if painter:
            ended.set()
            painter.join()


def _paint(stream: TextIO, ended: threading.Event) -> None:
    """In a thread of its own, so that the time moves on during one long call."""
    if ended.wait(QUIET_SECONDS):
        return
    from tqdm import tqdm

    if stream is _display.held:
        # pytest is in the middle of a line.
        stream.write("\n")
    while not ended.is_set():
        for work in _display.under_way[-1:]:
            with tqdm(
                desc="".join(filter(str.isprintable, work.activity)),
                total=work.total,
                initial=work.done,
                unit=work.unit,
                bar_format=None if work.total else "{desc} [{elapsed}]",
                file=stream,
                leave=False,
                dynamic_ncols=True,
            ) as bar:
                while not ended.wait(_REDRAW_SECONDS) and any(work is last for last in _display.under_way[-1:]):
                    bar.update(work.done - bar.n)
                    bar.refresh()
