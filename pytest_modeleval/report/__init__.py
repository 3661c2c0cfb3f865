"""Results to HTML, Markdown, CSV and JSON. Nothing here reads data files."""

from pathlib import Path

from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import RunResult
from pytest_modeleval.report.folder import ReportFolder
from pytest_modeleval.report.page import html_page
from pytest_modeleval.report.records import checks_sheet, metrics_sheet, results_json
from pytest_modeleval.report.summary import markdown_summary


def write_reports(run: RunResult, folder: ReportFolder, root: Path = Path()) -> str:
    """Returns the Markdown summary. `results.json` comes last, so that it is never green beside a missing report."""
    provenance = Provenance.of(root, {spec.file for spec in run.specs}) if run.specs else Provenance()
    summary = markdown_summary(run, provenance)
    folder.write_text("report.html", html_page(run, provenance))
    folder.write_text("summary.md", summary)
    folder.write_sheet(metrics_sheet(run))
    folder.write_sheet(checks_sheet(run))
    folder.write_text("results.json", results_json(run, provenance))
    return summary
