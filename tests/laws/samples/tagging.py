from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass
class Sample:
    options: dict
    examples: list

    def spec(self, examples, weights=None, slices=None, perfect=False, renamed=False):
        names = [f"{'kind' if renamed else 'type'}-{index}" for index in range(2)]

        def tags(side):
            return [["O" if t[side] is None else f"{t[side][0]}-{names[t[side][1]]}" for t in row] for row in examples]

        table = {"label": tags(0), "prediction": tags(0 if perfect else 1)}
        table |= {name: column for name, column in {"w": weights, "part": slices}.items() if column is not None}
        return {
            "task": "tagging",
            "dataset": {"splits": {"test": {"data": table}}, "classes": names, "weight": weights and "w"},
            "options": self.options,
        }


@st.composite
def tagged(draw):
    scheme = draw(st.sampled_from(["IOB", "IOE", "IOBES"]))
    tag = st.none() | st.tuples(st.sampled_from(scheme.replace("O", "")), st.integers(0, 1))
    token = st.tuples(tag, tag) | tag.map(lambda same: (same, same))
    sentences = draw(st.lists(st.lists(token, max_size=5), min_size=2, max_size=10))
    return Sample({"scheme": scheme, "strict": draw(st.booleans())}, sentences)


samples = tagged()
