"""The specs of a matrix as one table, worst first."""

from collections.abc import Sequence

from pytest_modeleval.core.errors import counted, listed
from pytest_modeleval.core.results import MetricValue, Outcome, SpecResult, badness, digits, matrix_label
from pytest_modeleval.report import phrases
from pytest_modeleval.report.phrases import clipped
from pytest_modeleval.report.tables import Cell, ReportTable, key_rows, number
from pytest_modeleval.report.verdict import WORST_FIRST, check_name, shortfall

_MOST_METRICS = 4
_MOST_NAMED = 3


def matrices(specs: Sequence[SpecResult]) -> dict[str, list[SpecResult]]:
    by_file: dict[str, list[SpecResult]] = {}
    for spec in (spec for spec in specs if spec.matrix):
        by_file.setdefault(spec.file, []).append(spec)
    return by_file


def needs_own_section(spec: SpecResult) -> bool:
    """Its row in the table says all that a reviewer needs of a matrix's spec that passed."""
    return not spec.matrix or spec.outcome != "passed"


def matrix_table(specs: Sequence[SpecResult], most: int) -> ReportTable:
    values = {spec.path: {row.metric: row for row in key_rows(spec, _MOST_METRICS)} for spec in specs}
    rows_shown = [row for own in values.values() for row in own.values()]
    gated = [row for row in rows_shown if row.is_gated]
    metrics = list(dict.fromkeys(row.metric for row in gated or rows_shown))[:_MOST_METRICS]
    ordered = sorted(specs, key=lambda spec: (WORST_FIRST.index(_outcome(spec)), -_weakness(spec, values[spec.path])))
    rows = [
        [
            Cell(clipped(matrix_label(spec.matrix), 60)),
            Cell(_outcome(spec), f"badge {_outcome(spec)}"),
            number(f"{spec.examples:,}" if spec.examples else ""),
            *(_cell(values[spec.path].get(metric)) for metric in metrics),
            Cell(_remark(spec)),
        ]
        for spec in ordered[:most]
    ]
    header = [Cell(clipped("-".join(specs[0].matrix))), Cell("Outcome"), number("Examples")]
    header += [*(number(clipped(metric, 40)) for metric in metrics), Cell("Checks")]
    caption = f"The worst {most:,}; checks.csv has them all." if len(specs) > most else ""
    return ReportTable(f"{clipped(specs[0].file)}: {counted(len(specs), 'spec')}", header, rows, caption)


def _outcome(spec: SpecResult) -> Outcome:
    return "skipped" if all(check.outcome == "skipped" for check in spec.checks) else spec.outcome


def _weakness(spec: SpecResult, values: dict[str, MetricValue]) -> float:
    """How far its first gate is past the limit, or else how bad its first metric is."""
    if gate := next((check for check in spec.checks if check.findings), None):
        return max(finding.excess or 0 for finding in gate.findings)
    return next((badness(row.value or 0, spec.directions.get(row.metric)) for row in values.values()), 0)


def _cell(row: MetricValue | None) -> Cell:
    if row is None:
        return number("")
    change = phrases.difference_text(row)
    return number(f"{digits(row.value)} ({change})" if change else digits(row.value))


def _remark(spec: SpecResult) -> str:
    """The checks that need attention, or else what was not judged."""
    names = [check_name(check) for check in spec.checks if check.outcome not in ("passed", "skipped")]
    return (
        listed(names[:_MOST_NAMED], _MOST_NAMED, len(names))
        if names
        else shortfall(spec.checks, spec.outcome).removeprefix(", with ")
    )
