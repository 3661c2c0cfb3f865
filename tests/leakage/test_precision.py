from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pandas as pd
import pytest

NUMBERS = np.random.default_rng(0).standard_normal((60, 3)) * [0.01, 50, 1000]
COPIES = {row: row + 30 for row in range(20)}
SAVED = {
    "%.15g": "{:.15g}".format,
    "%.6g": "{:.6g}".format,
    "%.6f": "{:.6f}".format,
    "%.6e": "{:.6e}".format,
    "round(4)": lambda number: str(np.round(number, 4)),
    "float32": lambda number: str(np.float32(number)),
    "widened float32": lambda number: str(float(np.float32(number))),
}


def frame(rows):
    return pd.DataFrame(rows).add_prefix("x")


@pytest.mark.parametrize("layout", ["columns", "lists", "decimal commas"])
@pytest.mark.parametrize("saved", SAVED)
def test_a_copy_with_fewer_digits_is_found(tmp_path, twins_of, saved, layout):
    full, short = frame(NUMBERS[:50]), frame(NUMBERS[30:]).map(SAVED[saved])
    if layout == "lists":
        full, short = frame({0: list(NUMBERS[:50])}), frame({0: "[" + short.agg(", ".join, axis=1) + "]"})
    elif layout == "decimal commas":
        short = short.map(lambda cell: cell.replace(".", ","))
    full.to_parquet(tmp_path / "full.parquet")
    short.assign(label=1).to_csv(tmp_path / "short.csv", index=False, sep=";")
    assert twins_of("duplicates", tmp_path / "full.parquet", tmp_path / "short.csv", columns="x*") == COPIES


@pytest.mark.parametrize(
    "rounded",
    [
        lambda number: np.round(number, 4),
        lambda number: float(f"{number:.4f}"),
        lambda number: float(Decimal(str(number)).quantize(Decimal("0.0001"), ROUND_HALF_UP)),
    ],
    ids=["numpy", "printf", "spreadsheet"],
)
def test_halves_go_where_the_saving_program_put_them(twins_of, rounded):
    numbers = frame(NUMBERS.round(5))
    short, full = numbers[:50].map(rounded).to_dict("list"), numbers[30:].to_dict("list")
    assert twins_of("duplicates", short, full, columns="x*") == COPIES


def test_rounded_arrays(tmp_path, twins_of):
    np.savez(tmp_path / "train.npz", x=NUMBERS[:50], label=np.zeros(50))
    np.savez(tmp_path / "test.npz", x=NUMBERS[30:].round(4), label=np.zeros(30))
    assert twins_of("duplicates", tmp_path / "train.npz", tmp_path / "test.npz") == COPIES


@pytest.mark.parametrize("places", [0, 1, 2])
def test_coarse_numbers_do_not_match_by_chance(twins_of, places):
    numbers = np.random.default_rng(0).uniform(0, 20, (400, 1))
    full, short = frame(numbers[:300]), frame(numbers[300:].round(places))
    assert twins_of("duplicates", full.to_dict("list"), short.to_dict("list")) == {}
