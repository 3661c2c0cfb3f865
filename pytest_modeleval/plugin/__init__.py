"""The pytest entry point. It loads in every run, so it imports the rest only under --model-eval or for the fixture."""

import os
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_modeleval.core.files import SPEC_SUFFIXES
from pytest_modeleval.plugin.startup import QuickExit, quick_imports

if TYPE_CHECKING:
    from pytest_modeleval.plugin.fixture import ModelEval
    from pytest_modeleval.plugin.sender import ResultSender

SENDER: "pytest.StashKey[ResultSender]" = pytest.StashKey()
CLAIMED = pytest.StashKey[Path]()
_LISTINGS = ("collectonly", "help", "version", "markers", "showfixtures", "show_fixtures_per_test", "cacheshow")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("modeleval", "model quality gates")
    group.addoption("--model-eval", action="store_true", help="also collect *.eval.yaml specs, and write their reports")
    group.addoption("--model-eval-report", metavar="DIR", help="where reports go (default: model-eval-report)")
    group.addoption(
        "--model-eval-update-baseline",
        action="store_true",
        help="write the snapshots of the specs whose min, max and leakage checks hold, and let a history start",
    )
    group.addoption(
        "--model-eval-base-ref",
        metavar="REF",
        help="take baselines from this git ref, and fail if the model needs a check to be looser than it is there",
    )
    group.addoption(
        "--model-eval-accept-loosened",
        action="store_true",
        help="only warn if the model fails a check of the base ref that this change eased or removed",
    )
    group.addoption(
        "--model-eval-history", metavar="DIR", help="add a record of each spec to this folder, and show trends"
    )
    group.addoption("--model-eval-dask", metavar="ADDRESS", help="tally shards on a Dask cluster; `local` starts one")
    parser.addini("model_eval_report", "where model reports go, from the root directory", default="model-eval-report")


def only_lists(options: Namespace) -> bool:
    """Whether pytest was asked for information, and will run nothing."""
    return any(getattr(options, name, None) for name in _LISTINGS)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Replace an earlier run's verdict before a conftest, a mistyped flag or a kill can end this run."""
    options = early_config.known_args_namespace
    if getattr(options, "model_eval", False) and not only_lists(options) and "PYTEST_XDIST_WORKER" not in os.environ:
        with quick_imports():
            from pytest_modeleval.core.results import RunResult
            from pytest_modeleval.plugin.publishing import UNFINISHED, publish, report_path

        early_config.pluginmanager.register(QuickExit(early_config), "modeleval-exit")
        path = report_path(early_config, options.model_eval_report)
        if publish(RunResult([], [UNFINISHED]), path, early_config.rootpath):
            early_config.stash[CLAIMED] = path


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "model_eval: any item of a *.eval.yaml spec, or a test that uses the fixture")
    for kind in ("suite", "gate", "leakage", "policy"):
        config.addinivalue_line("markers", f"model_{kind}: a spec's {kind} item")
    if config.getoption("model_eval"):
        with quick_imports():
            from pytest_modeleval.plugin.session import register

        register(config)
        return
    for option in (
        "model_eval_update_baseline",
        "model_eval_base_ref",
        "model_eval_accept_loosened",
        "model_eval_history",
        "model_eval_dask",
    ):
        if config.getoption(option, None):
            raise pytest.UsageError(f"--{option.replace('_', '-')} has no effect without --model-eval. Add that flag.")
    for argument in getattr(config, "args", ()):
        if Path(argument.partition("::")[0]).name.endswith(SPEC_SUFFIXES):
            raise pytest.UsageError(f"{argument} is a model spec. Add --model-eval to run it.")


def pytest_itemcollected(item: pytest.Item) -> None:
    if "model_eval" in getattr(item, "fixturenames", ()):
        item.add_marker("model_eval")


@pytest.fixture
def model_eval(request: pytest.FixtureRequest) -> "ModelEval":
    """Gate a model from a test: `model_eval("binary", y, probabilities=p, gates=[{"metric": "f1", "min": 0.9}])`."""
    from pytest_modeleval.plugin.fixture import ModelEval

    return ModelEval(request.node, request.config.stash.get(SENDER, None))
