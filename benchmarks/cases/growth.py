"""One dimension of the input at a time. With `--scaling`, ten times as much of it may take 15 times as long."""

import json

import numpy as np
import pandas as pd

from benchmarks.cases.classification import two_classes
from benchmarks.cases.leakage import ONLY, sentences, write_splits
from benchmarks.cases.specs import small_specs
from benchmarks.harness import Case, overall
from pytest_modeleval import evaluate

BINARY = "task: binary\npredictions: {probabilities: p}\ngates: [{metric: roc_auc, min: 0.5}]\n"
MULTICLASS = "task: multiclass\npredictions: {label: guess}\ngates: [{metric: f1_macro, min: 0.5}]\n"
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path, index=False),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
}


def evaluation(folder, spec=None, **splits):
    """A call, since the start of a process would hide how the work grows."""
    if spec:
        (folder / "case.eval.yaml").write_text(f"{spec}dataset: {{splits: {json.dumps(splits)}}}\n")
    return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml"))}


def scored(count):
    truth, scores = two_classes(count)
    return pd.DataFrame({"id": np.arange(count), "label": truth, "p": scores.round(6)})


def rows(folder, size):
    scored(size).to_csv(folder / "test.csv", index=False)
    return evaluation(folder, BINARY, test="test.csv")


def classes(folder, size):
    truth = np.arange(3 * size) % size
    guess = np.where(np.random.default_rng(0).random(len(truth)) < 0.8, truth, np.roll(truth, 1))
    table = pd.DataFrame({"label": truth, "guess": guess}).map("product-{}".format)
    table.to_csv(folder / "test.csv", index=False)
    return evaluation(folder, MULTICLASS, test="test.csv")


def slices(folder, size):
    table = scored(100 * size)
    table.assign(shop=(table.id % size).map("shop-{}".format)).to_csv(folder / "test.csv", index=False)
    return evaluation(folder, f"{BINARY}slices: [shop]\n", test="test.csv")


def columns(extension):
    def prepare(folder, size):
        features = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (1000, size))).add_prefix("x")
        table = scored(1000).join(features)
        WRITERS[extension](table[:500], folder / f"train.{extension}")
        WRITERS[extension](table[500:], folder / f"test.{extension}")
        spec = BINARY + "evaluation: {split: test}\n"
        return evaluation(folder, spec, train=f"train.{extension}", test=f"test.{extension}")

    return prepare


def sparse_keys(folder, size):
    records = (record | {f"seen_{record['id'] % size}": 1} for record in scored(30_000).to_dict("records"))
    (folder / "test.jsonl").write_text("\n".join(map(json.dumps, records)))
    return evaluation(folder, BINARY, test="test.jsonl")


def shards(extension):
    def prepare(folder, size):
        (folder / "test").mkdir()
        table = scored(20 * size)
        for index, shard in table.groupby(table.id // 20):
            WRITERS[extension](shard, folder / "test" / f"part-{index}.{extension}")
        return evaluation(folder, BINARY, test="test")

    return prepare


def text_check(folder, texts, similarity):
    """Half of the texts are evaluated, and one in twenty of those is a training text with a changed end."""
    cut = len(texts) // 2
    texts[cut::20] = [f"{text} thanks" for text in texts[: len(texts[cut::20])]]
    check = ONLY % f"text: {{column: text, similarity: {similarity}}}"
    write_splits(folder, {"text": texts[:cut]}, {"text": texts[cut:]}, check)
    return evaluation(folder)


def documents(count, length, skew=0):
    """From 3,000 words, which are equally common, or have Zipf's frequencies at a skew of 1."""
    random = np.random.default_rng(0)
    words = ["".join(map(chr, random.integers(97, 123, random.integers(3, 10)))) for _ in range(3000)]
    weights = 1 / np.arange(1, len(words) + 1) ** skew
    return list(map(" ".join, random.choice(words, (count, length), p=weights / weights.sum()).tolist()))


def text_length(folder, size):
    return text_check(folder, documents(160, size), 0.8)


def loose_sentences(folder, size):
    return text_check(folder, sentences(size, np.random.default_rng(0)), 0.5)


def loose_paragraphs(skew):
    return lambda folder, size: text_check(folder, documents(size, 100, skew), 0.5)


CASES = [
    Case("rows", rows, (2_000_000,)),
    Case("classes", classes, (40_000, 100_000)),
    Case("slices", slices, (1000,)),
    *(Case(f"columns of {extension}", columns(extension), (2000,)) for extension in WRITERS),
    Case("sparse keys of jsonl", sparse_keys, (4000,)),
    *(Case(f"shards of {extension}", shards(extension), (3000,)) for extension in WRITERS),
    Case("words in each of 160 documents", text_length, (4000,)),
    Case("sentences at a similarity of 0.5", loose_sentences, (100_000,)),
    Case("paragraphs at a similarity of 0.5", loose_paragraphs(skew=0), (10_000,)),
    Case("paragraphs with common words at 0.5", loose_paragraphs(skew=1), (10_000,)),
    Case("pytest: specs", small_specs, (300,)),
]
