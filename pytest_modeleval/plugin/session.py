"""The hooks of the process that gathers results, writes the reports and sets the exit status."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.errors import InputError
from pytest_modeleval.evaluation import Settings
from pytest_modeleval.plugin.collection import ROSTER_KEY, Collection, Roster, result_codec
from pytest_modeleval.report import write_reports
from pytest_modeleval.report.folder import ReportFolder
from pytest_modeleval.report.terminal import printable, spec_lines
from pytest_modeleval.results import Check, RunResult, SpecResult

_UNFINISHED = "The run did not finish, so its checks were not all judged. See pytest's output."
_NO_SPEC = (
    "--model-eval found no *.eval.yaml spec, so no model was checked. Name its folder on the command line if "
    "`testpaths` leaves it out."
)


def register(config: pytest.Config) -> None:
    given = config.getoption("model_eval_report")
    path = config.invocation_params.dir / given if given else config.rootpath / config.getini("model_eval_report")
    folder = ReportFolder(path)
    collection = Collection(config, Settings(config.getoption("model_eval_update_baseline")), folder)
    config.pluginmanager.register(collection, "modeleval-collection")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporting(config, folder, collection.roster), "modeleval-reporting")


class Reporting:
    def __init__(self, config: pytest.Config, folder: ReportFolder, roster: Roster) -> None:
        self._config, self._folder, self._roster = config, folder, roster
        self._results: dict[str, SpecResult] = {}
        self._judged: set[tuple[str, int]] = set()
        self._problems: list[str] = []
        self._run: RunResult | None = None
        self._writes = not config.getoption("collectonly") and not config.getoption("help")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Should the process be killed, what it leaves must not be an earlier run's verdict."""
        if self._writes:
            try:
                self._folder.clear()
                write_reports(RunResult([], [_UNFINISHED]), self._folder)
            except InputError as error:
                raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from pytest_modeleval.plugin.scheduling import WholeSpecScheduling

        return WholeSpecScheduling(config, log) if config.getoption("dist") == "load" else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._roster.update(getattr(node, "workeroutput", {}).get(ROSTER_KEY, {}))
        if error:
            self._problems.append(
                "An xdist worker crashed, so its checks may not have been judged. See pytest's output."
            )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problems.append(f"pytest could not collect {report.nodeid or 'the tests'}. See its output.")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if payload := getattr(report, "modeleval", None):
            self._judged.add((payload["spec"], payload["index"]))
            if result := payload.pop("result", None):
                decoded = result_codec().validate_json(result) if isinstance(result, str) else result
                self._results.setdefault(payload["spec"], decoded)
                self._roster.setdefault(payload["spec"], payload["roster"])

    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        if report.passed and getattr(report, "modeleval", {}).get("outcome") == "warned":
            return "warned", "w", ("WARNED", {"yellow": True})
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        status = session.exitstatus
        # After a green run, --lf may rightly leave every spec out.
        nothing_found = not self._roster and not (self._config.getoption("lf", False) and session.testscollected)
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            self._problems.append(_UNFINISHED)
        elif nothing_found and not self._problems:
            self._problems.append(_NO_SPEC)
            status = status or pytest.ExitCode.NO_TESTS_COLLECTED
        specs = [self._spec_result(path) for path in sorted(self._roster)] if self._writes else []
        self._run = RunResult(specs, list(dict.fromkeys(self._problems)))
        if self._writes:
            try:
                _append_step_summary(write_reports(self._run, self._folder))
            except (InputError, OSError) as error:
                self._run.problems.append(str(error))
                self._writes = False
        if self._run.outcome in ("failed", "error"):
            session.exitstatus = status or pytest.ExitCode.TESTS_FAILED

    def _spec_result(self, path: str) -> SpecResult:
        """The spec's result, in which only the items that ran have a verdict."""
        result = self._results.get(path) or SpecResult(path)
        checks = []
        for index, (kind, name, line, selected) in enumerate(self._roster[path]):
            if (path, index) in self._judged:
                checks.append(result.checks[index])
            elif selected:
                checks.append(Check(kind, name, "error", "Not judged: this item was selected but did not run.", line))
            else:
                checks.append(Check(kind, name, "skipped", "Deselected.", line))
        return replace(result, checks=checks + result.checks[len(checks) :])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None or not (self._writes or self._run.problems):
            return
        terminalreporter.section("model evaluation")
        width = self._config.get_terminal_writer().fullwidth
        for spec in self._run.specs:
            terminalreporter.line(printable("\n".join(spec_lines(spec, width))))
            for check in spec.checks:
                if check.outcome == "warned":
                    terminalreporter.line(printable(f"  WARNED {check.name}: {check.message}"), yellow=True)
            terminalreporter.line("")
        for problem in self._run.problems:
            terminalreporter.line(printable(problem), red=True)
        if self._writes:
            terminalreporter.line(f"Model evaluation: {self._run.outcome}. Report: {self._folder.path / 'report.html'}")


def _append_step_summary(summary: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(summary)
