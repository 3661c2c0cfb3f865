"""Finding the rows of two tables that are equal in some columns."""

from collections.abc import Sequence
from math import prod

from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.pairs import Matches, equal_keys
from pytest_modeleval.sources.table import Table

_MOST_PROBES = 6
_SMALL_TABLE = 20_000


def equal_rows(cells: Cells, own: Table, training: Table, columns: Sequence[str]) -> Matches:
    """A hash of a few varied columns rules out most rows, so that only the rest are compared in full."""
    workspace = cells.workspace
    probes = _probes(cells, own, columns)
    if len(training) < _SMALL_TABLE and len(columns) < 30:
        return equal_keys(workspace, cells.row_keys(own, training, columns), cells.row_keys(training, own, columns))
    hashed = "SELECT row, hash(key) AS key FROM ({})".format
    own_keys = workspace.store(hashed(cells.row_keys(own, training, probes)))
    suspects = workspace.store(
        f"FROM ({hashed(cells.row_keys(training, own, probes))}) WHERE key IN (SELECT key FROM {own_keys})"
    )
    found = Matches.none()
    if workspace.rows(f"FROM {suspects} LIMIT 1"):
        own_suspects = f"SELECT row FROM {own_keys} WHERE key IN (SELECT key FROM {suspects})"
        found = equal_keys(
            workspace,
            cells.row_keys(own, training, columns, own_suspects),
            cells.row_keys(training, own, columns, f"SELECT row FROM {suspects}"),
        )
    workspace.rows(f"DROP TABLE {own_keys}; DROP TABLE {suspects}")
    return found


def _probes(cells: Cells, own: Table, columns: Sequence[str]) -> list[str]:
    """Typed numbers hash about ten times as fast as text."""
    described = cells.describe(own, columns)
    described.sort(key=lambda column: -column.variety / (10 if column.family == "text" or column.is_list else 1))
    count = 1
    while count < _MOST_PROBES and prod(column.variety for column in described[:count]) < 20 * len(own):
        count += 1
    return [column.name for column in described[:count]]
