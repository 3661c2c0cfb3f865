import numpy as np
import pytest

from tests.explain.support import KENYAN_TILLS, found, judged, kenyan_tills, orders, spec_of
from tests.support import assert_error, check

ANY = {"metric": "accuracy", "slice": "*", "fail_when": "significant"}


def unharmed(table):
    return np.zeros(len(table), bool)


def broken_slices(result):
    return [fault.measured.slice for fault in result.checks[1].findings if fault.outcome == "failed"]


@pytest.mark.parametrize("batch_rows", [None, 2500])
@pytest.mark.parametrize(
    "gate",
    [
        {"max_regression": 0.1},
        {"min": 0.8},
        {"metric": "roc_auc", "max_relative_regression": 0.15},
        {"metric": "log_loss", "max": 0.6},
        {"metric": "precision@recall=0.9", "max_regression": 0.2},
    ],
)
def test_harm_that_the_average_hides_fails_the_gate(gate, batch_rows):
    result = judged(spec_of(orders(kenyan_tills), ANY | gate), batch_rows=batch_rows)
    assert broken_slices(result) == [KENYAN_TILLS]
    assert found(result)[0] == KENYAN_TILLS
    assert all(row.slice == {} for row in result.metrics)


@pytest.mark.parametrize("seed", range(3))
def test_an_equal_model_passes_and_hears_what_was_searched(seed):
    result = judged(spec_of(orders(unharmed, seed=seed), ANY | {"max_regression": 0}))
    assert result.outcome == "passed"
    assert "slices by country, channel, area_code, age, day, income." in check(result, "accuracy[*]").message
    assert [finding.measured.slice for finding in result.checks[1].findings] == [{}]


def test_the_search_keeps_to_where_and_to_the_named_columns():
    table = orders(kenyan_tills)
    gate = ANY | {"max_regression": 0.1}
    assert judged(spec_of(table, gate | {"where": {"country": {"not": "KE"}}})).outcome == "passed"
    assert judged(spec_of(table, gate, explain={"columns": ["age"]})).outcome == "passed"
    assert judged(spec_of(table, gate, explain=False)).outcome == "failed"


def test_a_gate_with_nothing_to_search_is_an_error():
    gate = ANY | {"max_regression": 0.1}
    assert_error(judged(spec_of(orders(unharmed)[["id", "label", "old", "new"]], gate)), "has no slice to judge")
    assert_error(judged(spec_of(orders(unharmed, rows=25), gate)), "has no slice to judge")


@pytest.mark.parametrize(
    ("gate", "keys", "phrase"),
    [
        ({"fail_when": "observed"}, {}, "Add `fail_when: significant`"),
        ({"slice": ["*", "country"]}, {}, "takes no other column"),
        ({"max_gap": 0.1}, {}, "`max_gap` cannot be judged"),
        ({"metric": "recall", "classes": "all"}, {}, "`classes` cannot be judged"),
        ({}, {"baseline": {"snapshot": "baseline.json"}}, "a stored baseline has no values"),
    ],
)
def test_what_a_search_cannot_judge_is_refused(gate, keys, phrase):
    assert_error(judged(spec_of(orders(unharmed, rows=50), ANY | {"max_regression": 0} | gate, **keys)), phrase)
