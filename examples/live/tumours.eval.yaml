# Runs model.py, which needs scikit-learn and pandas.
task: binary
dataset:
  splits: {train: train.csv, test: test.csv}
  label: diagnosis
evaluation: {split: test}
options: {positive: malignant}
predictions: {call: model:predict, probabilities: p_malignant, batch_size: 64}
baseline: production.csv
gates:
  - {metric: recall, min: 0.9}
  - {metric: roc_auc, max_regression: 0}
  - {metric: mean(call_seconds), max: 0.05}
