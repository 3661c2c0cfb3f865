import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.harness import Case, Gate, Process

SPEC = "dataset: {splits: {train: train.parquet, test: test.parquet}}\nevaluation: {split: test}\n"
ONLY = "leakage: {split: false, id: false, duplicates: false, %s}\n"

MERGE = r"""
import json, pandas as pd
train, test = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet")
features = [column for column in test if column not in ("id", "label")]
for table in (train, test):
    for column in table[features].select_dtypes(exclude="number"):
        folded = table[column].str.normalize("NFKC").str.casefold()
        table[column] = folded.str.strip().str.replace(r"\s+", " ", regex=True)
print(json.dumps({
    "id": test[["id"]].merge(train[["id"]], on="id").id.nunique(),
    "duplicates": test.merge(train, on=features).id_x.nunique(),
}))
"""
# The peers get our bands, hence our recall, and verify candidates until one is a twin, as we do.
MINHASH = """
import json, unicodedata, pyarrow.parquet as pq
def folded(name):
    texts = pq.read_table(name)["text"].to_pylist()
    return [" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts]
def grams(text):
    return [text[at : at + 5] for at in range(len(text) - 4)]
train, test = folded("train.parquet"), folded("test.parquet")
%s
found = 0
for text, rows in zip(test, candidates):
    own = set(grams(text))
    found += any(len(own & twin) / len(own | twin) >= 0.8 for twin in (set(grams(train[row])) for row in rows))
print(json.dumps({"text": found}))
"""
RENSA = """
from rensa import RMinHash, RMinHashLSH
index = RMinHashLSH(0.8, 100, 20)
index.insert_matrix(RMinHash.digest_matrix_from_token_sets(map(grams, train), 100, 1))
candidates = index.query_all(RMinHash.from_token_sets(map(grams, test), 100, 1))
"""
DATASKETCH = """
from datasketch import MinHash, MinHashLSH
def hashed(texts):
    return MinHash.generator(([gram.encode() for gram in grams(text)] for text in texts), num_perm=100)
index = MinHashLSH(num_perm=100, params=(20, 5))
for row, minhash in enumerate(hashed(train)):
    index.insert(row, minhash, check_duplication=False)
candidates = map(index.query, hashed(test))
"""
MATRIX_PRODUCT = """
import json, numpy as np, pyarrow.parquet as pq
from sklearn.neighbors import NearestNeighbors
columns = (pq.read_table(name)["v"].combine_chunks() for name in ("train.parquet", "test.parquet"))
train, test = (column.flatten().to_numpy().reshape(-1, 128) for column in columns)
distances, _ = NearestNeighbors(n_neighbors=1, metric="cosine").fit(train).kneighbors(test)
print(json.dumps({"embeddings": int((distances <= 0.01).sum())}))
"""


def write_splits(folder, training, evaluated, leakage=""):
    pq.write_table(pa.table(training), folder / "train.parquet", row_group_size=250_000)
    pq.write_table(pa.table(evaluated), folder / "test.parquet", row_group_size=250_000)
    (folder / "case.eval.yaml").write_text(SPEC + leakage)


def rows(folder, size):
    """8 columns of floats, 8 of integers and 4 of text. Of the evaluated rows, 1% are copies, and 1% share an id."""
    rng, total, leaked = np.random.default_rng(0), size + size // 10, size // 1000
    picks = np.arange(total)
    picks[-leaked:] = rng.choice(size, leaked, replace=False)
    columns = {"id": np.arange(total) * 3 + 7, "label": rng.integers(0, 2, total)}
    columns["id"][size : size + leaked] = columns["id"][:leaked]
    for index in range(8):
        columns[f"x{index}"] = rng.standard_normal(total).round(2 + index)[picks]
        columns[f"n{index}"] = rng.integers(0, 3 ** (index + 1), total)[picks]
    for index in range(4):
        names = [f"Place {number} north" for number in range(10 ** (index + 1))]
        spellings = pa.array(names + [name.upper() for name in names])
        codes = rng.integers(0, len(names), total)[picks]
        codes[-leaked:] += len(names)
        columns[f"t{index}"] = spellings.take(codes)
    table = pa.table(columns)
    write_splits(folder, table[:size], table[size:])
    return {"ours": Gate(folder), "pandas merge": Process(folder, "-c", MERGE)}


def sentences(count, rng):
    """Synthetic, of about 60 characters, from 30,000 words with Zipf's frequencies."""
    words = ["".join(map(chr, rng.integers(97, 123, 2 + min(rank.bit_length() // 2, 6)))) for rank in range(30_000)]
    weights, lengths = 1 / np.arange(3, len(words) + 3), rng.integers(5, 15, count)
    chosen = pa.array(words).take(rng.choice(len(words), lengths.sum(), p=weights / weights.sum()))
    return pc.binary_join(pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], chosen), " ").to_pylist()


def templates(count, rng):
    """Any two share about 70% of their grams: just too few to be copies."""
    text = "Your parcel {:010x} has left our warehouse and should reach you within two days"
    return [text.format(number) for number in rng.integers(0, 1 << 40, count).tolist()]


def texts(make, **peers):
    def prepare(folder, size):
        every = make(size + size // 10, np.random.default_rng(0))
        # Of the evaluated texts, 3% are training texts with up to 20 characters added.
        for row in range(size * 3 // 1000):
            every[-1 - row] = every[row].upper() + " please help me soon"[: row % 21]
        write_splits(folder, {"text": every[:size]}, {"text": every[size:]}, ONLY % "text: {column: text}")
        return {"ours": Gate(folder)} | {name: Process(folder, "-c", MINHASH % code) for name, code in peers.items()}

    return prepare


def vectors(folder, size):
    every = np.random.default_rng(0).standard_normal((size + size // 10, 128), np.float32)
    every[-size // 1000 :] = 3 * every[: size // 1000] + 0.01
    column = pa.FixedSizeListArray.from_arrays(every.ravel(), 128)
    write_splits(folder, {"v": column[:size]}, {"v": column[size:]}, ONLY % "embeddings: {column: v}")
    return {"ours": Gate(folder), "scikit-learn": Process(folder, "-c", MATRIX_PRODUCT)}


# The size is that of the training split. The evaluated split has a tenth of it.
CASES = [
    Case("pytest: id and duplicates, 20 columns", rows, (10_000, 10_000_000)),
    Case("pytest: text, short sentences", texts(sentences, rensa=RENSA), tolerance=1e-3),
    Case("pytest: text, beside datasketch", texts(sentences, datasketch=DATASKETCH), (200_000,), tolerance=1e-3),
    Case("pytest: text, one template", texts(templates), (10_000, 200_000)),
    Case("pytest: embeddings of 128 numbers", vectors, (10_000, 100_000)),
]
