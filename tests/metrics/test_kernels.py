"""The fast paths of the metrics' arithmetic, which small examples do not reach, against plain references."""

from itertools import combinations

import jiwer
import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as sk

from pytest_modeleval import score
from pytest_modeleval.metrics import edits, gradients, layout, probabilities
from pytest_modeleval.metrics.moments import Paired, explained_share, pearson
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.pairs import pair_counts
from pytest_modeleval.metrics.quantiles import quantiles
from pytest_modeleval.metrics.rank_correlation import RankedPairs, Ranks, spearman
from pytest_modeleval.metrics.sums import Addends
from pytest_modeleval.metrics.tally import Grouping


@pytest.mark.parametrize("order", ["C", "F"])
def test_work_in_blocks_of_rows_equals_work_on_the_whole(order, monkeypatch):
    monkeypatch.setattr(probabilities, "_BLOCK_CELLS", 1)
    random = np.random.default_rng(0)
    logits, truth = np.array(random.integers(-3, 4, (769, 5)), float, order=order), random.integers(0, 5, 769)
    chances = np.array(special.softmax(logits, 1), order=order)
    ranks = stats.rankdata(-logits, "ordinal", axis=1)[np.arange(769), truth] - 1
    assert len(probabilities.row_blocks(logits)) > 1
    np.testing.assert_array_equal(probabilities.first_maximum(logits), logits.argmax(1))
    np.testing.assert_array_equal(probabilities.rank_of_truth(logits, truth), ranks)
    np.testing.assert_array_equal(layout.by_column(logits), logits)
    np.testing.assert_allclose(probabilities.squared_error(chances, truth), ((chances - np.eye(5)[truth]) ** 2).sum(1))
    np.testing.assert_allclose(layout.mapped_rows(probabilities.log_softmax, logits), special.log_softmax(logits, 1))


def test_links_equal_scipys():
    logits = np.array([-800, -30, -0.5, 0, 2, 800])
    np.testing.assert_allclose(probabilities.sigmoid(logits), special.expit(logits))
    np.testing.assert_allclose(probabilities.logit(np.array([0, 0.2, 0.9, 1])), special.logit([0, 0.2, 0.9, 1]))


@pytest.mark.parametrize(("kind", "link"), [("logits", special.expit), ("probabilities", np.asarray)])
def test_gradients_are_the_slopes_of_the_loss(kind, link):
    outputs, positive = np.array([0.1, 0.1, 0.8, 0.8]), np.array([True, False, True, False])
    above, below = (-stats.bernoulli.logpmf(positive, link(outputs + step)) for step in (1e-6, -1e-6))
    assert gradients.two_sided_gradients(outputs, positive, kind) == pytest.approx((above - below) / 2e-6)


@pytest.mark.parametrize("size", [2047, 2048, 2049, 4096, 4097])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_order_at_the_sizes_where_positions_need_another_bit(size, dtype):
    scores = np.random.default_rng(size).normal(size=size).round(2).astype(dtype)
    scores[-2:] = np.nextafter(scores[:2], dtype(9))
    np.testing.assert_array_equal(descending_order(scores), np.argsort(-scores, kind="stable"))


@pytest.mark.parametrize("weighted", [False, True])
def test_many_quantiles_equal_numpy_on_repeated_rows(weighted):
    random, shares = np.random.default_rng(0), np.linspace(0, 1, 41)
    values, times = random.normal(size=15), np.r_[1, random.integers(1, 4, 14)] if weighted else 1
    found = quantiles(values, times / 8 if weighted else None, shares)
    assert found == pytest.approx(np.quantile(np.repeat(values, times), shares))


def test_pair_counts_equal_a_plain_loop():
    random = np.random.default_rng(0)
    query, grades, scores = (random.integers(0, count, 90) for count in (3, 9, 6))
    weights, expected = random.uniform(0, 2, 90), {name: np.zeros(3) for name in ("tied", "right", "wrong")}
    for a, b in combinations(range(90), 2):
        if query[a] == query[b] and grades[a] != grades[b]:
            kind = ("tied", "right", "wrong")[np.sign((grades[a] - grades[b]) * (scores[a] - scores[b]))]
            expected[kind][query[a]] += (weights[a] + weights[b]) / 2
    sums = pair_counts(query, 3, grades / 1, scores / 1, weights).tally(Grouping(np.arange(3), 3))
    for name, totals in expected.items():
        assert sums[name] == pytest.approx(totals)


WHOLE_NUMBERS = np.random.default_rng(0).integers(-9, 9, 100) / 1


@pytest.mark.parametrize(
    "x",
    [WHOLE_NUMBERS, WHOLE_NUMBERS * 1e6, WHOLE_NUMBERS + 2.0**53, np.r_[WHOLE_NUMBERS[:-1], 0.5], np.arange(100) / 7],
    ids=["ratings", "wide", "huge", "a late fraction", "distinct"],
)
@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_spearman_equals_scipy_on_repeated_rows(x, groups, weighted):
    random = np.random.default_rng(1)
    y, index = random.normal(size=100), random.integers(0, groups, 100)
    times = random.integers(0, 4, 100) if weighted else np.ones(100, int)
    grouping = Grouping(index if groups > 1 else None, groups, times / 1 if weighted else None)
    rows = [np.repeat(np.arange(100), times * (index == group)) for group in range(groups)]
    expected = [stats.spearmanr(x[kept], y[kept]).statistic for kept in rows]
    assert spearman(RankedPairs((Ranks(x), Ranks(y)), grouping)) == pytest.approx(expected)


def test_moments_equal_the_plain_sums_that_the_noise_test_takes_units_from():
    random = np.random.default_rng(0)
    x, y, weights = random.normal(50, 2, 40), random.normal(47, 3, 40), random.integers(1, 4, 40)
    evidence, grouping = Paired(x, y, (x - y) ** 2), Grouping(np.arange(40) % 2, 2, weights / 1)
    moments, plain = evidence.tally(grouping), Addends(40, evidence.terms).tally(grouping)
    for name, totals in plain.items():
        assert moments[name] == pytest.approx(totals)
    halves = [[np.repeat(side[start::2], weights[start::2]) for side in (x, y)] for start in (0, 1)]
    assert pearson(plain) == pytest.approx([stats.pearsonr(*half).statistic for half in halves])
    assert explained_share(plain) == pytest.approx([sk.r2_score(*half) for half in halves])


def test_edits_in_many_blocks_equal_jiwer(monkeypatch):
    monkeypatch.setattr(edits, "_BLOCK_SIZES", (100, 200))
    monkeypatch.setattr(edits, "_SAMPLED", 25)
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["a", "bee", "sea"], random.integers(1, 7))) for _ in range(2 * 121)]
    references, outputs = np.array(texts, object).reshape(2, -1)
    expected = list(map(jiwer.process_words, references, outputs))
    distances = edits.word_distances(references, outputs)
    assert distances.edits.tolist() == [e.substitutions + e.deletions + e.insertions for e in expected]
    assert edits.substitutions(references, outputs, distances).tolist() == [e.substitutions for e in expected]
    characters = edits.character_distances(references, outputs)
    assert characters.edits / characters.expected == pytest.approx(list(map(jiwer.cer, references, outputs)))


def test_the_slope_of_a_clipped_loss_is_finite():
    assert gradients.loss_slope(np.array([0, 1.001])).tolist() == [-(2.0**52), -1]


@pytest.mark.parametrize("decided", ["random", "constant", "wrong"])
def test_decisions_equal_scikit_learn_with_classes_missing_from_either_side(decided):
    """Class 0 is only in the truth, 3 only in the predictions, and 4 in neither."""
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 40)
    label = {"random": random.integers(1, 4, 40), "constant": np.ones(40, int), "wrong": truth + 1}[decided]
    precision, recall, fbeta, _ = sk.precision_recall_fscore_support(
        truth, label, beta=2, average="macro", zero_division=0
    )
    (negatives, false_alarms), _ = sk.multilabel_confusion_matrix(truth, label).transpose(1, 2, 0)
    expected = {
        "precision_macro": precision,
        "recall_macro": recall,
        "fbeta_macro@2": fbeta,
        "f1_of_means": stats.hmean([precision, recall]),
        "mcc": sk.matthews_corrcoef(truth, label),
        "specificity_macro": np.mean(negatives / (negatives + false_alarms)),
        "specificity_micro": negatives.sum() / (negatives + false_alarms).sum(),
    }
    result = score("multiclass", truth, label=label, classes=list("01234"), metrics=list(expected))
    assert {name: result[name] for name in expected} == pytest.approx(expected)


def test_mcc_of_one_class_is_undefined():
    assert score("multiclass", ["a", "a"], label=["a", "a"], metrics=["mcc"])["mcc"] is None


def test_log_softmax_keeps_confident_rows_apart():
    found = probabilities.log_softmax(np.array([[50.0, 0], [60, 0]]))[:, 0]
    np.testing.assert_allclose(found, -np.exp([-50, -60]))


def test_a_class_without_negatives_is_left_out_of_mean_specificity():
    result = score("multiclass", list("aaaa"), label=list("aaab"), metrics=["specificity_macro"])
    assert result["specificity_macro"] == 0.75
