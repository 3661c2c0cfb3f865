task: values
dataset:
  splits: {test: test.csv}
predictions: {path: predictions.csv}
baseline: {snapshot: baseline.json}
gates:
- {metric: mean(cost), max_regression: 0, better: lower}
- {metric: mean(cost), max_regression: 0, better: lower, slice: part}
