"""A cell has one value: in every table format and backend, and to metrics, slices and leakage checks alike."""

import csv
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from pytest_modeleval import evaluate
from pytest_modeleval.sources.formats import FORMATS, plain_text
from pytest_modeleval.sources.values.numbers import plain_floats, plain_number_sql
from pytest_modeleval.sources.values.text import name_of, name_sql, text_of, text_sql
from pytest_modeleval.sources.workspace import Workspace, literal
from tests.support import assert_error, check


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def write_delimited(path, columns, delimiter):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(columns), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(records(columns))


def as_json(value):
    return json.dumps(value, default=lambda moment: moment.isoformat())


def write_xlsx(path, columns):
    """A sheet holds lists and zoned times as text."""
    book = Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append([str(c) if isinstance(c, list) or getattr(c, "tzinfo", None) else c for c in row])
    book.save(path)


def as_array(cells):
    """Without objects, as an npz file needs it. Ragged lists and zoned times are written out."""
    first = cells[0]
    if isinstance(first, date) and not getattr(first, "tzinfo", None):
        return np.array(cells, "datetime64")
    if isinstance(first, int | float):
        return np.array([np.nan if cell is None else cell for cell in cells])
    if isinstance(first, list) and len(set(map(len, cells))) == 1:
        return np.array(cells)
    return np.array(["" if cell is None else str(cell) for cell in cells])


def as_arrays(columns):
    return {name: as_array(cells) for name, cells in columns.items()}


WRITERS = {
    "csv": partial(write_delimited, delimiter=","),
    "tsv": partial(write_delimited, delimiter="\t"),
    "jsonl": lambda path, columns: path.write_text("\n".join(map(as_json, records(columns)))),
    "json": lambda path, columns: path.write_text(as_json(records(columns))),
    "parquet": lambda path, columns: pq.write_table(pa.table(columns), path),
    "xlsx": write_xlsx,
    "npz": lambda path, columns: np.savez(path, **as_arrays(columns)),
}
IN_MEMORY = {"lists": dict, "arrays": as_arrays, "pandas": pd.DataFrame}


def saved(form, path, **columns):
    if form in IN_MEMORY:
        return {"data": IN_MEMORY[form](columns)}
    WRITERS[form](path.with_suffix(f".{form}"), columns)
    return {"path": path.with_suffix(f".{form}")}


@pytest.fixture(params=[*WRITERS, *IN_MEMORY])
def source(request, tmp_path):
    return partial(saved, request.param, tmp_path / "table")


@pytest.fixture
def plain_csv(tmp_path):
    return partial(saved, "csv", tmp_path / "plain")


def test_no_table_format_is_left_out():
    # An npy file is one bare array, which npz stands for.
    assert {name for name, entry in FORMATS.items() if entry.extensions and not entry.implies_task} == {*WRITERS, "npy"}


def by_row(source, cells, **spec):
    """The cells are the column `x`, beside each row's number `n`."""
    split = source(n=list(range(len(cells))), x=cells)
    return evaluate({"task": "values", "dataset": {"splits": {"test": split}}, **spec})


def measured(source, cells, metric):
    result = by_row(source, cells, metrics=[metric], slices=["n"])
    return [result.find(metric, n=str(row)).value for row in range(len(cells))]


def slice_names(source, cells, **spec):
    result = by_row(source, cells, metrics=["sum(n)"], slices=[["n", "x"]], **spec)
    assert result.outcome == "passed", result.checks
    return [row.slice["x"] for row in result.metrics if row.slice]


def leaked(name, train, test, **settings):
    spec = {"dataset": {"splits": {"train": train, "test": test}}, "evaluation": {"split": "test"}}
    found = check(evaluate(spec | {"leakage": {"duplicates": False, name: settings}}), name)
    assert found.outcome in ("passed", "failed"), found.message + found.details
    return found.count


OSLO = timezone(timedelta(hours=1))
# Cells as given, and their names.
NAMES = {
    "text": (["007", "NA", "no", 'a, "b"', "cafe\u0301"], ["007", "NA", "no", 'a, "b"', "café"]),
    "padded text": (["a\n", "b\r\n", "\tc\t", "\u00a0d ", "e f"], ["a", "b", "c", "d", "e f"]),
    "integers": ([7, -3, 10**14 + 1], ["7", "-3", "100000000000001"]),
    "dates": ([date(2024, 3, 1), date(1999, 12, 31)], ["2024-03-01", "1999-12-31"]),
    "times": (
        [datetime(2024, 3, 1), datetime(2024, 3, 1, 9, 30), datetime(2024, 3, 1, 9, 30, 5, 250000)],
        ["2024-03-01", "2024-03-01 09:30:00", "2024-03-01 09:30:05.25"],
    ),
    "zoned times": (
        [datetime(2024, 3, 1, 1, tzinfo=OSLO), datetime(2024, 3, 1, 0, 30, tzinfo=OSLO)],
        ["2024-03-01", "2024-02-29 23:30:00"],
    ),
}
LABELS = {
    "floats": ([7.0, 0.1, -2.5], ["7", "0.1", "-2.5"]),
    "booleans": ([True, False], ["true", "false"]),
    "missing text": (["a", None, " "], ["a", "", ""]),
    "missing number": ([1, None], ["1", ""]),
    "missing date": ([date(2024, 3, 1), None], ["2024-03-01", ""]),
}


@pytest.mark.parametrize("kind", NAMES | LABELS)
def test_a_slice_is_named_alike(source, kind):
    cells, names = (NAMES | LABELS)[kind]
    assert slice_names(source, cells) == names


@pytest.mark.parametrize("kind", NAMES)
def test_an_id_matches_leaks_and_is_fingerprinted_alike(source, plain_csv, kind):
    cells, names = NAMES[kind]
    spec = {"task": "values", "metrics": ["sum(cost)"], "evaluation": {"split": "test"}}
    named = plain_csv(id=names[::-1], cost=[10] * len(names))
    splits = {"train": named, "test": source(id=cells)}
    result = evaluate(spec | {"dataset": {"splits": splits}, "predictions": named, "leakage": {"duplicates": False}})
    assert result["sum(cost)"] == 10 * len(cells)
    assert check(result, "id").count == len(cells)
    assert result.fingerprint == evaluate(spec | {"dataset": {"splits": {"test": named}}}).fingerprint


NUMBERS = {
    "typed": ([1500, 950.5, -0.25], [1500, 950.5, -0.25]),
    "written": (["1.5e3", " 950.5\t", "-.25\n"], [1500, 950.5, -0.25]),
    "thousands marks": (["1,500", "950.5", "-0.25"], [1500, 950.5, -0.25]),
    "decimal commas": (["1.500,0", "950,5", "\u22120,25"], [1500, 950.5, -0.25]),
    "spaces": (["1\u202f500", "950,5", "-0,25"], [1500, 950.5, -0.25]),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_metrics_bins_and_the_time_check_read_one_number(source, plain_csv, kind):
    cells, numbers = NUMBERS[kind]
    assert measured(source, cells, "sum(x)") == numbers
    assert slice_names(source, cells, bins={"x": [0, 1000]}) == ["from 1000", "0 to under 1000", "under 0"]
    assert leaked("time", source(x=cells), plain_csv(x=[960, 1200, 1501]), column="x") == 2


def test_a_copy_is_found_alike(source, plain_csv):
    kinds = NAMES | NUMBERS | {"lists": ([[1, 2], [3, 40]], ["[1 2]", "[3.0, 40.0]"])}
    train = {kind: (cells * 3)[:5] for kind, (cells, _) in kinds.items()}
    test = {kind: (plain * 3)[:5] for kind, (_, plain) in kinds.items()}
    # A further row for each kind differs from the first in that cell alone, so it is no copy.
    for kind, cells in test.items():
        cells += [cells[int(kind == changed)] for changed in kinds]
    assert leaked("duplicates", source(**train), plain_csv(**test), columns=list(kinds)) == 5


@pytest.mark.parametrize(
    "last",
    [date(2024, 3, 1), datetime(2024, 3, 1), datetime(2024, 3, 1, 1, tzinfo=OSLO)],
    ids=["date", "time", "zoned"],
)
def test_the_time_check_reads_one_moment(source, plain_csv, last):
    test = plain_csv(x=["2024-02-29 23:59:59", "2024-03-01", "2024-03-01T00:00:01Z"])
    assert leaked("time", source(x=[last - timedelta(days=9), last]), test, column="x") == 2


def test_the_machines_zone_does_not_matter():
    """In a process of its own, since DuckDB reads the zone once."""
    chosen = "zoned and (parquet or pandas)"
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", __file__, "-k", chosen]
    run = subprocess.run(command, env=os.environ | {"TZ": "America/Los_Angeles"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize(
    "cells",
    [[[1.5, 2], [3, 40]], [[3.5], [1, 2, 40]], ["[1.5 2]", " [3, 40]\n"]],
    ids=["even", "ragged", "written"],
)
def test_a_list_of_numbers_is_read_alike(source, cells):
    assert measured(source, cells, "sum(x)") == [3.5, 43]
    assert measured(source, cells, "sum(x[-1])")[1] == 40


def test_a_list_of_names_is_read_alike(source):
    split = source(label=[["cat", "st. john's, nl"], [], [" cat"]], prediction=[["cat"], ["cat"], ["cat"]])
    result = evaluate({"task": "multilabel", "dataset": {"splits": {"test": split}}})
    assert {row.class_name: row.support for row in result.metrics if row.class_name} == {"cat": 2, "st. john's, nl": 1}


@pytest.mark.parametrize("cells", [[1.5, None], ["1.5", " "], ["1.5", "NA"], ["1,5", "nan"]], ids=str)
def test_a_missing_number_is_an_error_alike(source, cells):
    assert_error(by_row(source, cells, metrics=["sum(x)"]), "column 'x' is", "not a finite number")


@pytest.mark.parametrize("cells", [["cat", None], ["cat", "\t"], [1, None]], ids=str)
def test_a_missing_label_is_an_error_alike(source, cells):
    split = source(label=cells, prediction=[cells[0]] * 2)
    assert_error(evaluate({"task": "multiclass", "dataset": {"splits": {"test": split}}}), "column 'label' is empty")


zones = st.sampled_from([None, UTC, OSLO, timezone(-timedelta(hours=9, minutes=30))])
moments = st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=zones)
precisions = st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"])
written_moments = st.builds(datetime.isoformat, moments, st.sampled_from(" T"), precisions)


@given(st.lists(st.text(" \t\n\r\x1f\u00a0\u2003\u200bae\u0301é:7'") | written_moments, min_size=1, max_size=8))
def test_python_and_sql_give_text_one_name(cells):
    text = text_sql("cell", "VARCHAR")
    with Workspace() as workspace:
        listed = ", ".join(map(literal, cells))
        in_sql = workspace.rows(f"SELECT {text}, {name_sql(text)} FROM (SELECT unnest([{listed}]) AS cell)")
    assert in_sql == [(text_of(cell), name_of(text_of(cell))) for cell in cells]


@given(st.lists(st.floats(), min_size=1, max_size=8))
def test_python_and_sql_give_a_number_one_text(cells):
    with Workspace() as workspace:
        listed = ", ".join(f"'{cell!r}'::DOUBLE" for cell in cells)
        in_sql = workspace.rows(f"SELECT {text_sql('cell', 'DOUBLE')} FROM (SELECT unnest([{listed}]) AS cell)")
    assert in_sql == [(text_of(cell),) for cell in cells]


def with_either_reader(read):
    """What `read` gives with the shortcut for small plain files, and without it."""
    quick = read()
    with mock.patch.object(plain_text, "_MOST_BYTES", -1):
        return quick, read()


def told(spec):
    result = evaluate(spec)
    return result.metrics, [check.message for check in result.checks], result.notes, result.fingerprint


ODD_NUMBERS = ["+1", "1.", ".5", "-0", "007", "1E+2", "1e", "1e999", "1e-999", "--1", "1_0", "1,5", "1.234", "9" * 19]
ODD_TEXTS = ["nan", "inf", "0x10", "\u0661", "cat", "\u00e9", "e\u0301", "[1]", '"a"', 'a"', "#a", "2024-01-01T00:00"]
ODD_LAYOUTS = ["", " ", " 1", "1 ", "\u00a0a", "a\x1f", "total", "\ufeffid", "id", "x", "n", "a\tb", "a;b", "1\n2"]
ODD_CELLS = ODD_NUMBERS + ODD_TEXTS + ODD_LAYOUTS


def nearly_plain_rows(odd, column):
    rows = [["0", "1", "0.25"], ["1", "1", "1e-3"], ["2", "17", "-3"]]
    rows[-1][column] = odd
    return rows


@pytest.mark.parametrize("odd", ODD_CELLS)
def test_a_small_table_is_the_same_without_duckdb(tmp_path, odd):
    path = tmp_path / "table.csv"
    spec = {"task": "values", "dataset": {"splits": {"test": path}, "label": "x"}, "metrics": ["sum(n)"]}
    for column, separator in enumerate("\t,;"):
        path.write_text("\n".join(map(separator.join, [["id", "x", "n"], *nearly_plain_rows(odd, column)])), "utf-8")
        quick, general = with_either_reader(partial(told, spec | {"slices": ["x"]}))
        assert quick == general


@pytest.mark.parametrize("odd", ODD_CELLS)
def test_small_trec_files_are_the_same_without_duckdb(tmp_path, odd):
    dataset = {"splits": {"test": {"path": tmp_path / "qrels", "format": "trec"}}}
    spec = {"task": "ranking", "dataset": dataset, "predictions": tmp_path / "run"}
    for rows in (nearly_plain_rows(odd, 0), nearly_plain_rows(odd, 2)):
        (tmp_path / "qrels").write_text("".join(f"{query} 0 {name} 1\n" for name, query, _ in rows[::2]), "utf-8")
        (tmp_path / "run").write_text("".join(f"{q} Q0 {name} 1 {score} tag\n" for name, q, score in rows), "utf-8")
        quick, general = with_either_reader(partial(told, spec))
        assert quick == general


@given(
    st.lists(st.sampled_from(ODD_CELLS) | st.floats().map(repr) | st.text("0123456789+-.eE", max_size=6), min_size=30)
)
def test_python_and_sql_give_text_one_number(cells):
    with Workspace() as workspace:
        listed = ", ".join(map(literal, cells))
        in_sql = workspace.rows(f"SELECT {plain_number_sql('cell')} FROM (SELECT unnest([{listed}]) AS cell)")
    for cell, (number,) in zip(cells, in_sql, strict=True):
        if (found := plain_floats([cell])) is not None:
            assert repr(found.item()) == repr(number)
