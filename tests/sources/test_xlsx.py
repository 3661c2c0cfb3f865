import datetime
import io
import sys

import pytest
from openpyxl import Workbook

from tests.support import assert_error

ROWS = [["id", "label", "prediction"], [1, "cat", "cat"], [2, "dog", "cat"]]


def workbook(hidden=(), merged=(), **sheets):
    book, saved = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(saved)
    return {"t.xlsx": saved.getvalue()}


def spec(source="t.xlsx", more="", task="multiclass"):
    return f"{{task: {task}, dataset: {{splits: {{test: {source}}}}}, {more}}}"


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": ROWS},
        {"Data": [["Results, March"], [], *ROWS[:2], [], ROWS[2]]},
        {"Data": [[], [], *([None, None, *row] for row in ROWS)]},
        {"Data": [[]] * 60 + ROWS},
        {"Notes": [["Exported on Monday"]], "Empty": [], "Data": ROWS},
        {"Data": ROWS, "Old": ROWS[:2], "hidden": ["Old"]},
    ],
)
def test_the_table_is_found(run_spec, sheets):
    assert run_spec(spec(), workbook(**sheets))["accuracy"] == 0.5


def test_a_cell_merged_downwards_fills_its_rows(run_spec):
    rows = [[], [None, "label", "prediction"], [None, "a", "a"], [None, None, "a"], [None, "b", "a"]]
    assert run_spec(spec(), workbook(Data=rows, merged=["B3:B4"]))["accuracy"] == 2 / 3


def test_sheets_that_all_fit_must_be_named(run_spec):
    files = workbook(Old=ROWS[:2], New=ROWS)
    assert_error(run_spec(spec(), files), "'Old', 'New'", "sheet:")
    assert_error(run_spec(spec("{path: t.xlsx, sheet: Neww}"), files), "Did you mean 'New'")
    assert run_spec(spec("{path: t.xlsx, sheet: new}"), files)["accuracy"] == 0.5


def test_typed_cells_read_as_their_text(run_spec):
    days = [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4)]
    files = workbook(Data=[["id", "label", "day"], [1, True, days[0]], [20.0, False, days[1]]])
    files["p.csv"] = "id,prediction\n20,0\n1,1\n"
    result = run_spec(spec(more="predictions: p.csv, slices: [day]", task="binary"), files)
    assert result["accuracy"] == 1
    assert {row.slice["day"] for row in result.metrics if row.slice} == {"2024-01-02", "2024-01-02 03:04:00"}


def test_numbers_keep_their_digits_beside_text_with_a_comma(run_spec):
    files = workbook(Data=[["label", "prediction", "note"], [1.234, 0.123456789012345, "1,5"]])
    assert run_spec(spec(task="regression"), files)["mae"] == 1.234 - 0.123456789012345


@pytest.mark.parametrize(("task", "cell"), [("regression", "#DIV/0!"), ("regression", None), ("multiclass", "#N/A")])
def test_errors_name_the_sheet_and_its_row(run_spec, task, cell):
    rows = [[], ["Title\nin two lines"], [], ["label", "prediction", "note"], [1, 1, "a\nb"], [], [2, cell]]
    assert_error(run_spec(spec(task=task), workbook(Data=rows)), "t.xlsx, sheet 'Data', row 7", cell or "empty")


def test_an_id_that_excel_rounded_matches_nothing(run_spec):
    files = workbook(Data=[["id", "label"], [1.2e17, "a"]]) | {"p.csv": "id,prediction\n120000000000000000,a\n"}
    assert_error(run_spec(spec(more="predictions: p.csv"), files), "rewrote as a number")


@pytest.mark.parametrize("content", [b"", b"id,label\n1,a\n", workbook(Data=ROWS)["t.xlsx"][:900]], ids=len)
def test_what_is_no_workbook_is_an_error(run_spec, content):
    assert_error(run_spec(spec(), {"t.xlsx": content}), "t.xlsx is not a whole xlsx workbook")


def test_a_missing_extra_is_named(run_spec, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert_error(run_spec(spec(), workbook(Data=ROWS)), "pytest-modeleval[xlsx]")
