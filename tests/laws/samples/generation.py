from tests.laws.samples import base

WORDS = ("a", "The", "café,", "3.5", "recognition", "recognitions", "日本", "true")


class Sample(base.Sample):
    """The truth is one or two references, which are also JSON."""

    def _text(self, words):
        return '"' + " ".join(words) + '"'

    def draw_truth(self, number):
        return [self.random.choices(WORDS, k=self.random.randint(4, 7)) for _ in range(self.random.randint(1, 2))]

    def draw_output(self, truth):
        words = [word if self.random.random() < 0.7 else self.random.choice(WORDS) for word in truth[-1]]
        return self._text(words)[: self.random.choice([None, None, 12, 0])]

    def perfect_output(self, truth):
        return self._text(truth[0])

    def truth_rows(self, truth, names):
        return [{"label": list(map(self._text, truth))}]

    def output_rows(self, output, names):
        return [{"prediction": output}]
