"""The code that a run was judged at, and with."""

import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pytest_modeleval.core.version import __version__

_LIBRARIES = ("pytest", "numpy", "duckdb", "rapidfuzz")


@dataclass(frozen=True)
class Provenance:
    versions: dict[str, str] = field(default_factory=dict)
    commit: str | None = None
    # Whether tracked files had uncommitted changes, or a spec was never committed. None outside a git checkout.
    dirty: bool | None = None
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @classmethod
    def of(cls, root: Path, specs: Collection[str] = ()) -> "Provenance":
        """Only the libraries that the run loaded are named: looking others up would take longer than the report."""
        versions = {"pytest-modeleval": __version__, "python": sys.version.split()[0]}
        versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        commit = _git_says(root, "rev-parse", "--verify", "--quiet", "HEAD")
        changes = _git_says(root, "status", "--porcelain", "--untracked-files=no") if commit else None
        if changes == "" and (files := [spec for spec in specs if not spec.startswith("..")]):
            changes = _git_says(root, "--literal-pathspecs", "ls-files", "--others", "--", *files) or ""
        return cls(versions, commit, None if changes is None else bool(changes))


def _git_says(root: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(command, cwd=root, capture_output=True, check=True, timeout=5)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
