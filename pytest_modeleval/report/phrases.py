"""Values, changes and limits in the words that every report uses."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Literal

from pytest_modeleval.core.results import (
    Direction,
    Finding,
    MetricValue,
    badness,
    digits,
    interval_words,
    percentage,
)

Tone = Literal["better", "worse", ""]
# A run of matched words, or of missed ones with those that were output instead.
Stretch = tuple[str, str, str]

MARKS = {"passed": "✅", "skipped": "➖", "warned": "⚠️", "failed": "❌", "error": "⛔"}

# Control characters, halves of surrogate pairs, and the marks that reverse the text after them.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_TOLERANCE = 1e-11
_LEAST_P = 1e-4
_MOST_STRETCHES = 80
_CONTEXT_WORDS = 8


def clipped(text: str, limit: int = 120) -> str:
    """One line of bounded length. The middle goes, since long names often differ only at their ends."""
    if len(text) > limit:
        text = f"{text[: limit * 2 // 3]}…{text[-(limit // 3) :]}"
    return _UNSHOWABLE.sub(lambda mark: repr(mark[0])[1:-1], " ".join(text.split()))


def telling_parts(names: Sequence[str]) -> list[str]:
    """Without the words that all the names start with."""
    columns = takewhile(lambda marks: len(set(marks)) == 1, zip(*names, strict=False))
    shared = re.sub(r"[^\W_]+$", "", "".join(marks[0] for marks in columns)) if len(names) > 1 else ""
    return ["…" * bool(shared) + name.removeprefix(shared) for name in names]


def message_lines(message: str, most: int = 6) -> list[str]:
    """The start of a long message and its last line, which holds the remarks or the next step."""
    lines = [line for line in message.splitlines() if line.strip()]
    if len(lines) > most + 1:
        lines = [*lines[: most - 1], f"… {len(lines) - most:,} more lines in checks.csv …", lines[-1]]
    return [clipped(line, 700) for line in lines]


def amount(value: float) -> str:
    """A count, or a sum of weights."""
    return f"{value:,.0f}" if value == round(value, 0) or abs(value) >= 1000 else f"{value:.4g}"


def worsening(row: MetricValue, direction: Direction | None) -> float:
    """How much worse than the baseline a value is; 0 where that is unknown, or rounding error."""
    if row.value is None or row.baseline is None or direction is None:
        return 0
    change = badness(row.value, direction) - badness(row.baseline, direction)
    return change if abs(change) > _TOLERANCE * abs(row.baseline) else 0


def tone(row: MetricValue, direction: Direction | None) -> Tone:
    change = worsening(row, direction)
    return "worse" if change > 0 else "better" if change < 0 else ""


def beside(value: float, row: MetricValue, signed: bool = False) -> str:
    """With as many decimals as the row's value, so that a column lines up, unless that would show a false zero."""
    if abs(row.value or 0) >= 0.1 and 1e-4 <= abs(value) < 0.1:
        return format(value, "+.4f" if signed else ".4f")
    return digits(value, signed)


def difference_text(row: MetricValue) -> str:
    if row.difference is None:
        return ""
    return (
        "0" if abs(row.difference) <= _TOLERANCE * abs(row.baseline or 0) else beside(row.difference, row, signed=True)
    )


def interval_text(row: MetricValue, of_change: bool = False) -> str:
    interval = row.difference_interval if of_change else row.interval
    confidence = row.difference_confidence if of_change else row.interval_confidence
    ends = interval_words(interval, lambda end: beside(end, row, of_change))
    return f"{ends} at {percentage(confidence)}" if confidence else ends


def is_past_limit(finding: Finding) -> bool:
    return (finding.excess or 0) > 0


def judges_change(finding: Finding) -> bool:
    return finding.limit not in ("min", "max") and not finding.rival


def limit_text(finding: Finding) -> str:
    is_relative = finding.limit == "max_relative_regression"
    return f"{finding.limit} {finding.bound * 100:.10g}%" if is_relative else f"{finding.limit} {finding.bound:,.10g}"


def miss_text(finding: Finding) -> str:
    """How far the value is past the limit, in the limit's units."""
    if not is_past_limit(finding):
        return "not proven"
    if finding.limit == "max_relative_regression" and finding.measured.baseline:
        return f"{100 * (finding.excess or 0) / abs(finding.measured.baseline):,.3g}%"
    return digits(finding.excess)


def limit_remark(finding: Finding) -> str:
    """The size that the limit judges, where the numbers beside it do not tell."""
    row = finding.measured
    if rival := finding.rival:
        kind, size = finding.disparity
        return f"a {kind} of {digits(size)} to {clipped(rival.scope)} at {digits(rival.value)}"
    if finding.limit == "max_relative_regression" and row.baseline and row.difference is not None:
        return f"changed by {row.difference / abs(row.baseline):+,.2%}"
    return ""


def noise_remarks(finding: Finding) -> list[str]:
    remarks = []
    if not is_past_limit(finding):
        remarks.append("within the limit as measured")
    elif finding.within_noise is not None:
        remarks.append("within noise" if finding.within_noise else "beyond noise")
    if finding.p_value is not None:
        remarks.append(f"p {'' if finding.p_value < _LEAST_P else '= '}{p_text(finding.p_value)}")
    return remarks


def p_text(p_value: float) -> str:
    return f"< {_LEAST_P:.4f}" if p_value < _LEAST_P else f"{p_value:.2g}"


def stretches_of(pairs: list[tuple[str, str]]) -> Iterator[Stretch]:
    """A long match keeps only its ends."""
    for index, (matched, run) in enumerate(groupby(pairs, key=lambda pair: pair[0] == pair[1])):
        reference, output = (list(filter(None, side)) for side in zip(*run, strict=True))
        if index == _MOST_STRETCHES:
            yield "… (cut)", "", ""
            return
        if matched and len(reference) > 3 * _CONTEXT_WORDS:
            reference = [*reference[:_CONTEXT_WORDS], "…", *reference[-_CONTEXT_WORDS:]]
        said, written = (clipped(" ".join(words), 400) for words in (reference, output))
        yield (said, "", "") if matched else ("", said, written)
