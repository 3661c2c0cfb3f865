"""pass@k (Chen et al., 2021): the chance that at least one of k samples solves a task, averaged over the tasks."""

from dataclasses import dataclass
from math import comb

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, factorize, ratio
from pytest_modeleval.core.errors import NotApplicable, counted, shown
from pytest_modeleval.metrics.registry import Metric, NoiseTraits
from pytest_modeleval.metrics.sums import Addends, Sums, Terms
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import Table


@dataclass(frozen=True, eq=False)
class Samples:
    """How many of each row's samples passed. It is evidence only `by_task`, since a slice may hold part of a task."""

    passed: Floats
    k: int

    def by_task(self, drawn: Ints, table: Table, tasks: Labels | None, slices: Grouping, inside: Bools) -> Addends:
        """Each row gets its part of its task's value in its slice. Without `tasks`, each row is one."""
        task = np.arange(len(table)) if tasks is None else tasks.codes.astype(np.int64)
        _, unit = factorize(task if slices.index is None else task * slices.count + slices.index)
        totals = np.bincount(unit, drawn).astype(np.int64)[unit]
        if len(few := np.flatnonzero((totals < self.k) & inside)):
            raise NotApplicable(self._too_few(table, int(few[0]), totals, tasks, slices.index is not None))
        passed = np.bincount(unit, self.passed).astype(np.int64)[unit]
        base = int(totals.max()) + 1
        outcomes, outcome = factorize(totals * base + passed)
        chances = np.array([self._chance(*divmod(own, base)) for own in outcomes.tolist()])
        part = 1 / np.bincount(unit)[unit]
        return Addends(len(table), {"solved": Terms(chances[outcome] * part), "tasks": Terms(part)})

    def _chance(self, total: int, passed: int) -> float:
        return 1 - comb(total - passed, self.k) / comb(total, self.k) if total >= self.k else 0

    def _too_few(self, table: Table, row: int, totals: Ints, tasks: Labels | None, is_sliced: bool) -> str:
        has = f"has {counted(int(totals[row]), 'sample')}"
        if tasks is None:
            return f"{table.place(row)} {has}. Name the column of each sample's task in `dataset.group`, or lower k."
        task = f"{table.place(row)}: the task {shown(tasks.names[tasks.codes[row]])} {has}"
        if is_sliced:
            return f"{task} in its slice. Slice by a column that is the same for all of a task's samples, or lower k."
        return f"{task}. Draw at least {self.k:,} for every task, or lower k."


@dataclass(frozen=True)
class _SamplesFor:
    """Unlike a `partial`, it equals its copies, so that a metric's evidence is made once."""

    k: int

    def __call__(self, passed: Floats) -> Samples:
        return Samples(passed, self.k)


def _solved(sums: Sums) -> Floats:
    return ratio(sums["solved"], sums["tasks"])


def _share_of_tasks(some: Sums, whole: Sums) -> Floats:
    return ratio(some["tasks"], whole["tasks"])[:, None]


def pass_at(k: int) -> Metric:
    return Metric(
        f"pass@{k}",
        "The chance that one of k samples passes, averaged over the tasks in `dataset.group`",
        _SamplesFor(k),  # type: ignore[arg-type]
        _solved,
        weighted=False,
        noise=NoiseTraits(shares=_share_of_tasks),
        pools_groups=True,
    )
