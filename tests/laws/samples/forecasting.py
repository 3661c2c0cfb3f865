from tests.laws.samples import base

QUANTILES = {0.3: "q30", 0.35: "q35", 0.65: "q65"}


class Sample(base.Sample):
    """An example is a series: three values of history, and two or three that are forecast."""

    key = "item"

    def draw_truth(self, number):
        past = self.random.sample(range(-6, 7), 3)
        return past, [self.random.randint(-6, 6) for _ in range(self.random.randint(2, 3))]

    def draw_output(self, truth):
        return [(value + self.random.randint(-4, 4), self.random.randint(0, 3)) for value in truth[1]]

    def perfect_output(self, truth):
        return [(value, 0) for value in truth[1]]

    def truth_rows(self, truth, names):
        return [{"day": f"2024-03-0{day}", "label": value / 10} for day, value in enumerate(truth[1], 4)]

    def output_rows(self, output, names):
        return [
            {"day": f"2024-03-0{day}", "prediction": point / 10}
            | {name: (point + reach * width) / 10 for name, reach in zip(QUANTILES.values(), (-2, -1, 1), strict=True)}
            for day, (point, width) in enumerate(output, 4)
        ]

    def keys(self, names):
        return {"outputs": {"quantiles": QUANTILES}}

    def tables(self, examples, names):
        history = [
            {"item": names.id("video", example.number), "day": f"2024-03-0{day}", "label": value / 10}
            for example in examples
            for day, value in enumerate(example.truth[0], 1)
        ]
        return super().tables(examples, names) | {"history": history}

    def spec(self, sources, names, declared=True, **dataset):
        spec = super().spec(sources, names, declared, series="item", time="day", **dataset)
        spec["dataset"]["splits"]["history"] = sources["history"]
        return spec
