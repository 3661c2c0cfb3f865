"""The geometry of each kind of figure. The templates only write it down."""

from dataclasses import dataclass
from functools import cache
from itertools import groupby
from math import ceil, floor, log10, sqrt

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.figures import Alignments, Bars, Confusion, Plot, Series
from pytest_modeleval.core.results import digits
from pytest_modeleval.report.phrases import amount, clipped, stretches_of, telling_parts
from pytest_modeleval.report.sparklines import Scale
from pytest_modeleval.report.tables import Cell, ReportTable, Row, named, number

# The plotting area within the view box of plot.html.
_LEFT = 56
_RIGHT = 346
_TOP = 10
_BOTTOM = 226
_MOST_POINTS = 1000
_MOST_MARKED_POINTS = 15
_MOST_NAMES = 6
_MOST_BARS = 40
_SHORT_NAME = 16
_MOST_UTTERANCES = 20
_POINT_SHAPES = {"candidate": "h0", "baseline": "m-2-2l4 4m0-4l-4 4"}


@dataclass
class Axis:
    scale: Scale
    ticks: list[float]
    start: int
    end: int

    @classmethod
    def of(cls, values: list[float], fixed: tuple[float, float] | None, start: int, end: int) -> "Axis":
        scale = Scale.around(fixed or values)
        rough = scale.high / 5 - scale.low / 5
        power = 10.0 ** floor(log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.75)
        first = ceil(scale.low / step - 1e-9)
        last = floor(scale.high / step + 1e-9)
        if not fixed:
            margin = rough / 6
            scale = Scale.around([scale.low, scale.low - margin, scale.high, scale.high + margin])
        return cls(scale, [index * step for index in range(first, last + 1)], start, end)

    def at(self, value: float) -> float:
        return round(self.start + self.scale.share(value) * (self.end - self.start), 1)

    def spots(self, values: Floats) -> list[str]:
        """`at` for many values, as text."""
        places = self.start + np.clip(self.scale.unbounded_share(values), 0, 1) * (self.end - self.start)
        return list(map(_tenths, np.rint(10 * places).astype(int).tolist()))

    @property
    def labels(self) -> list[tuple[float, str]]:
        largest = max(map(abs, self.ticks), default=0)
        unit, suffix = next(
            ((u, s) for u, s in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if 10 * u <= largest < 1e12), (1, "")
        )
        return [(self.at(tick), f"{tick / unit:.8g}{suffix if tick else ''}") for tick in self.ticks]


@cache
def _tenths(count: int) -> str:
    return f"{count / 10:g}"


def _points(series: Series) -> Floats:
    """A row of x and y for each."""
    points = np.array([series.x, series.y], float).T
    points = points[np.isfinite(points).all(1)]
    if len(points) <= _MOST_POINTS:
        return points
    return np.vstack([points[: -1 : ceil(len(points) / _MOST_POINTS)], points[-1]])


def plot_chart(plot: Plot) -> dict[str, object]:
    names = list(dict.fromkeys(series.name for series in plot.series))[:_MOST_NAMES]
    # The candidate is drawn last, on top.
    drawn = [(s, _points(s)) for s in sorted(plot.series, key=lambda s: s.role == "candidate") if s.name in names]
    ends = [end.tolist() for _, points in drawn if len(points) for end in (points.min(0), points.max(0))]
    xs, ys = ([end[axis] for end in ends] for axis in (0, 1))
    if plot.guide == "diagonal":
        xs = ys = xs + ys
    x = Axis.of(xs, plot.x_range, _LEFT, _RIGHT)
    y = Axis.of([*ys, 0] if plot.guide == "zero" else ys, plot.y_range, _BOTTOM, _TOP)
    paths = [
        (
            "grid",
            "".join(
                [*(f"M{x.at(t)} {_TOP}V{_BOTTOM}" for t in x.ticks), *(f"M{_LEFT} {y.at(t)}H{_RIGHT}" for t in y.ticks)]
            ),
        )
    ]
    if plot.guide == "zero":
        paths.append(("guide", f"M{_LEFT} {y.at(0)}H{_RIGHT}"))
    elif plot.guide == "diagonal":
        low = max(x.scale.low, y.scale.low)
        high = min(x.scale.high, y.scale.high)
        paths.append(("guide", f"M{x.at(low)} {y.at(low)}L{x.at(high)} {y.at(high)}"))
    legend = {}
    tags = []
    for series, points in drawn:
        order = names.index(series.name)
        style = series.role + (f" hue{order}" if len(names) > 1 else "")
        spots = list(map(" ".join, zip(x.spots(points[:, 0]), y.spots(points[:, 1]), strict=True)))
        if plot.marks == "lines" and spots:
            paths.append((f"line {style}", "M" + " ".join(spot for spot, _ in groupby(spots))))
        if plot.marks == "points" or len(spots) <= _MOST_MARKED_POINTS:
            shapes = "".join(f"M{spot}{_POINT_SHAPES[series.role]}" for spot in dict.fromkeys(spots))
            paths.append((f"{'cloud' if plot.marks == 'points' else 'knots'} {style}", shapes))
        label = clipped(f"{series.role}, {series.name}" if series.name else series.role, 50)
        if len(names) > 1 and len(points):
            across, up = points[len(points) * (order + 1) // (len(names) + 1)].tolist()
            tags.append((x.at(across), y.at(up) - 5, order + 1))
            label = f"{order + 1}: {label}"
        legend[f"{'line' if plot.marks == 'lines' else 'cloud'} {style}"] = label
    return {
        "plot": plot,
        "x": x.labels,
        "y": y.labels,
        "overhang": max(0, 7 * max((len(label) for _, label in y.labels), default=0) - 35),
        "paths": paths,
        "tags": tags,
        "legend": dict(sorted(legend.items(), key=lambda entry: "baseline" in entry[0])) if len(legend) > 1 else {},
    }


def bars_table(bars: Bars) -> ReportTable:
    compared = bars.baseline is not None
    entries = list(zip(bars.names, bars.values, bars.baseline or [None] * len(bars.names), strict=True))[:_MOST_BARS]
    scale = Scale.around([0, *(value for _, *values in entries for value in values)])
    whole = all(value is None or float(value).is_integer() for _, *values in entries for value in values)

    def cell(value: float | None, style: str = "") -> Cell:
        if value is not None and (whole or scale.high >= 0.1 > value >= 1e-4):
            return number(amount(value) if whole else f"{value:.4f}", style=style)
        return number(digits(value), style=style)

    rows = [
        [
            Cell(clipped(name)),
            Cell(style="sparkline", marks=[*scale.span("bar", 0, value), *scale.point("former", old, 9)]),
            *([cell(old)] if compared else []),
            cell(value, "value"),
        ]
        for name, value, old in entries
    ]
    titles = ["Baseline", "Candidate"] if compared else ["Value"]
    header = [Cell(), Cell(clipped(bars.value_label), "sparkline"), *map(number, titles)]
    caption = f"The first {len(rows)} of {len(bars.names):,}." if len(bars.names) > len(rows) else ""
    return ReportTable(
        clipped(bars.title), header, rows, caption, {"bar": "candidate", "former": "baseline"} if compared else {}
    )


def _class_headings(classes: list[str]) -> tuple[list[Cell], list[str]]:
    """For the rows and the columns. Long names lose what they all share, and are numbered to stay apart when cut."""
    if max(map(len, classes), default=0) <= _SHORT_NAME:
        return list(map(named, classes)), list(map(clipped, classes))
    numbers = [str(number) for number in range(1, len(classes) + 1)]
    rows = [
        Cell(f"{number}. {clipped(short, 45)}", full_text=clipped(name, 500))
        for number, short, name in zip(numbers, telling_parts(classes), classes, strict=True)
    ]
    return rows, numbers


def heat_map(confusion: Confusion) -> dict[str, object]:
    def cell(truth: int, decision: int) -> Cell:
        count = confusion.counts[truth][decision]
        change = count - confusion.baseline[truth][decision] if confusion.baseline else 0
        # The root keeps rare mistakes visible beside a full diagonal.
        shade = min(5, ceil(5 * sqrt(max(count, 0) / (confusion.row_totals[truth] or 1))))
        style = f"hit s{shade}" if truth == decision else f"s{shade}" if count else ""
        notes = [("+" if change > 0 else "-") + amount(abs(change))] if abs(change) > 1e-9 * count else []
        return Cell(amount(count) if count or notes else "", style, notes)

    names, headings = _class_headings(confusion.classes)
    rows: list[Row] = [[cell(truth, decision) for decision in range(len(names))] for truth in range(len(names))]
    caption = "Rows are the truth, columns the prediction. The shade is the share of the row."
    if confusion.baseline:
        caption += " Small numbers are the change from the baseline."
    if confusion.class_count > len(names):
        caption += f" These are the {len(names)} most confused of {confusion.class_count:,} classes; see confusion.csv."
    longest = max(map(len, headings), default=0)
    upright = "" if longest <= 3 else "upright-on-phones" if longest * len(names) <= 45 else "upright"
    return {
        "title": confusion.title,
        "names": names,
        "headings": headings,
        "rows": rows,
        "caption": caption,
        "upright": upright,
    }


def aligned_words(alignments: Alignments) -> dict[str, object]:
    utterances = [
        (
            clipped(utterance.id),
            [
                (role, list(stretches_of(pairs)))
                for role, pairs in (("candidate", utterance.pairs), ("baseline", utterance.baseline))
                if pairs is not None
            ],
        )
        for utterance in alignments.utterances[:_MOST_UTTERANCES]
    ]
    return {"title": alignments.title, "utterances": utterances}
