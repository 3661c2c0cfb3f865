import numpy as np
import pandas as pd
import pytest

from tests.support import check

EVERY = ["idx", "PassengerId", "uid", "split", "p_seed1", "exported"]


@pytest.fixture
def verdict(csv_check):
    return lambda train, test: csv_check("duplicates", train.to_csv(index=False), test.to_csv(index=False))


def fares(size, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"fare": rng.uniform(5, 500, size).round(3), "miles": rng.uniform(1, 90, size).round(3)})


def exported(frame, split, names=EVERY):
    start = 0 if split == "train" else 1_000_000
    rows = np.arange(len(frame))
    columns = {
        "idx": rows,
        "PassengerId": start + rows + 1,
        "uid": [f"{split}-{row:x}0" for row in rows],
        "split": split,
        "p_seed1": np.random.default_rng(start + 5).random(len(frame)).round(6),
        "exported": pd.Timestamp("2025-03-01 08:00") + pd.to_timedelta(start + rows, unit="s"),
    }
    return frame.reset_index(drop=True).assign(**{name: columns[name] for name in names})


@pytest.mark.parametrize("names", [*([name] for name in EVERY), EVERY], ids="+".join)
def test_bookkeeping_hides_no_copy(verdict, names):
    rows = fares(17)
    found = verdict(exported(rows[:10], "train", names), exported(rows[7:], "test", names))
    assert (found.outcome, found.count) == ("failed", 3)
    assert "in fare, miles. Rows: 1, 2, 3. " in found.message
    assert f"leaves out {', '.join(names)}," in found.message


def test_exact_copies_do_not_end_the_search(verdict):
    rows = fares(40)
    train = exported(rows[:30], "train")
    found = verdict(train, pd.concat([train[:2], exported(rows[26:], "test")]))
    assert (found.outcome, found.count) == ("failed", 6)


def test_scores_that_meet_by_chance_in_a_large_split(verdict, monkeypatch):
    monkeypatch.setattr("pytest_modeleval.leakage.bookkeeping._LARGE_TABLE", 5000)
    rows = fares(7000)
    train, test = exported(rows[:5000], "train"), exported(rows[4997:], "test")
    assert test.p_seed1.isin(train.p_seed1).any()
    assert verdict(train, test).count == 3


def test_texts_that_training_repeats_are_still_copies(verdict):
    texts = pd.DataFrame({"text": [f"where is my parcel {number}?" for number in range(300)]})
    train = exported(pd.concat([texts[:200], texts[:20]]), "train")
    assert verdict(train, exported(texts[196:], "test")).count == 4


def test_a_feature_that_shares_values_is_compared(verdict):
    rows = fares(30).assign(deck=np.arange(30) * 7 % 11)
    assert verdict(rows, rows[:5].assign(deck=rows.deck[5:10].to_numpy())).outcome == "passed"


@pytest.mark.parametrize("values", [3, 400, 5000])
def test_rows_that_agree_by_chance_beside_a_key_pass(verdict, values):
    rows = pd.DataFrame({"x": np.random.default_rng(0).integers(0, values, 400)})
    assert verdict(exported(rows[:300], "train", ["uid"]), exported(rows[300:], "test", ["uid"])).outcome == "passed"


@pytest.mark.parametrize("names", [[], EVERY], ids=["bare", "exported"])
@pytest.mark.parametrize("kind", ["categories", "texts", "payments", "panel"])
def test_honest_rows_pass(verdict, kind, names):
    rng = np.random.default_rng(0)
    rows = np.arange(200)
    returning = fares(600, 1).iloc[rng.integers(0, 600, 200)].reset_index(drop=True)
    table = {
        "categories": pd.DataFrame(rng.random((200, 3))).assign(city=rng.choice(["Oslo", "San Francisco"], 200)),
        "texts": fares(160).iloc[rows % 160].assign(text=[f"my remark number {row}" for row in rows]),
        "payments": returning.assign(amount=rng.random(200)),
        "panel": fares(40).iloc[rows % 40].assign(day=np.datetime64("2024-01-01") + rows // 40),
    }[kind]
    assert verdict(exported(table[:160], "train", names), exported(table[160:], "test", names)).outcome == "passed"


def test_row_numbers_do_not_make_coarse_rows_certain_copies(verdict):
    rows = pd.DataFrame({"size": np.random.default_rng(0).choice(list("SML"), 160)})
    assert verdict(exported(rows[:100], "train", ["idx"]), exported(rows[100:], "test", ["idx"])).outcome == "warned"


def test_named_columns_are_never_left_out(run_spec):
    rows = fares(17)
    files = {
        f"{split}.csv": exported(part, split).to_csv(index=False)
        for split, part in (("train", rows[:10]), ("test", rows[7:]))
    }
    spec = "dataset: {splits: {train: train.csv, test: test.csv}}\nevaluation: {split: test}\n"
    found = check(run_spec(spec + "leakage: {duplicates: {columns: [fare, miles, exported]}}", files), "duplicates")
    assert found.outcome == "passed"
