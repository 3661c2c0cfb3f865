task: tagging
dataset:
  splits: {test: test.csv}
predictions: {path: predictions.csv}
options: {scheme: IOBES, strict: false}
baseline: {snapshot: baseline.json}
gates:
- {metric: f1_micro, max_regression: 0}
- {metric: f1_micro, max_regression: 0, slice: part}
