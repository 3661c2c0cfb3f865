"""The hooks of a process that collects and runs specs: the only one, or an xdist worker."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.core.files import SPEC_SUFFIXES
from pytest_modeleval.plugin.collector import CollectedItems
from pytest_modeleval.plugin.items import CheckItem, SpecFile, SpecItem, SpecNode
from pytest_modeleval.plugin.sender import ResultSender

COLLECTED_KEY = "modeleval_collected"


class Collection:
    def __init__(self, config: pytest.Config, sender: ResultSender) -> None:
        self._sender = sender
        self._worker_output: dict[str, Any] | None = getattr(config, "workeroutput", None)
        self.collected: CollectedItems = {}

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SpecFile | None:
        if not file_path.name.endswith(SPEC_SUFFIXES):
            return None
        return SpecFile.from_parent(parent, path=file_path, sender=self._sender)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, SpecItem) and item.spec.spec_path not in self.collected:
            matrix = item.spec.plan.document.matrix if item.spec.plan else {}
            self.collected[item.spec.spec_path] = [[*planned, matrix, False] for planned in item.spec.planned]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        """Keep each spec's items together after any reordering, so that one xdist worker gets them all."""
        if self._sender.settings.base:
            from pytest_modeleval.plugin.removed import removed_items

            items += removed_items(session, self._sender, _specs_of(items))
        # Like a test file that cannot be imported, a spec that cannot be read fails whatever is selected.
        unread = [item for item in items if isinstance(item, CheckItem) and item.spec.evaluation]
        yield
        items += [item for item in unread if item not in items]
        _select_policy_items(items)
        first: dict[object, int] = {}
        for position, item in enumerate(items):
            first.setdefault(_owner(item), position)
            if isinstance(item, CheckItem):
                item.spec.collected = self.collected[item.spec.spec_path]
                item.spec.collected[item.index][-1] = True
        items.sort(key=lambda item: first[_owner(item)])
        if self._worker_output is not None:
            self._worker_output[COLLECTED_KEY] = self.collected


def _specs_of(items: list[pytest.Item]) -> list[SpecNode]:
    return list({item.spec.spec_path: item.spec for item in items if isinstance(item, SpecItem)}.values())


def _select_policy_items(items: list[pytest.Item]) -> None:
    """A spec's policy item runs if any of its items was selected, or any that it had in the base ref."""
    specs = _specs_of(items)
    items[:] = [item for item in items if isinstance(item, CheckItem) or not isinstance(item, SpecItem)]
    items += [spec.policy_item for spec in specs if spec.policy_item]


def _owner(item: pytest.Item) -> object:
    return item.spec.spec_path if isinstance(item, SpecItem) else item
