"""What GitHub Actions shows without a token: the step summary, and annotations on a spec's lines."""

import os
from collections.abc import Iterator
from pathlib import Path

from pytest_modeleval.core.guard import distinct_faults
from pytest_modeleval.core.results import RunResult
from pytest_modeleval.report.terminal import printable

# GitHub shows this many of each level per step.
_MOST_ANNOTATIONS = 10
_LONGEST_MESSAGE = 2000


def append_step_summary(summary: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"\n{summary}" if file.tell() else summary)


def annotations(run: RunResult, root: Path) -> Iterator[str]:
    """Workflow commands, the most telling first. `root` is what the specs' paths start from."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    errors = [_command("error", problem, title="Model evaluation") for problem in run.problems]
    warnings = []
    checks = [(spec.file, check) for spec in run.specs for check in distinct_faults(spec.checks)]
    for path, check in sorted(checks, key=lambda entry: (entry[1].outcome != "failed", entry[1].kind != "policy")):
        file = _from_workspace(root / path)
        place = {"file": file, "line": str(check.line or 1)} if file else {}
        title = f"{check.name} {check.outcome}" if check.kind == "gate" else f"{check.kind} check: {check.name}"
        if check.outcome == "warned":
            warnings.append(_command("warning", check.message, **place, title=title))
        else:
            errors.append(_command("error", check.message, **place, title=title))
    yield from errors[:_MOST_ANNOTATIONS] + warnings[:_MOST_ANNOTATIONS]


def _from_workspace(file: Path) -> str | None:
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd()).resolve()
    file = file.resolve()
    return file.relative_to(workspace).as_posix() if file.is_relative_to(workspace) else None


def _command(level: str, message: str, **properties: str) -> str:
    fields = (f"{key}={_escaped(text).replace(':', '%3A').replace(',', '%2C')}" for key, text in properties.items())
    cut = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}… See the summary."
    return f"::{level} {','.join(fields)}::{_escaped(cut)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
