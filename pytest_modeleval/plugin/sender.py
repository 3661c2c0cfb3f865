"""Evaluating in the process that has the item, and carrying the outcome to the one that reports.

A spec's own files wait in the run's staging folder, so that two runs never mix theirs in the report folder.
"""

import os
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from pydantic import TypeAdapter

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import SpecResult
from pytest_modeleval.engine.plan import SUITE, Plan
from pytest_modeleval.gates.snapshot import Draft
from pytest_modeleval.pipeline.running import Settings, run
from pytest_modeleval.report.folder import write_sheet
from pytest_modeleval.sources.sharing import SharedWorkspace

ATTRIBUTE = "modeleval_messages"


@dataclass
class SpecEvaluation:
    """One evaluation. A spec has several if xdist splits it between workers."""

    result: SpecResult
    drafts: list[Draft] = field(default_factory=list)
    key: str = field(default_factory=lambda: os.urandom(8).hex())


@cache
def _codec() -> TypeAdapter[SpecEvaluation]:
    return TypeAdapter(SpecEvaluation)


def unpacked(evaluation: SpecEvaluation | str) -> SpecEvaluation:
    return _codec().validate_json(evaluation) if isinstance(evaluation, str) else evaluation


class ResultSender:
    """Messages ride on the next test report. Between processes they may hold only builtin types."""

    def __init__(self, settings: Settings, staging: Path, remote: bool) -> None:
        self.settings = settings
        self._staging = staging
        self._remote = remote
        self._pending: list[dict[str, Any]] = []

    def evaluate(self, plan: Plan, shared: SharedWorkspace | None = None) -> SpecEvaluation:
        drafts: list[Draft] = []
        evaluation = SpecEvaluation(run(plan, replace(self.settings, drafts=drafts), shared), drafts)
        result = evaluation.result
        # Once they are written, the arrays behind the sheets can go.
        sheets = result.sheets
        result.sheets = []
        try:
            for sheet in sheets:
                name = f"{evaluation.key}/{Path(sheet.file_name).name}"
                write_sheet(sheet, self._staging / name)
                result.sheet_names.append(name)
        except Exception as error:
            if isinstance(error, OSError):
                advice = "Free some space, or set TMPDIR to another folder."
                error = InputError(f"The spec's files cannot be written to {self._staging}: {error.strerror}. {advice}")
            result.checks[0] = error_check("suite", SUITE, result.checks[0].line, error)
        return evaluation

    def packed(self, evaluation: SpecEvaluation) -> SpecEvaluation | str:
        if not self._remote:
            return evaluation
        try:
            return _codec().dump_json(evaluation).decode()
        except Exception as error:
            checks = [error_check(check.kind, check.name, check.line, error) for check in evaluation.result.checks]
            return (
                _codec()
                .dump_json(SpecEvaluation(SpecResult(evaluation.result.path, checks=checks), key=evaluation.key))
                .decode()
            )

    def send(self, **message: Any) -> None:
        self._pending.append(message)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._pending:
            vars(report)[ATTRIBUTE] = self._pending
            self._pending = []
        return report
