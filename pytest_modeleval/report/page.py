"""report.html: one file that asks nothing of the network, and stays under a megabyte."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from urllib.parse import quote

from pytest_modeleval.core.errors import counted
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import RunResult, SpecResult
from pytest_modeleval.report import charts
from pytest_modeleval.report.breakdowns import Breakdowns
from pytest_modeleval.report.matrix import matrices, matrix_table
from pytest_modeleval.report.phrases import clipped, message_lines
from pytest_modeleval.report.rendering import asset, fitted, render, size
from pytest_modeleval.report.tables import (
    Cell,
    ReportTable,
    comparison,
    key_rows,
    listing_table,
    metric_table,
    number,
    overall_rows,
)
from pytest_modeleval.report.verdict import WORST_FIRST, Verdict, attention, check_name, spec_facts, worst_first

# In bytes. The rest of the megabyte is for the page around the specs.
_ROOM = 930_000
_ATTENTION_ROOM = 250_000
_SPEC_ROOM = 300_000
_LEAST_SPEC_ROOM = 3_000
_SPEC_HEADING_ROOM = 1_500
_LARGE_PART = 20_000
_FAULT_ROWS = 30
_MOST_ROWS = 200
_MOST_TILES = 6
_MOST_NOTES = 30


def html_page(run: RunResult, provenance: Provenance) -> str:
    concerns = attention(run, "report/attention.html", _FAULT_ROWS, _ATTENTION_ROOM)
    fleets = matrices(run.specs)
    for fleet in fleets.values():
        concerns += fitted(partial(_matrix, fleet), len(fleet), _ATTENTION_ROOM // len(fleets))
    specs = worst_first(run.specs)
    sections: list[str] = []
    room = _ROOM - size(concerns)
    for spec in specs:
        # The worst specs are shown in full for as long as the others keep room for their checks.
        waiting = len(specs) - len(sections)
        share = max(room // waiting, min(_SPEC_ROOM, room - waiting * _LEAST_SPEC_ROOM))
        section = _section(spec, share - _SPEC_HEADING_ROOM, len(specs) == 1 or spec.outcome != "passed")
        if (room := room - size(section)) < 0:
            break
        sections.append(section)
    script = asset("report/tables.js")
    return render(
        "report.html",
        verdict=Verdict.of(run),
        body=concerns + "".join(sections),
        cut=len(specs) - len(sections),
        provenance=provenance,
        time=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        style=asset("report/style.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _matrix(specs: list[SpecResult], count: int) -> str:
    return f'<section class="card">{_table(matrix_table(specs, count))}</section>' if count else ""


def _section(spec: SpecResult, room: int, unfolded: bool) -> str:
    slots = defaultdict[str, str](str)
    is_cut = False
    for slot, part in _parts(spec, room):
        if size(part) <= room:
            slots[slot] += part
            room -= size(part)
        else:
            is_cut = True
            if room < _LARGE_PART:
                break
    return render(
        "report/spec.html",
        path=clipped(spec.path),
        outcome=spec.outcome,
        facts=spec_facts(spec),
        unfolded=unfolded,
        slots=slots,
        is_cut=is_cut,
    )


def _parts(spec: SpecResult, room: int) -> Iterator[tuple[str, str]]:
    """Each part's slot and markup, the most needed first. A part is only rendered while there may be room for it."""
    yield "checks", fitted(lambda count: _table(_checks(spec, count)), min(len(spec.checks), _MOST_ROWS), room)
    if tiles := [(clipped(row.metric), *comparison(row, spec)) for row in key_rows(spec, _MOST_TILES)]:
        yield "tiles", render("report/tiles.html", tiles=tiles)
    if spec.notes or spec.inputs or spec.sheet_names:
        yield "record", _record(spec)
    for figure in spec.figures:
        if figure.kind not in ("listing", "alignments"):
            yield "charts", _figure(figure)
    for table in Breakdowns(spec).tables():
        yield "breakdowns", _table(table)
    for figure in spec.figures:
        if figure.kind in ("listing", "alignments"):
            yield "examples", _figure(figure)
    if overall := list(overall_rows(spec).values()):
        table = metric_table(f"All {counted(len(overall), 'metric')} on the whole data", overall[:_MOST_ROWS], spec)
        table.folded = True
        table.caption = "metrics.csv has the rest." * (len(overall) > _MOST_ROWS)
        yield "examples", _table(table)


def _table(table: ReportTable, style: str = "") -> str:
    return render("report/table.html", table=table, style=style)


def _figure(figure: Figure) -> str:
    match figure.kind:
        case "plot":
            return render("report/plot.html", **charts.plot_chart(figure)) if figure.series else ""
        case "confusion":
            return render("report/confusion.html", **charts.heat_map(figure))
        case "alignments":
            return render("report/alignments.html", **charts.aligned_words(figure)) if figure.utterances else ""
        case "bars":
            return _table(charts.bars_table(figure), "bars") if figure.names else ""
        case "listing":
            return _table(listing_table(figure), "listing") if figure.rows or figure.note else ""


def _checks(spec: SpecResult, count: int) -> ReportTable:
    checks = sorted(spec.checks, key=lambda check: WORST_FIRST.index(check.outcome))
    rows = [
        [
            Cell(check_name(check)),
            Cell(check.outcome, f"badge {check.outcome}"),
            Cell("", "says", message_lines(check.message, 4)),
        ]
        for check in checks[:count]
    ]
    caption = f"The first {count:,} of {len(checks):,}; checks.csv has them all." if len(checks) > count else ""
    return ReportTable("Checks", [Cell("Check"), Cell("Outcome"), Cell("Message")], rows, caption)


def _record(spec: SpecResult) -> str:
    rows = [
        [
            Cell(clipped(file.role)),
            Cell(clipped(file.path, 200), notes=[counted(file.files, "file")] if file.files > 1 else ()),
            number(f"{file.rows:,}"),
            number(f"{file.size:,}" if file.size else ""),
        ]
        for file in spec.inputs[:_MOST_ROWS]
    ]
    caption = f"Fingerprint of the evaluated examples: {spec.fingerprint}" if spec.fingerprint else ""
    inputs = ReportTable(
        "What was judged", [Cell("Role"), Cell("Source"), number("Rows"), number("Bytes")], rows, caption
    )
    notes = [clipped(note, 700) for note in spec.notes[:_MOST_NOTES]]
    if len(spec.notes) > _MOST_NOTES:
        notes.append(f"And {len(spec.notes) - _MOST_NOTES:,} more; results.json has them all.")
    sheets = [(quote(name, errors="surrogateescape"), clipped(name.rpartition("/")[2])) for name in spec.sheet_names]
    return render("report/record.html", notes=notes, inputs=_table(inputs) if rows else "", sheets=sheets)
