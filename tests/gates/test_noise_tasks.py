"""Each task's noise is that of its own unit: a query, a sentence, an utterance, an image, a row of labels."""

import jiwer
import numpy as np
import pytest
from scipy import stats

from pytest_modeleval import evaluate
from tests.gates.support import (
    SIGNIFICANT,
    assert_normal_interval,
    assert_normal_p_value,
    finding,
    gate,
    jackknife_error,
    judged,
    scored,
)

UNITS = 300


def assert_noise_of(result, statistic, better=1, slack=0.2):
    """`statistic(model, kept)` is the metric of model 0 (the candidate) or 1 on some of the units."""
    found, every = finding(result), np.ones(UNITS, bool)
    row = found.measured
    assert (row.value, row.baseline) == pytest.approx((statistic(0, every), statistic(1, every)))
    error = jackknife_error(lambda kept: statistic(0, kept) - statistic(1, kept), UNITS)
    # A bounded metric allows for one more unit of the worst kind, which moves each end by a few units' worth.
    assert_normal_interval(row.difference_interval, row.difference, error, slack + 3 / UNITS / (1.96 * error))
    assert_normal_p_value(found.p_value, -better * row.difference, error, slack=2 * slack)


@pytest.mark.parametrize(
    ("metric", "of_rank"),
    [
        ("mrr", lambda rank: 1 / rank),
        ("ndcg@3", lambda rank: (rank <= 3) / np.log2(rank + 1)),
        ("pair_accuracy", lambda rank: (5 - rank) / 4),
    ],
)
def test_ranking(metric, of_rank):
    scores = np.random.default_rng(0).normal(size=(2, UNITS, 5))
    scores[:, :, 0] += [[0.8], [1]]
    ranks = (scores >= scores[:, :, :1]).sum(2)
    query, document = np.divmod(np.arange(5 * UNITS), 5)
    table = {"query": query, "id": document, "label": 1 * (document == 0)}
    table |= {"new": scores[0].ravel(), "old": scores[1].ravel()}
    result = judged(table, {"metric": metric, **SIGNIFICANT}, task="ranking", key="scores", query="query")
    assert_noise_of(result, lambda model, kept: of_rank(ranks[model, kept]).mean())


def f1(truth, decided, axis=None):
    return 2 * (truth & decided).sum(axis) / (truth.sum(axis) + decided.sum(axis))


def marks(classes, cells):
    """The truth and two models' answers, as class numbers; a unit's cells tend to go wrong together."""
    random = np.random.default_rng(0)
    truth = random.integers(0, classes, (UNITS, cells))
    wrong = random.random((2, UNITS, cells)) < (random.random((2, UNITS, 1)) < [[[0.4]], [[0.33]]]) * 0.9
    return truth, np.where(wrong, random.integers(0, classes, wrong.shape), truth)


@pytest.mark.parametrize("metric", ["f1_micro", "f1_macro", "token_accuracy"])
def test_tagging(metric):
    truth, models = marks(3, 6)
    tags = np.array(["O", "B-LOC", "B-PER"])
    table = {"label": tags[truth].tolist(), "new": tags[models[0]].tolist(), "old": tags[models[1]].tolist()}

    def statistic(model, kept):
        if metric == "token_accuracy":
            return (truth == models[model])[kept].mean()
        sides = (side[kept, :, None] == [1, 2] for side in (truth, models[model]))
        return np.mean(f1(*sides, axis=(0, 1) if metric == "f1_macro" else None))

    assert_noise_of(judged(table, {"metric": metric, **SIGNIFICANT}, task="tagging"), statistic)


@pytest.mark.parametrize("metric", ["wer", "sequence_error"])
def test_transcription(metric):
    truth, models = marks(4, 8)
    words, lengths = np.array(["one", "two", "three", "four"]), np.arange(UNITS) % 8 + 1
    said, *heard = (
        [" ".join(words[row[:n]]) for row, n in zip(side, lengths, strict=True)] for side in (truth, *models)
    )
    edits = np.array([list(map(jiwer.wer, said, side)) for side in heard]) * lengths

    def statistic(model, kept):
        return edits[model, kept].sum() / lengths[kept].sum() if metric == "wer" else (edits[model, kept] > 0).mean()

    table = {"label": said, "new": heard[0], "old": heard[1]}
    assert_noise_of(judged(table, {"metric": metric, **SIGNIFICANT}, task="transcription"), statistic, better=-1)


MULTILABEL = {
    "hamming_accuracy": lambda truth, decided: (truth == decided).mean(),
    "subset_accuracy": lambda truth, decided: (truth == decided).all(1).mean(),
    "f1_micro": f1,
    "f1_macro": lambda truth, decided: f1(truth, decided, 0).mean(),
    "precision_macro": lambda truth, decided: ((truth & decided).sum(0) / decided.sum(0)).mean(),
}


@pytest.mark.parametrize("metric", MULTILABEL)
def test_multilabel(metric):
    truth, models = marks(2, 4)
    table = {"label": truth, "new": models[0] / 1.0, "old": models[1] / 1.0}
    result = judged(table, {"metric": metric, **SIGNIFICANT}, task="multilabel", key="probabilities")
    assert_noise_of(result, lambda model, kept: MULTILABEL[metric](truth[kept], models[model, kept]))


def test_each_class_in_each_slice_has_its_own_noise():
    truth, models = marks(2, 1)
    truth, models, site = truth[:, 0], models[:, :, 0], (np.arange(UNITS) % 3 > 0) * 1
    table = {"label": truth, "new": models[0], "old": models[1], "site": site}
    limit = {"metric": "recall", "classes": "all", "slice": "site", "min": 0.7, "fail_when": "unproven"}
    findings = gate(judged(table, limit)).findings
    assert len(findings) == 4
    for found in findings:
        rows = (truth == int(found.measured.class_name)) & (site == int(found.measured.slice["site"]))
        exact = stats.binomtest(int((models[0] == truth)[rows].sum()), int(rows.sum()), 0.7, alternative="greater")
        assert found.p_value == pytest.approx(exact.pvalue, rel=0.05)
        assert found.measured.interval == pytest.approx(
            tuple(stats.binomtest(exact.k, exact.n).proportion_ci(found.confidence)), abs=0.01
        )


def precisions(hit, scores):
    hit = hit[np.argsort(-scores)]
    return hit, np.cumsum(hit) / np.arange(1, len(hit) + 1)


@pytest.mark.parametrize("metric", ["map_integral", "map_voc12", "mar@100"])
def test_detection(metric):
    """Each image has two boxes and two detections, which are both on their boxes or both far off."""
    random = np.random.default_rng(0)
    hits = np.repeat(random.random((2, UNITS, 1)) < [[[0.6]], [[0.65]]], 2, axis=2)
    scores = random.random((2, UNITS, 2)) / 2 + 0.2 * hits
    boxes, labels = np.tile([[0, 0, 50, 50], [100, 0, 150, 50]], (UNITS, 1, 1)), [["cat", "cat"]] * UNITS
    new, old = (
        {"data": {"boxes": (boxes + 500 * ~hit[..., None]).tolist(), "labels": labels, "scores": score.tolist()}}
        for hit, score in zip(hits, scores, strict=True)
    )
    dataset = {"splits": {"test": {"data": {"boxes": boxes.tolist(), "labels": labels}}}}
    gates = [{"metric": metric, **SIGNIFICANT}]
    result = evaluate({"task": "detection", "dataset": dataset, "predictions": new, "baseline": old, "gates": gates})

    def statistic(model, kept):
        hit, precision = precisions(hits[model, kept].ravel(), scores[model, kept].ravel())
        if metric == "map_voc12":
            precision = np.maximum.accumulate(precision[::-1])[::-1]
        return hit.mean() if metric == "mar@100" else (hit * precision).mean()

    assert_noise_of(result, statistic)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_areas_under_curves_with_groups_and_weights(metric):
    table = {name: np.repeat(column, 2) for name, column in scored(UNITS, 0.15).items()}
    table |= {"user": np.arange(2 * UNITS) // 2, "w": np.repeat(np.arange(UNITS) % 3 + 1.0, 2)}
    result = judged(table, {"metric": metric, **SIGNIFICANT}, task="binary", key="scores", group="user", weight="w")
    positive, weights = table["label"][::2] == 1, table["w"][::2]
    above = [np.sign(table[model][::2] - table[model][::2][positive, None]) for model in ("new", "old")]

    def statistic(model, kept):
        of_positives, of_negatives = weights * kept * positive, weights * kept * ~positive
        if metric == "roc_auc":
            each = (1 - above[model]) / 2 @ of_negatives / of_negatives.sum()
        else:
            each = (above[model] >= 0) @ of_positives / np.maximum((above[model] >= 0) @ (weights * kept), 1)
        return np.average(each, weights=of_positives[positive])

    # The heaviest users weigh half as much again as the mean one, and so may one that was missed.
    assert_noise_of(result, statistic, slack=0.3)


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1"])
def test_a_class_in_a_slice_has_the_noise_of_its_own_rows(metric):
    """The last class has no examples at site 0."""
    random, site = np.random.default_rng(0), np.arange(90) % 2
    truth = random.integers(0, 2 + site)
    table = {"label": truth, "new": random.normal(np.eye(3)[truth]), "old": random.normal(np.eye(3)[truth])}
    limit = {"metric": metric, "classes": "all", "max_regression": 0.1, "fail_when": "unproven"}
    sliced = gate(judged(table | {"site": site}, limit | {"slice": "site"}, key="scores")).findings
    parts = [{name: column[site == each] for name, column in table.items()} for each in (0, 1)]
    alone = [found for part in parts for found in gate(judged(part, limit, key="scores")).findings]
    assert len(sliced) == 5
    for ours, expected in zip(sliced, alone, strict=True):
        assert ours.p_value == pytest.approx(expected.p_value)
        assert ours.measured.interval == pytest.approx(expected.measured.interval)
