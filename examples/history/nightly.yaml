# A nightly job's spec. It needs a history, so its name keeps `pytest --model-eval` from collecting it: see replay.py.
task: binary
dataset:
  splits: {test: "${DAY_FILE}"}
baseline: {history: 7}
gates:
  - {metric: accuracy, min: 0.8}
  - {metric: accuracy, name: no-drop, max_regression: 0.01, fail_when: significant}
