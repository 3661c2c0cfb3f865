"""Synthetic data for two equally good models, as dict specs with about 100 comparisons of skewed sizes.

The models share each example's difficulty, as retrains do. With `grouped`, about five examples share a slice and most
of each model's luck, as one patient's scans do.
"""

from dataclasses import dataclass

import numpy as np

WORDS = np.array([f"w{index}" for index in range(50)])


def skewed(random, count, size):
    shares = 1 / np.arange(1, count + 1)
    return random.choice(count, size, p=shares / shares.sum())


@dataclass
class World:
    random: np.random.Generator
    size: int
    grouped: bool = False

    def __post_init__(self):
        self.group = self.random.integers(0, self.size // 5, self.size) if self.grouped else np.arange(self.size)
        self.difficulty = self.random.standard_normal(self.size)

    def part(self, slices):
        return skewed(self.random, slices, self.size)[self.group]

    def luck(self):
        """Standard normal; higher is worse."""
        shared, own = self.random.standard_normal((2, self.size))
        return 0.7 * self.difficulty + 0.6 * shared[self.group] + np.sqrt(0.15) * own

    def spec(self, task, table, gates, key="label", slices=100, repeat=1, **dataset):
        table |= {"part": np.repeat(self.part(slices), repeat), "unit": np.repeat(self.group, repeat)}
        return {
            "task": task,
            "dataset": {"splits": {"test": {"data": table}}, "group": "unit" if self.grouped else None, **dataset},
            "predictions": {key: "new"},
            "baseline": {key: "old"},
            "gates": [{"slice": "part", "min_support": 1, **gate} for gate in gates],
        }

    def classes(self, gates, slices):
        """Ten classes, and an accuracy of about 0.85."""
        truth = skewed(self.random, 10, self.size)
        new, old = ((truth + (self.luck() > 1.04) * self.random.integers(1, 10, self.size)) % 10 for _ in range(2))
        return self.spec("multiclass", {"label": truth, "new": new, "old": old}, gates, slices=slices)


def accuracy(world):
    return world.classes([{"metric": "accuracy"}], 100)


def recall(world):
    return world.classes([{"metric": "recall", "classes": "all"}], 10)


def macro_f1(world):
    return world.classes([{"metric": "f1_macro"}], 100)


def auc(world):
    truth = (world.random.random(world.size) < 0.3).astype(int)
    new, old = ((2 * truth - 1) * (0.8 - world.luck()) for _ in range(2))
    return world.spec("binary", {"label": truth, "new": new, "old": old}, [{"metric": "roc_auc"}], "scores")


def rmse(world):
    truth = world.random.normal(10, 3, world.size)
    new, old = (truth + np.exp(0.6 * world.luck()) * world.random.choice([-1, 1], world.size) for _ in range(2))
    return world.spec("regression", {"label": truth, "new": new, "old": old}, [{"metric": "rmse"}])


def ndcg(world):
    grades = world.random.choice(3, (world.size, 8), p=[0.6, 0.3, 0.1])
    new, old = (grades + np.exp(world.luck())[:, None] * world.random.standard_normal(grades.shape) for _ in range(2))
    query, document = np.indices(grades.shape).reshape(2, -1)
    table = {"q": query, "id": document, "label": grades.ravel(), "new": new.ravel(), "old": old.ravel()}
    return world.spec("ranking", table, [{"metric": "ndcg@5"}], "scores", repeat=8, query="q")


def _spoilt(world, truth, kinds):
    wrong = world.random.random(truth.shape) < 0.08 * np.exp(0.8 * world.luck())[:, None]
    return np.where(wrong, world.random.integers(0, kinds, truth.shape), truth)


def chunk_f1(world):
    tags = np.array(["O", "B-A", "I-A", "B-B", "I-B"])
    truth = world.random.choice(5, (world.size, 10), p=[0.6, 0.15, 0.1, 0.1, 0.05])
    table = {"label": tags[truth], "new": tags[_spoilt(world, truth, 5)], "old": tags[_spoilt(world, truth, 5)]}
    return world.spec("tagging", table, [{"metric": "f1_micro"}])


def _texts(world):
    truth, lengths = world.random.integers(0, 50, (world.size, 15)), world.random.integers(2, 16, world.size)
    return {
        name: [" ".join(row[:length]) for row, length in zip(WORDS[words].tolist(), lengths, strict=True)]
        for name, words in {"label": truth, "new": _spoilt(world, truth, 50), "old": _spoilt(world, truth, 50)}.items()
    }


def wer(world):
    return world.spec("transcription", _texts(world), [{"metric": "wer"}])


def bleu(world):
    return world.spec("generation", _texts(world), [{"metric": "bleu"}])


def chrf(world):
    return world.spec("generation", _texts(world), [{"metric": "chrf"}])


def rouge(world):
    return world.spec("generation", _texts(world), [{"metric": "rougeL"}])


def pass_at_k(world):
    """Each example is a task with five samples."""
    new, old = (world.luck()[:, None] + world.random.standard_normal((world.size, 5)) < -0.5 for _ in range(2))
    spec = world.spec("values", {}, [{"metric": "pass@2(passed)"}])
    return spec | {"predictions": {"data": {"passed": new}}, "baseline": {"data": {"passed": old}}}


def _boxes(world, gates, classes):
    """Two objects an image. A model misses some, misplaces the rest, and sees things that are not there."""
    random, image = world.random, np.repeat(np.arange(world.size), 2)
    label, corner = skewed(random, classes, len(image)), random.uniform(0, 400, (len(image), 2))

    def table(rows, labels, at):
        corners = dict(zip(("xmin", "ymin", "xmax", "ymax"), np.c_[at, at + 50].T, strict=True))
        return {"image_id": image[rows], "label": labels, **corners}

    def model():
        luck = world.luck()[image]
        found = np.flatnonzero(luck + random.standard_normal(len(image)) < 1.5)
        false = random.choice(len(image), len(image) // 3)
        near = corner[found] + random.normal(0, 4, (len(found), 2)) * np.exp(0.4 * luck[found, None])
        at, labels = np.r_[near, random.uniform(0, 400, (len(false), 2))], np.r_[label[found], label[false[::-1]]]
        scores = np.r_[1 - luck[found], np.zeros(len(false))] + random.standard_normal(len(at))
        return {"data": table(np.r_[found, false], labels, at) | {"score": scores}}

    truth = table(slice(None), label, corner) | {"unit": world.group[image]}
    dataset = {"splits": {"test": {"data": truth}}, "group": "unit" if world.grouped else None}
    return {"task": "detection", "dataset": dataset, "predictions": model(), "baseline": model(), "gates": gates}


def map_overall(world):
    """One comparison, which has the whole budget of false alarms to itself."""
    return _boxes(world, [{"metric": "map@0.5"}], 10)


def map_per_class(world):
    return _boxes(world, [{"metric": "map@0.5"}, {"metric": "map@0.5", "classes": "all"}], 100)


_ALL = (
    accuracy,
    recall,
    macro_f1,
    auc,
    rmse,
    ndcg,
    chunk_f1,
    wer,
    bleu,
    chrf,
    rouge,
    pass_at_k,
    map_overall,
    map_per_class,
)
WORLDS = {make.__name__: make for make in _ALL}
