task: detection
dataset:
  splits: {test: test.csv}
  weight: w
predictions: {path: predictions.csv}
baseline: {snapshot: baseline.json}
gates:
- {metric: map, max_regression: 0}
