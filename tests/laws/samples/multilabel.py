from tests.laws.samples import base


class Sample(base.Sample):
    """The truth is a set of classes, and an output is each class's probability."""

    def __init__(self, task, random):
        super().__init__(task, random)
        self.count = random.randint(2, 4)

    def draw_truth(self, number):
        size = self.random.randint(number == 1, 2)
        return {base.draw_class(self.random, self.count, number) for _ in range(size)}

    def draw_output(self, truth):
        return [(self.random.randint(0, 3) + (index in truth)) / 4 for index in range(self.count)]

    def perfect_output(self, truth):
        return [float(index in truth) for index in range(self.count)]

    def truth_rows(self, truth, names):
        return [{"label": ";".join(names.classes[index] for index in sorted(truth))}]

    def output_rows(self, output, names):
        return [{f"p_{name}": share for name, share in zip(names.classes, output, strict=False)}]

    def keys(self, names):
        return {"classes": names.classes[: self.count], "outputs": {"probabilities": "p_*"}}
