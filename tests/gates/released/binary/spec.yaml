task: binary
dataset:
  splits: {test: test.csv}
predictions: {path: predictions.csv, probabilities: p_*, label: prediction}
options: {positive: bee}
baseline: {snapshot: baseline.json}
gates:
- {metric: roc_auc, max_regression: 0}
