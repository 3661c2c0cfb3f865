# Synthetic questions, and the stored answers of FLAN-T5 base (candidate) and small (production); see make_data.py.
task: generation
dataset:
  splits: {test: test.jsonl}
  label: answers
  group: parcel
predictions: candidate.jsonl
baseline: production.jsonl
slices: [topic]
gates:
  - {metric: exact_match, min: 0.6, max_regression: 0, fail_when: unproven}
  - {metric: token_f1, slice: topic, max_regression: 0.05, fail_when: significant, min_support: 10}
