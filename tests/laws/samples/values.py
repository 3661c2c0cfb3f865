from dataclasses import dataclass

from hypothesis import strategies as st

from tests.laws.samples.regression import split_of


@dataclass
class Sample:
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        metrics = ["sum(x)", "mean(x)", "min(x)", "max(x)", "p0(x)", "p50(x)", "p95(x)", "p100(x)", "mean(x[-1])"]
        return {"task": "values", "dataset": split_of({"x": examples}, weights, slices), "metrics": metrics}


samples = st.builds(Sample, st.lists(st.lists(st.integers(-9, 9), min_size=1, max_size=3), min_size=2, max_size=25))
