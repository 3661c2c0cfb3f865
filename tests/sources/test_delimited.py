import gzip
import subprocess
import sys

import pandas as pd
import pytest

from pytest_modeleval import evaluate_matrix
from tests.support import assert_error

REGRESSION = "{task: regression, dataset: {splits: {test: %s}}, metrics: [bias]}"
CLASSES = "{task: multiclass, dataset: {splits: {test: %s}}}"
CLEAN = "id,label,prediction\na,1.5,2\nb,1000,1234.5\nc,-3,-3\n"
BIAS = 235 / 3


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Results, March\n\n" + CLEAN + "\n,,\n",
        CLEAN.replace("id,label,prediction", " ID ,Label,PREDICTION"),
        ",id,label,prediction\n0,a,1.5,2\n1,b,1000,1234.5\n2,c,-3,-3\n",
        '"id"\t"label"\t"prediction"\n"1"\t"a"\t1.5\t2\n"2"\t"b"\t1000\t1234.5\n"3"\t"c"\t-3\t-3\n',
        "id;label;prediction\na;1,5;2\nb;1000;1234,5\nc;-3;-3\n",
        "id;label;prediction\na;1,5;2\nb;1.000,0;1.234,5\nc;-3;-3\n",
        "id;label;prediction\na;1,5;2\nb;1\u00a0000;1 234,5\nc;\u22123;-3\n",
        'id,label,prediction\na,1.5,2\nb,"1,000","1,234.5"\nc,-3,-3\n',
        CLEAN.replace("\nc,", "\nid,label,prediction\nc,"),
        CLEAN.replace("\nc,", "\n\ufeffid,label,prediction\nc,"),
    ],
)
def test_a_table_as_people_save_it(run_spec, content):
    result = run_spec(REGRESSION % "t.csv", {"t.csv": content})
    assert (result.examples, result["bias"]) == (3, pytest.approx(BIAS))


def test_gzip_an_encoding_and_an_awkward_name(run_spec):
    files = {"é [1].csv.gz": gzip.compress(CLEAN.replace("a,", "é,").encode("cp1252")), "é 1.csv.gz": b""}
    assert run_spec(REGRESSION % "{path: 'é [1].csv.gz', encoding: windows-1252}", files)["bias"] == pytest.approx(BIAS)


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("id;label;prediction\na;1,5;2\nb;1000;1.234\n", ["line 3", "'1.234'", "decimals or thousands"]),
        ("id;label;prediction\na;1;2\nb;1000;1,234\n", ["line 3", "'1,234'", "decimals or thousands"]),
        ("id;label;prediction\na;1;0.5\nb;1000;0,25\n", ["line 2", "'0.5'", "decimal comma"]),
        ("id;label;prediction\na;1;0,5\nb;2;1.2.2024\n", ["line 3", "not a finite number"]),
        ("id;label;prediction\na;1;0.5\nb;2;1,2,3\n", ["line 3", "not a finite number"]),
        ("id,label,prediction\na,1,5,2\nb,2,5,3\n", ["line 2", "4 cells"]),
        (CLEAN + "Total,998.5,1233.5\n", ["line 5", "'Total'", "sums up"]),
        (CLEAN + "mean,332.83,411.17\n", ["line 5", "sums up"]),
        (CLEAN + ",998.5,1233.5\n", ["line 5", "needs an id"]),
        (CLEAN.replace("\na,", "\nunit,kg,kg\na,"), ["line 2", "'kg'"]),
        (CLEAN + "id,prediction,label\nd,1,2\n", ["line 5", "another order"]),
        (CLEAN + "id,label,prediction\nd,1,x\n", ["line 6", "'x'"]),
        (CLEAN + 'd,"1,2\ne,1,2\n', ["line 5", "quote is not closed"]),
        (CLEAN + "d,1", ["line 5", "2 cells"]),
        (CLEAN.replace("id,", "label,"), ["line 1", "twice"]),
        (CLEAN.replace("prediction", "predicton"), ["Did you mean 'predicton'"]),
        (CLEAN.encode("utf-16-le"), ["NUL", "utf-16le"]),
        (CLEAN + "\0" * 9, ["NUL", "damaged"]),
        (CLEAN.replace("\nb", "\né").encode("cp1252"), ["line 3", "encoding"]),
        (pd.DataFrame({"label": [1]}).to_parquet(), ["format: parquet"]),
        (b"PK\x03\x04\x14\0\0\0", ["*.xlsx"]),
        (gzip.compress(CLEAN.encode(), mtime=0), ["Add .gz"]),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", ["git lfs pull"]),
        ("", ["is empty"]),
        ("id,label,prediction\n", ["no rows"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_doubtful_table_is_an_error_that_names_the_cause(run_spec, content, phrases):
    assert_error(run_spec(REGRESSION % "t.csv", {"t.csv": content}), "t.csv", *phrases)


def test_a_row_that_is_only_named_like_a_total_is_an_example(run_spec):
    assert run_spec(REGRESSION % "t.csv", {"t.csv": CLEAN + "total,7,8\n"}).examples == 4


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (['"Stop', "go", 'now"'], None),
        (['"Stop" he said', "go", "now"], None),
        (['"Stop', "go", "now"], None),
        (['"say ""hi"""', '"two\nlines"', '"a\tb"'], ['say "hi"', "two\nlines", "a\tb"]),
    ],
)
def test_quotes_in_tsv_are_quoting_only_where_the_rows_say_so(run_spec, texts, expected):
    rows = "".join(f"{index}\t{text}\tx\n" for index, text in enumerate(texts))
    spec = "{task: multiclass, dataset: {splits: {test: t.tsv}, label: prediction}, predictions: p.csv, slices: [text]}"
    files = {"t.tsv": f"id\ttext\tprediction\n{rows}".encode(), "p.csv": "id,prediction\n0,x\n1,x\n2,x\n"}
    assert {row.slice["text"] for row in run_spec(spec, files).metrics if row.slice} == set(expected or texts)


def test_a_tsv_file_that_was_cut_inside_quotes_is_an_error(run_spec):
    assert_error(run_spec(CLASSES % "t.tsv", {"t.tsv": 'label\tprediction\na\t"a"\nb\t"b'}), "line 3", "not closed")


def test_an_empty_cell_of_a_single_column_keeps_its_row(run_spec):
    spec = "{task: transcription, dataset: {splits: {test: t.csv}}, predictions: p.csv}"
    assert run_spec(spec, {"t.csv": 'text\na\n""\nb\n', "p.csv": 'text\na\nb\n""\n'})["wer"] == 1


def test_a_header_repeated_in_a_single_column_is_an_error(run_spec):
    spec = "{task: multiclass, dataset: {splits: {test: t.csv}}, predictions: t2.csv}"
    assert_error(run_spec(spec, dict.fromkeys(["t.csv", "t2.csv"], "label\na\nlabel\nb\n")), "line 3", "repeats")


@pytest.mark.parametrize("cell", ['"[0.2, 0.8]"', "[0.2 0.8]", '"[0.2\n 0.8]"', "[2.e-01 8.e-01]"])
def test_lists_as_python_and_numpy_print_them(run_spec, cell):
    spec = "{task: multiclass, dataset: {splits: {test: t.csv}}, predictions: {probabilities: p}}"
    result = run_spec(spec, {"t.csv": f"label,p\n1,{cell}\n0,{cell}\n".encode()})
    assert result["brier"] == pytest.approx((0.08 + 1.28) / 2)


def test_a_small_plain_table_does_without_duckdb(tmp_path):
    (tmp_path / "t.csv").write_text("id,label,p\na,0,0.2\nb,1,0.7\n")
    spec = {"task": "binary", "dataset": {"splits": {"test": "t.csv"}}, "predictions": {"probabilities": "p"}}
    script = f"import sys, pytest_modeleval as m; print(m.evaluate({spec})['accuracy'], 'duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == ["1.0", "False"]


def test_a_plain_table_that_one_spec_stores_lasts_for_the_next(tmp_path):
    (tmp_path / "t.csv").write_text("id,x,y,z\na,1,,5\nb,2,3,\nc,4,3,5\n")
    spec = {"task": "values", "dataset": {"splits": {"test": str(tmp_path / "t.csv")}}, "metrics": ["sum(x)"]}
    results = evaluate_matrix(spec | {"matrix": {"at": ["y", "z"]}, "slices": ["${at}"]})
    assert [result.outcome for result in results] == ["passed"] * 2
