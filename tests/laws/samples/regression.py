from tests.laws.samples import base


class Sample(base.Sample):
    def __init__(self, task, random):
        super().__init__(task, random)
        self.offset = random.choice([0, 5, 1e9])

    def draw_truth(self, number):
        return self.random.randint(-6, 6)

    def draw_output(self, truth):
        return truth + self.random.randint(-4, 4)

    def perfect_output(self, truth):
        return truth

    def truth_rows(self, truth, names):
        return [{"label": self.offset + truth / 20}]

    def output_rows(self, output, names):
        return [{"prediction": self.offset + output / 20}]
