from dataclasses import dataclass

from hypothesis import strategies as st


def split_of(table, weights, slices):
    """A spec's `dataset` over these columns."""
    table = table | {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
    return {"splits": {"test": {"data": table}}, "weight": weights and "w"}


@dataclass
class Sample:
    offset: float
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        truth, predicted = ([self.offset + tenths / 10 for tenths in side] for side in zip(*examples, strict=True))
        table = {"label": truth, "prediction": truth if perfect else predicted}
        return {"task": "regression", "dataset": split_of(table, weights, slices), "metrics": ["pinball@0.25"]}


tenths = st.integers(-6, 6)
samples = st.builds(Sample, st.sampled_from([0, 5, 1e9]), st.lists(st.tuples(tenths, tenths), min_size=2, max_size=25))
