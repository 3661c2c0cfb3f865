from tests.laws.samples import base

TYPES = 3


class Sample(base.Sample):
    """A tag is a prefix and a type, or None for O."""

    def __init__(self, task, random):
        super().__init__(task, random)
        self.scheme = random.choice(["IOB", "IOE", "IOBES"])
        self.strict = random.random() < 0.5

    def _tag(self, number):
        if self.random.random() < 0.3:
            return None
        return self.random.choice(self.scheme.replace("O", "")), base.draw_class(self.random, TYPES, number)

    def draw_truth(self, number):
        return [self._tag(number) for _ in range(self.random.randint(0, 5))]

    def draw_output(self, truth):
        return [tag if self.random.random() < 0.7 else self._tag(0) for tag in truth]

    def perfect_output(self, truth):
        return truth

    def truth_rows(self, truth, names):
        return [{"label": _spelt(truth, names)}]

    def output_rows(self, output, names):
        return [{"prediction": _spelt(output, names)}]

    def keys(self, names):
        return {"classes": names.classes[:TYPES], "options": {"scheme": self.scheme, "strict": self.strict}}


def _spelt(tags, names):
    return ["O" if tag is None else f"{tag[0]}-{names.classes[tag[1]]}" for tag in tags]
