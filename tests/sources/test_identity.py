"""Two ids are the same only if their values are, also where DuckDB's hash cannot tell them apart."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from pytest_modeleval.core.words import Words
from pytest_modeleval.leakage import tensors
from pytest_modeleval.sources import identity
from pytest_modeleval.sources.building import table_of
from pytest_modeleval.sources.identity import Key, joint_codes
from pytest_modeleval.sources.workspace import Workspace
from tests.support import assert_error, check

FRAMES = [f"video{video:03}_frame{frame:02}" for video in range(40) for frame in range(50)]
LOOKALIKES = ["video000_frame04", "video009_frame09"]


def test_the_sample_ids_do_collide_in_duckdb():
    with Workspace() as workspace:
        assert len({workspace.rows(f"SELECT hash('{name}')")[0] for name in LOOKALIKES}) == 1


names = st.sampled_from([*LOOKALIKES, "user0001_item0002", "7", "007", ""])
integers = st.sampled_from([0, 7, -1, 2**53, 2**53 + 1, 2**62])


@pytest.mark.parametrize("in_duckdb", [False, True])
@given(data=st.data(), cells=st.sampled_from([names, integers]))
def test_joint_codes_are_the_first_equal_rows(in_duckdb, data, cells):
    sides = [
        data.draw(st.lists(st.tuples(cells, cells), min_size=1, max_size=12)) * data.draw(st.integers(1, 3))
        for _ in "ab"
    ]
    every = [row for rows in sides for row in rows]
    with Workspace() as workspace, pytest.MonkeyPatch.context() as patch:
        if in_duckdb:
            patch.setattr(identity, "_without_sql", lambda _: None)
        tables = [table_of([{"query": query, "id": name} for query, name in rows], "t", workspace) for rows in sides]
        codes = joint_codes(*(Key(table, ["query", "id"]) for table in tables))
    assert np.concatenate(codes).tolist() == [-1 if "" in row else every.index(row) for row in every]


def test_ids_with_two_counters_match():
    labels = np.arange(len(FRAMES)) % 2
    split = {"id": FRAMES, "label": labels}
    predictions = {"data": {"id": FRAMES[::-1], "prediction": labels[::-1]}}
    assert (
        evaluate({"task": "binary", "dataset": {"splits": {"test": split}}, "predictions": predictions})["accuracy"]
        == 1
    )


def test_a_prediction_for_another_id_is_refused(run_spec):
    files = {"t.csv": f"id,label\n{LOOKALIKES[0]},1\nx,0\n", "p.csv": f"id,prediction\n{LOOKALIKES[1]},1\nx,0\n"}
    result = run_spec("task: binary\ndataset: {splits: {test: t.csv}}\npredictions: p.csv", files)
    assert_error(result, "no prediction", LOOKALIKES[0])


@pytest.mark.parametrize(
    ("judgments", "run", "mrr"),
    [
        ("1 0 {0} 1\n", "1 Q0 {1} 1 2 x\n1 Q0 {0} 2 1 x\n", 0.5),
        ("{0} 0 a 1\n{1} 0 b 1\n", "{0} Q0 a 1 2 x\n{1} Q0 c 1 1.5 x\n{1} Q0 b 2 1 x\n", 0.75),
    ],
)
def test_documents_and_queries_stay_apart(run_spec, judgments, run, mrr):
    spec = "task: ranking\ndataset: {splits: {test: {path: q.txt, format: trec}}}\npredictions: r.txt"
    assert run_spec(spec, {"q.txt": judgments.format(*LOOKALIKES), "r.txt": run.format(*LOOKALIKES)})["mrr"] == mrr


@pytest.mark.parametrize("rows", [2000, 30_000])
def test_clean_splits_do_not_leak(rows):
    names = [f"video{row // 50:03}_frame{row % 50:02}" for row in range(rows + 500)]
    train, test = ({"id": part, "clip": part, "file": part} for part in (names[500:], names[:500]))
    result = evaluate(
        {"dataset": {"splits": {"train": train, "test": test}, "group": "clip"}, "evaluation": {"split": "test"}}
    )
    assert [check(result, name).count for name in ("id", "group", "duplicates")] == [0, 0, 0]


def test_lists_that_differ_in_leading_zeros_do_not_leak(run_spec):
    spec = "dataset: {splits: {train: a.jsonl, test: b.jsonl}}\nevaluation: {split: test}"
    files = {"a.jsonl": '{"x": [0, 0, 5, 7]}\n{"x": [0, 0]}\n', "b.jsonl": '{"x": [5, 7]}\n{"x": [0]}\n{"x": [0, 0]}\n'}
    assert check(run_spec(spec, files), "duplicates").count == 1


def test_tensors_are_told_apart_when_every_hash_collides(monkeypatch):
    monkeypatch.setattr(tensors, "row_hashes", lambda tensor, _: np.zeros(len(tensor), np.uint64))
    codes = tensors.tensor_codes(np.array([[1, 2], [3, 4]]), np.array([[3.0, 4], [1, 2], [2, 1]]))
    assert [part.tolist() for part in codes] == [[0, 1], [1, 0, 4]]


@given(st.lists(st.text("ab", min_size=1, max_size=3).map(lambda end: "internationalisation"[: 7 * len(end)] + end)))
def test_long_words_have_one_code_only_if_they_are_equal(words):
    codes = Words.of([" ".join(words)]).codes[:-1].tolist()
    assert [codes.index(code) for code in codes] == [words.index(word) for word in words]
