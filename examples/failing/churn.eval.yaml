# This spec fails on purpose, to show an explanation. The data are synthetic.
task: binary
dataset:
  splits: {test: test.csv}
predictions: {path: candidate.csv, probabilities: p}
baseline: production.csv
explain: {columns: [area_code, plan, months, support_calls]}
gates:
  - {metric: roc_auc, max_regression: 0.01, fail_when: significant}
