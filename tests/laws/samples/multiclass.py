from tests.laws.samples import base


class Sample(base.Sample):
    """An output is each class's votes."""

    class_counts = (2, 3, 4, 6)

    def __init__(self, task, random):
        super().__init__(task, random)
        self.count = random.choice(self.class_counts)

    def draw_truth(self, number):
        return base.draw_class(self.random, self.count, number)

    def draw_output(self, truth):
        return [self.random.randint(1, 4) + (index == truth) for index in range(self.count)]

    def perfect_output(self, truth):
        return [int(index == truth) for index in range(self.count)]

    def truth_rows(self, truth, names):
        return [{"label": names.classes[truth]}]

    def output_rows(self, output, names):
        shares = {f"p_{name}": votes / sum(output) for name, votes in zip(names.classes, output, strict=False)}
        return [shares | {"prediction": names.classes[output.index(max(output))]}]

    def keys(self, names):
        return {"classes": names.classes[: self.count], "outputs": {"probabilities": "p_*", "label": "prediction"}}
