"""What a leakage check compares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from pytest_modeleval.core.errors import NotApplicable, listed
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.twins import Matches, Twins
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import column_name

# A row of these formats is not an example, so even a spec without a task needs a task's view of them.
_TASK_OF_FORMAT = {"trec": "ranking", "conll": "tagging", "kaldi": "transcription", "trn": "transcription"}
_TASK_OF_FORMAT |= dict.fromkeys(("coco", "voc", "yolo"), "detection")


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
        dataset, task = plan.spec.dataset, plan.task
        if task is None and (implied := _TASK_OF_FORMAT.get(dataset.splits[plan.evaluated].format or "")):
            task = task_named(implied)

        def examples(name: str) -> Table:
            return task.leakage_view(sources.split(name), dataset) if task else sources.split(name)

        splits = cls(plan, sources, cells, examples(plan.evaluated), {name: examples(name) for name in plan.training})
        splits._require_named_columns(has_view=task is not None)
        return splits

    def _require_named_columns(self, has_view: bool) -> None:
        """Under a misspelt name, the real column would count as a feature and tell all copies apart."""
        if self.dataset.id and not self.evaluated.id_column:
            self.sources.split(self.plan.evaluated).require(self.dataset.id, "`dataset.id`")
        if has_view or self.evaluated.is_array:
            return
        for key, names in (("label", self._label_names), ("weight", [self.dataset.weight or ""])):
            for name in names if getattr(self.dataset, key) else ():
                if not any(_named(table, [name]) for table in self.tables):
                    self.evaluated.require(name, f"`dataset.{key}`")

    @property
    def dataset(self) -> Dataset:
        return self.plan.spec.dataset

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
            return [column for column in table.columns if column != table.id_column]
        if self.dataset.label == "*":
            return [column for column in table.columns if column != table.id_column]
        return _named(table, self._label_names)

    def features(self, training: Table) -> list[str]:
        """The shared columns that say what an example is."""
        own = self.evaluated
        others = [own.id_column, training.id_column, self.dataset.weight, *self.plan.prediction_columns]
        if self.plan.spec.task == "values":
            # What this task aggregates is the model's output, which differs between two runs on one input.
            requests = (*self.plan.metrics, *(gate.request for gate in self.plan.gates))
            others += [column_name(request.metric.column or "") for request in requests]
        excluded = {*self.labels, *_named(own, [name for name in others if name and name != "*"])}
        return [column for column in own.columns if column not in excluded and training.find(column)]

    def search(self, find: Callable[[str, Table], Matches], how: str, columns: list[str]) -> Twins:
        """Search every training split. One that cannot be searched is named in the result, unless none can."""
        found, reasons = {}, []
        for index, (name, table) in enumerate(self.training.items()):
            try:
                found[index] = find(name, table)
            except NotApplicable as reason:
                reasons.append(str(reason))
        if not found:
            raise NotApplicable(listed(list(dict.fromkeys(reasons))).replace("., ", ". "))
        return Twins.of(found, how, columns, reasons)


def _named(table: Table, names: list[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        found += [column] if (column := table.find(name)) else table.matching(name) if "*" in name else []
    return found
