import json
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

from pytest_modeleval import evaluate

pytest.register_assert_rewrite("tests.support", "tests.engine.support", "tests.laws.support")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "unseeded", settings.get_profile("seeded"), derandomize=False, max_examples=300, print_blob=True
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """The runs that tests start must not write to the summary of the job that runs the tests."""
    for name in ("GITHUB_STEP_SUMMARY", "GITHUB_ACTIONS"):
        monkeypatch.delenv(name, raising=False)


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())


@pytest.fixture
def run_spec(tmp_path):
    """Write a spec and its files (text or bytes, by name) to `tmp_path`, and evaluate it."""

    def run(spec, files=None, **settings):
        write_files(tmp_path, {**(files or {}), "case.eval.yaml": spec})
        return evaluate(tmp_path / "case.eval.yaml", **settings)

    return run


@pytest.fixture
def run_plugin(pytester):
    """Write files, run `pytest --model-eval`, and return pytester's result with `results.json` as `.results`."""

    def run(files, *flags, subprocess=False):
        write_files(pytester.path, files)
        start = pytester.runpytest_subprocess if subprocess else pytester.runpytest
        outcome = start("--model-eval", *flags)
        results = pytester.path / "model-eval-report" / "results.json"
        outcome.results = json.loads(results.read_text()) if results.exists() else None
        return outcome

    return run


@pytest.fixture(autouse=True)
def modules_survive_pytester(monkeypatch):
    """pytester unloads what an in-process run imported, and numpy and DuckDB cannot be imported twice."""
    monkeypatch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda self: None)
