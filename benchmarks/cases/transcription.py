from importlib import import_module

import numpy as np

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

SCRIPT = """
import json, jiwer
truth, given = (dict(line.strip().partition(" ")[::2] for line in open(name)) for name in ("text", "decoded"))
references, outputs = list(truth.values()), [given[name] for name in truth]
print(json.dumps({"wer": jiwer.wer(references, outputs), "cer": jiwer.cer(references, outputs)}))
"""
SPEC = """
task: transcription
dataset: {splits: {test: {path: text, format: kaldi}}}
predictions: decoded
gates: [{metric: wer, max: 0.9}, {metric: cer, max: 0.9}]
"""
LATIN, CYRILLIC = "abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x430, 0x450)))


def transcripts(utterances, length=15, error=0.1, letters=LATIN):
    """References over a Zipf vocabulary, and outputs with substitutions, deletions and insertions."""
    random = np.random.default_rng(0)
    sizes = 1 + random.poisson(np.log(np.arange(2, 30_002)) * 0.7)
    vocabulary = np.array(["".join(random.choice(list(letters), size)) + " " for size in sizes], object)
    ends = np.cumsum(random.integers(length // 3, 5 * length // 3 + 1, utterances))
    said, other = (vocabulary[(len(vocabulary) ** random.random(ends[-1])).astype(int) - 1] for _ in range(2))
    luck, heard = random.random(ends[-1]) / error, said.copy()
    heard[luck < 1] += other[luck < 1]
    heard[luck < 0.85] = other[luck < 0.85]
    heard[luck < 0.2] = ""
    for words in (said, heard):
        words[ends - 1] += "\n"
    return ([text.strip() for text in "".join(words).split("\n")[:-1]] for words in (said, heard))


def word_error(peers, **shape):
    def prepare(folder, size):
        references, outputs = transcripts(size, **shape)
        ours = {"ours": lambda: overall(score("transcription", references, label=outputs, metrics=["wer"]))}
        return ours | {peer: lambda peer=peer: {"wer": import_module(peer).wer(references, outputs)} for peer in peers}

    return prepare


def whole_suite(folder, size):
    import jiwer

    references, outputs = transcripts(size)

    def theirs():
        found = jiwer.process_words(references, outputs)
        share = found.substitutions / (found.hits + found.substitutions + found.deletions)
        return {"wer": found.wer, "substitution_rate": share, "cer": jiwer.cer(references, outputs)}

    return {"ours": lambda: overall(score("transcription", references, label=outputs)), "jiwer": theirs}


def kaldi_files(folder, size):
    for name, texts in zip(("text", "decoded"), transcripts(size), strict=True):
        lines = [f"speaker{row % 97}-{row} {text}\n" for row, text in enumerate(texts)]
        (folder / name).write_text("".join(lines if name == "text" else reversed(lines)))
    (folder / "case.eval.yaml").write_text(SPEC)
    return {"ours": Gate(folder)} | ({"jiwer": Process(folder, "-c", SCRIPT)} if size <= 100_000 else {})


CASES = [
    Case("score: word error rate", word_error(["werx", "jiwer"]), (10_000, 100_000), headline=(10_000, 100_000)),
    Case("score: word error rate, many utterances", word_error(["werx"]), (1_000_000,)),
    Case("score: word error rate, Cyrillic, 40% wrong", word_error(["werx"], error=0.4, letters=CYRILLIC), (100_000,)),
    Case("score: word error rate, 2,000-word recordings", word_error(["werx", "jiwer"], length=2000), (300,)),
    Case("score: transcription suite", whole_suite, (30_000,)),
    Case("pytest: transcription, two Kaldi files", kaldi_files, (10_000, 50_000, 500_000)),
]
