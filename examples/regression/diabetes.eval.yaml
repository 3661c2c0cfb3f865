task: regression
dataset:
  splits: {train: train.csv, test: test.csv}
  label: progression
evaluation: {split: test}
predictions: candidate.csv
baseline: production.csv
bins: {age: [40, 60]}
gates:
  - {metric: r2, min: 0.35}
  - {metric: rmse, max_regression: 0}
  - {metric: bias, min: -10, max: 10}
  - {metric: mae, slice: age, max: 55}
