# Synthetic voice commands and simulated recognisers; make_data.py writes them.
task: transcription
dataset:
  splits:
    train: {path: train.txt, format: kaldi}
    test: {path: test.txt, format: kaldi}
evaluation: {split: test}
predictions: candidate.txt
baseline: production.txt
options: {normalize: [lowercase, punctuation]}
gates:
  - {metric: wer, max: 0.08, max_relative_regression: 0.02}
  - {metric: deletion_rate, max: 0.03}
