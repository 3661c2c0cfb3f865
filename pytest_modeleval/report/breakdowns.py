"""A spec's values by class and by slice, as tables with a chart in each row, worst first."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from heapq import nlargest
from typing import Any

from pytest_modeleval.core.results import Finding, MetricValue, SpecResult, badness, digits
from pytest_modeleval.report.anchors import breakdown_anchor
from pytest_modeleval.report.phrases import clipped, difference_text, judges_change, worsening
from pytest_modeleval.report.sparklines import Mark, Scale
from pytest_modeleval.report.tables import Cell, ReportTable, comparison, comparison_header, named, number

_FEWEST_ROWS = 20
_MOST_COMPANIONS = 3
_URGENCY = {"error": 3, "failed": 2, "warned": 1}

Place = tuple[str | None, ...]


def _place(row: MetricValue) -> Place:
    return row.class_name, *row.slice, *row.slice.values()


@dataclass
class Breakdown:
    """`table` gives so many of the worst of its `rows`, of which `faults` break a limit."""

    table: Callable[[int], ReportTable]
    rows: int
    faults: int
    memo: dict[object, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.rows

    @property
    def fewest_rows(self) -> int:
        return min(self.rows, max(self.faults, _FEWEST_ROWS))


class Breakdowns:
    """A table for each gated metric of each way to divide the data, or else for its main metric."""

    def __init__(self, spec: SpecResult) -> None:
        self._spec = spec
        self._divisions: dict[tuple[str, ...], dict[str, list[MetricValue]]] = defaultdict(lambda: defaultdict(list))
        for row in spec.metrics:
            if row.slice or row.class_name is not None:
                self._divisions[self._division(row)][row.metric].append(row)
        # Findings are matched by value: results that come from another process share no objects.
        self._findings: dict[tuple[str, Place], list[Finding]] = defaultdict(list)
        self._gated: dict[tuple[tuple[str, ...], str], None] = {}
        for finding in (finding for check in spec.checks for finding in check.findings):
            row = finding.measured
            self._findings[row.metric, _place(row)].append(finding)
            self._gated[self._division(row), row.metric] = None

    @staticmethod
    def _division(row: MetricValue) -> tuple[str, ...]:
        """The slice's columns, and an empty name for the class."""
        return tuple(row.slice) if row.class_name is None else (*row.slice, "")

    def tables(self) -> list[Breakdown]:
        tables = []
        for division, measured in self._divisions.items():
            metrics = self._charted(division)
            others = [name for name in self._headline(division) if name not in metrics][:_MOST_COMPANIONS]
            for metric in metrics:
                table = cache(partial(self._table, division, metric, others if metric == metrics[0] else []))
                faults = sum(self._fault(row) is not None for row in measured[metric]) if self._findings else 0
                tables.append(Breakdown(table, len(measured[metric]), faults))
        return tables

    def _headline(self, division: tuple[str, ...]) -> list[str]:
        names = self._spec.class_headline if "" in division else self._spec.headline
        return [name for name in names if name in self._divisions[division]]

    def _charted(self, division: tuple[str, ...]) -> list[str]:
        measured = self._divisions[division]
        if gated := [metric for where, metric in self._gated if where == division and metric in measured]:
            return gated
        headline = self._headline(division)
        rising = [name for name in headline if self._spec.directions.get(name) == "higher"]
        gated_elsewhere = [metric for _, metric in self._gated if metric in measured]
        return [*(headline[-1:] if "" in division else ()), *gated_elsewhere, *rising, *headline, *measured][:1]

    def _findings_of(self, row: MetricValue) -> list[Finding]:
        return self._findings.get((row.metric, _place(row)), [])

    def _fault(self, row: MetricValue) -> Finding | None:
        faults = [finding for finding in self._findings_of(row) if finding.outcome in _URGENCY]
        return max(faults, key=lambda fault: (_URGENCY[fault.outcome], fault.excess or 0), default=None)

    def _table(self, division: tuple[str, ...], metric: str, others: list[str], most: int) -> ReportTable:
        every = self._divisions[division][metric]
        direction = self._spec.directions.get(metric)
        compared = any(row.baseline is not None for row in every)
        limits = {judges_change(finding) for row in every for finding in self._findings_of(row)}
        by_change = compared and limits != {False}

        def concern(row: MetricValue) -> tuple[float, ...]:
            fault = self._fault(row) if limits else None
            urgency = (_URGENCY[fault.outcome], fault.excess or 0) if fault else (0, 0)
            change = worsening(row, direction) if by_change else 0
            return (*urgency, row.value is not None, change, badness(row.value or 0, direction))

        rows = nlargest(most, every, key=concern)
        scale, sparklines = self._change_sparklines(rows) if by_change else self._value_sparklines(rows)
        companions = [{_place(row): row for row in self._divisions[division][name]} for name in others]
        cells = [
            [
                self._name(row),
                *comparison(row, self._spec, compared),
                Cell(style="sparkline", marks=marks),
                number(f"{row.support:,}"),
                *(self._companion(values.get(_place(row))) for values in companions),
            ]
            for row, marks in zip(rows, sparklines, strict=True)
        ]
        by = clipped(" and ".join(column or "class" for column in division))
        ends = [format(end, "+.3g" if by_change and end else ".4g") for end in (scale.low, scale.high)]
        header = [
            Cell(by),
            *comparison_header(compared, clipped(metric)),
            Cell("", "sparkline", ends),
            number("Support"),
        ]
        header += [number(clipped(name)) for name in others]
        order = "worst" if direction or limits else "highest"
        caption = f"The {len(rows):,} {order} of {len(every):,}; metrics.csv has them all." * (len(every) > len(rows))
        title = f"{clipped(metric)} by {by}"
        legend = _legend(sparklines, by_change)
        return ReportTable(title, header, cells, caption, legend, anchor=breakdown_anchor(self._spec, every[0]))

    def _name(self, row: MetricValue) -> Cell:
        parts = [*row.slice.values(), *([] if row.class_name is None else [row.class_name])]
        name = named(" · ".join(part or "(empty)" for part in parts))
        if fault := self._fault(row):
            return replace(name, style=f"fault {fault.outcome}", notes=[f"{fault.outcome} on {fault.limit}"])
        return name

    @staticmethod
    def _companion(row: MetricValue | None) -> Cell:
        return Cell() if row is None else number(digits(row.value), difference_text(row), "aside")

    def _value_sparklines(self, rows: list[MetricValue]) -> tuple[Scale, list[list[Mark]]]:
        bounds = [[f.bound for f in self._findings_of(row) if f.limit in ("min", "max")] for row in rows]
        numbers = [number for row in rows for number in (row.value, row.baseline, *(row.interval or ()))]
        scale = Scale.around([*numbers, *(bound for own in bounds for bound in own)])
        return scale, [
            [
                *scale.span("track", scale.low, scale.high),
                *(mark for bound in own for mark in scale.point("bound", bound, 11)),
                *scale.whisker(row.interval),
                *scale.point("baseline", row.baseline),
                *scale.point("candidate", row.value),
            ]
            for row, own in zip(rows, bounds, strict=True)
        ]

    def _change_sparklines(self, rows: list[MetricValue]) -> tuple[Scale, list[list[Mark]]]:
        bounds = [self._allowed_changes(row) for row in rows]
        numbers = [number for row in rows for number in (row.difference, *(row.difference_interval or ()))]
        scale = Scale.around([0, *numbers, *(bound for own in bounds for bound in own)])
        return scale, [
            [
                *scale.span("track", scale.low, scale.high),
                *scale.point("zero", 0, 11),
                *(mark for bound in own for mark in scale.point("bound", bound, 11)),
                *scale.whisker(row.difference_interval),
                *scale.point("candidate", row.difference),
            ]
            for row, own in zip(rows, bounds, strict=True)
        ]

    def _allowed_changes(self, row: MetricValue) -> list[float]:
        """The differences at which the row would sit on each of its limits against the baseline."""
        direction = self._spec.directions.get(row.metric)
        falls = direction == "higher" or (direction == "zero" and (row.value or 0) < 0)
        return [
            row.difference + (finding.excess if falls else -finding.excess)
            for finding in self._findings_of(row)
            if judges_change(finding) and row.difference is not None and finding.excess is not None
        ]


def _legend(sparklines: list[list[Mark]], by_change: bool) -> dict[str, str]:
    drawn = {mark.style.split()[0] for marks in sparklines for mark in marks}
    names = {
        "candidate": "difference" if by_change else "candidate",
        "baseline": "baseline",
        "whisker": "interval",
        "zero": "no change",
        "bound": "limit",
    }
    return {style: name for style, name in names.items() if style in drawn and len(drawn) > 2}
