from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


@dataclass
class Sample:
    classes: int
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        names = [f"{'kind' if renamed else 'class'} {index}" for index in range(self.classes)]
        cells = np.array(examples)
        truth = cells[..., 0]
        table = {"label": truth, "p": truth.astype(float) if perfect else cells[..., 1] / 4}
        table |= {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
        return {
            "task": "multilabel",
            "dataset": {"splits": {"test": {"data": table}}, "classes": names, "weight": weights and "w"},
            "predictions": {"probabilities": "p"},
        }


@st.composite
def labelled(draw):
    count = draw(st.integers(1, 4))
    row = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 4)), min_size=count, max_size=count)
    return Sample(count, draw(st.lists(row, min_size=2, max_size=20)))


samples = labelled()
