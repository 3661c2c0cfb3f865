task: regression
dataset:
  splits: {test: test.csv}
  weight: w
predictions: {path: predictions.csv}
baseline: {snapshot: baseline.json}
gates:
- {metric: mae, max_regression: 0}
- {metric: mae, max_regression: 0, slice: part}
