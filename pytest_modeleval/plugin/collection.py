"""The hooks of a process that collects and runs specs: the only one, or an xdist worker."""

from collections.abc import Generator
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from pydantic import TypeAdapter

from pytest_modeleval.evaluation import Settings
from pytest_modeleval.plugin import SUFFIXES
from pytest_modeleval.plugin.items import CheckItem, SpecFile
from pytest_modeleval.report.folder import ReportFolder
from pytest_modeleval.results import SpecResult

# Per spec, each item's kind, name, line and whether it is selected. Only builtin types travel between processes.
Roster = dict[str, list[list[Any]]]
ROSTER_KEY = "modeleval_roster"


@cache
def result_codec() -> TypeAdapter[SpecResult]:
    return TypeAdapter(SpecResult)


class Collection:
    def __init__(self, config: pytest.Config, settings: Settings, folder: ReportFolder) -> None:
        self._config, self._settings, self._folder = config, settings, folder
        self._worker_output: dict[str, Any] | None = getattr(config, "workeroutput", None)
        self._sent: set[str] = set()
        self.roster: Roster = {}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SpecFile | None:
        if not file_path.name.endswith(SUFFIXES):
            return None
        return SpecFile.from_parent(parent, path=file_path, settings=self._settings, folder=self._folder)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, CheckItem) and item.spec.spec_path not in self.roster:
            self.roster[item.spec.spec_path] = [[*planned, False] for planned in item.spec.planned]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Keep each spec's items together after any reordering, so that one xdist worker gets them all."""
        yield
        first: dict[object, int] = {}
        for position, item in enumerate(items):
            first.setdefault(_owner(item), position)
            if isinstance(item, CheckItem):
                self.roster[item.spec.spec_path][item.index][-1] = True
        items.sort(key=lambda item: first[_owner(item)])
        if self._worker_output is not None:
            self._worker_output[ROSTER_KEY] = self.roster

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CheckItem) and call.when == "call" and (result := item.spec.result):
            payload: dict[str, Any] = {"spec": result.path, "index": item.index, "outcome": item.check.outcome}
            if result.path not in self._sent:
                self._sent.add(result.path)
                payload["result"] = result if self._worker_output is None else result_codec().dump_json(result).decode()
                payload["roster"] = self.roster[result.path]
            vars(report)["modeleval"] = payload
        return report


def _owner(item: pytest.Item) -> object:
    return item.spec.spec_path if isinstance(item, CheckItem) else item
