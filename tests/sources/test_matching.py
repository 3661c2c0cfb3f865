import numpy as np
import pandas as pd
import pytest

from tests.support import assert_error

TRUTH = {"t.csv": "id,label\n1,cat\n2,dog\n3,fox\n"}
SHUFFLED = pd.DataFrame({"id": [3, 9, 1, 2], "prediction": ["fox", "cat", "cat", "cat"]})
WRITERS = {
    "csv": lambda path: SHUFFLED.to_csv(path),
    "csv.gz": lambda path: SHUFFLED.to_csv(path),
    "tsv": lambda path: SHUFFLED.to_csv(path, sep="\t"),
    "parquet": lambda path: SHUFFLED.to_parquet(path),
    "json": lambda path: SHUFFLED.to_json(path, orient="records"),
    "jsonl": lambda path: SHUFFLED.to_json(path, orient="records", lines=True),
    "npz": lambda path: np.savez(path, id=SHUFFLED.id, prediction=np.array(SHUFFLED.prediction, str)),
    "npy": lambda path: np.save(path, np.array(["cat", "cat", "fox"])),
}


def spec(predictions):
    return f"task: multiclass\ndataset: {{splits: {{test: t.csv}}}}\npredictions: {predictions}"


@pytest.mark.parametrize("extension", WRITERS)
def test_every_format_gives_the_same_result(run_spec, tmp_path, extension):
    WRITERS[extension](tmp_path / f"p.{extension}")
    result = run_spec(spec(f"p.{extension}"), TRUTH)
    assert (result["accuracy"], result["recall", "dog"]) == (2 / 3, 0)


@pytest.mark.parametrize("path", ["out", "out/part-*.csv"])
def test_shards_are_one_source(run_spec, path):
    shards = {"out/part-1.csv": "id,prediction\n3,fox\n", "out/part-2.csv": "prediction,id\ncat,1\ncat,2\n"}
    assert run_spec(spec(path), TRUTH | shards | {"out/_SUCCESS": ""})["accuracy"] == 2 / 3


@pytest.mark.parametrize(
    ("predictions", "phrases"),
    [
        ("id,prediction\n1,cat\n3,fox\n", ["no prediction for 1 id", ": 2"]),
        ("id,prediction\n1,cat\n2,dog\n3,fox\n3,fox\n", ["p.csv, line 5", "'3'", "line 4"]),
        ("id,prediction\n1,cat\n\n2,\n3,fox\n", ["p.csv, line 4", "id '2'", "empty"]),
        ("id,prediction\n01,cat\n02,dog\n03,fox\n", ["'01'", "as text"]),
        ("key,prediction\n1,cat\n2,dog\n3,fox\n", ["no id column", "match: position"]),
        ("id,prediction\n1,cat\n2,dog\n3\n", ["p.csv, line 4", "1 cell"]),
    ],
)
def test_predictions_that_do_not_match_are_errors(run_spec, predictions, phrases):
    assert_error(run_spec(spec("p.csv"), TRUTH | {"p.csv": predictions}), *phrases)


def test_matching_by_position_on_request(run_spec):
    files = TRUTH | {"p.csv": "guess\ncat\ndog\ndog\n"}
    assert run_spec(spec("{path: p.csv, match: position}"), files)["accuracy"] == 2 / 3


@pytest.mark.parametrize("cell", ['"[0.2, 0.8]"', "[0.2 0.8]"])
def test_lists_in_cells(run_spec, cell):
    result = run_spec(spec("{probabilities: p}"), {"t.csv": f"label,p\n1,{cell}\n0,{cell}\n"})
    assert result["log_loss"] == pytest.approx(-np.log(0.16) / 2)
