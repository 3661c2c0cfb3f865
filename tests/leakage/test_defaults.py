import pytest

from tests.support import assert_error, check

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


@pytest.mark.parametrize(
    ("train", "test", "outcome", "count"),
    [
        ("3 1 2", "1 0", "skipped", None),
        ("0 1 2", "2 3", "failed", 1),
        ("0 1 1 3", "0 1", "failed", 2),
        ("007 8", "7 9", "passed", 0),
        ("7.0 8.0", "7 9", "failed", 1),
        ("9007199254740993 5", "9007199254740992", "passed", 0),
    ],
)
def test_ids_are_text_unless_they_number_the_rows(csv_check, train, test, outcome, count):
    found = csv_check("id", *("id,x\n" + "".join(f"{name},1\n" for name in ids.split()) for ids in (train, test)))
    assert (found.outcome, found.count) == (outcome, count)


@pytest.mark.parametrize("key", ["id", "label", "weight", "group"])
def test_a_misspelt_column_is_an_error(run_spec, key):
    spec = SPEC.replace("}}", f"}}, {key}: cty}}")
    assert_error(run_spec(spec, {"train.csv": TRAIN, "test.csv": TRAIN}), f"dataset.{key}", "'cty'", "'city'")


def test_groups(csv_check):
    train, test = "g,x\n7.0,1\n,2\n8.0,3\n", "g,x\n7,4\n7,5\n,6\n08,7\n"
    assert csv_check("group", train, test, dataset="group: g").count == 2
    assert csv_check("group", "x\n1\n", test, dataset="group: g").outcome == "error"
    assert csv_check("group", train, test, "group: true").outcome == "error"


@pytest.mark.parametrize("key", ["id", "group"])
@pytest.mark.parametrize(
    ("extra", "words"),
    [("patient_id,age\np1,40\n", "no column 'patient'"), ("patient,age\n,40\n ,41\n", "is empty")],
)
def test_a_named_column_must_be_in_every_training_split(run_spec, key, extra, words):
    spec = SPEC.replace("test.csv}", f"test.csv, extra: extra.csv}}, {key}: patient")
    files = {"train.csv": "patient,age\np7,31\n", "extra.csv": extra, "test.csv": "patient,age\np1,52\n"}
    result = run_spec(spec, files)
    assert check(result, key).outcome == "error"
    assert_error(result, "extra.csv", words, f"{{{key}: false}}")
    assert run_spec(spec + f"leakage: {{{key}: false}}", files).outcome == "passed"


@pytest.mark.parametrize(
    ("extra", "leakage", "outcome"),
    [
        ("key,years\nk1,40\n", "", "error"),
        ("id,years\n,40\n", "", "error"),
        ("idx\n0\n1\n2\n3\n4\n", "", "error"),
        ("split\ntrain\ntrain\n", "", "error"),
        ("id,years\nk1,40\n", "", "passed"),
        ("id,years\nk1,40\n", "leakage: {id: false}", "error"),
        ("key,years\nk1,40\n", "leakage: {duplicates: false}", "passed"),
    ],
)
def test_every_training_split_needs_ids_or_features(run_spec, extra, leakage, outcome):
    test = "id,idx,split,age\n" + "".join(f"e{row},{row},test,{60 + row}\n" for row in range(5))
    files = {"train.csv": TRAIN, "extra.csv": extra, "test.csv": test}
    result = run_spec(SPEC.replace("test.csv", "test.csv, extra: extra.csv") + leakage, files)
    assert result.outcome == outcome
    if outcome == "error":
        assert_error(result, "extra.csv", "duplicates: false")


def test_a_shuffled_copy_with_predictions_is_the_same_split(csv_check):
    test = "age,city,label,id,prediction\n50.0,,a,t3,a\n31,Oslo,a,t1,a\n7,Straße  Süd,b,t2,a\n"
    assert csv_check("split", TRAIN, test).count == 3
    assert csv_check("split", TRAIN, test.replace("50.0", "51")).outcome == "passed"


@pytest.mark.parametrize(
    ("train", "test", "outcome"),
    [
        ("a" * 20 + "b" * 20, "a" * 20 + "b" * 20, "passed"),
        ("abc" * 20, "abc" * 20, "passed"),
        ("aaababbbaabbababbbaaabab", "babaaabbbababbaabbbabaaa", "passed"),
        ("aaababbbaabbababbbaaabab", "aaababbbaabbababbbaaabab", "failed"),
    ],
)
def test_labels_alone_are_a_copy_only_in_an_irregular_order(csv_check, train, test, outcome):
    files = ["label\n" + "\n".join(labels) for labels in (train, test)]
    assert csv_check("split", *files).outcome == outcome
    assert csv_check("duplicates", *files).outcome == "error"


def test_part_of_a_file_that_is_trained_on_whole(run_spec):
    spec = "dataset: {splits: {train: all.csv, test: {path: all.csv, where: {fold: 1}}}}\nevaluation: {split: test}"
    found = check(run_spec(spec, {"all.csv": "fold,label\n0,a\n1,b\n1,a\n"}), "split")
    assert (found.outcome, found.count) == ("failed", 2)


def test_a_named_check_must_cover_every_training_split(run_spec):
    spec = SPEC.replace("test.csv", "test.csv, extra: extra.csv")
    files = {"train.csv": TRAIN, "extra.csv": "age\n1\n", "test.csv": "id,age\ne1,2\n"}
    found = check(run_spec(spec, files), "id")
    assert found.outcome == "passed"
    assert "Not checked: extra.csv has no ids" in found.message
    assert_error(run_spec(spec + "leakage: {id: true}", files), "extra.csv")


@pytest.mark.parametrize(
    ("settings", "outcome"), [("max_rate: 0.5", "passed"), ("max_rate: 0.49", "failed"), ("severity: warn", "warned")]
)
def test_rate_and_severity(csv_check, settings, outcome):
    found = csv_check("id", TRAIN, "id,age\nt1,1\ne2,2\n", f"id: {{{settings}}}")
    assert (found.outcome, found.count) == (outcome, 1)


def test_shards_cut_by_where_keep_their_ids(run_spec):
    spec = """
        dataset:
          splits: {train: {path: "part-*.csv", where: {fold: a}}, test: {path: "part-*.csv", where: {fold: b}}}
          group: g
        evaluation: {split: test}
        leakage: {time: {column: at}, text: {column: note}, embeddings: {column: v}}
    """
    header = "id,fold,g,at,note,v\n"
    files = {
        "part-1.csv": header + "r1,b,x,9,fresh,[1 0]\nr2,a,y,1,other,[0 1]\n",
        "part-2.csv": header + "r3,a,z,2,copied,[1 1]\nr4,b,z,2,Copied,[1 1]\n",
    }
    rows = list(run_spec(spec, files).sheets[0].rows())
    assert rows == [(name, "r4", "train", "r3") for name in ("duplicates", "group", "time", "text", "embeddings")]


@pytest.mark.parametrize("dates", [("2024-01-15", "2024-02-20 12:00:00"), ("15.01.2024", "20.02.2024 12:00")])
def test_dates_that_a_spreadsheet_saved_as_day_numbers(run_spec, dates):
    files = {
        "train.csv": f"label,day,x\na,{dates[0]},1.5\nb,{dates[1]},2.5\n",
        "test.csv": "label,day,x\na,45306,1.5\nb,45342.5,2.5\nb,45343,2.5\n",
    }
    assert check(run_spec(SPEC, files), "duplicates").count == 2
