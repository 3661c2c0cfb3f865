"""The code that a run was judged at, and with."""

import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from pytest_modeleval.core.version import __version__

_LIBRARIES = ("pytest", "numpy", "duckdb", "rapidfuzz")


@dataclass(frozen=True)
class Provenance:
    versions: dict[str, str] = field(default_factory=dict)
    commit: str | None = None

    @classmethod
    def of(cls, root: Path) -> "Provenance":
        """Only the libraries that the run loaded are named: looking others up would take longer than the report."""
        versions = {"pytest-modeleval": __version__, "python": sys.version.split()[0]}
        versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        return cls(versions, _checked_out_commit(root))


def _checked_out_commit(root: Path) -> str | None:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, check=True, timeout=5).stdout.decode().strip()
    except (OSError, subprocess.SubprocessError):
        return None
