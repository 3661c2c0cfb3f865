"""A spec as a pytest file, with an item for its suite, each gate and each leakage check."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.api import broken_spec
from pytest_modeleval.core.results import Check
from pytest_modeleval.engine.plan import SUITE, Item, Plan, make_plan
from pytest_modeleval.plugin.sender import ResultSender, SpecEvaluation
from pytest_modeleval.report.terminal import printable
from pytest_modeleval.spec.document import read_document


class CheckFailed(Exception):
    def __init__(self, message: str, details: str) -> None:
        super().__init__(message)
        self.details = details


class SpecFile(pytest.File):
    """It evaluates in `setup`, so that all its items share one evaluation, and keeps only plain results."""

    def __init__(self, *, sender: ResultSender, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._sender = sender
        self.spec_path = Path(os.path.relpath(self.path, self.config.rootpath)).as_posix()
        self.planned = [Item("suite", SUITE, None)]
        self.collected: list[list[Any]] = []
        self.evaluation: SpecEvaluation | None = None
        self._plan: Plan | None = None
        self._sent = False

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self._plan = make_plan(read_document(self.path, self.spec_path))
            self.planned = self._plan.items
        except Exception as error:
            self.evaluation = SpecEvaluation(broken_spec(self.spec_path, error))
        for index, item in enumerate(self.planned):
            name = f"leakage[{item.name}]" if item.kind == "leakage" else printable(item.name).replace("\n", " ")
            yield CheckItem.from_parent(self, name=name, index=index)

    def setup(self) -> None:
        if self.evaluation is None and self._plan and not self.config.getoption("setuponly", False):
            self.evaluation = self._sender.evaluate(self._plan)

    def judged(self, index: int) -> Check:
        """An item's check, of which the reporting process is told."""
        assert self.evaluation is not None
        check = self.evaluation.result.checks[index]
        message = {"key": self.evaluation.key, "index": index, "warned": check.outcome == "warned"}
        if not self._sent:
            self._sent = True
            message |= {"evaluation": self._sender.packed(self.evaluation), "collected": self.collected}
        self._sender.send(**message)
        return check


class CheckItem(pytest.Item):
    def __init__(self, *, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert isinstance(self.parent, SpecFile)
        self.spec = self.parent
        self.index = index
        self.add_marker("model_eval")
        self.add_marker(f"model_{self.spec.planned[index].kind}")
        if self.config.getoption("loadgroup", False):
            self.add_marker(pytest.mark.xdist_group(self.spec.spec_path.replace("]", "_").replace("@", "_")))

    def runtest(self) -> None:
        check = self.spec.judged(self.index)
        if check.outcome == "skipped":
            pytest.skip(printable(check.message))
        if check.outcome in ("failed", "error"):
            raise CheckFailed(printable(check.message), printable(check.details))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CheckFailed):
            return f"{excinfo.value}\n\n{excinfo.value.details}".strip()
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.spec.planned[self.index].line or 1) - 1, f"{self.spec.spec_path}: {self.name}"
