"""The files of a git ref. The repository is only ever read."""

import os
import posixpath
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.files import SPEC_SUFFIXES

_LINK = "120000"
_SUBMODULE = "160000"
_MOST_LINKS = 40


def _git(folder: Path, *arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.splitIndex=false", *arguments]
    environment = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    except OSError as error:
        raise InputError(f"--model-eval-base-ref needs git, which cannot run: {error.strerror}. Install it.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError(f"--model-eval-base-ref needs a git checkout, but `git {arguments[0]}` failed: {said}")
    return done.stdout


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


@dataclass(frozen=True)
class BaseRef:
    """`name` is what the user wrote. Once that is resolved, git is given only `commit`."""

    name: str
    commit: str
    root: Path

    @classmethod
    def resolve(cls, name: str, folder: Path) -> "BaseRef":
        if not name.strip() or not name.isprintable():
            raise InputError(f"--model-eval-base-ref is {shown(name)}. Give a branch or a commit, such as origin/main.")
        root = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n"))).resolve()
        # On standard input, a name cannot be taken for an option.
        answer = _git(root, "cat-file", "--batch-check", stdin=os.fsencode(f"{name}^{{commit}}\n"))
        if found := re.fullmatch(rb"([0-9a-f]+) commit \d+\s*", answer):
            return cls(name, found[1].decode(), root)
        if _git(root, "rev-parse", "--is-shallow-repository").strip() == b"true":
            raise InputError(
                f"The base ref {shown(name)} is not in this clone, which is shallow. Check out with `fetch-depth: 0` "
                "(on GitLab, `GIT_DEPTH: 0`), or run "
                "`git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`."
            )
        raise InputError(
            f"The base ref {shown(name)} is not a branch, tag or commit of this repository. Check its spelling, or "
            "run `git fetch origin` and name it as in origin/main."
        )

    @cached_property
    def memo(self) -> dict[object, Any]:
        return {}

    @cached_property
    def _modes(self) -> dict[str, str]:
        entries = _fields(_git(self.root, "ls-tree", "-r", "-z", self.commit))
        return {entry.partition("\t")[2]: entry[:6] for entry in entries}

    @cached_property
    def _changes(self) -> set[str]:
        return set(self._diff())

    def _diff(self, *options: str) -> list[str]:
        usual = ("--name-only", "--no-renames", "--ignore-submodules=untracked", "-z")
        return _fields(_git(self.root, "diff", *usual, *options, self.commit, "--"))

    @cached_property
    def specs(self) -> list[str]:
        return [name for name in self._modes if name.endswith(SPEC_SUFFIXES)]

    @cached_property
    def deleted_specs(self) -> list[str]:
        """Git is asked, since a sparse checkout also lacks files that are not deleted."""
        absent = {name for name in self.specs if not (self.root / name).is_file()}
        return sorted(absent.intersection(self._diff("--diff-filter=D"))) if absent else []

    @cached_property
    def renamed_specs(self) -> dict[str, str]:
        """The name at the ref of each spec that git sees as moved."""
        moved = [name for name in self._changes if name.endswith(SPEC_SUFFIXES)]
        if not set(moved) & set(self.specs):
            return {}
        options = ("--name-status", "--find-renames=30%", "--diff-filter=R", "-z")
        fields = _fields(_git(self.root, "diff", *options, self.commit, "--", *moved))
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def name_in_tree(self, path: Path) -> str | None:
        """The path as git spells it, or None outside the checkout. Links within it are kept, as they may differ."""
        path = Path(os.path.normpath(path))
        for parent in reversed(path.parents):
            if (real := parent.resolve()).is_relative_to(self.root):
                return (real / path.relative_to(parent)).relative_to(self.root).as_posix()
        return None

    def name_of(self, path: Path) -> str | None:
        """The same, but None in a submodule."""
        name = self.name_in_tree(path)
        return None if name is None or self.submodule_of(name) else name

    def submodule_of(self, name: str) -> "BaseRef | None":
        """The submodule that holds a path, at the commit that the ref pins."""
        for folder in (path.as_posix() for path in (Path(name), *Path(name).parents)):
            if self._modes.get(folder) == _SUBMODULE:
                commit = _git(self.root, "rev-parse", f"{self.commit}:{folder}").decode().strip()
                return BaseRef(self.name, commit, self.root / folder)
        return None

    def _followed(self, name: str) -> str:
        """Where the ref's own links lead."""
        for _ in range(_MOST_LINKS):
            parts = name.split("/")
            prefixes = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
            if (link := next((prefix for prefix in prefixes if self._modes.get(prefix) == _LINK), None)) is None:
                break
            target = os.fsdecode(_git(self.root, "cat-file", "blob", f"{self.commit}:{link}"))
            name = posixpath.normpath(posixpath.join(posixpath.dirname(link), target) + name[len(link) :])
        return name

    def read(self, name: str) -> bytes | None:
        name = self._followed(name)
        return _git(self.root, "cat-file", "--filters", f"{self.commit}:{name}") if name in self._modes else None

    def files(self, name: str) -> dict[str, str]:
        """The ref's files under a file, folder or glob, each with the file that holds its content."""
        names = _matching(self._followed(name), self._modes)
        return {name: held for name in names if (held := self._followed(name)) in self._modes}

    def differs(self, name: str) -> bool:
        """Whether the working tree has changed a tracked file or link there."""
        parents = {parent.as_posix() for parent in Path(name).parents}
        return bool(_matching(name, self._changes) or self._changes & {*parents, *self.files(name).values()})

    def changed_among(self, paths: Iterable[Path]) -> list[str]:
        """The names of those files that the ref has with other content."""
        names = (self.name_of(path.resolve()) for path in paths) if self._changes else ()
        return [name for name in names if name in self._changes and name in self._modes]

    def extract(self, name: str, folder: Path) -> Path:
        """Copy `files(name)` into a new folder, through filters such as LFS. Returns what `name` is there."""
        files = self.files(name)
        index = folder / "index"
        folder.mkdir()
        _git(self.root, "read-tree", self.commit, index=index)
        listing = b"".join(os.fsencode(file) + b"\0" for file in set(files.values()))
        _git(self.root, "checkout-index", f"--prefix={folder / 'tree'}/", "-z", "--stdin", stdin=listing, index=index)
        for link, held in files.items():
            if link != held:
                (folder / "tree" / link).parent.mkdir(parents=True, exist_ok=True)
                os.link(folder / "tree" / held, folder / "tree" / link)
        return folder / "tree" / self._followed(name)


def _matching(name: str, names: "set[str] | dict[str, str]") -> list[str]:
    """For a glob this may hold too many, which does no harm: the reader applies the glob again."""
    if name in names:
        return [name]
    inside = [other for other in names if name == "." or other.startswith(f"{name}/")]
    if inside or not re.search(r"[*?\[]", name):
        return inside
    pattern = name.replace("**/", "*")
    any_depth = "**" in name
    # A match may be a folder, which holds one of a model's `runs`.
    depth = None if any_depth else name.count("/") + 1
    return [other for other in names if fnmatchcase("/".join(other.split("/")[:depth]), pattern)]
