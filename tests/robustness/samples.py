"""A small spec for every task and format. Each model misses two things, and each gate demands perfection."""

import gzip
import io
import json
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Sample:
    """`files` are the truth and then the predictions. `is_complete`: every example needs exactly one prediction."""

    task: str
    metric: str
    value: float
    files: dict
    split: str = ""
    model: str = ""
    dataset: str = ""
    is_complete: bool = True

    @property
    def gate(self):
        limit = "max: 0" if self.metric in ("mae", "wer", "mean(cost)") else "min: 1"
        return f"gates:\n  - {{metric: '{self.metric}', {limit}}}\ntask:"

    @property
    def spec(self):
        truth, *_, predictions = (name.partition("/")[0] for name in self.files)
        return (
            f"{self.gate} {self.task}\ndataset:\n  splits:\n    test: {{path: {truth}, {self.split}}}\n"
            f"  {self.dataset}\npredictions: {{path: {predictions}, {self.model}}}\n"
        )


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def voc(name, *boxes):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(f"<object><name>car</name><bndbox>{corners.format(*box)}</bndbox></object>\n" for box in boxes)
    return f"<annotation>\n<filename>{name}.jpg</filename>\n{objects}</annotation>\n"


TRUTH = {"t.csv": "id,label\na,0\nb,1\nc,1\nd,0\n"}
DECIDED = pd.DataFrame({"id": list("dcba"), "prediction": [0, 0, 1, 1]})
CHANCES = np.array([[0.25, 0.75], [0.25, 0.75], [0.75, 0.25], [0.75, 0.25]])
LISTED = pd.DataFrame({"id": list("abcd"), "p": CHANCES.tolist()})
BOXES = [{"id": i, "image_id": 1 + i % 2, "category_id": 1, "bbox": [30 * i, 10, 20, 20]} for i in range(3)]
COCO = {"images": [{"id": 1}, {"id": 2}], "annotations": BOXES, "categories": [{"id": 1, "name": "car"}]}
FOUND = [{"image_id": 1, "category_id": 1, "bbox": [0, 10, 20, 20], "score": 0.9}]


def classifier(name, content, model="", task="multiclass"):
    return Sample(task, "accuracy", 0.5, TRUTH | {name: content}, model=model)


def detector(files, split, dataset=""):
    return Sample("detection", "map@0.5", 34 / 101, files, split, dataset=dataset, is_complete=False)


SAMPLES = {
    "csv": classifier("p.csv", DECIDED.to_csv(index=False), task="binary"),
    "tsv": classifier("p.tsv", DECIDED.to_csv(index=False, sep="\t")),
    "gzip": classifier("p.csv.gz", gzip.compress(DECIDED.to_csv().encode(), mtime=0)),
    "lists": classifier("p.csv", LISTED.to_csv(index=False), "logits: p"),
    "jsonl": classifier("p.jsonl", LISTED.to_json(orient="records", lines=True), "probabilities: p"),
    "json": classifier("p.json", DECIDED.to_json(orient="records", indent=1)),
    "parquet": classifier("p.parquet", LISTED.to_parquet(), "probabilities: p"),
    "xlsx": classifier("p.xlsx", saved(DECIDED.to_excel)),
    "npy": classifier("p.npy", saved(lambda stream: np.save(stream, CHANCES)), "probabilities: '*'"),
    "npz": classifier("p.npz", saved(lambda stream: np.savez(stream, id=list("abcd"), p=CHANCES)), "scores: p"),
    "image-list": Sample(
        "multiclass",
        "accuracy",
        1 / 3,
        {"t.txt": "a.jpg 0\nb.jpg 1\nc.jpg 1\n", "c.txt": "0, cat\n1, dog\n", "p.txt": "a.jpg 1\nb.jpg 0\nc.jpg 1\n"},
        "format: image-list",
        dataset="classes: c.txt",
    ),
    "multilabel": Sample(
        "multilabel",
        "subset_accuracy",
        1 / 3,
        {
            "t.csv": "id,label\na,\"['x', 'y']\"\nb,['y']\nc,[]\n",
            "p.jsonl": "".join(
                json.dumps({"id": i, "prediction": p}) + "\n" for i, p in zip("abc", (["x"], ["x"], []), strict=True)
            ),
        },
    ),
    "regression": Sample(
        "regression", "mae", 1, {"t.csv": "id;label\na;1,5\nb;2\n", "p.csv": "id;prediction\nb;2,5\na;3\n"}
    ),
    "values": Sample("values", "mean(cost)", 1.5, TRUTH | {"p.csv": "id,cost\na,1\nb,2\nc,1\nd,2\n"}),
    "trec": Sample(
        "ranking",
        "mrr",
        1 / 3,
        {
            "t.txt": "q1 0 d1 1\nq2 0 d2 1\nq3 0 d3 2\n",
            "p.txt": "q1 Q0 d1 1 2.5 r\nq1 Q0 d9 2 1 r\nq2 Q0 d7 1 3 r\nq3 Q0 d8 1 3 r\n",
        },
        "format: trec",
        is_complete=False,
    ),
    "conll": Sample(
        "tagging",
        "recall_micro",
        1 / 3,
        {
            "t.txt": "Ann B-PER\nLee I-PER\n\nOslo B-LOC\nor O\nRome B-LOC\n",
            "p.txt": "Ann B-PER\nLee I-PER\n\nOslo O\nor O\nRome O\n",
        },
        "format: conll",
    ),
    "kaldi": Sample(
        "transcription",
        "wer",
        0.5,
        {"t.txt": "u1 go on\nu2 stop it\n", "p.txt": "u2 step it\nu1 no on\n"},
        "format: kaldi",
    ),
    "trn": Sample(
        "transcription",
        "wer",
        0.5,
        {"t.txt": "go { on / in } (u1)\nstop it (u2)\n", "p.txt": "step it (u2)\nno in (u1)\n"},
        "format: trn",
    ),
    "coco": detector({"t.json": json.dumps(COCO, indent=1), "p.json": json.dumps(FOUND, indent=1)}, "format: coco"),
    "voc": detector(
        {
            "t/a.xml": voc("a", (1, 1, 20, 20), (40, 1, 60, 20)),
            "t/b.xml": voc("b", (1, 1, 9, 9)),
            "p/a.txt": "car 0.9 1 1 20 20\n",
        },
        "format: voc",
    ),
    "yolo": detector(
        {"t/a.txt": "0 .2 .2 .2 .2\n0 .7 .7 .2 .2\n", "t/b.txt": "0 .5 .5 .2 .2\n", "p/a.txt": "0 .2 .2 .2 .2 .9\n"},
        "format: yolo",
    ),
}
