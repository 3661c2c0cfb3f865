"""A spec as a pytest file, with an item for its suite, each gate and each leakage check."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.errors import InputError
from pytest_modeleval.evaluation import Settings, broken_spec, run
from pytest_modeleval.guard import error_check
from pytest_modeleval.plan import SUITE, Item, Plan, make_plan
from pytest_modeleval.report.folder import ReportFolder
from pytest_modeleval.report.terminal import printable
from pytest_modeleval.results import Check, SpecResult
from pytest_modeleval.spec.document import read_document


class CheckFailed(Exception):
    pass


class SpecFile(pytest.File):
    """It evaluates in `setup`, so that all its items share one evaluation, and keeps only plain results."""

    def __init__(self, *, settings: Settings, folder: ReportFolder, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._settings, self._folder = settings, folder
        self.spec_path = Path(os.path.relpath(self.path, self.config.rootpath)).as_posix()
        self.planned = [Item("suite", SUITE, None)]
        self.result: SpecResult | None = None
        self._plan: Plan | None = None

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self._plan = make_plan(read_document(self.path, self.spec_path))
            self.planned = self._plan.items
        except Exception as error:
            self.result = broken_spec(self.spec_path, error)
        for index, item in enumerate(self.planned):
            name = f"leakage[{item.name}]" if item.kind == "leakage" else printable(item.name).replace("\n", " ")
            yield CheckItem.from_parent(self, name=name, index=index)

    def setup(self) -> None:
        if self.result is None and self._plan and not self.config.getoption("setuponly", False):
            self.result = run(self._plan, self._settings)
            write_sheets(self.result, self._folder)


def write_sheets(result: SpecResult, folder: ReportFolder) -> None:
    """Write the spec's own files where it was evaluated, and let go of the arrays behind them."""
    sheets, result.sheets = result.sheets, []
    try:
        result.sheet_names = [folder.write_sheet(sheet, result.path) for sheet in sheets]
    except (InputError, OSError) as error:
        result.checks[0] = error_check("suite", SUITE, result.checks[0].line, error)


class CheckItem(pytest.Item):
    def __init__(self, *, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        assert isinstance(self.parent, SpecFile)
        self.spec, self.index = self.parent, index
        self.add_marker("model_eval")
        self.add_marker(f"model_{self.spec.planned[index].kind}")
        if self.config.getoption("loadgroup", False):
            self.add_marker(pytest.mark.xdist_group(self.spec.spec_path.replace("]", "_").replace("@", "_")))

    @property
    def check(self) -> Check:
        assert self.spec.result is not None
        return self.spec.result.checks[self.index]

    def runtest(self) -> None:
        if self.check.outcome == "skipped":
            pytest.skip(printable(self.check.message))
        if self.check.outcome in ("failed", "error"):
            raise CheckFailed(printable(self.check.message))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CheckFailed):
            return printable(f"{self.check.message}\n\n{self.check.details}".strip())
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.spec.planned[self.index].line or 1) - 1, f"{self.spec.spec_path}: {self.name}"
