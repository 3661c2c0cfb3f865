"""Importing `module:function` from a spec's folder, so that folders with equally named modules never mix."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module, invalidate_caches
from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.sources.workspace import Workspace

Modules = dict[str, ModuleType]

# A folder's modules while they are out of `sys.modules`. They last for one evaluation, so that a model that was
# retrained since is never judged by its old self; but compiled ones cannot be loaded twice.
_of_evaluation: WeakKeyDictionary[Workspace, Modules] = WeakKeyDictionary()
_compiled: dict[Path, Modules] = {}


@contextmanager
def imported(
    call: Any, key: str, folder: Path, workspace: Workspace, error: Callable[[str], InputError]
) -> Iterator[Callable[..., Any]]:
    """The folder stays importable within the block, for lazy imports and for the classes of a saved model.

    `key` is where the spec names the function, and `error` adds that place to a message.
    """
    if not isinstance(call, str):
        yield call
        return
    module_name, _, attributes = call.partition(":")
    with _first_on_path(folder.resolve(), _of_evaluation.setdefault(workspace, {})):
        with blaming(f"Importing {module_name}", f"for `{key}`"):
            target: Any = import_module(module_name) if _exists(module_name) else None
        if target is None:
            hint = suggestion(module_name, sorted(file.stem for file in folder.glob("*.py")), "modules there")
            message = f"there is no module {shown(module_name)} in the spec's folder, and none is installed. {hint}"
            raise error(message)
        for attribute in attributes.split("."):
            with blaming(f"Looking up {call}", f"for `{key}`"):
                owner = target
                target = getattr(target, attribute, None)
            if target is None:
                hint = suggestion(attribute, [name for name in dir(owner) if not name.startswith("_")], "names there")
                raise error(f"{shown(call)} does not exist. {hint}")
        if not callable(target):
            message = f"{shown(call)} is a {type(target).__name__}, not a function. Name a function."
            raise error(message)
        yield target


def _exists(name: str) -> bool:
    """Unlike catching the import's error, this tells a missing model from a model that lacks a dependency."""
    if name in sys.modules:
        return True
    if parent := name.rpartition(".")[0]:
        return _exists(parent) and hasattr(import_module(parent), "__path__") and find_spec(name) is not None
    return find_spec(name) is not None


@contextmanager
def _first_on_path(folder: Path, set_aside: Modules) -> Iterator[None]:
    local = {entry.name.partition(".")[0] for entry in folder.iterdir()} - sys.stdlib_module_names - {"__main__"}
    rivals = {_top(name) for name, module in _loaded(local) if _is_rival(name, module, folder)}
    displaced = {name: sys.modules.pop(name) for name, _ in _loaded(rivals)}
    already = set(sys.modules)
    for name, module in (_compiled.setdefault(folder, {}) | set_aside).items():
        sys.modules.setdefault(name, module)
    sys.path.insert(0, str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        own = [name for name, module in _loaded(local) if name not in already and _is_from(name, module, folder)]
        for name in own:
            module = sys.modules.pop(name)
            is_compiled = isinstance(getattr(module, "__loader__", None), ExtensionFileLoader)
            (_compiled[folder] if is_compiled else set_aside)[name] = module
        sys.modules.update(displaced)
        with suppress(ValueError):
            sys.path.remove(str(folder))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _loaded(top_names: set[str]) -> list[tuple[str, ModuleType]]:
    return [(name, module) for name, module in list(sys.modules.items()) if _top(name) in top_names]


def _is_from(name: str, module: ModuleType, folder: Path) -> bool:
    """Whether the folder is where it was found. A virtual environment within the folder does not count."""
    file = getattr(module, "__file__", None)
    places = [file] if file else list(getattr(module, "__path__", ()))
    stems = (Path(place).parent.resolve() / _top(Path(place).name) for place in places)
    home = folder / _top(name)
    return any(stem.is_relative_to(home) or stem.is_relative_to(home.resolve()) for stem in stems)


def _is_rival(name: str, module: ModuleType, folder: Path) -> bool:
    """Whether it came from elsewhere, though the folder has a module of that name."""
    place = folder.joinpath(*name.split("."))
    has_own = (place / "__init__.py").is_file() or place.with_name(f"{place.name}.py").is_file()
    return has_own and not _is_from(name, module, folder)
