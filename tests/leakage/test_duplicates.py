import re
import sys
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from pytest_modeleval.leakage.cells import SIMPLY_FOLDED, fold
from tests.support import check


def float32(*values):
    return pa.array(values, pa.float32())


@pytest.mark.parametrize(
    ("stored", "copy", "other"),
    [
        ([7], ["7.0"], ["7.5"]),
        ([7], [7.0], [7.000001]),
        (pa.array([-7], pa.int8()), [-7], [7]),
        (float32(0.1), [0.1], [0.1001]),
        (float32(0.1), ["0.1"], ["0.1001"]),
        ([0.1], ["1e-1"], ["0.1000000001"]),
        ([0.0], [-0.0], [1e-300]),
        ([1.5], ["1,5"], ["15"]),
        ([Decimal("1.50")], [1.5], [1.51]),
        ([2**53 + 1], [str(2**53 + 1)], [str(2**53)]),
        (["123456789012345678901"], ["123456789012345678901.0"], ["123456789012345678902"]),
        (["1_23"], [" 1_23"], ["12_3"]),
        (["12e9999"], ["12E9999"], ["13e9999"]),
        ([float("nan")], [""], ["0"]),
        (pa.array([None], pa.int64()), ["NA"], ["0"]),
        (pa.array([None], pa.string()), [" "], ["NA"]),
        ([True], ["TRUE"], ["false"]),
        ([True], [1], [0]),
        (["Straße\tＳüd"], ["STRASSE  su\u0308d\u00a0"], ["strasse sud"]),
        ([date(2024, 3, 1)], ["2024-03-01 00:00:00"], ["2024-03-02"]),
        ([datetime(2024, 3, 1, 9)], ["2024-03-01T11:00:00+02:00"], ["2024-03-01T11:00:00"]),
        (["2024-03-15"], ["15.03.2024"], ["16.03.2024"]),
        (["2024-03-01"], ["3/1/2024"], ["3/2/2024"]),
        (["03/15/2024"], ["15/03/2024"], ["16/03/2024"]),
        (["2024-03-01 15:04"], ["Mar 1, 2024 3:04 PM"], ["Mar 1, 2024 3:04 AM"]),
        (["1234"], ["1,234"], ["1.234"]),
        ([1234.5], ["1.234,5"], ["1,2345"]),
        ([1234.5], ["1\u00a0234,50"], ["1 234"]),
        ([[1, 2]], ["[1.0, 2]"], ["[2, 1]"]),
        (pa.array([[0.1, 2]], pa.list_(pa.float32())), [[0.1, 2.0]], [[0.1, 2.1]]),
        ([[0.5, 2]], ["[0.5 2. ]"], ["[0.5]"]),
        ([["New York", "É"]], ["['new york', 'é']"], ['["New", "York", "É"]']),
        ([[[1, 2], [3, 4]]], ["[[1,2],[3,4]]"], ["[[1,2],[3,5]]"]),
        (["[Music] hello [Applause]"], ["[music]  Hello [applause]"], ["[Music] goodbye [Applause]"]),
        ([{"a": 1}], [{"a": 1}], [{"a": 2}]),
        ([b"\xffA"], [b"\xffA"], [b"\xffa"]),
    ],
)
def test_cells_are_equal_across_types(tmp_path, twins_of, stored, copy, other):
    pq.write_table(pa.table({"x": stored}), tmp_path / "one.parquet")
    pq.write_table(pa.table({"x": other + copy}), tmp_path / "two.parquet")
    assert twins_of("duplicates", tmp_path / "one.parquet", tmp_path / "two.parquet", columns="x") == {1: 0}


def test_the_quick_fold_is_the_full_fold():
    every = "".join(map(chr, range(sys.maxunicode + 1)))
    text = "".join(re.findall(f"[{SIMPLY_FOLDED}]", every)).strip()
    assert duckdb.execute("SELECT lower(?)", [text]).fetchone()[0] == fold(text)


SPELLINGS = [["7", "7.0", " 7"], ["", " "], ["é b", "É  B"], ["-0.25", "-.25"], ["x"], ["70"]]
cells = st.integers(0, len(SPELLINGS) - 1).flatmap(lambda v: st.tuples(st.just(v), st.sampled_from(SPELLINGS[v])))
tables = st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=25)


@settings(max_examples=12)
@given(tables, tables, st.booleans())
def test_duplicates_agree_with_brute_force(twins_of, train, test, with_one_probe):
    test = [*test, tuple((value, SPELLINGS[value][-1]) for value, _ in train[-1])]
    known, values = ([[value for value, _ in row] for row in rows] for rows in (train, test))
    data = [{name: [row[index][1] for row in rows] for index, name in enumerate("abc")} for rows in (train, test)]
    with pytest.MonkeyPatch.context() as patch:
        if with_one_probe:
            patch.setattr("pytest_modeleval.leakage.equal_rows._WIDEST_PROBE", 1)
        found = twins_of("duplicates", *data, columns=list("abc"))
    assert found == {row: known.index(value) for row, value in enumerate(values) if value in known}
    assert len(test) - 1 in found


def test_default_columns(csv_check):
    train = ",id,label,w,prediction,origin,x,unit,old\n0,a,1,1,0,train,5.1207,m,1\n1,b,0,1,0,train,6.8311,m,1\n"
    test = ",id,label,w,prediction,origin,x,unit\n7,c,0,2,1,test,5.1207,m\n8,d,0,2,1,test,9.4482,m\n"
    found = csv_check("duplicates", train, test, dataset="weight: w")
    assert (found.outcome, found.count) == ("failed", 1)
    assert "in x, unit." in found.message


def test_a_column_that_is_constant_only_at_first_is_compared(csv_check):
    train = "kind,x\n" + "".join(f"a,{row}\n" for row in range(1500)) + "b,-1\n"
    assert csv_check("duplicates", train, "kind,x\nb,3\nb,4\n").outcome == "passed"


def test_the_column_that_cuts_the_splits_is_not_compared(run_spec):
    spec = """
        dataset: {splits: {train: {path: all.csv, where: {fold: [0, 1]}}, test: {path: all.csv, where: {fold: 2}}}}
        evaluation: {split: test}
    """
    assert check(run_spec(spec, {"all.csv": "fold,x\n0,1.5\n1,2.5\n2,2.5\n2,4\n"}), "duplicates").count == 1


def test_each_training_split_is_compared_in_its_own_columns(run_spec):
    spec = "dataset: {splits: {a: a.csv, b: b.csv, test: test.csv}}\nevaluation: {split: test}"
    files = {"a.csv": "x,y\n1,2\n3,0\n", "b.csv": "z\n8\n9\n", "test.csv": "x,y,z\n1,2,9\n3,4,8\n3,5,7\n"}
    result = run_spec(spec, files)
    assert list(result.sheets[0].rows()) == [("duplicates", "1", "a", "1"), ("duplicates", "2", "b", "1")]
    assert "x, y (split a); z (split b)" in check(result, "duplicates").message


@pytest.mark.parametrize(
    ("values", "leakage", "outcome"),
    [(50, "", "warned"), (51, "", "failed"), (50, "duplicates: {columns: x}", "failed")],
)
def test_equal_rows_of_few_values_may_be_chance(csv_check, values, leakage, outcome):
    train = "x,label\n" + "".join(f"{row % values},a\n" for row in range(300))
    assert csv_check("duplicates", train, "x,label\n3,a\n", leakage).outcome == outcome


def test_a_certain_leak_fails_beside_a_doubtful_one(run_spec):
    spec = "dataset: {splits: {a: a.csv, b: b.csv, test: test.csv}}\nevaluation: {split: test}"
    files = {"a.csv": "x\n1\n1\n2\n2\n", "b.csv": "x,y\n1,8\n2,9\n", "test.csv": "x,y\n1,8\n2,7\n"}
    found = check(run_spec(spec, files), "duplicates")
    assert (found.outcome, found.count) == ("failed", 1)


def test_oversampling_does_not_excuse_a_copy():
    pixels = np.random.default_rng(0).integers(0, 17, (60, 12))
    train = {f"p{index}": column for index, column in enumerate(np.tile(pixels[:40], (3, 1)).T)}
    test = {f"p{index}": column for index, column in enumerate(pixels[38:].T)}
    spec = {"dataset": {"splits": {"train": {"data": train}, "test": {"data": test}}}, "evaluation": {"split": "test"}}
    found = check(evaluate(spec), "duplicates")
    assert (found.outcome, found.count) == ("failed", 2)


@pytest.mark.parametrize(("name", "settings"), [("duplicates", "columns: smiles"), ("text", "column: smiles")])
def test_case_is_counted_and_can_be_kept(csv_check, name, settings):
    train = "smiles,active\nc1ccccc1,TRUE\nCCO,false\ncco,false\n"
    test = "smiles,active\nC1CCCCC1,true\n cco,FALSE\nCCN,true\n"
    found = csv_check(name, train, test, f"{name}: {{{settings}}}")
    assert found.count == 2
    assert "Case alone accounts for 1 of them" in found.message
    kept = csv_check(name, train, test, f"{name}: {{{settings}, keep_case: true}}")
    assert (kept.count, "Case alone" in kept.message) == (1, False)


def test_true_has_no_case_to_keep(csv_check):
    assert csv_check("duplicates", "x,y\nTRUE,NaN\n", "x,y\ntrue,\n", "duplicates: {keep_case: true}").count == 1


@pytest.mark.parametrize("dtypes", [("u1", "i8"), ("u1", "f4"), ("f8", "f4"), ("f2", "f8")])
def test_arrays_of_numbers_are_features(tmp_path, twins_of, dtypes):
    pictures = np.random.default_rng(0).integers(0, 256, (6, 4, 4)) / (1 if dtypes[0] == "u1" else 255)
    np.savez(tmp_path / "train.npz", x=pictures[:4].astype(dtypes[0]), label=np.arange(4))
    np.savez(tmp_path / "test.npz", x=np.array([pictures[5], pictures[2], pictures[1].T], dtypes[1]), label=[0, 0, 0])
    assert twins_of("duplicates", tmp_path / "train.npz", tmp_path / "test.npz") == {1: 2}


def test_a_wide_table(csv_check):
    header = ",".join(f"p{index}" for index in range(60))
    train, test = (
        [header, *(",".join(row) for row in rows)]
        for rows in (["1" * 59 + "É", "2" * 60], ["1" * 59 + "2", "1" * 59 + "é"])
    )
    found = csv_check("duplicates", "\n".join(train), "\n".join(test))
    assert (found.count, "Row: 2." in found.message) == (1, True)
