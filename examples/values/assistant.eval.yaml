# The data are synthetic.
task: values
dataset:
  splits: {test: prompts.csv}
predictions: candidate.csv
baseline: production.csv
gates:
  - {metric: mean(judge_score), better: higher, min: 3.8, max_regression: 0}
  - {metric: mean(judge_score), slice: topic, min: 3.5}
  - {metric: p95(latency_ms), max: 1500}
  - {metric: sum(cost), better: lower, max_relative_regression: 0.1}
