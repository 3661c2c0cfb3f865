# What every digit classifier must keep. Its paths are relative to this file.
task: multiclass
baseline: ../digits/production.csv
gates:
  - {metric: accuracy, min: 0.93}
  - {metric: log_loss, max_relative_regression: 0.25}
