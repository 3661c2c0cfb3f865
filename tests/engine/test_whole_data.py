"""What must hold of the data as a whole need not hold of each batch."""

import numpy as np
import pytest

from pytest_modeleval import evaluate
from tests.engine.test_batches import compare, one_table
from tests.support import assert_error

ROWS = 900
RANDOM = np.random.default_rng(0)
ONLY_FIRST = np.arange(ROWS) == 0
LABELS = {"label": RANDOM.choice(["a", "b"], ROWS), "prediction": RANDOM.choice(["a", "b"], ROWS)}


@pytest.mark.parametrize("row", [0, 1, 2, 3])
def test_a_rare_class_in_any_batch(tmp_path, row):
    compare(
        one_table(tmp_path, "multiclass", LABELS | {"label": np.where(np.arange(ROWS) == row, "c", LABELS["label"])}),
        300,
    )


def test_a_rare_negative(tmp_path):
    table = {"label": np.where(ONLY_FIRST, -1, 1), "p": RANDOM.random(ROWS)}
    compare(one_table(tmp_path, "binary", table, predictions={"probabilities": "p"}), 300)


def test_ignoring_a_rare_class_or_nearly_all_rows(tmp_path):
    table = LABELS | {"label": np.where(ONLY_FIRST, "c", "a"), "prediction": np.where(ONLY_FIRST, "c", "a")}
    spec = one_table(tmp_path, "multiclass", table)
    for ignored in "ca":
        compare(spec | {"options": {"ignore": [ignored]}}, 300)
    assert_error(evaluate(spec | {"options": {"ignore": ["cc"]}}, batch_rows=300), "'cc'")


def test_a_filter_on_the_source_and_rare_weights(tmp_path):
    spec = one_table(
        tmp_path, "multiclass", LABELS | {"fold": np.where(ONLY_FIRST, "test", "train"), "w": ONLY_FIRST * 1}
    )
    path = spec["dataset"]["splits"]["test"]
    compare(spec | {"dataset": spec["dataset"] | {"weight": "w"}}, 300)
    compare(spec | {"dataset": {"splits": {"test": {"path": path, "where": {"fold": "test"}}}}}, 300)
    misspelt = {"splits": {"test": {"path": path, "where": {"fold": ["train", "tset"]}}}}
    assert_error(evaluate(spec | {"dataset": misspelt}, batch_rows=300), "'tset'")


def test_the_interval_of_a_sum(tmp_path):
    spec = one_table(
        tmp_path, "values", {"cost": RANDOM.exponential(size=ROWS)}, gates=[{"metric": "sum(cost)", "min": 0}]
    )
    batched, whole = compare(spec, 200)
    assert batched.find("sum(cost)").interval == pytest.approx(whole.find("sum(cost)").interval, rel=0.01)
