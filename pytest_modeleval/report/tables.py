"""Tables as cells of text, ready for either report."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pytest_modeleval.core.figures import Difference, ListedCell, Listing
from pytest_modeleval.core.results import Finding, MetricValue, SpecResult, digits, interval_words, percentage
from pytest_modeleval.report import phrases
from pytest_modeleval.report.anchors import anchor
from pytest_modeleval.report.phrases import Stretch, clipped, stretches_of
from pytest_modeleval.report.sparklines import Mark

_MOST_LISTED = 50
_MOST_COLUMNS = 14
_SHORT_CELL = 20
_LONGEST_NAME = 2000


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
    anchor: str = ""


def named(text: str, limit: int = 120) -> Cell:
    """The filter and a pointer find all of a shortened name."""
    shown = clipped(text, limit)
    return Cell(shown, full_text=clipped(text, _LONGEST_NAME) if len(text) > limit else "")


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


def fault_row(finding: Finding, spec: SpecResult, compared: bool, is_private: bool) -> Row:
    """The verdict comes first, so that it is never off the right edge. A private page shows a found slice's values."""
    row = finding.measured.revealed if is_private else finding.measured
    remark = phrases.limit_remark(finding)
    difference = phrases.difference_text(row)
    is_change = phrases.judges_change(finding)
    interval = interval_words(finding.interval, lambda end: phrases.beside(end, row, is_change))
    if interval and (is_change or finding.rival):
        interval = f"{'Δ' if is_change else finding.disparity[0]} {interval}"
    level = percentage(finding.confidence or spec.confidence)
    if difference not in ("", "0"):
        # In full, since rounding could put it on its limit.
        difference = digits(row.difference, signed=True)
    # Being better than the baseline is no comfort beside a broken floor.
    tone = phrases.tone(row, spec.directions.get(row.metric))
    cells = {
        "subject": named(row.subject, 160),
        "limit": Cell(phrases.limit_text(finding), notes=[remark] if remark else ()),
        "miss": Cell(phrases.miss_text(finding), "n", phrases.noise_remarks(finding)),
        "former": number("" if row.baseline is None else digits(row.baseline)),
        "value": number(digits(row.value)),
        "change": number(difference, style=tone if tone == "worse" else ""),
        "interval": number(interval, "" if level == percentage(spec.confidence) else f"at {level}, as it was tested"),
        "support": number(f"{row.support:,}"),
    }
    kept = (name for name in cells if compared or name not in ("former", "change"))
    return [replace(cells[name], style=f"{cells[name].style} {name}") for name in kept]


def explanation_table(spec: SpecResult) -> ReportTable:
    compared = any(own.measured.baseline is not None for own in spec.explanations)
    rows = [
        [
            named(own.measured.revealed.subject, 160),
            Cell(own.portion, "short"),
            number(f"{own.measured.support:,}"),
            *comparison(own.measured, spec, compared),
            number(phrases.p_text(own.p_value)),
        ]
        for own in spec.explanations
    ]
    header = [
        Cell("Slice"),
        Cell("Accounts for", "short"),
        number("Examples"),
        *comparison_header(compared),
        number("p"),
    ]
    caption = "p is the chance that the search would find so marked a slice if the harm were spread evenly."
    return ReportTable("Why: the slices behind the failures", header, rows, caption, anchor=anchor(spec, "why"))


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


def listing_table(listing: Listing, spec: SpecResult) -> ReportTable:
    def cell(value: ListedCell) -> Cell:
        if isinstance(value, Difference):
            return Cell(style="words", stretches=list(stretches_of(value.pairs)))
        if value is None or isinstance(value, str):
            return named(value, 300) if value and len(value) > _SHORT_CELL else Cell(clipped(value or ""), "short")
        return number(f"{value:,}" if isinstance(value, int) else digits(value))

    rows = [[cell(value) for value in row[:_MOST_COLUMNS]] for row in listing.rows[:_MOST_LISTED]]
    for index in listing.marked:
        if index < len(rows):
            rows[index][0].style += " marked"
    numeric = {column for row in rows for column, entry in enumerate(row) if entry.style.startswith("n")}
    header = [Cell(clipped(name), "n" * (at in numeric)) for at, name in enumerate(listing.header[:_MOST_COLUMNS])]
    count = f"The first {len(rows):,} of {listing.total:,}. " if listing.total > len(rows) else ""
    has_words = any(entry.stretches for row in rows for entry in row)
    legend = {"expected": "expected", "given": "given instead"} if has_words else {}
    caption = count + clipped(listing.note, 500)
    return ReportTable(clipped(listing.title, 200), header, rows, caption, legend, anchor=anchor(spec, listing.title))
