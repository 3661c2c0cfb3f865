task: transcription
dataset:
  splits: {test: test.csv}
  weight: w
predictions: {path: predictions.csv}
baseline: {snapshot: baseline.json}
gates:
- {metric: wer, max_regression: 0}
- {metric: wer, max_regression: 0, slice: part}
