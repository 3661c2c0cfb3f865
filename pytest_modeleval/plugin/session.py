"""The hooks of the process that gathers results, writes the reports and sets the exit status."""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.core.errors import InputError, listed
from pytest_modeleval.core.files import escape_what_stdout_lacks
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.interrupts import stopping_on_sigterm
from pytest_modeleval.core.progress import hold_terminal
from pytest_modeleval.core.results import RunResult, SpecResult
from pytest_modeleval.engine.plan import Batching
from pytest_modeleval.gates.history import HistoryFolder
from pytest_modeleval.pipeline.running import Settings, resolve_base
from pytest_modeleval.plugin import CLAIMED, SENDER, github, only_lists
from pytest_modeleval.plugin.collection import COLLECTED_KEY, Collection
from pytest_modeleval.plugin.collector import NOT_RUN, ResultCollector
from pytest_modeleval.plugin.publishing import UNFINISHED, publish, report_path
from pytest_modeleval.plugin.sender import ATTRIBUTE, ResultSender
from pytest_modeleval.report.matrix import matrices, needs_own_section
from pytest_modeleval.report.terminal import matrix_lines, printable, spec_lines
from pytest_modeleval.report.verdict import Verdict

_HANDOVER = "modeleval"
_HAD_SPECS = "modeleval/had_specs"
_ENDED_IN_ORDER = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)
_NO_SPEC = (
    "--model-eval found no *.eval.yaml spec, and no test used the model_eval fixture, so no model was checked. Name "
    "the spec's folder on the command line if `testpaths` leaves it out."
)


def register(config: pytest.Config) -> None:
    escape_what_stdout_lacks()
    handover = getattr(config, "workerinput", {}).get(_HANDOVER)
    settings = Settings(
        config.getoption("model_eval_update_baseline"),
        batching=Batching(config.getoption("model_eval_dask")),
        accept_loosened=config.getoption("model_eval_accept_loosened"),
        history=_history_folder(config),
    )
    # Cleanups run last to first, so the earlier handler of SIGTERM finds the temporary files gone.
    handling = ExitStack()
    config.add_cleanup(handling.close)
    handling.enter_context(stopping_on_sigterm())
    if handover:
        staging = Path(handover["staging"])
    else:
        staging = Path(tempfile.gettempdir()) / f"modeleval-report-{os.urandom(8).hex()}"
        config.add_cleanup(lambda: shutil.rmtree(staging, ignore_errors=True))
        config.add_cleanup(hold_terminal())
    if (ref := config.getoption("model_eval_base_ref")) is not None:
        try:
            # Workers take the commit, in case a fetch moves the ref during the run.
            base = resolve_base(handover["commit"] if handover else ref, _checkout(config))
        except InputError as error:
            if not (handover or only_lists(config.option)):
                _announce(RunResult([], [str(error)]), config)
            raise pytest.UsageError(printable(str(error))) from None
        settings = replace(settings, base=replace(base, name=ref))
    sender = config.stash[SENDER] = ResultSender(settings, staging, remote=bool(handover))
    collection = Collection(config, sender)
    config.pluginmanager.register(sender, "modeleval-sender")
    config.pluginmanager.register(collection, "modeleval-collection")
    if not handover:
        reporting = Reporting(config, settings, staging, ResultCollector(collection.collected))
        config.pluginmanager.register(reporting, "modeleval-reporting")


def _history_folder(config: pytest.Config) -> HistoryFolder | None:
    if (given := config.getoption("model_eval_history")) is None:
        return None
    if not given.strip():
        raise pytest.UsageError("--model-eval-history is empty. Name a folder.")
    return HistoryFolder(config.invocation_params.dir / Path(given).expanduser(), config.rootpath)


def _checkout(config: pytest.Config) -> Path:
    """A folder of the repository under test. An ini file above that repository also moves the root directory there."""
    start = config.invocation_params.dir
    inside_root = start.is_relative_to(config.rootpath)
    return (
        start
        if inside_root and any((folder / ".git").exists() for folder in (start, *start.parents))
        else config.rootpath
    )


def _folder(config: pytest.Config) -> Path:
    return report_path(config, config.getoption("model_eval_report"))


def _announce(run: RunResult, config: pytest.Config, staging: Path | None = None) -> bool:
    """Write the reports and tell GitHub. Returns whether the reports are whole."""
    summary = publish(run, _folder(config), config.rootpath, staging)
    if commands := list(github.annotations(run, config.rootpath)):
        encoding = sys.stdout.encoding or "utf-8"
        print("\n".join(["", *commands]).encode(encoding, "backslashreplace").decode(encoding), flush=True)
    try:
        github.append_step_summary(summary or "## Model evaluation: error\n\nThe reports could not be written.\n")
    except OSError as error:
        print(f"\n$GITHUB_STEP_SUMMARY cannot be written: {error.strerror}.", file=sys.stderr)
    return summary is not None


class Reporting:
    def __init__(self, config: pytest.Config, settings: Settings, staging: Path, collector: ResultCollector) -> None:
        self._config = config
        self._settings = settings
        self._staging = staging
        self._collector = collector
        self._folder = _folder(config)
        self._problems: list[str] = []
        self._worker_items: list[str] = []
        self._collection_is_whole = False
        self._rerunning = False
        self._run: RunResult | None = None
        self._written = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        config = self._config
        if config.getoption("lf", False):
            self._rerunning = bool(config.cache.get("cache/lastfailed", {}) and config.cache.get(_HAD_SPECS, False))
        if only_lists(config.option):
            return
        if config.stash.get(CLAIMED, None) != self._folder:
            placeholder = RunResult([], [UNFINISHED])
            if publish(placeholder, self._folder, config.rootpath) is None:
                raise pytest.UsageError(*map(printable, placeholder.problems[1:]))
        try:
            # Its files hold data, and the temporary folder may be shared.
            self._staging.mkdir(mode=0o700)
        except OSError as error:
            raise pytest.UsageError(f"{self._staging} cannot be made: {error.strerror}. Set TMPDIR.") from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        base = self._settings.base
        node.workerinput[_HANDOVER] = {"staging": str(self._staging), "commit": base and base.commit}

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from pytest_modeleval.plugin.scheduling import WholeSpecScheduling

        return WholeSpecScheduling(config, log) if config.getoption("dist") == "load" else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._worker_items = ids

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if (collected := getattr(node, "workeroutput", {}).get(COLLECTED_KEY)) is not None:
            self._collector.collected.update(collected)
            self._collection_is_whole = True
        if error:
            self._problems.append("An xdist worker crashed, so its checks may not have been judged.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._problems.append(f"pytest could not collect {report.nodeid or 'the tests'}. See its output.")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for message in vars(report).pop(ATTRIBUTE, ()):
            try:
                self._collector.read(message)
            except Exception as error:
                self._problems.append(error_check("suite", report.nodeid, None, error).message)
            if message.get("warned"):
                vars(report)["modeleval_warned"] = True

    def pytest_report_teststatus(
        self, report: pytest.TestReport
    ) -> tuple[str, str, tuple[str, dict[str, bool]]] | None:
        if report.passed and report.when == "call" and getattr(report, "modeleval_warned", False):
            return "warned", "w", ("WARNED", {"yellow": True})
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """It comes last, so that no conftest turns a failed evaluation into exit status 0."""
        status = session.exitstatus or exitstatus
        config = self._config
        if not self._collection_is_whole:
            self._collector.recall(self._worker_items)
        specs = self._collector.results()
        has_specs = any(check.kind != "policy" for spec in specs for check in spec.checks)
        if has_specs and hasattr(config, "cache"):
            config.cache.set(_HAD_SPECS, True)
        if exitstatus not in _ENDED_IN_ORDER:
            self._problems.append(UNFINISHED)
        elif not (has_specs or self._problems or self._may_lack_specs(session)):
            self._problems.append(_NO_SPEC)
            status = status or pytest.ExitCode.NO_TESTS_COLLECTED
        if only_lists(config.option):
            self._run = RunResult([], self._problems)
        else:
            if self._settings.update_baseline:
                self._problems += self._collector.write_snapshots(specs, finished=UNFINISHED not in self._problems)
            if self._settings.history and UNFINISHED not in self._problems:
                self._problems += self._collector.write_history(specs, self._settings.history)
            self._run = RunResult(specs + self._unjudged_deletions(specs), list(dict.fromkeys(self._problems)))
            self._written = _announce(self._run, config, self._staging)
        if self._run.outcome in ("failed", "error"):
            session.exitstatus = status or pytest.ExitCode.TESTS_FAILED

    def _may_lack_specs(self, session: pytest.Session) -> bool:
        if only_lists(self._config.option):
            uses_fixture = any("model_eval" in getattr(item, "fixturenames", ()) for item in session.items)
            return uses_fixture or not self._config.getoption("collectonly")
        # --lf rightly leaves out the specs that passed.
        return self._rerunning and session.testscollected > 0

    def _unjudged_deletions(self, specs: list[SpecResult]) -> list[SpecResult]:
        if self._settings.base is None:
            return []
        from pytest_modeleval.plugin.removed import unjudged_deletions

        try:
            return list(unjudged_deletions(self._settings.base, self._config.rootpath, {spec.file for spec in specs}))
        except Exception as error:
            self._problems.append(error_check("policy", "spec", None, error).message)
            return []

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._run is None or not (self._written or self._run.problems):
            return
        terminalreporter.section("model evaluation")
        width = self._config.get_terminal_writer().fullwidth
        for specs in matrices(self._run.specs).values():
            terminalreporter.line(printable("\n".join([*matrix_lines(specs), ""])))
        for spec in filter(needs_own_section, self._run.specs):
            terminalreporter.line(printable("\n".join(spec_lines(spec, width))))
            for check in spec.checks:
                # It has no failing item to show it.
                if check.outcome == "warned":
                    line = f"  WARNED {check.name}: {check.message}\n{check.details}"
                    terminalreporter.line(printable(line.rstrip()), yellow=True)
            if unjudged := [check.name for check in spec.checks if check.message == NOT_RUN]:
                terminalreporter.line(printable(f"  ERROR {listed(unjudged)}: {NOT_RUN}"), red=True)
            terminalreporter.line("")
        for problem in self._run.problems:
            terminalreporter.line(printable(problem), red=True)
        if self._written:
            terminalreporter.line(f"{Verdict.of(self._run).title}. Report: {self._folder / 'report.html'}")
