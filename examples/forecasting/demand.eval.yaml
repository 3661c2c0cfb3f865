task: forecasting
dataset:
  splits: {history: history.csv, test: test.csv}
  series: product
  time: day
  label: sales
evaluation: {split: test}
options: {season: 7}
predictions:
  path: candidate.csv
  quantiles: {0.1: low, 0.9: high}
baseline: production.csv
gates:
  - {metric: mase, max: 0.9}
  - {metric: wql, max_regression: 0, fail_when: significant}
  - {metric: wape, slice: horizon, max: 20%}
  - {metric: coverage@0.8, min: 0.72, max: 0.88}
