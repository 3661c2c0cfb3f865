"""A spec's summary as lines of text."""

from collections.abc import Iterator, Sequence

from pytest_modeleval.core.errors import counted
from pytest_modeleval.core.figures import Confusion
from pytest_modeleval.core.results import MetricValue, SpecResult, badness, digits
from pytest_modeleval.report.matrix import matrix_table
from pytest_modeleval.report.phrases import amount, telling_parts

_MOST_CLASSES = 25
_WIDEST_CELL = 40


def printable(text: str) -> str:
    """Users' text, unable to move the cursor or to act as a CI runner's command."""
    safe = (line if line.isprintable() else "".join(map(_escaped, line)) for line in text.split("\n"))
    lines = [f"'{line}" if line.lstrip().startswith("::") else line for line in safe]
    return "\n".join(lines).replace("##[", "## [").replace("##vso[", "## vso[")


def _escaped(mark: str) -> str:
    return mark if mark.isprintable() else repr(mark)[1:-1]


def spec_lines(spec: SpecResult, width: int) -> Iterator[str]:
    """Not yet `printable`."""
    yield f"{spec.path}: {spec.outcome}" + (f", {counted(spec.examples, spec.unit)}" if spec.examples else "")
    whole = [row for row in spec.metrics if not row.slice]
    overall = {row.metric: row for row in whole if row.class_name is None}
    if rows := [overall[name] for name in spec.headline if name in overall]:
        compared = any(row.baseline is not None for row in rows)
        header = ["metric", "value", *(["baseline", "change"] if compared else [])]
        yield from _table(
            header, [[row.metric, digits(row.value), *(_change(row) if compared else [])] for row in rows]
        )
    yield from _class_table(spec, whole)
    for figure in spec.figures:
        if isinstance(figure, Confusion):
            yield from _confusion(figure, spec, width)
    yield from (f"  {note}" for note in (*spec.alerts, *spec.notes))
    # pytest shows only an `s` for each, and a green run must not pass for a clean split.
    leakage = [check for check in spec.checks if check.kind == "leakage"]
    if leakage and all(check.outcome == "skipped" for check in leakage):
        yield from ("", f"  Leakage: {leakage[0].message}")


def matrix_lines(specs: Sequence[SpecResult]) -> Iterator[str]:
    table = matrix_table(specs, len(specs))
    yield table.title
    header, *rows = ([cell.text for cell in row] for row in (table.header, *table.rows))
    for line, row in zip(_table(header[:-1], [row[:-1] for row in rows]), [[""], header, *rows], strict=True):
        yield f"{line}  {row[-1]}".rstrip()


def _change(row: MetricValue) -> list[str]:
    return ["", ""] if row.baseline is None else [digits(row.baseline), digits(row.difference, signed=True)]


def _class_table(spec: SpecResult, rows: Sequence[MetricValue]) -> Iterator[str]:
    by_class: dict[str, dict[str, MetricValue]] = {}
    for row in rows:
        if row.class_name is not None and row.metric in spec.class_headline:
            by_class.setdefault(row.class_name, {})[row.metric] = row
    if not by_class:
        return
    names = list(by_class)
    if len(names) > _MOST_CLASSES:
        metric = spec.class_headline[-1]
        values = {name: by_class[name][metric].value for name in names}
        direction = spec.directions.get(metric)
        names.sort(key=lambda name: (values[name] is None, -badness(values[name] or 0, direction)))
        del names[_MOST_CLASSES:]
    labels = telling_parts(names) if max(map(len, names)) > _WIDEST_CELL else names
    cells = [
        [
            label,
            *(digits(by_class[name][m].value) for m in spec.class_headline),
            f"{by_class[name][spec.class_headline[0]].support:,}",
        ]
        for name, label in zip(names, labels, strict=True)
    ]
    yield from _table(["class", *spec.class_headline, "support"], cells)
    if len(by_class) > len(names):
        yield f"  These are the weakest classes; metrics.csv has the other {len(by_class) - len(names):,}."


def _confusion(figure: Confusion, spec: SpecResult, width: int) -> Iterator[str]:
    cells = [[name, *map(amount, row)] for name, row in zip(figure.classes, figure.counts, strict=True)]
    lines = list(_table(["truth \\ prediction", *figure.classes], cells))
    if figure.class_count == len(figure.classes) and max(map(len, lines)) <= width:
        yield from lines
    else:
        file = next((name for name in spec.sheet_names if name.endswith("confusion.csv")), "confusion.csv")
        yield ""
        yield f"  The confusion matrix is too wide to show here: see {file} in the report folder."


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = [[" ".join(cell.split())[:_WIDEST_CELL] for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    yield ""
    for name, *numbers in cells:
        yield "  ".join(["", name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]).rstrip()
