"""Starting and ending quickly, since imports and collecting their garbage are most of a small run."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder

import pytest

from pytest_modeleval.core.files import SPEC_SUFFIXES


class _WithoutRewriting:
    """pytest would rewrite the asserts in every module of an installed plugin. It cannot use the bytecode that pip
    compiled for that, so each run on a fresh CI machine would parse the whole package again.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_modeleval.") else None


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live until the end, so the garbage collector need not search them."""
    if _WithoutRewriting in sys.meta_path:
        sys.meta_path.remove(_WithoutRewriting)
    sys.meta_path.insert(0, _WithoutRewriting)
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            # This moves them to the oldest generation, which is seldom searched.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


class QuickExit:
    """pytest and Python each search all objects for garbage as they end. pytest's search is for the user's tests."""

    def __init__(self, config: pytest.Config) -> None:
        self._froze = False
        # Cleanups run last to first, so this follows pytest's own.
        config.add_cleanup(self._unfreeze)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        only_specs = all(item.path.name.endswith(SPEC_SUFFIXES) for item in getattr(session, "items", ()))
        if only_specs and not gc.get_freeze_count():
            self._froze = True
            gc.freeze()

    def _unfreeze(self) -> None:
        if self._froze:
            gc.unfreeze()
        atexit.register(gc.freeze)
