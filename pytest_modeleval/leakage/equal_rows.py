"""Finding the rows of two tables that are equal in some columns."""

from collections.abc import Iterable, Sequence
from math import log

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.chance import coincidence
from pytest_modeleval.leakage.pairs import Matches, equal_keys
from pytest_modeleval.sources.table import Table

# A probe grows until this many pairs of rows are expected to pass it by chance, or this many per evaluated row.
FEW_PAIRS = 0.1
_FEW_PER_ROW = 1e-4
_WIDEST_PROBE = 48
_COMPARED_CELLS = 100_000
# A key that training repeats more often belongs to a user or a shop, not to one example.
_MOST_TWINS = 4


def equal_rows(cells: Cells, own: Table, training: Table, columns: Sequence[str]) -> Matches:
    candidates = Candidates.of(cells, own, training, columns)
    found = candidates.equal(cells, columns)
    candidates.drop()
    return found


class Probes:
    """Picks a few columns whose hash rules out most rows, so that only the rest are compared in full."""

    def __init__(self, cells: Cells, own: Table, training: Table, columns: Sequence[str]) -> None:
        self._pairs = len(own) * len(training)
        self.few = max(FEW_PAIRS, _FEW_PER_ROW * len(own))
        self._chances = {}
        self._costs = {}
        for name, (ours, theirs) in zip(columns, cells.paired(own, training, columns), strict=True):
            self._chances[name] = max(coincidence(ours, theirs), FEW_PAIRS / self._pairs / 2)
            # Roughly, the time to hash a typed value, a number that is written out, and words or a list.
            is_slow = theirs.is_list or (theirs.family == "text" and not theirs.digits)
            self._costs[name] = 30 if is_slow else 4 if theirs.family == "text" else 1

    def passing(self, probe: Iterable[str]) -> float:
        """How many pairs of rows would agree in it by chance."""
        return self._pairs * float(np.prod([self._chances[name] for name in probe]))

    def grown(self, probe: list[str], more: Iterable[str], passing: float | None = None) -> list[str]:
        for name in more:
            if probe and (self.passing(probe) <= (passing or self.few) or len(probe) >= _WIDEST_PROBE):
                break
            probe = list(dict.fromkeys([*probe, name]))
        return probe

    def among(self, columns: Sequence[str], start: Sequence[str] = ()) -> list[str]:
        return self.grown(list(start), sorted(columns, key=lambda name: log(self._chances[name]) / self._costs[name]))


class Candidates:
    """The rows of both tables that agree in any of some probes. Hashes only propose. `count` is of training rows."""

    def __init__(self, cells: Cells, own: Table, training: Table, probes: Sequence[Sequence[str]]) -> None:
        self._cells = cells
        self._own = own
        self._training = training
        self._probes = {f"p{index}": probe for index, probe in enumerate(probes)}
        self._workspace = cells.workspace
        names = list(dict.fromkeys(name for probe in self._probes.values() for name in probe))
        hashes = ", ".join(
            f"hash({', '.join(f'h{names.index(name)}' for name in probe)}) AS {key}"
            for key, probe in self._probes.items()
        )
        ours = cells.column_values(own, training, names)
        theirs = cells.column_values(training, own, names)
        self._ours = self._workspace.store(f"SELECT row, {hashes} FROM ({ours})")
        passes = " OR ".join(f"{key} IN (SELECT {key} FROM {self._ours})" for key in self._probes)
        self._theirs, self.count = self._workspace.store_counted(
            f"FROM (SELECT row, {hashes} FROM ({theirs})) WHERE {passes}"
        )

    @classmethod
    def of(cls, cells: Cells, own: Table, training: Table, columns: Sequence[str]) -> "Candidates":
        return cls(cells, own, training, [Probes(cells, own, training, columns).among(columns)])

    def drop(self) -> None:
        self._workspace.rows(f"DROP TABLE {self._ours}; DROP TABLE {self._theirs}")

    def equal(self, cells: Cells, columns: Sequence[str]) -> Matches:
        """`columns` must hold a whole probe, and `cells` may only be stricter than those that made the probes."""
        keys = ", ".join(key for key, probe in self._probes.items() if set(probe) <= set(columns))
        ours = f"SELECT row FROM {self._ours} SEMI JOIN {self._theirs} USING ({keys})"
        theirs = f"SELECT row FROM {self._theirs} SEMI JOIN {self._ours} USING ({keys})"
        if not (keys and self.count and self._workspace.rows(f"{ours} LIMIT 1")):
            return Matches.none()
        return equal_keys(
            self._workspace,
            cells.row_keys(self._own, self._training, columns, ours),
            cells.row_keys(self._training, self._own, columns, theirs),
        )

    def differences(self, columns: Sequence[str], settled: Ints) -> list[frozenset[str]]:
        """The columns in which each of a sample of the pairs differs. `settled` evaluated rows are not in it."""
        if not self.count:
            return []
        unsettled = f"FROM {self._ours} ANTI JOIN {self._workspace.register({'row': settled})} USING (row)"
        samples = [
            f"(SELECT row, twin FROM ({unsettled}) JOIN (SELECT {key}, min(row) AS twin FROM {self._theirs} "
            f"GROUP BY {key} HAVING count(*) <= {_MOST_TWINS}) USING ({key}) "
            f"ORDER BY hash(row) LIMIT {_COMPARED_CELLS // len(columns) + 1})"
            for key in self._probes
        ]
        rows, twins = self._workspace.arrays(f"FROM ({' UNION '.join(samples)}) ORDER BY ALL")
        if not len(rows):
            return []
        names, ours = self._cells.cell_hashes(self._own, self._training, columns, rows)
        _, theirs = self._cells.cell_hashes(self._training, self._own, columns, twins)
        in_order: Array = np.array(names, object)
        return [frozenset(in_order[differs]) for differs in ours != theirs]
