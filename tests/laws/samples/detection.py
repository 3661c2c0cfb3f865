from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

CLASSES = 2
SIDES = (20, 24, 50, 60, 110, 130)


@dataclass
class Sample:
    """An example is its true boxes as (box, class, difficult), and its detections as (box, class, score)."""

    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        names = [f"{'kind' if renamed else 'class'} {index}" for index in range(CLASSES)]
        found = [given for _, given in examples]

        def columns(images, third):
            return {
                "boxes": [[entry[0] for entry in image] for image in images],
                "labels": [[names[entry[1]] for entry in image] for image in images],
                third: [[entry[2] for entry in image] for image in images],
            }

        table = columns([true for true, _ in examples], "difficult")
        table |= {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
        if perfect:
            # Under a limit on detections, none should be spent on a box that does not count.
            found = [[(box, label, 1.0) for box, label, hard in true if not hard] for true, _ in examples]
        return {
            "task": "detection",
            "dataset": {"splits": {"test": {"data": table}}, "classes": names, "weight": weights and "w"},
            "predictions": {"data": columns(found, "scores")},
            "metrics": ["map@0.3", "map_voc07@0.3", "map_voc12@0.7", "map_integral@0.3"],
        }


@st.composite
def detected(draw):
    """Scores are distinct, since pycocotools orders equal ones by image. True boxes do not overlap."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))

    def box(place, side, shift=0):
        return [200 * place + shift, 0, 200 * place + shift + side, side]

    examples = []
    for _ in range(draw(st.integers(2, 5))):
        true = [
            (place, int(random.choice(SIDES)), int(random.integers(CLASSES))) for place in range(random.integers(4))
        ]
        guesses = [entry for entry in true for _ in range(random.integers(3))] + [(5, 50, 0)] * random.integers(2)
        found = [(box(place, side, int(random.integers(12))), label, random.random()) for place, side, label in guesses]
        examples.append(([(box(place, side), label, random.random() < 0.2) for place, side, label in true], found))
    return Sample(examples)


samples = detected()
