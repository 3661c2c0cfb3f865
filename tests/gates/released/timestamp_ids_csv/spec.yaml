task: regression
dataset:
  splits: {test: test.csv}
baseline: {snapshot: baseline.json}
gates:
- {metric: mae, max_regression: 0}
- {metric: mae, max_regression: 0, slice: day}
