task: multiclass
dataset:
  splits: {test: test.csv}
predictions: {path: predictions.csv, probabilities: p_*, label: prediction}
baseline: {snapshot: baseline.json}
gates:
- {metric: f1_macro, max_regression: 0}
