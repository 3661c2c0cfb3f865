"""Putting one run's reports in the report folder, in place of any other's."""

import sys
import traceback
from pathlib import Path

import pytest

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import RunResult
from pytest_modeleval.report import write_reports
from pytest_modeleval.report.folder import ReportFolder, spec_folders

UNFINISHED = "The run did not finish, so its checks were not all judged. See pytest's output."


def report_path(config: pytest.Config, given: str | None) -> Path:
    if given:
        return config.invocation_params.dir / Path(given).expanduser()
    return config.rootpath / Path(config.getini("model_eval_report")).expanduser()


def publish(run: RunResult, path: Path, root: Path, staging: Path | None = None) -> str | None:
    """Returns the summary, or None if the reports are not whole. Whatever goes wrong joins the run's problems."""
    folder = ReportFolder(path)
    try:
        with folder.replaced():
            if staging:
                _move_sheets(run, folder, staging)
            run.problems += dict.fromkeys(folder.faults)
            folder.faults = []
            summary = write_reports(run, folder, root)
        if not folder.faults:
            return summary
        faults = folder.faults
    except KeyboardInterrupt:
        _leave_only_problems([UNFINISHED], folder, root)
        raise
    except InputError as error:
        faults = [str(error)]
    except Exception as error:
        print("".join(traceback.format_exception(error)), file=sys.stderr)
        faults = [f"The reports could not be made. {error_check('suite', 'reports', None, error).message}"]
    run.problems += [fault for fault in dict.fromkeys(faults) if fault not in run.problems]
    _leave_only_problems(run.problems, folder, root)
    return None


def _leave_only_problems(problems: list[str], folder: ReportFolder, root: Path) -> None:
    """What was written may show a pass. Removing it also frees the space for these few lines."""
    try:
        with folder.replaced():
            write_reports(RunResult([], problems), folder, root)
    except Exception:
        return  # The run has failed already, and the terminal says why.


def _move_sheets(run: RunResult, folder: ReportFolder, staging: Path) -> None:
    folders = spec_folders(spec.path for spec in run.specs)
    for spec in run.specs:
        # A worker on another machine keeps its files.
        staged = [staging / name for name in spec.sheet_names if (staging / name).exists()]
        names = [(file, f"{folders[spec.path]}/{file.name}") for file in staged]
        spec.sheet_names = [name for file, name in names if folder.take(file, name)]
