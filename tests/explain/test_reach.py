"""The search reaches harm that lies in a record's field, or in boxes that are found but loose."""

import json

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import check

ANY_SLICE = {"slice": "*", "fail_when": "significant"}
RECORDS = [
    {
        "doc": {"answer": f"gate {row}", "meta": {"level": row % 5, "a.b": row % 2}},
        "reply": {"text": f"gate {row}" if row % 5 else "no idea", "finish": "stop" if row % 5 else "length"},
    }
    for row in range(300)
]


@pytest.mark.parametrize(
    ("name", "batch_rows"), [("t.jsonl", None), ("t.jsonl", 70), ("t.parquet", None), (None, None)]
)
def test_a_field_of_a_record_is_searched_but_not_those_of_the_reply(tmp_path, name, batch_rows):
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    pd.DataFrame(RECORDS).to_parquet(tmp_path / "t.parquet")
    spec = {
        "task": "generation",
        "dataset": {"splits": {"test": str(tmp_path / name) if name else RECORDS}, "label": "doc.answer"},
        "predictions": {"label": "reply.text"},
        "gates": [{"metric": "exact_match", "min": 0.7, **ANY_SLICE}],
    }
    result = evaluate(spec, batch_rows=batch_rows)
    assert result.outcome == "failed"
    assert [list(own.where) for own in result.explanations] == [["doc.meta.level"]]
    assert 'doc.meta["a.b"]' in result.checks[1].message


def test_a_leak_in_a_record_is_found():
    def split(seed):
        defaulted = np.random.default_rng(seed).integers(2, size=200).tolist()
        return [{"label": own, "loan": {"recovered": own * 500, "term": row}} for row, own in enumerate(defaulted)]

    spec = {"dataset": {"splits": {"train": split(0), "test": split(1)}}, "evaluation": {"split": "test"}}
    assert "loan.recovered (AUC 1.0000)" in check(evaluate(spec | {"leakage": {"target": True}}), "target").message


def test_loose_boxes_in_one_slice_fail_a_strict_iou():
    images = np.arange(300)
    in_fog = images % 3 == 0
    box = {"image_id": [f"cam2/{image}.jpg" for image in images], "label": ["car"] * 300}
    box |= {"ymin": np.zeros(300), "ymax": np.full(300, 15)}
    truth = box | {"xmin": np.zeros(300), "xmax": np.full(300, 15), "weather": np.where(in_fog, "fog", "sun")}
    found = box | {"xmin": 3 * in_fog, "xmax": 15 + 3 * in_fog, "score": np.random.default_rng(0).random(300)}
    gate = {"metric": "map@0.75", "min": 0.3, **ANY_SLICE}
    result = evaluate(
        {"task": "detection", "dataset": {"splits": {"test": truth}}, "predictions": {"data": found}, "gates": [gate]}
    )
    assert (result.outcome, result.explanations[0].where) == ("failed", {"weather": "fog"})
    assert not any("equal the truth" in note for note in result.notes)


def test_a_gate_that_passes_names_the_slice_that_came_closest():
    random = np.random.default_rng(3)
    split = {"label": random.integers(2, size=2000), "store": random.integers(20, size=2000).astype(str).astype(object)}
    split["prediction"] = split["label"] ^ (random.random(2000) < np.where(split["store"] == "7", 0.22, 0.06))
    spec = {"task": "binary", "dataset": {"splits": {"test": split}}}
    result = evaluate(spec | {"gates": [{"metric": "accuracy", "min": 0.88, **ANY_SLICE}]})
    assert result.outcome == "passed"
    assert "Furthest past the limit is store=…" in result.checks[1].message
