"""What a leakage check compares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import NotApplicable, listed
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.sources.embedded import by_content
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import column_name
from pytest_modeleval.tasks.base import Parts, Task
from pytest_modeleval.tasks.columns import require_id


@dataclass(frozen=True)
class Splits:
    """The evaluated split and the training splits, as tables with a row per example."""

    plan: Plan
    sources: Sources
    cells: Cells
    task: Task[Any, Any] | None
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
            return by_content(task.leakage_view(sources.split(name), dataset) if task else sources.split(name))

        training = {name: examples(name) for name in plan.training}
        splits = cls(plan, sources, cells, task, examples(plan.evaluated), training)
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

    def checks(self, name: str) -> bool:
        return any(planned.name == name for planned in self.plan.leakage)

    def _parts(self, name: str) -> Parts | None:
        return self.task.leakage_parts(self.sources.split(name), self.dataset) if self.task else None

    @cached_property
    def by_part(self) -> "Splits":
        """With a row for each part of an example, and so with all columns. Most tasks' examples have no parts."""
        if (own := self._parts(self.plan.evaluated)) is None:
            return self
        training = {name: parts.table for name in self.training if (parts := self._parts(name))}
        return replace(self, task=None, evaluated=own.table, training=training)

    def of_examples(self, name: str, found: Matches) -> Matches:
        """From matches `by_part` in that training split. An example comes once for each of its parts."""
        own = self._parts(self.plan.evaluated)
        theirs = self._parts(name)
        if own is None or theirs is None:
            return found
        with_case = own.examples[np.setdiff1d(found.rows, found.case_only)]
        order = np.argsort(found.rows)
        return replace(
            found,
            rows=own.examples[found.rows[order]],
            training_rows=theirs.examples[found.training_rows[order]],
            case_only=np.setdiff1d(own.examples[found.case_only], with_case),
        )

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

    @cached_property
    def own_features(self) -> list[str]:
        """The evaluated split's columns that say what an example is."""
        own = self.evaluated
        others = [*own.id_parts, self.dataset.weight, *self.plan.prediction_columns]
        if self.plan.task and not self.plan.task.needs_truth:
            # What this task aggregates is the model's output, which differs between two runs on one input.
            others += [column_name(request.metric.column or "") for request in self.plan.requests]
        excluded = {*self.labels, *own.named(name for name in others if name and name != "*")}
        return [column for column in own.columns if column not in excluded]

    def features(self, name: str) -> list[str]:
        """Those that a training split shares, but for one that `where` cuts both splits by."""
        training = self.training[name]
        own_cut, cut = (set(training.named(self.dataset.splits[split].where)) for split in (self.plan.evaluated, name))
        excluded = {None, *training.id_parts, *(own_cut & cut)}
        return [column for column in self.own_features if training.find(column) not in excluded]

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


@dataclass(frozen=True)
class Judge:
    """What the module of a check offers that finds no rows. `judge` gives the number of faults, and a message."""

    judge: Callable[[Splits, Any], tuple[int, str]]
