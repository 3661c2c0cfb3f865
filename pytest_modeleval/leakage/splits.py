"""What a leakage check compares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pytest_modeleval.core.errors import NotApplicable, listed
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import column_name
from pytest_modeleval.tasks.columns import require_id


@dataclass(frozen=True)
class Splits:
    """The evaluated split and the training splits, as tables with a row per example."""

    plan: Plan
    sources: Sources
    cells: Cells
    evaluated: Table
    training: dict[str, Table]

    @classmethod
    def of(cls, plan: Plan, sources: Sources, cells: Cells) -> "Splits":
        dataset = plan.spec.dataset
        task = plan.task
        # A row of some formats is not an example, so even a spec without a task needs a task's view of them.
        if task is None and (implied := sources.format_of(dataset.splits[plan.evaluated]).implies_task):
            task = task_named(implied)

        def examples(name: str) -> Table:
            return task.leakage_view(sources.split(name), dataset) if task else sources.split(name)

        splits = cls(plan, sources, cells, examples(plan.evaluated), {name: examples(name) for name in plan.training})
        splits._require_named_columns(has_view=task is not None)
        return splits

    def _require_named_columns(self, has_view: bool) -> None:
        """Under a misspelt name, the real column would count as a feature and tell all copies apart."""
        if self.dataset.id and not self.evaluated.id_column:
            require_id(self.sources.split(self.plan.evaluated), self.dataset)
        if has_view or self.evaluated.is_array:
            return
        for key, names in (("label", self._label_names), ("weight", [self.dataset.weight or ""])):
            for name in names if getattr(self.dataset, key) else ():
                if not any(table.named([name]) for table in self.tables):
                    self.evaluated.require(name, f"`dataset.{key}`")

    @property
    def dataset(self) -> Dataset:
        return self.plan.spec.dataset

    @property
    def format(self) -> Format:
        return self.sources.format_of(self.dataset.splits[self.plan.evaluated])

    @property
    def tables(self) -> list[Table]:
        return [self.evaluated, *self.training.values()]

    @property
    def _label_names(self) -> list[str]:
        return self.dataset.label if isinstance(self.dataset.label, list) else [self.dataset.label or "label"]

    @cached_property
    def labels(self) -> list[str]:
        """The evaluated split's label columns."""
        table = self.evaluated
        is_split = table is self.sources.split(self.plan.evaluated)
        if self.plan.task and self.dataset.label is None and is_split and len(table.columns) == 1:
            return [column for column in table.columns if column not in table.id_parts]
        if self.dataset.label == "*":
            return [column for column in table.columns if column not in table.id_parts]
        return table.named(self._label_names)

    def features(self, training: Table) -> list[str]:
        """The shared columns that say what an example is."""
        own = self.evaluated
        others = [*own.id_parts, *training.id_parts, self.dataset.weight, *self.plan.prediction_columns]
        if self.plan.task and not self.plan.task.needs_truth:
            # What this task aggregates is the model's output, which differs between two runs on one input.
            others += [column_name(request.metric.column or "") for request in self.plan.requests]
        excluded = {*self.labels, *own.named(name for name in others if name and name != "*")}
        return [column for column in own.columns if column not in excluded and training.find(column)]

    def search(self, find: Callable[[str, Table], Matches], how: str, columns: list[str]) -> LeakedPairs:
        """Search every training split. One that cannot be searched is named in the result, unless none can."""
        found = {}
        reasons = []
        for index, (name, table) in enumerate(self.training.items()):
            try:
                found[index] = find(name, table)
            except NotApplicable as reason:
                reasons.append(str(reason))
        if not found:
            raise NotApplicable(listed(list(dict.fromkeys(reasons))).replace("., ", ". "))
        return LeakedPairs.of(found, how, columns, reasons)


@dataclass(frozen=True)
class Finder:
    """What a check's module offers. `advice` says how to mend a leak. A pair of `copies` should have one label."""

    find: Callable[[Splits, Any], LeakedPairs]
    advice: str = "Remove them from one of the splits"
    copies: bool = True
