task: multilabel
dataset:
  splits: {test: test.csv}
  weight: w
predictions: {path: predictions.csv, probabilities: p_*}
baseline: {snapshot: baseline.json}
gates:
- {metric: f1_micro, max_regression: 0}
