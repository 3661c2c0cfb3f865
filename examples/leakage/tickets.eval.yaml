# Synthetic support tickets. Two evaluated ones are near-copies of training tickets, which `max_rate` tolerates:
# report.html shows both pairs, and the accuracy without them. Remove `max_rate` to see the check fail.
task: multiclass
dataset:
  splits: {train: train.csv, test: test.csv}
  group: customer
evaluation: {split: test}
gates:
  - {metric: accuracy, min: 0.75}
leakage:
  time: {column: opened}
  text: {column: text, similarity: 0.8, max_rate: 0.05}
