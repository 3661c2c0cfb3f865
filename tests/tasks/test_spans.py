import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval import InputError, evaluate, score
from tests.support import assert_error

SPEC = "task: tagging\ndataset: {splits: {test: %s}}\n"
SPAN = st.tuples(st.integers(0, 3), st.integers(4, 6), st.sampled_from(["LOC", "PER"]))
TEXT = st.lists(SPAN, max_size=4)


def records(spans, key="label", **more):
    return [{"start": start, "end": end, key: name, **more} for start, end, name in spans]


@given(st.lists(st.tuples(TEXT, TEXT), max_size=5))
def test_nested_and_repeated_spans_count_as_sets(pairs):
    truth, predicted = zip(*pairs, ([(0, 1, "LOC")], [(0, 1, "LOC")]), strict=True)
    actual, given = ({(row, *span) for row, own in enumerate(side) for span in own} for side in (truth, predicted))
    result = score("tagging", truth, label=list(map(records, predicted)))
    assert result["precision_micro"] == pytest.approx(len(actual & given) / len(given))
    places = {span for span in actual if span[-1] == "LOC"}
    assert result["recall", "LOC"] == pytest.approx(len(places & given) / len(places))


@pytest.fixture
def frame():
    """The first 120 texts have no entity."""
    truth = [[]] * 120 + [[(0, 3, "PER"), (12, 16, "LOC")], [(0, 4, "LOC")]]
    predicted = [[]] * 120 + [[(0, 3, "PER"), (9, 16, "LOC")], []]
    return pd.DataFrame(
        {
            "text": ["Hello"] * 120 + ["Ada went to Oslo", "Rome"],
            "label": list(map(records, truth)),
            "prediction": [records(own, "entity_group", score=np.float32(0.9), word="it's") for own in predicted],
        }
    )


def test_every_format_gives_one_result(run_spec, tmp_path, frame):
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    pd.read_parquet(tmp_path / "t.parquet").to_csv(tmp_path / "arrays.csv", index=False)
    names = ("t.csv", "t.parquet", "t.jsonl", "arrays.csv")
    results = [run_spec(SPEC % name, batch_rows=rows) for name in names for rows in (None, 70)]
    assert {(result["f1_micro"], result.fingerprint) for result in results} == {(0.4, results[0].fingerprint)}


def test_the_report_marks_the_spans_and_sorts_the_mistakes(frame):
    spec = {"task": "tagging", "dataset": {"splits": {"test": frame}}, "gates": [{"metric": "f1_micro", "min": 0.9}]}
    figures = {figure.title: figure for figure in evaluate(spec).figures}
    assert figures["Mistakes by kind"].values == [0, 1, 1, 0]
    worst = figures["Worst examples: f1_micro"]
    marked = {row[0]: row[worst.header.index("candidate")].pairs for row in worst.rows}
    assert marked["121"][-3:] == [("Oslo", "Oslo"), ("", "[to Oslo: LOC]"), ("[Oslo: LOC]", "")]


def test_the_layouts_of_spacy_and_label_studio():
    truth = [{"entities": [(0, 3, "PER")]}, {"entities": [(4, 8, "LOC")]}]
    predicted = [
        [{"start": 0, "end": 1, "start_char": 0, "end_char": 3, "label": "PER"}],
        [{"start": 4, "end": 8, "labels": ["LOC"]}],
    ]
    spec = {"task": "tagging", "dataset": {"splits": {"test": {"data": {"label": truth, "prediction": predicted}}}}}
    assert evaluate(spec)["f1_micro"] == 1


def test_ignored_types_are_dropped():
    truth = [[(0, 3, "PER"), (5, 9, "MISC")]]
    assert score("tagging", truth, label=[[(0, 3, "PER")]], options={"ignore": "MISC"})["f1_micro"] == 1
    with pytest.raises(InputError, match="no tokens"):
        score("tagging", truth, label=truth, metrics=["token_accuracy"])


@pytest.mark.parametrize(
    ("prediction", "more", "phrase"),
    [
        (None, "", "line 1: column 'prediction' is empty, not a list of spans"),
        (["B-PER", "O"], "", "in place of a span"),
        ([{"start": 0, "end": 3}], "", "lacks a type"),
        ([[-1, 3, "PER"]], "", "count from 0"),
        ([[3, 3, "PER"]], "", "does not end after"),
        (records([(0, 3, "B-PER")], "entity"), "", "aggregation_strategy"),
        ([[0, 3, "PERS"]], "options: {chunk_types: [PER]}", "Did you mean 'PER'"),
        ([], "options: {strict: true}", "are for tags"),
    ],
)
def test_bad_spans(run_spec, prediction, more, phrase):
    line = json.dumps({"label": [[0, 3, "PER"]], "prediction": prediction})
    assert_error(run_spec(SPEC % "t.jsonl" + more, {"t.jsonl": line}), phrase)
