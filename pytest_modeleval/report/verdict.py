"""What a reviewer reads first: the verdict, and the checks that need attention, worst first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from pytest_modeleval.core.errors import counted, listed
from pytest_modeleval.core.guard import DESELECTED, NOT_JUDGED
from pytest_modeleval.core.results import Check, Finding, Outcome, RunResult, SpecResult
from pytest_modeleval.report.anchors import breakdown_anchor, links_of
from pytest_modeleval.report.phrases import clipped, is_past_limit, message_lines
from pytest_modeleval.report.rendering import fitted, render, size
from pytest_modeleval.report.tables import Cell, ReportTable, Row, comparison_header, fault_row, number

WORST_FIRST: tuple[Outcome, ...] = ("error", "failed", "warned", "passed", "skipped")
_VERDICTS = {"passed": "passed", "warned": "passed with warnings", "failed": "failed", "error": "ended in an error"}
_MOST_CONCERNS = 300
_MOST_PROBLEMS = 5
_MOST_REASONS = 2
_CHANGE = "Δ is the candidate's value minus the baseline's. "
_P_VALUE = (
    "p is the chance that noise alone would put a value this far past its limit, or for a gate that asks for proof, "
    "this far within it."
)

# The places on the HTML page that can be linked to. None for the summary, which is public and has no links.
Anchors = frozenset[str] | None


@dataclass
class Verdict:
    outcome: Outcome
    title: str
    tally: str
    problems: list[str]
    alerts: list[str]

    @classmethod
    def of(cls, run: RunResult) -> "Verdict":
        checks = [check for spec in run.specs for check in spec.checks]
        title = f"Model evaluation {_VERDICTS[run.outcome]}{shortfall(checks, run.outcome)}"
        where = clipped(run.specs[0].path) if len(run.specs) == 1 else counted(len(run.specs), "spec")
        problems = [clipped(problem, 500) for problem in run.problems[:_MOST_PROBLEMS]]
        if len(run.problems) > _MOST_PROBLEMS:
            problems.append(f"And {len(run.problems) - _MOST_PROBLEMS:,} more; results.json has them all.")
        counts = f"{counted(len(checks), 'check')} in {where}: {tally(checks)}." if checks else ""
        alerts = [f"{spec.path}: " * (len(run.specs) > 1) + alert for spec in run.specs for alert in spec.alerts]
        return cls(run.outcome, title, counts, problems, [clipped(alert, 500) for alert in alerts[:_MOST_PROBLEMS]])


def _is_deselected(check: Check) -> bool:
    return check.message == DESELECTED


def shortfall(checks: list[Check], outcome: Outcome) -> str:
    """The clause that keeps a verdict from claiming more than was judged."""
    deselected = sum(map(_is_deselected, checks))
    skipped = sum(check.outcome == "skipped" for check in checks) - deselected
    unjudged = sum(check.unjudged for check in checks)
    is_idle = all(check.outcome == "skipped" for check in checks if check.kind in ("gate", "leakage"))
    clauses = {
        "no gate or leakage check judged": is_idle and outcome != "error",
        f"{counted(deselected, 'check')} deselected": deselected,
        f"{counted(skipped, 'check')} skipped": skipped,
        f"{unjudged:,} {'class or slice' if unjudged == 1 else 'classes or slices'} not judged": unjudged,
    }
    said = [clause for clause, applies in clauses.items() if applies]
    return ", with " + " and ".join(filter(None, [", ".join(said[:-1]), said[-1]])) if said else ""


def tally(checks: list[Check]) -> str:
    counts = Counter("deselected" if _is_deselected(check) else check.outcome for check in checks)
    words = {"error": "could not be judged"}
    return ", ".join(f"{counts[key]:,} {words.get(key, key)}" for key in (*WORST_FIRST, "deselected") if counts[key])


def worst_first(specs: list[SpecResult]) -> list[SpecResult]:
    return sorted(specs, key=lambda spec: WORST_FIRST.index(spec.outcome))


def check_name(check: Check) -> str:
    return clipped(f"leakage[{check.name}]" if check.kind == "leakage" else check.name)


def spec_facts(spec: SpecResult) -> str:
    facts = [spec.task, spec.examples and counted(spec.examples, spec.unit), tally(spec.checks)]
    return " · ".join(str(fact) for fact in facts if fact)


@dataclass
class Concern:
    """Checks of one spec with one cause. A gate is told by its `faults`, worst first; any other by its message."""

    spec: SpecResult
    checks: list[Check]
    faults: list[Finding]

    @property
    def severity(self) -> float:
        """The worst excess as a share of the values' size, so that metrics in different units compare."""
        numbers = (n for fault in self.faults for n in (fault.measured.value, fault.measured.baseline, fault.bound))
        scale = max((abs(n) for n in numbers if n), default=1)
        return (self.faults[0].excess or 0) / scale if self.faults else float("inf")

    @property
    def names(self) -> str:
        return listed([check_name(check) for check in self.checks[:4]], 4, len(self.checks))

    @property
    def place(self) -> str:
        return clipped(self.spec.path) + (f":{self.checks[0].line}" if self.checks[0].line else "")

    @property
    def source(self) -> str:
        """The gate's place, and its name where that says more than its metric."""
        is_named = self.checks[0].name != self.faults[0].measured.metric
        return f"{self.names} in {self.place}" if is_named else self.place

    @property
    def lines(self) -> list[str]:
        return message_lines(self.checks[0].message)

    def links(self, anchors: Anchors) -> list[tuple[str, str]]:
        return [link for link in links_of(self.spec, self.checks[0]) if link[0] in (anchors or ())]

    def rows(self, most: int, compared: bool, anchors: Anchors) -> list[Row]:
        is_private = anchors is not None
        rows = [fault_row(fault, self.spec, compared, is_private) for fault in self.faults[:most]]
        rows[0][0].notes = [self.source, *islice(self._reasons(is_private), _MOST_REASONS)]
        rows[0][0].links = self.links(anchors)
        if rest := len(self.faults[most:]):
            more = Cell(f"… and {rest:,} more for {self.names}", "caption")
            if (table := breakdown_anchor(self.spec, self.faults[0].measured)) in (anchors or ()):
                more.links = [(table, "All of them")]
            rows.append([more, *[Cell()] * (len(rows[0]) - 1)])
        return rows

    def _reasons(self, is_private: bool) -> Iterator[str]:
        for own in (own for own in self.spec.explanations if self.checks[0].name in own.checks):
            row = own.measured.revealed if is_private else own.measured
            yield f"Why: {clipped(row.scope, 200)} ({counted(row.support, 'example')}) accounts for {own.portion}."


def _fault_table(gates: list[Concern], rows: int, anchors: Anchors) -> ReportTable:
    each = max(rows // (len(gates) or 1), 3 if len(gates) <= rows else 1)
    compared = any(fault.measured.baseline is not None for gate in gates for fault in gate.faults[:each])
    levels = {gate.spec.confidence for gate in gates}
    interval = number(f"{levels.pop() * 100:g}% interval" if len(levels) == 1 else "Interval")
    header = [
        Cell("Gate"),
        Cell("Limit"),
        number("Missed by"),
        *comparison_header(compared),
        interval,
        number("Support"),
    ]
    caption = _CHANGE * compared + _P_VALUE
    return ReportTable("", header, [row for gate in gates for row in gate.rows(each, compared, anchors)], caption)


def _by_cause(spec: SpecResult, checks: list[Check]) -> Iterator[Concern]:
    """Data that cannot be read stop every check of a spec, which is worth saying once."""
    causes: dict[str, list[Check]] = {}
    for check in checks:
        causes.setdefault(check.message.removeprefix(NOT_JUDGED), []).append(check)
    return (Concern(spec, same, []) for same in causes.values())


def _sections(run: RunResult) -> dict[tuple[str, str], list[Concern]]:
    """By outcome and title, in the order shown."""
    policy, errors, failures, warnings, excused = (list[Concern]() for _ in range(5))
    for spec in run.specs:
        errors += _by_cause(spec, [check for check in spec.checks if check.outcome == "error"])
        for check in spec.checks:
            notable = [f for f in check.findings if f.outcome != "passed" or is_past_limit(f)]
            notable.sort(key=lambda finding: -(finding.excess or 0))
            for outcome, section in (("failed", failures), ("warned", warnings), ("passed", excused)):
                faults = [finding for finding in notable if finding.outcome == outcome]
                if faults or check.outcome == outcome != "passed":
                    is_policy = check.kind == "policy" and outcome == "warned"
                    (policy if is_policy else section).append(Concern(spec, [check], faults))
    sections = {
        ("warned", "Changes to what is checked"): policy,
        ("error", "Could not be judged"): errors,
        ("failed", "Failures"): failures,
        ("warned", "Warnings"): warnings,
        ("skipped", "Past the limit, but within sampling noise"): excused,
    }
    return {key: sorted(found, key=lambda c: -c.severity) for key, found in sections.items() if found}


def attention(run: RunResult, template: str, rows: int, room: int, anchors: Anchors = None) -> str:
    """The sections, with about `rows` failures. None can crowd out the next, nor one gate the others."""

    def first(outcome: str, title: str, concerns: list[Concern], count: int) -> str:
        return render(
            template,
            outcome=outcome,
            title=title,
            told=[concern for concern in concerns[:count] if not concern.faults],
            table=_fault_table(
                [concern for concern in concerns[:count] if concern.faults],
                rows if outcome == "failed" else rows // 3,
                anchors,
            ),
            anchors=anchors,
            cut=sum(len(concern.checks) for concern in concerns[count:]),
        )

    text = ""
    sections = _sections(run)
    for later, (heading, concerns) in zip(reversed(range(len(sections))), sections.items(), strict=True):
        share = (room - size(text)) // (2 if later else 1)
        text += fitted(partial(first, *heading, concerns), min(len(concerns), _MOST_CONCERNS), share)
    return text
