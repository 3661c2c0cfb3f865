"""A result as Python prints it, and as a notebook shows it."""

from html import escape

from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import RunResult, SpecResult
from pytest_modeleval.report.page import html_page
from pytest_modeleval.report.terminal import printable, spec_lines

_WIDTH = 100


def as_text(result: SpecResult) -> str:
    """The checks that do not hold come first, since pytest cuts a long value in a failed assertion."""
    title, *tables = spec_lines(result, _WIDTH)
    if not result.checks:
        # `score()` judges nothing, so it has not passed anything.
        title = title.replace(f": {result.outcome},", ":")
    faults = [check for check in result.checks if check.outcome in ("warned", "failed", "error")]
    if faults and faults[0].kind == "suite":
        faults = [check for check in faults if check is faults[0] or faults[0].message not in check.message]
    lines = [f"{check.name} ({check.outcome}): {check.message}\n{check.details}".strip() for check in faults]
    return printable("\n".join([title, *("  " + line.replace("\n", "\n    ") for line in lines), *tables]))


def as_html(result: SpecResult) -> str:
    """The report itself, in a frame that keeps its styles out of the notebook."""
    if not result.checks:
        return f"<pre>{escape(as_text(result))}</pre>"
    page = escape(html_page(RunResult([result]), Provenance()))
    style = "width:100%;height:36em;border:0;resize:vertical"
    return f'<iframe title="Model evaluation" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
