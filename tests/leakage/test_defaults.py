import pytest

from tests.support import check

SPEC = "dataset: {splits: {train: train.csv, test: test.csv}}\nevaluation: {split: test}\n"
TRAIN = "id,label,city,age\nt1,a,Oslo,31\nt2,b,Straße  Süd,7\nt3,a,,50\n"


@pytest.mark.parametrize(
    ("test", "name", "outcome", "count"),
    [
        ("id,label,city,age\ne1,a,Oslo,32\n", "duplicates", "passed", 0),
        ("age,id,label,city\n7.0,e1,a,STRASSE süd\n50,e2,a,\n31,e3,a,Lima\n", "duplicates", "failed", 2),
        ("id,label,city,age\nt2,a,Oslo,32\ne2,a,Lima,1\n", "id", "failed", 1),
        (TRAIN, "split", "failed", 3),
    ],
)
def test_default_checks(run_spec, test, name, outcome, count):
    found = check(run_spec(SPEC, {"train.csv": TRAIN, "test.csv": test}), name)
    assert (found.outcome, found.count) == (outcome, count)


def test_row_numbers_are_not_shared_ids(run_spec):
    files = {"train.csv": "id,x\n0,1.5\n1,2.5\n", "test.csv": "id,x\n0,3.5\n"}
    assert check(run_spec(SPEC, files), "id").outcome == "skipped"
    assert check(run_spec(SPEC + "leakage: {id: true}", files), "id").outcome == "error"
