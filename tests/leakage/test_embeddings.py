import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(2, 9), st.sampled_from([0.5, 0.95, 0.999, 1.0]), st.booleans())
def test_vectors_agree_with_brute_force(tmp_path_factory, twins_of, seed, width, threshold, from_file):
    rng = np.random.default_rng(seed)
    train, test = rng.standard_normal((400, width)), rng.standard_normal((300, width))
    test[-1] = train[-1] * 1e-3
    cosines = test @ train.T / np.outer(np.linalg.norm(test, axis=1), np.linalg.norm(train, axis=1)) + 1e-12
    source = tmp_path_factory.mktemp("vectors") / "train.parquet"
    pq.write_table(pa.table({"v": train.tolist()}), source)
    found = twins_of("embeddings", source if from_file else {"v": train}, {"v": test}, column="v", similarity=threshold)
    assert set(found) == set(np.flatnonzero(cosines.max(1) >= threshold).tolist()) >= {299}
    assert all(cosines[row, twin] >= threshold for row, twin in found.items())


def test_the_threshold_is_finer_than_float32(twins_of):
    test = np.array([[cosine, np.sqrt(1 - cosine**2)] for cosine in (0.9 - 1e-10, 0.9, 0.9 + 1e-10)] + [[0, 0]])
    train = np.array([[0, 0], [1e200, 0]])
    assert twins_of("embeddings", {"v": train}, {"v": test}, column="v", similarity=0.9) == {1: 1, 2: 1}


def test_vectors_as_columns_and_as_numpy_prints_them(csv_check):
    assert csv_check("embeddings", "e0,e1\n1,2\n", "e1,e0\n4,2\n1,2\n", "embeddings: {column: e*}").count == 1
    assert csv_check("embeddings", "v,x\n[1. 2.],0\n", 'v,x\n"[2, 4]",0\n', "embeddings: {column: v}").count == 1


@pytest.mark.parametrize("cell", ["[1, NaN]", "[1, x]", "", "[1, 2, 3]"])
def test_a_broken_vector_is_named(csv_check, cell):
    train = f'x,v\n1,"[1, 2]"\n2,"{cell}"\n3,"[1, 3]"\n'
    found = csv_check("embeddings", train, 'x,v\n1,"[1, 0]"\n', "embeddings: {column: v}")
    assert (found.outcome, "train.csv, line 3" in found.message) == ("error", True), found.message


def test_vectors_of_another_length_are_an_error(csv_check):
    found = csv_check("embeddings", 'x,v\n1,"[1, 2, 3]"\n', 'x,v\n1,"[1, 0]"\n', "embeddings: {column: v}")
    assert "one model" in found.message


def test_a_split_of_zero_vectors_is_an_error(csv_check):
    found = csv_check("embeddings", "v\n[0 0]\n[0 0]\n", "v\n[1 2]\n", "embeddings: {column: v}")
    assert found.outcome == "error"
    assert "all zeros" in found.message
