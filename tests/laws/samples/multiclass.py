from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


@dataclass
class Sample:
    task: str
    classes: int
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        names = [f"{'kind' if renamed else 'class'} {index}" for index in range(self.classes)]
        truth = np.array([label for label, _ in examples])
        outputs = np.eye(self.classes)[truth] if perfect else np.array([votes for _, votes in examples], float)
        table = {"label": [names[label] for label in truth], "p": outputs / outputs.sum(1, keepdims=True)}
        table |= {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
        return {
            "task": self.task,
            "dataset": {"splits": {"test": {"data": table}}, "classes": names, "weight": weights and "w"},
            "predictions": {"probabilities": "p"},
            "options": {"positive": names[1]} if self.task == "binary" else None,
            "metrics": ["accuracy@2", "error_rate@2"],
        }


@st.composite
def classified(draw, task, classes):
    count = draw(classes)
    votes = st.lists(st.integers(1, 4), min_size=count, max_size=count)
    return Sample(task, count, draw(st.lists(st.tuples(st.integers(0, count - 1), votes), min_size=2, max_size=25)))


samples = classified("multiclass", st.integers(2, 7))
