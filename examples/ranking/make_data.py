"""Write the TREC files that search.eval.yaml reads. The data are synthetic: grades and scores are random draws."""

from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
QUERIES, POOL, JUDGED, DEPTH = 30, 40, 15, 20

random = np.random.default_rng(0)
documents = np.array([random.choice(9000, POOL, replace=False) for _ in range(QUERIES)])
grades = np.zeros((QUERIES, POOL), int)
grades[:, :JUDGED] = random.binomial(3, 0.25, (QUERIES, JUDGED))

with (HERE / "qrels.txt").open("w") as file:
    for query, place in np.ndindex(QUERIES, JUDGED):
        print(f"q{query} 0 d{documents[query, place]} {grades[query, place]}", file=file)

for name, noise in {"production": 1.2, "candidate": 0.8}.items():
    with (HERE / f"{name}.txt").open("w") as file:
        for query, scores in enumerate(grades + random.normal(0, noise, grades.shape)):
            for rank, place in enumerate(np.argsort(-scores)[:DEPTH], 1):
                print(f"q{query} Q0 d{documents[query, place]} {rank} {scores[place]:.5f} {name}", file=file)
