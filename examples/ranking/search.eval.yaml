# The data are synthetic.
task: ranking
dataset:
  splits:
    test: {path: qrels.txt, format: trec}
predictions: candidate.txt
baseline: production.txt
metrics: [pair_accuracy]
gates:
  - {metric: ndcg@10, min: 0.7, max_regression: 0}
  - {metric: recall@10, min: 0.6}
  - {metric: mrr, max_regression: 0.02}
