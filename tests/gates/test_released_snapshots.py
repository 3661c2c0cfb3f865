"""Snapshots that release 0.1.0 wrote, on a machine in UTC, must open and match. Never write them anew.

Each folder of `released` holds a spec, its synthetic data, and the snapshot of those same predictions.
"""

import json
import shutil
import time
from pathlib import Path

import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("batch_rows", [None, 6])
@pytest.mark.parametrize("name", sorted(folder.name for folder in RELEASED.iterdir()))
def test_a_released_snapshot_matches(name, batch_rows):
    if name.startswith("zoned") and (time.timezone or time.altzone):
        pytest.skip("Release 0.1.0 spelt zoned times in the machine's zone, so its snapshot holds in UTC only.")
    result = evaluate(RELEASED / name / "spec.yaml", batch_rows=batch_rows)
    assert result.outcome == "passed", [check.message for check in result.checks]
    stored = json.loads((RELEASED / name / "baseline.json").read_text(encoding="utf-8"))["metrics"]
    compared = [row for row in result.metrics if row.baseline is not None]
    assert len(compared) == sum(record["value"] is not None for record in stored)
    assert [row.value for row in compared] == pytest.approx([row.baseline for row in compared])


@pytest.mark.parametrize(("old", "new"), [("T18:00:00Z", "T19:00:00Z"), ("01 00:00:00", "02 00:00:00")])
def test_a_released_snapshot_still_notices_another_id_or_slice(tmp_path, old, new):
    shutil.copytree(RELEASED / "timestamp_ids_csv", tmp_path, dirs_exist_ok=True)
    (tmp_path / "test.csv").write_text((tmp_path / "test.csv").read_text().replace(old, new, 1))
    assert_error(evaluate(tmp_path / "spec.yaml"), "a snapshot of other data")
