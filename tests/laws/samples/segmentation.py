from tests.laws.samples import base

CLASSES = 4
VOID = 255


class Sample(base.Sample):
    """A map is a list of rows. Images differ in size, and some pixels are void."""

    def draw_truth(self, number):
        random = self.random
        width = random.choice([4, 6])
        rows = [[base.draw_class(random, CLASSES, number) for _ in range(width)] for _ in range(random.randint(2, 3))]
        rows[0][:3] = [random.choice([VOID, 0]), 1, 2]
        return rows

    def draw_output(self, truth):
        random = self.random
        return [
            [label if label != VOID and random.random() < 0.7 else random.randrange(CLASSES - 1) for label in row]
            for row in truth
        ]

    def perfect_output(self, truth):
        return truth

    def truth_rows(self, truth, names):
        return [{"label": truth}]

    def output_rows(self, output, names):
        return [{"prediction": output}]

    def keys(self, names):
        return {"classes": names.classes[:CLASSES]}
