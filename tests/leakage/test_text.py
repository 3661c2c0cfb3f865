import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modeleval.leakage.cells import fold
from pytest_modeleval.leakage.checks import text
from pytest_modeleval.leakage.checks.text import comparison
from pytest_modeleval.leakage.checks.text.minhash import band_shape


def grams(sentence):
    sentence = fold(sentence)
    return {sentence[at : at + 5] for at in range(max(len(sentence) - 4, 1))} - {""}


def brute_force(train, test, threshold):
    known = list(map(grams, train))
    twins = [
        {row for row, twin in enumerate(known) if own and len(own & twin) / len(own | twin) >= threshold}
        for own in map(grams, test)
    ]
    return {row: rows for row, rows in enumerate(twins) if rows}


def assert_agrees(twins_of, train, test, threshold):
    found = twins_of("text", {"x": train}, {"x": test}, column="x", similarity=threshold)
    expected = brute_force(train, test, threshold)
    assert set(found) == set(expected)
    assert all(twin in expected[row] for row, twin in found.items())
    return found


sentences = st.lists(
    st.sampled_from(["a", "b", "ab ", "Card ", "ß", "ss", "漢字", "😀", "\n", "lost my "]), max_size=14
)
corpora = st.lists(sentences.map("".join), min_size=1, max_size=30)


@settings(max_examples=25)
@given(corpora, corpora, st.sampled_from([0.1, 0.5, 0.6, 0.8, 1.0]))
def test_texts_agree_with_brute_force(twins_of, train, test, threshold):
    train = [*train, "where is my card"]
    planted = [f" {sentence.swapcase()}" for sentence in train if sentence.strip()]
    found = assert_agrees(twins_of, train, planted + test, threshold)
    assert set(range(len(planted))) <= set(found)


@pytest.mark.parametrize("threshold", [0.5, 0.8])
@pytest.mark.parametrize(("exact_pairs", "crowd"), [(10**9, 400), (0, 400), (0, 0)])
def test_every_route_finds_edited_texts(twins_of, monkeypatch, exact_pairs, crowd, threshold):
    monkeypatch.setattr(text, "EXACT_PAIRS", exact_pairs)
    monkeypatch.setattr(text, "_CROWD", crowd)
    monkeypatch.setattr(text, "_CHARACTERS_AT_ONCE", 4000)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefg猫"), rng.integers(1, 7))) for _ in range(25)]
    train = [" ".join(rng.choice(words, size)) for size in [*rng.integers(1, 16, 200), 300]]
    test = [sentence[rng.integers(0, 6) :] + " " + rng.choice(words)[:3] for sentence in train] + train[:9]
    assert 20 < len(assert_agrees(twins_of, train, test, threshold)) < len(test)


def test_short_texts_match_whole_and_empty_ones_never(twins_of):
    assert twins_of("text", {"x": ["OK", "", "猫", "abcd e"]}, {"x": ["", "ok ", "猫", "no", "abcd"]}, column="x") == {
        1: 0,
        2: 2,
    }


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.7, 0.8, 0.9, 0.99, 1])
def test_bands_miss_under_one_pair_in_a_thousand(threshold):
    bands, hashes = band_shape(threshold)
    assert (1 - threshold**hashes) ** bands <= 0.0005


@pytest.mark.parametrize("exact_pairs", [10**9, 0])
@pytest.mark.parametrize(("code_length", "count"), [(4, 2000), (12, 0)])
def test_one_template_takes_few_comparisons(twins_of, monkeypatch, exact_pairs, code_length, count):
    compared, bound = [], comparison.similarity_bound
    monkeypatch.setattr(comparison, "similarity_bound", lambda *pair: compared.append(len(pair[1])) or bound(*pair))
    monkeypatch.setattr(text, "EXACT_PAIRS", exact_pairs)
    codes = np.random.default_rng(0).integers(0x4E00, 0x9000, (4000, code_length), np.uint32).view(f"U{code_length}")
    every = [
        f"Your parcel {code} has left our warehouse and should reach you within two working days" for (code,) in codes
    ]
    assert len(twins_of("text", {"x": every[:2000]}, {"x": every[2000:]}, column="x")) == count
    assert sum(compared) < 2000 * 2000 / 20


def test_a_column_without_text_is_an_error(csv_check):
    found = csv_check("text", "x,y\n,1\n", "x,y\nhello,2\n", "text: {column: x}")
    assert (found.outcome, "holds no text" in found.message) == ("error", True)


def test_long_texts_of_few_words_are_compared_a_few_times_at_most(twins_of, monkeypatch):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(300)]
    texts = [" ".join(rng.choice(words, 1000)) for _ in range(24)]
    train, test = texts[:12], [*texts[12:], texts[3][:-300]]
    tried = []
    bound = comparison.similarity_bound
    monkeypatch.setattr(comparison, "similarity_bound", lambda *sides: tried.append(len(sides[1])) or bound(*sides))
    assert assert_agrees(twins_of, train, test, 0.8) == {12: 3}
    assert sum(tried) < 4 * len(train) * len(test)


@pytest.mark.parametrize("slack_share", [comparison._SLACK_SHARE, 0.3])
@pytest.mark.parametrize("threshold", [0.2, 0.5, 0.8])
def test_longer_prefixes_lose_no_twin_near_the_threshold(twins_of, monkeypatch, slack_share, threshold):
    monkeypatch.setattr(comparison, "_SLACK_SHARE", slack_share)
    rng = np.random.default_rng(0)
    train = ["".join(rng.choice(list("abcdefgh"), size)) for size in [*rng.integers(300, 600, 80), 5, 7, 12]]
    shares = threshold + rng.uniform(-0.02, 0.02, len(train))
    shorter = [whole[: 4 + round(share * (len(whole) - 4))] for whole, share in zip(train, shares, strict=True)]
    for sides in ((train, shorter), (shorter, train)):
        assert 10 < len(assert_agrees(twins_of, *sides, threshold)) < 75
