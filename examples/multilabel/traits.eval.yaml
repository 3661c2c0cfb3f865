task: multilabel
dataset:
  splits: {train: train.csv, test: test.csv}
  label: traits
evaluation: {split: test}
predictions: {path: candidate.csv, probabilities: p_*}
baseline: production.csv
options:
  separator: "|"
  threshold: {large: 0.4}
gates:
  - {metric: subset_accuracy, min: 0.9}
  - {metric: map_voc07, max_regression: 0}
  - {metric: recall, classes: all, min: 0.9}
inspect: [{show: errors}]
