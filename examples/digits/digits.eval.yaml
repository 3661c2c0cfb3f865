task: multiclass
dataset:
  splits: {train: train.parquet, test: test.parquet}
evaluation: {split: test}
predictions: {path: candidate.csv, probabilities: p_*}
baseline: production.csv
gates:
  - {metric: accuracy, min: 0.96}
  - {metric: log_loss, max_relative_regression: 0.05}
  - {metric: recall, classes: all, min: 0.88}
