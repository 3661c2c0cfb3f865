"""For each recipe, files with its tool's layout, and the value that its first gate must find.

Wherever there are two classes, the truth is 0, 0, 1, 1 and the positive class's probability 0.1, 0.6, 0.35, 0.8.
"""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from tests.tasks.detection import test_ultralytics

SPARK_VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)
TRUTH = [0, 0, 1, 1]
POSITIVE = [0.1, 0.6, 0.35, 0.8]
AUC = 0.75
SENTIMENTS = ["NEGATIVE", "POSITIVE"]
# The first query's document is found first, and the second's second.
RUN = {"q1": {"d1": 2.5, "d9": 1.0}, "q2": {"d8": 3.0, "d2": 0.5}}
MRR = 0.75


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parquet(columns, features=None):
    table = pa.table(columns).replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, content := io.BytesIO())
    return content.getvalue()


def saved(save, *arrays, **keywords):
    save(content := io.BytesIO(), *arrays, **keywords)
    return content.getvalue()


def picture(seed, size=64):
    pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
    return saved(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC).save, format="PNG")


def pictures(*entries):
    return parquet(
        {"image": [{"bytes": content, "path": path} for path, content in entries], "label": [0] * len(entries)}
    )


def config(names):
    return json.dumps({"model_type": "bert", "id2label": dict(enumerate(names))}, indent=2)


def conllu(*tags):
    words = zip(["They", "can", "fish", "."], tags, strict=True)
    rows = [f"{at}\t{word}\t{word.lower()}\t{tag}\t_\t_\t0\tdep\t_\t_" for at, (word, tag) in enumerate(words, 1)]
    return "\n".join(["# sent_id = 1", "# text = They can fish.", *rows, "", ""])


REVIEWS = parquet(
    {"text": ["dull", "slow", "fine", "superb"], "label": TRUTH},
    {"label": {"names": ["negative", "positive"], "_type": "ClassLabel"}},
)
ALL_SCORES = [
    sorted(
        ({"label": name, "score": score} for name, score in zip(SENTIMENTS, (1 - p, p), strict=True)),
        key=lambda entry: -entry["score"],
    )
    for p in POSITIVE
]
RAG = lines(
    {
        "id": query,
        "question": f"about {query}",
        "relevant": [f"d{query[1]}"],
        "contexts": [{"doc_id": name, "text": "…"} for name in found],
    }
    for query, found in RUN.items()
)
RANKS = [(query, name, rank) for query, found in RUN.items() for rank, name in enumerate(found, 1)]

RECIPES = {
    "lm-evaluation-harness": (
        0.75,
        {
            "samples_gsm8k_2026-03-01T10-00-00.jsonl": lines(
                {
                    "doc_id": number,
                    "doc": {"question": "…", "level": ["easy", "hard"][number % 2]},
                    "target": "#### 18",
                    "resps": [["18"]],
                    "filtered_resps": ["18"],
                    "filter": name,
                    "metrics": ["exact_match"],
                    "exact_match": float(number < right),
                }
                for name, right in (("strict-match", 3), ("flexible-extract", 4))
                for number in range(4)
            )
        },
    ),
    "Inspect": (
        0.75,
        {
            "log.json": json.dumps(
                {
                    "version": 2,
                    "status": "success",
                    "eval": {"task": "trivia"},
                    "samples": [
                        {
                            "id": number,
                            "epoch": epoch,
                            "target": "Oslo",
                            "scores": {"match": {"value": "CI"[number * epoch == 4]}},
                        }
                        for epoch in (1, 2)
                        for number in (1, 2)
                    ],
                },
                indent=2,
            )
        },
    ),
    "promptfoo": (
        0.75,
        {
            "output.json": json.dumps(
                {
                    "evalId": "eval-a1",
                    "results": {
                        "version": 3,
                        "results": [
                            {
                                "provider": {"id": "openai:chat", "label": name},
                                "testIdx": test,
                                "promptIdx": prompt,
                                "success": test < right,
                                "latencyMs": 400,
                            }
                            for prompt, (name, right) in enumerate([("production", 1), ("candidate", 3)])
                            for test in range(4)
                        ],
                    },
                }
            )
        },
    ),
    "OpenAI batch replies": (
        0.75,
        {
            "questions.jsonl": lines({"id": f"request-{at}", "label": answer} for at, answer in enumerate("ABBA")),
            "batch_output.jsonl": lines(
                {
                    "id": f"batch_req_{at}",
                    "custom_id": f"request-{at}",
                    "response": {
                        "status_code": 200,
                        "body": {"choices": [{"message": {"role": "assistant", "content": "ABAA"[at]}}]},
                    },
                    "error": None,
                }
                for at in (2, 0, 3, 1)
            ),
        },
    ),
    "BEIR": (
        0.5,
        {
            "qrels/test.tsv": "query-id\tcorpus-id\tscore\nq1\td1\t1\nq1\td9\t0\nq2\td2\t2\n",
            "queries.jsonl": lines(
                {"_id": f"q{at}", "text": "…", "metadata": {"kind": "xyz"[at - 1]}} for at in (3, 2, 1)
            ),
            "results.json": json.dumps(RUN),
        },
    ),
    "ranx": (
        MRR,
        {"qrels.json": json.dumps({"q1": {"d1": 1}, "q2": {"d2": 1}}, indent=2), "run.json": json.dumps(RUN)},
    ),
    "MS MARCO": (
        MRR,
        {
            "qrels.dev.tsv": "q1\t0\td1\t1\nq2\t0\td2\t1\n",
            "run.tsv": "".join(f"{query}\t{name}\t{rank}\n" for query, name, rank in RANKS),
        },
    ),
    "A row per query": (MRR, {"rag.jsonl": RAG}),
    "A live retriever": (
        MRR,
        {
            "rag.jsonl": RAG,
            "retriever.py": f"def search(batch):\n    return [list({RUN}[text[-2:]]) for text in batch['question']]",
        },
    ),
    "Interactions without a grade": (
        MRR,
        {
            "purchases.csv": "user_id,item_id,bought_at\nq1,d1,2026-03-01\nq2,d2,2026-03-02\n",
            "recommendations.csv": pd.DataFrame(RANKS, columns=["user_id", "item_id", "rank"]).to_csv(index=False),
        },
    ),
    "A pipeline's label and score": (
        AUC,
        {
            "reviews.parquet": REVIEWS,
            "config.json": config(SENTIMENTS),
            "pipeline.json": json.dumps([row[0] for row in ALL_SCORES]),
        },
    ),
    "A pipeline with top_k=None": (AUC, {"reviews.parquet": REVIEWS, "all_scores.json": json.dumps(ALL_SCORES)}),
    "Pictures inside Parquet": (
        {"duplicates": 1, "images": 2},
        {
            "train.parquet": pictures(("a.png", picture(1)), ("b.png", picture(2)), ("c.png", picture(3))),
            "test.parquet": pictures(("x.png", picture(1)), ("y.png", picture(2, 96)), ("a.png", picture(4))),
        },
    ),
    "Padded token logits": (
        0.5,
        {
            "config.json": config(["O", "B-PER", "B-LOC"]),
            "predict.npz": saved(
                np.savez,
                label_ids=[[-100, 1, 0, -100], [-100, 2, -100, -100]],
                predictions=np.eye(3)[[[2, 1, 0, 1], [0, 1, 2, 2]]],
            ),
        },
    ),
    "A folder per class": (
        2 / 3,
        {
            **{
                f"pets/{name}.jpg": picture(seed)
                for seed, name in enumerate(["train/cat/9", "val/cat/1", "val/cat/2", "val/dog/1"])
            },
            "pets/val/cat/Thumbs.db": b"\0",
            "pets.csv": "id,prediction\ndog/1.jpg,dog\ncat/1.jpg,cat\ncat/2.jpg,dog\n",
        },
    ),
    "CoNLL-U": (
        0.75,
        {
            "gold.conllu": conllu("PRON", "AUX", "VERB", "PUNCT"),
            "parsed.conllu": conllu("PRON", "AUX", "NOUN", "PUNCT"),
        },
    ),
    "Spark": (
        AUC,
        {
            "scored.parquet/_SUCCESS": b"",
            "scored.parquet/part-00000.snappy.parquet": parquet(
                {
                    "label": np.array(TRUTH, float),
                    "prediction": np.round(POSITIVE),
                    "probability": pa.array(
                        [
                            {"type": 0, "size": 2, "indices": [0], "values": [1.0]},
                            *({"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for p in POSITIVE[1:]),
                        ],
                        SPARK_VECTOR,
                    ),
                }
            ),
        },
    ),
    "Ultralytics": (1, test_ultralytics.FILES | test_ultralytics.results(first=1, with_names=True)),
    "tidymodels": (
        np.log(2),
        {
            "augmented.csv": ".pred_class,.pred_oak,.pred_elm,.pred_ash,species\n"
            "oak,0.5,0.3,0.2,oak\nelm,0.1,0.5,0.4,elm\n"
        },
    ),
    "H2O": (
        AUC,
        {
            "test.csv": pd.DataFrame({"label": TRUTH, "age": 30}).to_csv(index=False),
            "h2o.csv": pd.DataFrame({"predict": [0, 1, 1, 1], "p0": 1 - np.array(POSITIVE), "p1": POSITIVE}).to_csv(
                index=False
            ),
        },
    ),
    "PyCaret": (
        AUC,
        {
            "holdout.csv": "tenure,churned,prediction_label,prediction_score\n"
            "3,0,0,0.9\n9,0,1,0.6\n4,1,0,0.65\n1,1,1,0.8\n"
        },
    ),
    "numpy.savetxt": (
        AUC,
        {
            "y_true.txt": saved(np.savetxt, TRUTH),
            "y_prob.txt": saved(np.savetxt, np.c_[1 - np.array(POSITIVE), POSITIVE], header="p0 p1"),
        },
    ),
}
