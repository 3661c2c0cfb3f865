import numpy as np
import pandas as pd

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import evaluate, score

SPEC = """
task: ranking
dataset: {splits: {test: {path: qrels.txt, format: trec}}}
predictions: run.txt
gates: [{metric: map, min: 0}]
"""
TREC_NAMES = {"map": "map", "ndcg@10": "ndcg_cut_10", "mrr": "recip_rank", "recall@100": "recall_100"}
SCRIPT = f"""
import json, pytrec_eval
names = {TREC_NAMES}
with open("qrels.txt") as qrels, open("run.txt") as run:
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), set(names.values()))
    queries = evaluator.evaluate(pytrec_eval.parse_run(run)).values()
print(json.dumps({{ours: sum(query[theirs] for query in queries) / len(queries) for ours, theirs in names.items()}}))
"""


def retrieved(size, depth, judged_share, levels=None):
    """A row per retrieved document, best first; the grade is -1 where it is unjudged. `levels` makes scores tie."""
    random = np.random.default_rng(0)
    queries = max(size // depth, 1)
    rank = np.tile(np.arange(depth), queries)
    # trec_eval compares scores in float32, so these are far enough apart for it.
    scores = (depth - rank + random.integers(0, 9, len(rank)) / 10) / 8
    judged = (random.random(len(rank)) < judged_share) | (rank == depth // 10)
    return pd.DataFrame(
        {
            "query": np.repeat(np.arange(queries), depth),
            "id": random.integers(0, 9000, len(rank)) + 9000 * np.tile(random.permutation(depth), queries),
            "rank": rank + 1,
            "score": np.round(scores, 4) if levels is None else (depth - rank) * levels // depth,
            "label": np.where(judged, random.binomial(3, 0.4 - 0.3 * rank / depth), -1),
        }
    )


def write_trec(folder, table):
    table = table.assign(id="doc-" + table.id.astype(str), zero=0, q0="Q0", tag="synthetic")
    lines = {"sep": " ", "header": False, "index": False}
    table.loc[table.label >= 0, ["query", "zero", "id", "label"]].to_csv(folder / "qrels.txt", **lines)
    table[["query", "q0", "id", "rank", "score", "tag"]].to_csv(folder / "run.txt", **lines)
    (folder / "case.eval.yaml").write_text(SPEC)


def trec_means(qrels, run):
    import pytrec_eval

    queries = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values())).evaluate(run).values()
    return {ours: sum(query[theirs] for query in queries) / len(queries) for ours, theirs in TREC_NAMES.items()}


def from_files(depth, judged_share, levels=None, shuffled=False, with_ranx=False):
    def prepare(folder, size):
        table = retrieved(size, depth, judged_share, levels)
        write_trec(folder, table.sample(frac=1, random_state=0) if shuffled else table)

        def with_pytrec_eval():
            import pytrec_eval

            with (folder / "qrels.txt").open() as qrels, (folder / "run.txt").open() as run:
                return trec_means(pytrec_eval.parse_qrel(qrels), pytrec_eval.parse_run(run))

        def warm_ranx():
            import ranx

            qrels = ranx.Qrels.from_file(str(folder / "qrels.txt"), kind="trec")
            return ranx.evaluate(qrels, ranx.Run.from_file(str(folder / "run.txt"), kind="trec"), list(TREC_NAMES))

        if with_ranx:
            warm_ranx()
        peer = {"ranx, compiled": warm_ranx} if with_ranx else {"pytrec_eval": with_pytrec_eval}
        return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml")), **peer}

    return prepare


def whole_process(folder, size):
    write_trec(folder, retrieved(size, 1000, 0.05))
    return {"ours": Gate(folder), "pytrec_eval": Process(folder, "-c", SCRIPT)}


def in_memory(folder, size):
    table = retrieved(size, 20, 1).sample(frac=1, random_state=0).sort_values("query", kind="stable")
    query, ids, grades, scores = (table[column].to_numpy() for column in ("query", "id", "label", "score"))

    def with_pytrec_eval():
        qrels, run = {}, {}
        names = (map(str, column.tolist()) for column in (query, ids))
        for name, document, grade, value in zip(*names, grades.tolist(), scores.tolist(), strict=True):
            qrels.setdefault(name, {})[document] = grade
            run.setdefault(name, {})[document] = value
        return trec_means(qrels, run)

    return {
        "ours": lambda: overall(score("ranking", grades, scores=scores, query=query, id=ids, metrics=list(TREC_NAMES))),
        "pytrec_eval": with_pytrec_eval,
    }


def pairs_of_one_query(folder, size):
    from scipy.stats import kendalltau

    random = np.random.default_rng(0)
    grades = random.permutation(size)
    scores = grades + random.standard_normal(size) * size / 4
    query = np.zeros(size, int)
    return {
        "ours": lambda: overall(score("ranking", grades, scores=scores, query=query, metrics=["pair_accuracy"])),
        "scipy's kendalltau": lambda: {"pair_accuracy": (kendalltau(grades, scores).statistic + 1) / 2},
    }


LINES = (10_000, 2_000_000)
CASES = [
    Case("ranking: TREC files, 1,000 deep", from_files(1000, 0.05), LINES, headline=LINES),
    Case("ranking: TREC files, 10 deep, half judged", from_files(10, 0.5)),
    Case("ranking: TREC files, shuffled, heavy ties", from_files(100, 0.2, levels=10, shuffled=True)),
    Case("ranking: TREC files, beside ranx", from_files(1000, 0.05, with_ranx=True), headline=(1_000_000,)),
    Case("pytest: ranking from TREC files", whole_process, LINES),
    Case("ranking: score(), 20 graded documents a query", in_memory),
    Case("ranking: pairs of one query, all grades distinct", pairs_of_one_query),
]
