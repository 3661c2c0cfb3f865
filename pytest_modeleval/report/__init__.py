"""Results to HTML, Markdown, CSV and JSON. Nothing here reads data files."""

from pytest_modeleval.report.folder import ReportFolder
from pytest_modeleval.report.pages import html_page, markdown_summary
from pytest_modeleval.report.records import checks_sheet, metrics_sheet, results_json
from pytest_modeleval.results import RunResult


def write_reports(run: RunResult, folder: ReportFolder) -> str:
    """Returns the Markdown summary. `results.json` comes last, so that it is never green beside a missing report."""
    summary = markdown_summary(run)
    folder.write_text("report.html", html_page(run))
    folder.write_text("summary.md", summary)
    folder.write_sheet(metrics_sheet(run))
    folder.write_sheet(checks_sheet(run))
    folder.write_text("results.json", results_json(run))
    return summary
