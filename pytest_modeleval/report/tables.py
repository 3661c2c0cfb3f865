"""Tables as cells of text, ready for either report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_modeleval.core.figures import Difference, ListedCell, Listing
from pytest_modeleval.core.results import Finding, MetricValue, SpecResult, digits, interval_words, percentage
from pytest_modeleval.report import phrases
from pytest_modeleval.report.phrases import Stretch, clipped, stretches_of
from pytest_modeleval.report.sparklines import Mark

_MOST_LISTED = 50
_MOST_COLUMNS = 12


@dataclass(slots=True)
class Cell:
    """`style` holds CSS classes. `notes` go under the text, and then `links`, as (anchor, words).

    `stretches` are marked words in place of a text. `full_text` is what a shortened text stands for.
    """

    text: str = ""
    style: str = ""
    notes: Sequence[str] = ()
    marks: Sequence[Mark] = ()
    stretches: Sequence[Stretch] = ()
    links: Sequence[tuple[str, str]] = ()
    full_text: str = ""


Row = list[Cell]


@dataclass
class ReportTable:
    title: str
    header: Row
    rows: list[Row]
    caption: str = ""
    legend: dict[str, str] = field(default_factory=dict)
    folded: bool = False


def number(text: str, note: str = "", style: str = "") -> Cell:
    return Cell(text, f"n {style}".strip(), [note] if note else ())


def comparison(row: MetricValue, spec: SpecResult, compared: bool = True) -> Row:
    """The baseline, the candidate and their difference, or only the candidate."""
    value = number(digits(row.value), phrases.interval_text(row), "value")
    if not compared:
        return [value]
    interval = phrases.interval_text(row, of_change=True)
    difference = number(phrases.difference_text(row), interval, phrases.tone(row, spec.directions.get(row.metric)))
    return [number("" if row.baseline is None else digits(row.baseline)), value, difference]


def comparison_header(compared: bool, value_title: str = "Value") -> Row:
    return [number(title) for title in (("Baseline", "Candidate", "Difference") if compared else (value_title,))]


def fault_row(finding: Finding, spec: SpecResult, compared: bool) -> Row:
    row = finding.measured
    remark = phrases.limit_remark(finding)
    difference = phrases.difference_text(row)
    is_change = phrases.judges_change(finding)
    interval = interval_words(finding.interval, lambda end: phrases.beside(end, row, is_change))
    if interval and (is_change or finding.rival):
        interval = f"{'Δ' if is_change else 'gap'} {interval}"
    level = percentage(finding.confidence or spec.confidence)
    if difference not in ("", "0"):
        # In full, since rounding could put it on its limit.
        difference = digits(row.difference, signed=True)
    cells = {
        "subject": Cell(clipped(row.subject, 160)),
        "former": number("" if row.baseline is None else digits(row.baseline)),
        "value": number(digits(row.value)),
        "change": number(difference, style=phrases.tone(row, spec.directions.get(row.metric))),
        "interval": number(interval, "" if level == percentage(spec.confidence) else f"at {level}, as it was tested"),
        "limit": Cell(f"{finding.limit} {finding.bound:.10g}", notes=[remark] if remark else ()),
        "support": number(f"{row.support:,}"),
    }
    kept = (name for name in cells if compared or name not in ("former", "change"))
    return [replace(cells[name], style=f"{cells[name].style} {name}") for name in kept]


def overall_rows(spec: SpecResult) -> dict[str, MetricValue]:
    return {row.metric: row for row in spec.metrics if row.class_name is None and not row.slice}


def key_rows(spec: SpecResult, most: int) -> list[MetricValue]:
    """The gated and the headline metrics on the whole data."""
    overall = overall_rows(spec)
    gated = [check.findings[0].measured.metric for check in spec.checks if check.findings]
    return [overall[name] for name in dict.fromkeys([*gated, *spec.headline]) if name in overall][:most]


def metric_table(title: str, rows: Sequence[MetricValue], spec: SpecResult) -> ReportTable:
    compared = any(row.baseline is not None for row in rows)
    cells = [[Cell(clipped(row.metric)), *comparison(row, spec, compared)] for row in rows]
    return ReportTable(title, [Cell("Metric"), *comparison_header(compared)], cells)


def listing_table(listing: Listing) -> ReportTable:
    def cell(value: ListedCell) -> Cell:
        if isinstance(value, Difference):
            return Cell(style="words", stretches=list(stretches_of(value.pairs)))
        if value is None or isinstance(value, str):
            return Cell(clipped(value or "", 300))
        return number(f"{value:,}" if isinstance(value, int) else digits(value))

    rows = [[cell(value) for value in row[:_MOST_COLUMNS]] for row in listing.rows[:_MOST_LISTED]]
    for index in listing.marked:
        if index < len(rows):
            rows[index][0].style += " marked"
    numeric = {column for row in rows for column, entry in enumerate(row) if entry.style.startswith("n")}
    header = [Cell(clipped(name), "n" * (at in numeric)) for at, name in enumerate(listing.header[:_MOST_COLUMNS])]
    count = f"The first {len(rows):,} of {listing.total:,}. " if listing.total > len(rows) else ""
    return ReportTable(clipped(listing.title), header, rows, count + clipped(listing.note, 500))
