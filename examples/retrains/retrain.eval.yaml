# The candidate differs from the baseline's five runs only in its seed, so it passes.
task: multiclass
dataset:
  splits: {test: ../digits/test.parquet}
predictions: candidate.csv
baseline: {runs: seeds/*.csv}
gates:
  - {metric: accuracy, min: 0.85}
  - {metric: accuracy, name: no-drop, max_regression: 0, fail_when: significant}
  - {metric: recall, classes: all, max_regression: 0, fail_when: significant}
