"""The pytest entry point. It loads in every run, so it imports the rest only under --model-eval."""

from pathlib import Path

import pytest

SUFFIXES = (".eval.yaml", ".eval.yml")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("modeleval", "model quality gates")
    group.addoption("--model-eval", action="store_true", help="also collect *.eval.yaml specs, and write their reports")
    group.addoption("--model-eval-report", metavar="DIR", help="where reports go (default: model-eval-report)")
    group.addoption(
        "--model-eval-update-baseline",
        action="store_true",
        help="write the snapshots of the specs whose min, max and leakage checks hold",
    )
    parser.addini("model_eval_report", "where model reports go, from the root directory", default="model-eval-report")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "model_eval: any item of a *.eval.yaml spec")
    for kind in ("suite", "gate", "leakage"):
        config.addinivalue_line("markers", f"model_{kind}: a spec's {kind} item")
    if config.getoption("model_eval"):
        from pytest_modeleval.plugin.session import register

        register(config)
        return
    for option in ("model_eval_update_baseline", "model_eval_base_ref", "model_eval_dask"):
        if config.getoption(option, None):
            raise pytest.UsageError(f"--{option.replace('_', '-')} has no effect without --model-eval. Add that flag.")
    for argument in config.args:
        if Path(argument.partition("::")[0]).name.endswith(SUFFIXES):
            raise pytest.UsageError(f"{argument} is a model spec. Add --model-eval to run it.")
