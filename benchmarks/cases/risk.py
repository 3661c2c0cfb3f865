import numpy as np

from benchmarks.harness import Case, overall
from pytest_modeleval import evaluate, score


def loans(size):
    random = np.random.default_rng(0)
    truth = (random.random(size) < 0.08).astype(int)
    band = random.integers(0, 4, size)
    return truth, 1 / (1 + np.exp(1.8 - random.normal(size=size) - 2 * truth - 0.1 * band)), band


def operating_points(folder, size):
    truth, risk, _ = loans(size)

    def reference():
        from sklearn import metrics

        fpr, tpr, _ = metrics.roc_curve(truth, risk, drop_intermediate=False)
        return {
            "recall@fpr=0.01": tpr[fpr <= 0.01].max(),
            "ks": (tpr - fpr).max(),
            "gini": 2 * metrics.auc(fpr, tpr) - 1,
            "precision@top=0.01": truth[np.argpartition(-risk, size // 100)[: size // 100]].mean(),
        }

    names = ["recall@fpr=0.01", "ks", "gini", "precision@top=0.01"]
    return {
        "ours": lambda: overall(score("binary", truth, probabilities=risk, metrics=names)),
        "scikit-learn": reference,
    }


def fairness(folder, size):
    truth, risk, band = loans(size)
    decision = (risk >= 0.5).astype(int)
    gates = [
        {"metric": "selection_rate", "slice": "band", "min_ratio": 0.1},
        {"metric": "recall", "classes": "all", "slice": "band", "max_gap": 0.9},
    ]
    table = {"label": truth, "prediction": decision, "band": band}

    def ours():
        _, parity, odds, *_ = evaluate(
            {"task": "binary", "dataset": {"splits": {"test": table}}, "gates": gates}
        ).checks
        return {"ratio": parity.findings[0].disparity[1], "gap": max(own.disparity[1] for own in odds.findings)}

    def reference():
        from fairlearn import metrics

        return {
            "ratio": metrics.demographic_parity_ratio(truth, decision, sensitive_features=band),
            "gap": metrics.equalized_odds_difference(truth, decision, sensitive_features=band),
        }

    return {"ours": ours, "fairlearn": reference}


CASES = [
    Case("binary: operating points, KS and Gini", operating_points, headline=(1_000_000,)),
    Case("binary: four-fifths rule and equalised odds", fairness),
]
