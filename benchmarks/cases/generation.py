import json
from importlib import import_module

import numpy as np

from benchmarks.cases.transcription import CYRILLIC, LATIN, transcripts
from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

ROUGES = ["rouge1", "rouge2", "rougeL"]
SIZES = (10_000, 200_000)
SPEC = """
task: generation
dataset: {splits: {test: test.jsonl}}
gates: [{metric: bleu, min: 0.1}, {metric: chrf, min: 0.1}]
"""
SCRIPT = """
import json, sacrebleu
rows = [json.loads(line) for line in open("test.jsonl")]
texts = [row["prediction"] for row in rows], [[row["label"] for row in rows]]
bleu, chrf = sacrebleu.corpus_bleu(*texts), sacrebleu.corpus_chrf(*texts)
print(json.dumps({"bleu": bleu.score / 100, "chrf": chrf.score / 100}))
"""
CONTAINED_SPEC = """
dataset: {splits: {train: train.jsonl, test: test.jsonl}}
evaluation: {split: test}
leakage: {id: false, duplicates: false, split: false, contained: {column: question, in: text}}
"""
# The usual way: a set of the questions' runs of words, in which each run of the training text is looked up.
CONTAINED_SCRIPT = r"""
import collections, json, re
def runs(text):
    words = re.findall(r"\w+", text.lower())
    return list(zip(*(words[start:] for start in range(8))))
questions = [runs(json.loads(line)["question"]) for line in open("test.jsonl")]
owners, found = collections.defaultdict(list), set()
for number, own in enumerate(questions):
    for run in own:
        owners[run].append(number)
for line in open("train.jsonl"):
    hits = collections.Counter(n for run in owners.keys() & runs(json.loads(line)["text"]) for n in owners[run])
    found.update(n for n, count in hits.items() if count >= 0.8 * len(questions[n]) - 1e-9)
print(json.dumps({"contained": len(found)}))
"""


def sentences(count, length=22, letters=LATIN):
    """References and outputs with capitals, commas and full stops, at a BLEU of about 0.4."""
    sides = transcripts(count, length, error=0.3, letters=letters)
    return [[text.capitalize().replace(f"{letters[4]} ", f"{letters[4]}, ") + "." for text in side] for side in sides]


def bleuscore(references, outputs):
    listed = [[text] for text in references]
    return {"bleu": import_module("bleuscore").compute(listed, outputs, ref_len_method="closest")["bleu"]}


def sacrebleu(metric):
    def run(references, outputs):
        # Its tokenizer remembers lines, which would make a repeated run quicker than any real one.
        for module, name in (("13a", "13a"), ("re", "Regexp")):
            tokenizers = import_module(f"sacrebleu.tokenizers.tokenizer_{module}")
            getattr(tokenizers, f"Tokenizer{name}").__call__.cache_clear()
        return {metric: getattr(import_module("sacrebleu"), f"corpus_{metric}")(outputs, [references]).score / 100}

    return run


def rouge(package, names):
    def run(references, outputs):
        scorer = import_module(f"{package}.rouge_scorer").RougeScorer(names)
        has_batches = hasattr(scorer, "score_batch")
        scores = (
            scorer.score_batch(references, outputs) if has_batches else list(map(scorer.score, references, outputs))
        )
        return {name: np.mean([own[name].fmeasure for own in scores]) for name in names}

    return run


def rouge_peers(names):
    return {"rouge-score-rs": rouge("rouge_score_rs", names), "rouge-score": rouge("rouge_score", names)}


def scoring(metrics, peers, lines=False, **shape):
    def prepare(folder, size):
        references, outputs = sentences(size, **shape)
        if lines:
            references, outputs = ([text.replace(", ", ".\n") for text in side] for side in (references, outputs))
        ours = {"ours": lambda: overall(score("generation", references, label=outputs, metrics=metrics))}
        return ours | {name: lambda peer=peer: peer(references, outputs) for name, peer in peers.items()}

    return prepare


def write_lines(path, **columns):
    rows = zip(*columns.values(), strict=True)
    path.write_text("".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows))


def whole_run(folder, size):
    references, outputs = sentences(size)
    write_lines(folder / "test.jsonl", label=references, prediction=outputs)
    (folder / "case.eval.yaml").write_text(SPEC)
    return {"ours": Gate(folder)} | ({"sacrebleu": Process(folder, "-c", SCRIPT)} if size <= 10_000 else {})


def contained(folder, megabytes):
    """10,000 questions, of which 100 stand in training documents of about 4 kB."""
    pool, _ = sentences(60_000, length=30)
    questions = pool[:10_000]
    filler = np.array(pool[10_000:], object)
    per_document = round(4000 / np.mean(list(map(len, filler))))
    documents = np.random.default_rng(0).choice(filler, (250 * megabytes, per_document))
    documents[np.linspace(0, len(documents) - 1, 100).astype(int), 3] = questions[:100]
    write_lines(folder / "test.jsonl", question=questions)
    write_lines(folder / "train.jsonl", text=list(map(" ".join, documents)))
    (folder / "case.eval.yaml").write_text(CONTAINED_SPEC)
    return {"ours": Gate(folder)} | (
        {"Python sets": Process(folder, "-c", CONTAINED_SCRIPT)} if megabytes <= 100 else {}
    )


BLEU_PEERS = {"bleuscore": bleuscore, "sacrebleu": sacrebleu("bleu")}
CASES = [
    Case("score: BLEU", scoring(["bleu"], BLEU_PEERS), SIZES, headline=(10_000,)),
    Case("score: BLEU, Cyrillic", scoring(["bleu"], BLEU_PEERS, letters=CYRILLIC), (10_000,)),
    Case("score: chrF", scoring(["chrf"], {"sacrebleu": sacrebleu("chrf")}), SIZES),
    Case("score: ROUGE-1, 2 and L", scoring(ROUGES, rouge_peers(ROUGES)), SIZES),
    Case("score: ROUGE-Lsum", scoring(["rougeLsum"], rouge_peers(["rougeLsum"]), lines=True, length=60), (2000,)),
    Case("score: generation suite, 2,000-word texts", scoring(None, {}, length=2000), (300,)),
    Case("pytest: generation, one JSON Lines file", whole_run, SIZES),
    Case("pytest: questions inside training text, by megabytes", contained, (100, 500)),
]
