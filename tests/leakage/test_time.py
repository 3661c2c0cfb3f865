from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture
def time_check(csv_check):
    def run(train, test, settings=""):
        files = ("label,at\n" + "".join(f'a,"{cell}"\n' for cell in cells) for cells in (train, test))
        return csv_check("time", *files, f"time: {{column: at, {settings}}}")

    return run


@pytest.mark.parametrize(
    ("last", "early", "late"),
    [
        ("2024-03-01T10:00:00Z", "2024-03-01T12:00:00+02:00", "2024-03-01T06:00:00-05:00"),
        ("2024-03-01 10:00", "2024-03-01 10:30:00 Europe/Oslo", "2024-03-01 10:00:00.001"),
        ("2024/3/9", "2024-03-09", "2024/3/10"),
        ("13/01/2024", "12/01/2024", "01/02/2024"),
        ("01/13/2024", "1/2/2024 3:04 PM", "2/1/2024"),
        ("13.01.2024 10:00", "13.01.2024 09:00", "14.01.2024"),
        ("01/01/2024", "2023-12-31", "02/02/2024"),
        ("9 Mar 2024", "March 8, 2024", "10-Mar-2024"),
        ("2024-03", "2024-02", "2024-04"),
        ("Fri, 01 Mar 2024 10:00:00 +0000", "Fri, 01 Mar 2024 11:00:00 +0200", "Fri, 01 Mar 2024 11:00:00 GMT"),
        ("9", "8.5", "10"),
        ("1700000000000000001", "1700000000000000001", "1700000000000000002"),
        ("20240301", "2024-03-01", "2024-03-02"),
    ],
)
def test_rows_no_later_than_training(time_check, last, early, late):
    found = time_check([last], [late, early])
    assert (found.outcome, found.count) == ("failed", 1), found.message + found.details
    assert "Row: 2." in found.message


@pytest.mark.parametrize(
    ("train", "test", "settings", "phrases"),
    [
        (["01/02/2024"], ["03/02/2024"], "", ["ambiguous", "test.csv, line 2", "format"]),
        (["13/02/2024", "02/13/2024"], ["2025-01-01"], "", ["train.csv, line 3"]),
        (["2024-01-01"], ["01/02/25"], "", ["'01/02/25'", "format"]),
        (["2024-01-01", ""], ["2025-01-01"], "", ["train.csv, line 3", "empty"]),
        (["2024-01-01"], ["1700000000"], "", ["test.csv, line 2"]),
        (["2024-01-01"], ["2025-01-01"], "format: '%Q'", ["strptime"]),
    ],
)
def test_times_that_cannot_be_read(time_check, train, test, settings, phrases):
    found = time_check(train, test, settings)
    assert found.outcome == "error"
    assert all(phrase in found.message for phrase in phrases), found.message + found.details


@pytest.mark.parametrize(("pattern", "count"), [("%d/%m/%y", 0), ("%m/%d/%y", 1)])
def test_a_format_settles_the_order(time_check, pattern, count):
    assert time_check(["02/01/24"], ["01/02/24"], f"format: '{pattern}'").count == count


@pytest.mark.parametrize(
    "train",
    [
        [date(2024, 1, 1), date(2024, 3, 1)],
        pa.array(
            [datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")
        ),
    ],
)
def test_typed_times(tmp_path, twins_of, train):
    pq.write_table(pa.table({"at": train}), tmp_path / "train.parquet")
    test = {"at": np.array(["2024-03-01T00:00:01", "2024-03-01"], "datetime64[ns]")}
    assert twins_of("time", tmp_path / "train.parquet", test, column="at") == {1: 1}
