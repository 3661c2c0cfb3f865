# Synthetic sentences and simulated models; make_data.py writes them.
task: tagging
dataset:
  splits:
    train: {path: train.conll, format: conll}
    test: {path: test.conll, format: conll}
evaluation: {split: test}
predictions: candidate.conll
baseline: production.conll
options: {scheme: IOB, strict: true}
gates:
  - {metric: f1_micro, min: 0.90, max_regression: 0.005}
  - {metric: recall, classes: all, min: 0.85}
