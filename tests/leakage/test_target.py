import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error, check

ROWS = 4000
RANDOM = np.random.default_rng(0)
DEFAULTED = (RANDOM.random(ROWS) < 0.02).astype(int)
AMOUNT = RANDOM.lognormal(8, 1.5, ROWS)
GRADE = RANDOM.choice(list("ABCDE"), ROWS)


def target_check(task, label, settings=None, folder=None, **features):
    honest = {"loan": [f"L-{n:x}" for n in RANDOM.permutation(ROWS) * 7919], "age": RANDOM.integers(18, 90, ROWS)}
    table = pd.DataFrame({"label": label, "prediction": label, **honest, **features})
    splits = {"train": table[:3000].drop(columns="prediction"), "test": table[3000:]}
    if folder:
        splits["train"].to_csv(folder / "train.csv", index=False, sep=";", decimal=",")
        splits["train"] = folder / "train.csv"
    spec = {"task": task, "dataset": {"splits": splits}, "evaluation": {"split": "test"}}
    return evaluate(spec | {"leakage": {"target": settings or True}})


LEAKS = {
    "an amount that only a rare class has": ("binary", DEFAULTED, DEFAULTED * AMOUNT),
    "a cell that is empty otherwise": ("binary", DEFAULTED, np.where(DEFAULTED, AMOUNT, np.nan)),
    "a band in the middle": (
        "binary",
        DEFAULTED,
        np.where(DEFAULTED, 0.5, RANDOM.choice([0, 1], ROWS)) + RANDOM.random(ROWS) / 9,
    ),
    "a status": ("binary", DEFAULTED, np.where(DEFAULTED, "written off", RANDOM.choice(["open", "paid"], ROWS))),
    "a date": (
        "binary",
        DEFAULTED,
        pd.Timestamp("2026-01-01") + pd.to_timedelta(DEFAULTED * 9e7 + AMOUNT, "s").round("s"),
    ),
    "a code for each class": ("multiclass", GRADE, pd.Series(GRADE).map({"A": 40, "B": 7, "C": 19, "D": 3, "E": 28})),
    "a multiple of a skewed number": ("regression", AMOUNT, AMOUNT * 1.19),
    "its logarithm": ("regression", AMOUNT.clip(0, 30_000), np.log(AMOUNT.clip(0, 30_000))),
    "the same without a task": (None, AMOUNT, -AMOUNT),
    "classes without a task": (None, GRADE, np.char.lower(GRADE)),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize("in_file", [False, True])
def test_a_feature_made_from_the_truth_is_named(tmp_path, leak, in_file):
    task, label, feature = LEAKS[leak]
    found = check(target_check(task, label, folder=in_file and tmp_path, later=feature), "target")
    assert (found.outcome, found.count) == ("failed", 1), found.message
    assert ": later (" in found.message


@pytest.mark.parametrize(("task", "label"), [("binary", DEFAULTED), ("regression", np.log(AMOUNT))])
def test_a_strong_honest_feature_passes_unless_the_limit_is_low(task, label):
    income = label / label.std() * (0.25 if task == "binary" else 2) + RANDOM.normal(size=ROWS)
    found = check(target_check(task, label, income=income), "target")
    assert found.outcome == "passed"
    assert "The best is income" in found.message
    assert target_check(task, label, {"max_score": 0.6}, income=income).outcome == "failed"


def test_columns_and_ignore_choose_the_features():
    for settings in ({"ignore": "rec*"}, {"columns": ["age"]}):
        assert target_check("binary", DEFAULTED, settings, recovered=DEFAULTED * AMOUNT).outcome == "passed"
    assert_error(target_check("binary", DEFAULTED, {"ignore": "aeg"}), "no column 'aeg' for `leakage.target.ignore`")
    assert_error(target_check("binary", DEFAULTED, {"ignore": ["age", "loan"]}), "share no feature")
    assert_error(target_check("binary", DEFAULTED, {"max_rate": 0.1}), "max_rate")
    assert_error(target_check("transcription", GRADE), "one class or one number")
