"""The metrics of `ranking`. All but the two pair metrics are means over the judged queries."""

from collections.abc import Callable
from functools import partial

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.pairs import pair_accuracy, pair_counts, right_over_wrong
from pytest_modeleval.metrics.registry import NON_NEGATIVE, Metric, Parameter, Registry
from pytest_modeleval.metrics.sums import Addends, mean, per_example
from pytest_modeleval.tasks.ranking.data import RankingData


def per_query(values: Callable[..., Floats], data: RankingData, *cutoff: int) -> Addends:
    if data.truth.document_weights is not None:
        raise NotApplicable(
            "it weighs whole queries, but `dataset.weight` varies within a query. Give all rows of a query one weight, "
            "or use pnpair or pair_accuracy, which weigh documents."
        )
    return per_example(values(data, *cutoff))


def pairs(data: RankingData) -> Addends:
    truth = data.truth
    return pair_counts(truth.queries.codes, len(truth.queries), truth.grades, data.scores, truth.document_weights)


def _mean(name: str, summary: str, values: Callable[..., Floats], *cutoffs: int) -> Metric:
    parameter = Parameter("k", (1, 1e9), cutoffs, whole=True, in_evidence=True) if cutoffs else None
    return Metric(name, summary, partial(per_query, values), mean, parameter=parameter)


METRICS = Registry(
    [
        _mean("ndcg", "Discounted gain over that of the best list; the gain is the grade", RankingData.ndcg),
        _mean("ndcg", "`ndcg` of the top k", RankingData.ndcg, 5, 10),
        _mean(
            "map", "Mean precision at the relevant documents, with 0 for those not found", RankingData.average_precision
        ),
        _mean("map", "`map` of the top k, still over all relevant documents", RankingData.average_precision, 10),
        _mean("mrr", "1 over the rank of the first relevant document", RankingData.reciprocal_rank),
        _mean("mrr", "`mrr` of the top k", RankingData.reciprocal_rank, 10),
        _mean("precision", "Relevant documents in the top k, over k", RankingData.precision, 5, 10),
        _mean("recall", "Share of the relevant documents that are in the top k", RankingData.recall, 10, 100),
        _mean("hit_rate", "Share of queries with a relevant document in the top k", RankingData.hit, 1, 10),
        _mean("r_precision", "Precision at R, the query's number of relevant documents", RankingData.r_precision),
        _mean("bpref", "How rarely judged irrelevant documents precede relevant ones", RankingData.bpref),
        Metric(
            "pnpair",
            "Rightly over wrongly ordered pairs of one query's documents",
            pairs,
            right_over_wrong,
            bounds=NON_NEGATIVE,
            undefined="no pair is in the wrong order (pair_accuracy has a value then)",
            default=False,
        ),
        Metric(
            "pair_accuracy",
            "Share of pairs in the right order; a tie counts half",
            pairs,
            pair_accuracy,
            undefined="no query has documents of different grades",
            default=False,
        ),
    ],
    {"accuracy": "Use hit_rate@k."},
)
