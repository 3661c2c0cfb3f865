"""Importing the plugin's heavy part quickly, since imports are most of a small run."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder


class _WithoutRewriting:
    """pytest would rewrite the asserts in every module of an installed plugin. It cannot use the bytecode that pip
    compiled for that, so each run on a fresh CI machine would parse the whole package again.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("pytest_modeleval.") else None


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live until the end, so the garbage collector need not search them, now or later."""
    if _WithoutRewriting in sys.meta_path:
        sys.meta_path.remove(_WithoutRewriting)
    sys.meta_path.insert(0, _WithoutRewriting)
    was_enabled = gc.isenabled()
    is_first = "pytest_modeleval.api" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        if was_enabled:
            gc.enable()
