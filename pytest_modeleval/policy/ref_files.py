"""A spec's sources as the base ref had them. Paths are spelt as in the spec, from its `folder`."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.memo import once
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.sources.paths import files_of, resolved
from pytest_modeleval.sources.workspace import Workspace


class RefFiles:
    def __init__(self, base: BaseRef, workspace: Workspace) -> None:
        self.base = base
        self.memo: dict[object, object] = {}
        self._workspace = workspace
        self._copies: list[Path] = []

    def name(self, path: str | None, folder: Path) -> str | None:
        return self.base.name_of(resolved(path, folder)) if path else None

    def tracks(self, path: str | None, folder: Path) -> bool:
        name = self.name(path, folder)
        return bool(name and self.base.files(name))

    def copy(self, name: str, base: BaseRef | None = None) -> Path:
        self._copies.append(self._workspace.scratch_file())
        return (base or self.base).extract(name, self._copies[-1])

    @once
    def copy_if_changed(self, path: str | None, folder: Path) -> str | None:
        """The path of a copy of the source, if the ref has it and it has changed."""
        if not (name := self.name(path, folder)) or not (tracked := self.base.files(name)):
            return None
        with suppress(InputError):
            untracked = {self.base.name_of(file.resolve()) for file in files_of(str(path), folder)}
            if untracked <= set(tracked.values()) and not self.base.differs(name):
                return None
        return str(self.copy(name))

    def changed_pointer(self, path: str | None, folder: Path) -> str | None:
        """The submodule or DVC file that the source is behind, if that now stands for other content."""
        if not path or not (name := self.base.name_in_tree(resolved(path, folder))):
            return None
        if submodule := self.base.submodule_of(name):
            pointer = submodule.root.relative_to(self.base.root).as_posix()
            # A shallow clone lacks the submodule's earlier commit, so it cannot tell which files changed.
            with suppress(InputError):
                if not self.base.differs(pointer) or not submodule.differs(posixpath.relpath(name, pointer)):
                    return None
            return pointer
        for pointer in filter(self.base.differs, _dvc_files(name, self.base)):
            then = _dvc_hashes(pointer, name, self.base.read)
            now = _dvc_hashes(pointer, name, self._read_checked_out)
            if not then <= now:
                return pointer
        return None

    def _read_checked_out(self, name: str) -> bytes | None:
        file = self.base.root / name
        return file.read_bytes() if file.is_file() else None

    def copy_from_behind(self, pointer: str, path: str, folder: Path) -> str:
        """Raises `InputError` unless the pointer is a submodule that has its earlier commit."""
        name = str(self.base.name_in_tree(resolved(path, folder)))
        if submodule := self.base.submodule_of(name):
            with suppress(InputError):
                return str(self.copy(posixpath.relpath(name, pointer), submodule))
        raise InputError(f"{name} is behind {pointer}, which has changed, and its earlier content is not here.")

    def relabelled(self, text: str) -> str:
        """With the ref's name in place of the folders that its files were copied to."""
        for copy in self._copies:
            text = text.replace(f"{(copy / 'tree').as_posix()}/", f"{self.base.name}:")
        return text


def _dvc_files(name: str, base: BaseRef) -> Iterator[str]:
    """The ref's DVC files in the folders above a source, and for a folder or glob, those of its files."""
    folders = [parent.as_posix() for parent in Path(name).parents]
    for pattern in (f"{name}/**/*.dvc", *(f"{folder}/{file}" for folder in folders for file in ("*.dvc", "dvc.lock"))):
        yield from base.files(posixpath.normpath(pattern))


def _dvc_hashes(pointer: str, name: str, read: Callable[[str], bytes | None]) -> set[str]:
    """Of the outputs in a DVC file that hold the source, or are part of it."""
    record = yaml.safe_load(read(pointer) or b"") or {}
    hashes = set()
    for stage in (record, *record.get("stages", {}).values()):
        for output in stage.get("outs", ()):
            path = Path(posixpath.normpath(posixpath.join(posixpath.dirname(pointer), output["path"])))
            if Path(name).is_relative_to(path) or path.is_relative_to(name) or path.match(name):
                hashes.add(str(output.get("md5", output)))
    return hashes
