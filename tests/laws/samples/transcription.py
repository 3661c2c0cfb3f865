from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass
class Sample:
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        def texts(side):
            return [" ".join(pair[side]).upper() if renamed else " ".join(pair[side]) for pair in examples]

        table = {"label": texts(0), "prediction": texts(0 if perfect else 1)}
        table |= {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
        return {"task": "transcription", "dataset": {"splits": {"test": {"data": table}}, "weight": weights and "w"}}


words = st.lists(st.sampled_from(["a", "an", "café", "recognition"]), max_size=6)
samples = st.builds(Sample, st.lists(st.tuples(words, words), min_size=2, max_size=12))
