task: ranking
dataset:
  splits: {test: test.csv}
  weight: w
predictions: {path: predictions.csv, scores: score}
baseline: {snapshot: baseline.json}
gates:
- {metric: ndcg@10, max_regression: 0}
