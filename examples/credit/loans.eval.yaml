task: binary
dataset:
  splits: {test: test.csv}
  label: outcome
options:
  positive: default
  threshold: 0.2
  costs: {false_negative: amount, false_positive: 1200}
predictions: {path: candidate.csv, probabilities: risk}
baseline: production.csv
metrics: [ks, lift@top=0.1]
gates:
  - {metric: gini, min: 0.6}
  - {metric: recall@fpr=0.05, max_regression: 0, fail_when: significant}
  - {metric: recall, weight: amount, min: 0.65}
  - {metric: cost, max_relative_regression: 5%}
  - {name: like-refusal-rates, metric: selection_rate, slice: sex, min_ratio: 0.8}
  - {name: equalised-odds, metric: recall, classes: all, slice: sex, max_gap: 0.1}
  - {metric: negative_flip_rate, max: 3%}
  - {metric: psi, max: 0.1}
