from dataclasses import dataclass

from hypothesis import strategies as st

from tests.laws.samples.regression import split_of


@dataclass
class Sample:
    """An example is a query's documents, each as (grade, score). None is unjudged, or not retrieved."""

    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        judged, run = [], []
        for query, documents in enumerate(examples):
            for document, (grade, score) in enumerate(documents):
                score = grade if perfect else score
                if grade is not None:
                    judged.append((query, f"d{document}", grade))
                if score is not None:
                    run.append({"query": query, "id": f"d{document}", "score": score})
        table = dict(zip(["query", "id", "label"], map(list, zip(*judged, strict=True)), strict=True))
        weights, slices = (column and [column[query] for query in table["query"]] for column in (weights, slices))
        return {
            "task": "ranking",
            "dataset": split_of(table, weights, slices),
            "predictions": {"data": run},
            "metrics": ["ndcg@2", "precision@2", "pnpair", "pair_accuracy"],
        }


grades, scores = st.integers(0, 3), st.integers(0, 3)
others = st.lists(st.tuples(st.none() | grades, st.none() | scores), max_size=5)
queries = st.builds(lambda first, rest: [first, *rest], st.tuples(grades, scores), others)
samples = st.builds(Sample, st.lists(queries, min_size=2, max_size=6))
