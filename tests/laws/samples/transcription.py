from tests.laws.samples import base

# Words of unequal length, some of them longer than 8 bytes and alike in those.
WORDS = ("a", "an", "café", "recognition", "recognitions")


class Sample(base.Sample):
    def draw_truth(self, number):
        return self.random.choices(WORDS, k=self.random.randint(0, 6))

    def draw_output(self, truth):
        heard = [[word] if self.random.random() < 0.7 else self.draw_truth(0)[:2] for word in truth]
        return [word for words in heard for word in words] + ["a"] * (self.random.random() < 0.2)

    def perfect_output(self, truth):
        return truth

    def truth_rows(self, truth, names):
        return [{"label": " ".join(truth)}]

    def output_rows(self, output, names):
        return [{"prediction": " ".join(output)}]
