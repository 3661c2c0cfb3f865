import csv
import io

import pandas as pd
import pytest

from tests.support import assert_error

PAIR = "{task: %s, dataset: {splits: {test: %s}}, predictions: %s}"
CLASSES = PAIR % ("multiclass", "y.csv", "p.csv")
PROBABILITIES = PAIR % ("multiclass", "y.csv", "{path: p.csv, probabilities: '*'}")
OUTPUTS = "0.7,0.2,0.1\n0.5,0.4,0.1\n0.1,0.15,0.75\n"


def lines(text):
    """A line for each word, in which + stands for a space."""
    return (text.replace(" ", "\n").replace("+", " ") + "\n").encode()


def pair(truth, predicted):
    return {"y.csv": lines(truth), "p.csv": lines(predicted)}


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ("2 0 1 2", "1 0 1 2"),
        ("True False True True", "False False True True"),
        ("joy anger joy fear", "fear anger joy fear"),
        ("LABEL_1 LABEL_0 LABEL_1 LABEL_0", "LABEL_0 LABEL_0 LABEL_1 LABEL_0"),
        ("label 2 0 1 2", "1 0 1 2"),
        ("label 2 0 1 2", "0 1 0 1 2"),
        ("0 joy anger joy fear", "0 fear anger joy fear"),
        ("y_true joy anger sad fear", "Predicted+Label fear anger sad fear"),
        ("emotion joy anger sad fear", "y_pred fear anger sad fear"),
        ("emotion joy fear joy fear", "bert fear fear joy fear"),
        ("March+labels  y_true 2 0 1 2", "March+run  y_pred 1 0 1 2"),
        ("digit 2 0 1 2", "resnet 1 0 1 2"),
    ],
)
def test_a_column_keeps_every_example_and_no_title(run_spec, truth, predicted):
    result = run_spec(CLASSES, pair(truth, predicted))
    assert (result.examples, result["accuracy"]) == (4, 0.75)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [("1.0e2 2.0e0 3.0e0", "1.0e1 2.0e0 3.0e0"), ("0 100.0 2.0 3.0", "0 10.0 2.0 3.0"), ("y 100 2 3", "10 2 3")],
)
def test_a_column_of_numbers(run_spec, truth, predicted):
    assert run_spec(PAIR % ("regression", "y.csv", "p.csv"), pair(truth, predicted))["mae"] == 30


@pytest.mark.parametrize(
    ("task", "truth", "predicted"),
    [
        ("multiclass", "0 1 2 1", "0 1 2 2"),
        ("multiclass", "0 1 2 1", "1 1 2 2"),
        ("multiclass", "joy anger anger fear fear", "sad joy joy fear fear"),
        ("multiclass", "tench goldfish shark", "hen goldfish shark"),
        ("multiclass", "joy" + " anger fear" * 30 + " joy", "joy" + " anger fear" * 30 + " joy"),
        ("transcription", "good+morning see+you thank+you", "could+mourning see+you thank+you"),
    ],
)
def test_an_ambiguous_first_row_is_refused_until_the_spec_tells(run_spec, task, truth, predicted):
    assert_error(run_spec(PAIR % (task, "y.csv", "p.csv"), pair(truth, predicted)), "y.csv", "`header: false`")
    told = PAIR % (task, "{path: y.csv, header: false}", "{path: p.csv, header: false}")
    assert run_spec(told).examples == len(truth.split())


def test_header_true_settles_it(run_spec):
    spec = PAIR % ("multiclass", "{path: y.csv, header: true}", "{path: p.csv, header: true}")
    assert run_spec(spec, pair("0 1 2 1", "0 1 2 2")).examples == 3


@pytest.mark.parametrize(
    ("truth", "header"),
    [("0 1 2", ""), ("0 1 2", "0,1,2\n"), ("1 2 3", "1,2,3\n"), ("3 7 10", "3.0,7.0,10.0\n"), ("a b c", "a,b,c\n")],
)
@pytest.mark.parametrize("batch_rows", [None, 2])
def test_columns_of_probabilities(run_spec, truth, header, batch_rows):
    result = run_spec(
        PROBABILITIES, {"y.csv": lines(f"label {truth}"), "p.csv": header + OUTPUTS}, batch_rows=batch_rows
    )
    assert result["accuracy"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("rows", ["a,0,0\nb,2,3\nc,3,3\n", "a,2,3\nb,0,0\nc,3,3\n"])
def test_a_cell_is_not_a_header_for_holding_a_columns_number(run_spec, rows):
    spec = "{task: multiclass, dataset: {splits: {test: {path: t.csv%s}}, label: '2'}, predictions: {label: '3'}}"
    unstated = run_spec(spec % "", {"t.csv": rows})
    assert unstated.outcome == "error" or unstated.examples == 3
    assert run_spec(spec % ", header: false")["accuracy"] == pytest.approx(2 / 3)


def test_a_sheet_without_a_header(run_spec):
    def workbook(values):
        pd.Series(values).to_excel(content := io.BytesIO(), header=False, index=False)
        return content.getvalue()

    spec = PAIR % ("regression", "y.xlsx", "p.xlsx")
    assert run_spec(spec, {"y.xlsx": workbook([100, 2, 3]), "p.xlsx": workbook([10, 2, 3])})["mae"] == 30
    assert_error(run_spec(spec, {"p.xlsx": workbook([10, 2, "x"])}), "row 3", "'x'")


def test_another_header_makes_another_table(run_spec):
    spec = PAIR % ("multiclass", "y.csv", "{path: p.csv, header: false}, baseline: {path: p.csv, header: true}")
    assert_error(run_spec(spec, pair("label 1 2 1", "1 2 1")), "p.csv has 2 rows")


def test_a_format_without_a_header_refuses_the_key(run_spec):
    assert_error(run_spec(PAIR % ("multiclass", "{path: y.jsonl, header: false}", "p.csv")), "no header row")


SHARDED = PAIR % ("multiclass", "y.csv", "p/")


def test_shards_without_a_header_keep_every_row(run_spec):
    files = {"y.csv": lines("label 2 1 0 1"), "p/1.csv": "2\n1\n", "p/2.csv": "0\n1\n"}
    assert run_spec(SHARDED, files)["accuracy"] == 1


@pytest.mark.parametrize(
    ("first", "second", "phrase"),
    [
        ("y_pred 2 1", "2 1", "same header"),
        ("y_pred joy", "joy fear", "same header"),
        ("2 1", "y_pred 1", "same header"),
        ("1;5 2;5", "1,5 2,5", "separated alike"),
        ("2 1", "1,5 2,5", "separated alike"),
    ],
)
def test_shards_are_not_read_in_two_ways(run_spec, first, second, phrase):
    files = {"y.csv": lines("label 2 1 2 1"), "p/1.csv": lines(first), "p/2.csv": lines(second)}
    assert_error(run_spec(SHARDED, files), "p/2.csv", phrase)


def test_quotes_are_characters_in_all_shards_or_in_none(run_spec):
    files = {"t/1.tsv": 'label\tprediction\n"Stop"\tStop\n', "t/2.tsv": 'label\tprediction\n"Go" now\t"Go" now\n'}
    assert run_spec("{task: transcription, dataset: {splits: {test: t/}}}", files)["wer"] == pytest.approx(1 / 3)


def test_the_limit_of_the_users_csv_module_stays(run_spec):
    files = {"t.csv": f"label,prediction,page\ncat,cat,{'x' * 200_000}\ndog,cat,\n"}
    assert run_spec("{task: multiclass, dataset: {splits: {test: t.csv}}}", files).examples == 2
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize(("header", "column"), [("height;weight\n", "height"), ("", "1")])
def test_decimal_commas_do_not_pass_for_separators(run_spec, header, column):
    spec = f"""
        dataset: {{splits: {{train: {{path: train.csv, header: {bool(header)}}}, test: test.csv}}}}
        evaluation: {{split: test}}
    """
    names = f"{column},{'weight' if header else 2}"
    files = {
        "train.csv": header + "1,5;2,25\n3,5;4,75\n5,5;6,25\n",
        "test.csv": f"{names},label\n1.5,2.25,0\n7.5,1.75,1\n",
    }
    result = run_spec(spec.replace("test.csv", "{path: test.csv, header: true}"), files)
    assert [check.count for check in result.checks if check.name == "duplicates"] == [1]
