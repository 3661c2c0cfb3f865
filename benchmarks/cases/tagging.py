import numpy as np
import pandas as pd

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

SCRIPT = """
import json
from seqeval.metrics import f1_score
%s
print(json.dumps({"f1_micro": f1_score(truth, predicted)}))
"""
READ_CONLL = """
truth, predicted = (
    [[line.split()[-1] for line in block.splitlines()] for block in open(name).read().strip().split("\\n\\n")]
    for name in ("test.conll", "tagged.conll")
)"""
READ_PARQUET = """
import pandas as pd
table = pd.read_parquet("test.parquet")
truth, predicted = ([list(tags) for tags in table[name]] for name in ("label", "prediction"))"""
GATES = "task: tagging\ngates: [{metric: f1_micro, min: 0.1}]\n"


def tagged(tokens, types=4, length=15):
    """IOB tags as integers for the truth and a fair model, each tag's name, and where to cut the sentences."""
    random = np.random.default_rng(0)
    outside = 2 * types
    truth = np.where(random.random(tokens) < 0.15, 2 * random.integers(0, types, tokens), outside)
    continued = np.flatnonzero((truth[:-1] < outside) & (truth[1:] == outside) & (random.random(tokens - 1) < 0.5))
    truth[continued + 1] = truth[continued] + 1
    predicted = np.where(random.random(tokens) < 0.03, random.integers(0, outside + 1, tokens), truth)
    names = np.array([f"{prefix}-TYPE{index}" for index in range(types) for prefix in "BI"] + ["O"], object)
    return truth, predicted, names, np.flatnonzero(random.random(tokens - 1) < 1 / length) + 1


def as_lists(values, cuts):
    return [part.tolist() for part in np.split(values, cuts)]


def in_memory(types=4, length=15, strict=False, integers=False):
    def prepare(folder, size):
        from seqeval.metrics import f1_score
        from seqeval.scheme import IOB2

        *sides, names, cuts = tagged(size, types, length)
        truth, predicted = (as_lists(names[side], cuts) for side in sides)
        given = [as_lists(side, cuts) for side in sides] if integers else [truth, predicted]
        options = {"scheme": "IOB", "strict": strict, "chunk_types": types if integers else None}
        mode = {"mode": "strict", "scheme": IOB2} if strict else {}
        return {
            "ours": lambda: overall(score("tagging", given[0], label=given[1], options=options, metrics=["f1_micro"])),
            "seqeval": lambda: {"f1_micro": f1_score(truth, predicted, **mode)},
        }

    return prepare


def conll_files(folder, size):
    *sides, names, cuts = tagged(size)
    words = "word" + np.random.default_rng(0).zipf(1.3, size).astype(str).astype(object)
    for name, side in zip(("test.conll", "tagged.conll"), sides, strict=True):
        lines = words + " NN " + names[side] + "\n"
        lines[cuts - 1] += "\n"
        (folder / name).write_text("".join(lines))
    spec = "dataset: {splits: {test: {path: test.conll, format: conll}}}\npredictions: tagged.conll"
    (folder / "case.eval.yaml").write_text(GATES + spec)
    return {"ours": Gate(folder), "seqeval": Process(folder, "-c", SCRIPT % READ_CONLL)}


def parquet_lists(folder, size):
    *sides, names, cuts = tagged(size)
    truth, predicted = (as_lists(names[side], cuts) for side in sides)
    pd.DataFrame({"label": truth, "prediction": predicted}).to_parquet(folder / "test.parquet")
    (folder / "case.eval.yaml").write_text(GATES + "dataset: {splits: {test: test.parquet}}")
    return {"ours": Gate(folder), "pandas and seqeval": Process(folder, "-c", SCRIPT % READ_PARQUET)}


CASES = [
    Case("score: chunk F1, lists of text tags", in_memory(), headline=(10_000, 1_000_000)),
    Case("score: chunk F1, strict", in_memory(strict=True), (10_000, 300_000)),
    Case("score: chunk F1, integer tags", in_memory(integers=True), (1_000_000,)),
    Case("score: chunk F1, 200 types in long sentences", in_memory(types=200, length=500), (1_000_000,)),
    Case("pytest: tagging, two CoNLL files", conll_files),
    Case("pytest: tagging, Parquet lists", parquet_lists, (1_000_000,)),
]
