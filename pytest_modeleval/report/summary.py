"""summary.md. It names ids, classes and slices and shows no row content, since pull requests are often public."""

from functools import partial

from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import RunResult, SpecResult
from pytest_modeleval.report.matrix import matrices, matrix_table, needs_own_section
from pytest_modeleval.report.phrases import clipped, message_lines
from pytest_modeleval.report.rendering import fitted, render, size
from pytest_modeleval.report.tables import key_rows, metric_table
from pytest_modeleval.report.verdict import WORST_FIRST, Verdict, attention, check_name, spec_facts, worst_first

# A GitHub comment holds 65,536 characters. The rest is for the footer, and for what a workflow adds.
_ROOM = 62_000
_FAULT_ROWS = 30
_MOST_CHECKS = 100
_MOST_METRICS = 12
_MOST_NOTES = 10
_LEAST_SPEC_ROOM = 1_500


def markdown_summary(run: RunResult, provenance: Provenance) -> str:
    verdict = Verdict.of(run)
    room = _ROOM - size(render("summary.md", verdict=verdict, body="", cut=0, provenance=provenance))
    body = attention(run, "summary/attention.md", _FAULT_ROWS, room * 5 // 6)
    fleets = matrices(run.specs)
    for fleet in fleets.values():
        body += fitted(partial(_matrix, fleet), len(fleet), (room - size(body)) // (len(fleets) + 1))
    specs = worst_first(list(filter(needs_own_section, run.specs)))
    shown = 0
    for spec in specs:
        left = room - size(body)
        details = _details(spec, max(left // (len(specs) - shown), min(left, _LEAST_SPEC_ROOM)))
        if size(details) > left:
            break
        body = body + details
        shown = shown + 1
    return render("summary.md", verdict=verdict, body=body, cut=len(specs) - shown, provenance=provenance)


def _matrix(specs: list[SpecResult], count: int) -> str:
    return render("summary/matrix.md", table=matrix_table(specs, count)) if count else ""


def _details(spec: SpecResult, room: int) -> str:
    checks = sorted(spec.checks, key=lambda check: WORST_FIRST.index(check.outcome))
    metrics = metric_table("", key_rows(spec, _MOST_METRICS), spec)

    def first(count: int) -> str:
        return render(
            "summary/spec.md",
            outcome=spec.outcome,
            heading=f"{clipped(spec.path)} · {spec_facts(spec)}",
            table=metrics,
            checks=[(check.outcome, check_name(check), message_lines(check.message, 3)) for check in checks[:count]],
            notes=[clipped(note, 400) for note in spec.notes[: min(count, _MOST_NOTES)]],
            cut=len(checks[count:]) + len(spec.notes[min(count, _MOST_NOTES) :]),
        )

    return fitted(first, min(max(len(checks), len(spec.notes)), _MOST_CHECKS), room)
