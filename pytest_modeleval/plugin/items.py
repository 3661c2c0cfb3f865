"""A spec as a pytest file, with an item for its suite, each gate and each leakage check, and one for the base ref."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.core.files import relative_name
from pytest_modeleval.core.results import Check, matrix_label, matrix_suffix, worst
from pytest_modeleval.engine.plan import SUITE, Item, Plan, make_plan
from pytest_modeleval.pipeline.running import broken_spec, shared_workspace
from pytest_modeleval.plugin.sender import ResultSender, SpecEvaluation
from pytest_modeleval.policy import item_name
from pytest_modeleval.report.terminal import printable
from pytest_modeleval.sources.sharing import SharedWorkspace
from pytest_modeleval.spec.document import read_document
from pytest_modeleval.spec.fleet import specs_in

POLICY = Item("policy", "policy[base-ref]", None)


class CheckFailed(Exception):
    def __init__(self, message: str, details: str) -> None:
        super().__init__(message)
        self.details = details


class SpecNode(pytest.Collector):
    """One spec. It evaluates in `setup`, so that all its items share one evaluation, and keeps only plain results."""

    def __init__(self, *, sender: ResultSender, plan: Plan | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._sender = sender
        self.spec_path = relative_name(self.path, self.config.rootpath)
        self.spec_path += matrix_suffix(plan.document.matrix) if plan else ""
        self.planned = [Item("suite", SUITE, None)]
        self.collected: list[list[Any]] = []
        self.evaluation: SpecEvaluation | None = None
        self.policy_item: PolicyItem | None = None
        self.plan = plan
        self._sent = False

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        if self.plan:
            self.planned = self.plan.items
        for index, item in enumerate(self.planned):
            yield CheckItem.from_parent(self, planned=item, index=index)
        if self._sender.settings.base and self.evaluation is None:
            self.policy_item = PolicyItem.from_parent(self, planned=POLICY)
            yield self.policy_item

    def setup(self) -> None:
        if self.evaluation is None and self.plan and not self.config.getoption("setuponly", False):
            shared = self.parent.shared if isinstance(self.parent, SpecFile) else None
            self.evaluation = self._sender.evaluate(self.plan, shared)

    def tell(self, **message: Any) -> None:
        """Tell the reporting process of an item, and with the first one, of the evaluation."""
        assert self.evaluation is not None
        if not self._sent:
            self._sent = True
            message |= {"evaluation": self._sender.packed(self.evaluation), "collected": self.collected}
        self._sender.send(key=self.evaluation.key, **message)

    @property
    def checks(self) -> list[Check]:
        assert self.evaluation is not None
        return self.evaluation.result.checks


class SpecFile(SpecNode, pytest.File):
    """A file is one spec, or with a matrix the parent of several."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.plans: list[Plan] = []
        self.shared: SharedWorkspace | None = None

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        try:
            self.plans = list(map(make_plan, specs_in(read_document(self.path, self.spec_path))))
        except Exception as error:
            self.evaluation = SpecEvaluation(broken_spec(self.spec_path, error))
        if self.plans and self.plans[0].document.matrix:
            for plan in self.plans:
                label = printable(matrix_label(plan.document.matrix)).replace("\n", " ")
                yield SpecNode.from_parent(self, name=label, sender=self._sender, plan=plan)
        else:
            self.plan = self.plans[0] if self.plans else None
            yield from super().collect()

    def setup(self) -> None:
        self.shared = shared_workspace(self.plans)
        super().setup()

    def teardown(self) -> None:
        if self.shared:
            self.shared.close()
        self.shared = None


class SpecItem(pytest.Item):
    def __init__(self, *, planned: Item, **kwargs: Any) -> None:
        super().__init__(name=printable(item_name(planned.kind, planned.name)).replace("\n", " "), **kwargs)
        assert isinstance(self.parent, SpecNode)
        self.spec = self.parent
        self._line = planned.line
        self.add_marker("model_eval")
        self.add_marker(f"model_{planned.kind}")
        if self.config.getoption("loadgroup", False):
            file = self.nodeid.partition("::")[0]
            self.add_marker(pytest.mark.xdist_group(file.replace("]", "_").replace("@", "_")))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CheckFailed):
            return f"{excinfo.value}\n\n{excinfo.value.details}".strip()
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self._line or 1) - 1, f"{self.spec.spec_path}: {self.name}"


class CheckItem(SpecItem):
    def __init__(self, *, index: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.index = index

    def runtest(self) -> None:
        check = self.spec.checks[self.index]
        self.spec.tell(index=self.index, warned=check.outcome == "warned")
        if check.outcome == "skipped":
            pytest.skip(printable(check.message))
        if check.outcome in ("failed", "error"):
            raise CheckFailed(printable(check.message), printable(check.details))


class PolicyItem(SpecItem):
    """It stands for all of a spec's policy checks, which are known only once the data are read."""

    def runtest(self) -> None:
        checks = [check for check in self.spec.checks if check.kind == "policy"]
        outcome = worst(check.outcome for check in checks)
        self.spec.tell(warned=outcome == "warned")
        if outcome in ("failed", "error"):
            checks.sort(key=lambda check: check.outcome == "warned")
            message = "\n".join(check.message for check in checks)
            raise CheckFailed(printable(message), printable("".join(check.details for check in checks)))
