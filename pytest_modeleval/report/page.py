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
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import RunResult, SpecResult
from pytest_modeleval.report import charts, label_maps
from pytest_modeleval.report.anchors import anchor, anchors_in
from pytest_modeleval.report.breakdowns import Breakdown, Breakdowns
from pytest_modeleval.report.matrix import matrices, matrix_table
from pytest_modeleval.report.phrases import clipped, message_lines
from pytest_modeleval.report.rendering import asset, fitted, render, size
from pytest_modeleval.report.tables import (
    Cell,
    ReportTable,
    comparison,
    explanation_table,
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
_LINKS_ROOM = 250
_LARGE_PART = 20_000
_FAULT_ROWS = 30
_MOST_ROWS = 200
_MOST_TILES = 6
_MOST_NOTES = 30
_OF_EXAMPLES = ("listing", "alignments", "label_maps")


def html_page(run: RunResult, provenance: Provenance) -> str:
    matrix_tables = ""
    fleets = matrices(run.specs)
    for fleet in fleets.values():
        matrix_tables += fitted(partial(_matrix, fleet), len(fleet), _ATTENTION_ROOM // len(fleets))
    concerns = partial(attention, run, "report/attention.html", _FAULT_ROWS, _ATTENTION_ROOM)
    specs = worst_first(run.specs)
    sections: list[str] = []
    # The failures are written last, when it is known which of their targets have found room.
    faults = sum(check.outcome != "passed" for spec in specs for check in spec.checks)
    room = _ROOM - size(matrix_tables) - min(size(concerns(frozenset())) + faults * _LINKS_ROOM, _ATTENTION_ROOM)
    for spec in specs:
        # The worst specs are shown in full for as long as the others keep room for their checks.
        waiting = len(specs) - len(sections)
        troubled = sum(other.outcome != "passed" for other in specs[len(sections) :])
        spare = room - waiting * _LEAST_SPEC_ROOM
        share = max(room // waiting, min(max(_SPEC_ROOM, spare // troubled if troubled else 0), spare))
        section = _section(spec, share - _SPEC_HEADING_ROOM, len(specs) == 1 or spec.outcome != "passed")
        if (room := room - size(section)) < 0:
            break
        sections.append(section)
    script = asset("report/tables.js")
    return render(
        "report.html",
        verdict=Verdict.of(run),
        body=concerns(anchors_in("".join(sections))) + matrix_tables + "".join(sections),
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
    breakdowns = Breakdowns(spec).tables()
    # The failing rows come before the charts, and the passing ones after everything.
    held = min(room * 3 // 4, sum(_row_size(own) * own.fewest_rows for own in breakdowns))
    room -= held
    for slot, part in _parts(spec, room):
        if size(part) <= room:
            slots[slot] += part
            room -= size(part)
        else:
            is_cut = True
            if room < _LARGE_PART:
                break
    tables = list(_breakdown_tables(breakdowns, room + held))
    slots["breakdowns"] = "".join(tables)
    return render(
        "report/spec.html",
        path=clipped(spec.path),
        outcome=spec.outcome,
        facts=spec_facts(spec),
        unfolded=unfolded,
        slots=slots,
        is_cut=is_cut or not all(tables),
        anchor=anchor(spec),
    )


@once
def _row_size(breakdown: Breakdown) -> int:
    """In bytes, by the first few rows."""
    count = min(len(breakdown), _FAULT_ROWS)
    return size(_table(breakdown.table(count))) // count


def _breakdown_tables(breakdowns: list[Breakdown], room: int) -> Iterator[str]:
    """Each gets room for its failing rows, and an equal part of what is left."""
    needs = [_row_size(own) * own.fewest_rows for own in breakdowns]
    for index, breakdown in enumerate(breakdowns):
        spare = room - sum(needs[index:])
        share = needs[index] + spare // len(needs[index:]) if spare > 0 else room * needs[index] // sum(needs[index:])
        rows = min(len(breakdown), 2 * share // _row_size(breakdown))
        table = fitted(partial(_breakdown, breakdown), rows, share)
        room -= size(table)
        yield table


def _breakdown(breakdown: Breakdown, count: int) -> str:
    return _table(breakdown.table(count), "breakdown") if count else ""


def _parts(spec: SpecResult, room: int) -> Iterator[tuple[str, str]]:
    """Each part's slot and markup, the most needed first. A part is only rendered while there may be room for it."""
    yield "checks", fitted(lambda count: _table(_checks(spec, count)), min(len(spec.checks), _MOST_ROWS), room)
    if tiles := [(clipped(row.metric), *comparison(row, spec)) for row in key_rows(spec, _MOST_TILES)]:
        yield "tiles", render("report/tiles.html", tiles=tiles)
    if spec.explanations:
        yield "why", _table(explanation_table(spec), "breakdown")
    of_failures: list[Figure] = [figure for figure in spec.figures if figure.kind == "listing" and figure.checks]
    for figure in of_failures:
        yield "why", _figure(figure, spec)
    if spec.notes or spec.inputs or spec.sheet_names:
        yield "record", _record(spec)
    for figure in spec.figures:
        if figure.kind not in _OF_EXAMPLES:
            yield "charts", _figure(figure, spec)
    for figure in spec.figures:
        if figure.kind in _OF_EXAMPLES and figure not in of_failures:
            yield "examples", _figure(figure, spec)
    if overall := list(overall_rows(spec).values()):
        table = metric_table(f"All {counted(len(overall), 'metric')} on the whole data", overall[:_MOST_ROWS], spec)
        table.folded = True
        table.caption = "metrics.csv has the rest." * (len(overall) > _MOST_ROWS)
        yield "examples", _table(table)


def _table(table: ReportTable, style: str = "") -> str:
    return render("report/table.html", table=table, style=style)


def _figure(figure: Figure, spec: SpecResult) -> str:
    match figure.kind:
        case "plot":
            return render("report/plot.html", **charts.plot_chart(figure)) if figure.series else ""
        case "confusion":
            return render("report/confusion.html", **charts.heat_map(figure))
        case "alignments":
            return render("report/alignments.html", **charts.aligned_words(figure)) if figure.utterances else ""
        case "label_maps":
            return render("report/label_maps.html", **label_maps.gallery(figure)) if figure.images else ""
        case "bars":
            return _table(charts.bars_table(figure), "bars") if figure.names else ""
        case "listing":
            return _table(listing_table(figure, spec), "listing") if figure.rows or figure.note else ""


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
            Cell(
                clipped(file.path, 200),
                "source",
                [counted(file.files, "file")] * (file.files > 1) + [f"SHA-256 {file.digest}"] * bool(file.digest),
            ),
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
