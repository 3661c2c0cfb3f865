"""Small models, trained many times on one synthetic set with only the seed changed."""

import warnings
from functools import cache

import numpy as np
from sklearn import ensemble, neural_network
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_limits

TRAINING_ROWS = 8_000
TEST_ROWS = 60_000
PARTS = 10
RETRAINS = 40
FAULTS = 20

_NETWORK = {"hidden_layer_sizes": (64,), "max_iter": 25, "learning_rate_init": 0.01}
_CALM_NETWORK = {"hidden_layer_sizes": (32, 32), "max_iter": 60}
_FOREST = {"n_estimators": 30, "max_features": 0.3}
_BOOSTING = {"max_iter": 40, "learning_rate": 0.2, "max_features": 0.5, "max_bins": 32, "early_stopping": True}
MODELS = {
    ("multiclass", "network"): (neural_network.MLPClassifier, _NETWORK),
    ("multiclass", "calm network"): (neural_network.MLPClassifier, _CALM_NETWORK),
    ("multiclass", "forest"): (ensemble.RandomForestClassifier, _FOREST),
    ("multiclass", "boosting"): (ensemble.HistGradientBoostingClassifier, _BOOSTING),
    ("regression", "network"): (neural_network.MLPRegressor, _NETWORK),
    ("regression", "calm network"): (neural_network.MLPRegressor, _CALM_NETWORK),
    ("regression", "forest"): (ensemble.RandomForestRegressor, _FOREST),
    ("regression", "boosting"): (ensemble.HistGradientBoostingRegressor, _BOOSTING),
}


@cache
def examples(task):
    """The features, the truth and each row's part: its class, or in regression its region. Training rows come first."""
    size = TRAINING_ROWS + TEST_ROWS
    features, part = make_classification(
        size, n_features=20, n_informative=12, n_classes=PARTS, class_sep=1.5, random_state=0
    )
    features /= features.std(0)
    if task == "multiclass":
        return features, part, part
    random = np.random.default_rng(0)
    slopes = random.normal(0, 0.15, (PARTS, features.shape[1]))
    levels = random.permutation(np.linspace(-2, 2, PARTS))
    return features, levels[part] + (features * slopes[part]).sum(1) + random.normal(0, 0.3, size), part


def predictions(task, family, seed):
    """Of the test rows. From seed `RETRAINS` on, the model is faulty: it lacks three quarters of one part's rows."""
    features, truth, part = examples(task)
    rows = np.arange(TRAINING_ROWS)
    if seed >= RETRAINS:
        is_lost = (part[rows] == seed % PARTS) & (np.random.default_rng(seed).random(TRAINING_ROWS) < 0.75)
        rows = rows[~is_lost]
    kind, settings = MODELS[task, family]
    # Training stops before it converges, as it does under a budget of epochs.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return kind(**settings, random_state=seed).fit(features[rows], truth[rows]).predict(features[TRAINING_ROWS:])
