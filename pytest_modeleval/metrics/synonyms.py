"""What to say about a metric's name that a task does not have. A hint must never name another metric."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from pytest_modeleval.core.errors import listed

# Each of our names, with what other tools call the same number.
_SYNONYMS = {
    "accuracy": "acc categorical_accuracy binary_accuracy sparse_categorical_accuracy top_k_accuracy top1",
    "accuracy@5": "top5 top_5 top5_accuracy top_5_accuracy",
    "average_precision": "ap pr_auc prauc auprc aupr aucpr auc_pr ap_auc",
    "balanced_accuracy": "bacc balanced_acc",
    "bias": "mean_error me mbe",
    "brier": "brier_score_loss brier_loss",
    "cer": "character_error_rate char_error_rate",
    "ece": "calibration_error expected_calibration_error",
    "error_rate": "error zero_one_loss misclassification_rate",
    "examples": "count n rows n_samples num_examples support size",
    "f1": "f_measure f1_measure f dice",
    "false_positive_rate": "fpr fallout fall_out",
    "fbeta@0.5": "f0.5",
    "fbeta@2": "f2",
    "gini": "gini_coefficient somers_d accuracy_ratio",
    "hit_rate": "success hits hit hr",
    "kappa": "cohen_kappa cohens_kappa",
    "ks": "ks_statistic kolmogorov_smirnov",
    "log_loss": "logloss cross_entropy crossentropy binary_crossentropy categorical_crossentropy nll bce mlogloss",
    "mae": "mean_absolute_error l1",
    "map": "ap average_precision mean_average_precision map_macro map50_95 map_cut",
    "map@0.5": "map50 map_50 ap50",
    "map@0.75": "map75 map_75 ap75",
    "mape": "mean_absolute_percentage_error",
    "mar@100": "ar mar_100 recall",
    "max_absolute_error": "max_error",
    "mcc": "matthews_corrcoef matthews_correlation matthews phi",
    "median_absolute_error": "medae",
    "mrr": "recip_rank reciprocal_rank rr mean_reciprocal_rank",
    "mse": "mean_squared_error l2",
    "ndcg": "ndcg_cut",
    "pearson": "pearsonr pearson_r pearson_corrcoef",
    "pinball": "mean_pinball_loss pinball_loss quantile_loss",
    "precision": "ppv p positive_predictive_value",
    "psi": "population_stability_index",
    "r2": "r_squared rsquared r^2",
    "r_precision": "rprec",
    "recall": "sensitivity tpr true_positive_rate r",
    "rmse": "root_mean_squared_error rmsd",
    "rmsle": "root_mean_squared_log_error",
    "roc_auc": "auc auroc roc auc_roc rocauc",
    "sequence_error": "ser sentence_error_rate",
    "spearman": "spearmanr spearman_r spearman_corrcoef",
    "specificity": "tnr true_negative_rate",
    "subset_accuracy": "exact_match",
    "wape": "wmape nd",
    "wer": "word_error_rate",
    "wql": "weighted_quantile_loss mean_weighted_sum_quantile_loss mean_wquantileloss scaled_crps",
}
_AVERAGE = re.compile(r"^(macro|micro|weighted)_|_(macro|micro|weighted)$")
# Short names that differ by a letter are different metrics, as wape, mape, mase and mae are.
_SHORTEST_MISSPELT = 6


def metric_hint(spelling: str, patterns: Sequence[str]) -> str:
    """A sentence that offers the task's name for the same metric, or else lists its metrics."""
    written, at_sign, argument = spelling.partition("@")
    plain = re.sub(r"[\s-]+", "_", written.strip().casefold()).removesuffix("_score")
    average = _AVERAGE.search(plain)
    suffix = f"_{average[1] or average[2]}" if average else ""
    stem = _AVERAGE.sub("", plain)
    names = {pattern.partition("@")[0]: pattern for pattern in reversed(patterns)}
    meant = [stem, *(name for name, synonyms in _SYNONYMS.items() if stem in synonyms.split())]
    for name, _, own_argument in (candidate.partition("@") for candidate in [*meant, *_misspelt(stem, names)]):
        if name + suffix in names:
            given = own_argument or argument
            return f"Did you mean {(f'{name}{suffix}@{given}' if at_sign or given else names[name + suffix])!r}?"
    return f"The metrics are {listed(list(dict.fromkeys(patterns)), 60)}. Any other can be added as a custom metric."


def _misspelt(stem: str, names: dict[str, str]) -> list[str]:
    swapped = [name for name in names if sorted(name) == sorted(stem)]
    if len(stem) < _SHORTEST_MISSPELT:
        return swapped
    # A name with a part added, such as `adjusted_r2` or `pixel_accuracy`, is a variant and no misspelling.
    alike = [name for name in names if name.count("_") == stem.count("_") and abs(len(name) - len(stem)) <= 1]
    return swapped + get_close_matches(stem, alike, n=1, cutoff=0.8)
