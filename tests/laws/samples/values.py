from pytest_modeleval.tasks.aggregates import AGGREGATES, aggregate_request
from tests.laws.samples import base


class Sample(base.Sample):
    """An output is the cost of each step."""

    def draw_truth(self, number):
        return None

    def draw_output(self, truth):
        return [self.random.randint(-9, 9) / 2 for _ in range(self.random.randint(1, 3))]

    def perfect_output(self, truth):
        return [0.0]

    def truth_rows(self, truth, names):
        return [{}]

    def output_rows(self, output, names):
        return [{"cost": sum(output), "steps": output, "sign": "plus" if sum(output) > 0 else "minus"}]

    def requests(self):
        functions = [*(metric.name for metric in AGGREGATES), "p0", "p50", "p100"]
        names = [*(f"{function}(cost)" for function in functions), "sum(steps)", "mean(steps[-1])", "share(sign=plus)"]
        return [*super().requests(), *map(aggregate_request, names)]
