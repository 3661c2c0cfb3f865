import pytest

from pytest_modeleval import evaluate
from tests.support import check

SPLITS = "dataset: {splits: {train: train.csv, test: test.csv}%s}\nevaluation: {split: test}\n"


@pytest.fixture
def csv_check(run_spec):
    """One check's verdict on two CSV files."""

    def run(name, train, test, leakage="", dataset=""):
        spec = SPLITS % (dataset and f", {dataset}") + (leakage and f"leakage: {{{leakage}}}")
        return check(run_spec(spec, {"train.csv": train, "test.csv": test}), name)

    return run


@pytest.fixture(scope="session")
def twins_of():
    """Each leaked row with its twin's, from one check on tables in memory or on paths."""

    def run(name, train, test, **settings):
        splits = {
            split: {"data": table} if isinstance(table, dict) else str(table)
            for split, table in (("train", train), ("test", test))
        }
        leakage = {"split": False, "id": False, "duplicates": False, name: settings or True}
        result = evaluate({"dataset": {"splits": splits}, "evaluation": {"split": "test"}, "leakage": leakage})
        assert result.outcome != "error", [(c.message, c.details) for c in result.checks]
        twins = {int(own) - 1: int(twin) - 1 for sheet in result.sheets for _, own, _, twin in sheet.rows()}
        assert check(result, name).count == len(twins)
        return twins

    return run
