# Synthetic scenes and detections, written by make_data.py.
task: detection
dataset:
  splits:
    train: {path: train.json, format: coco}
    test: {path: test.json, format: coco}
evaluation: {split: test}
predictions: {path: candidate.json, format: coco}
baseline: {path: production.json, format: coco}
gates:
  - {metric: map, min: 0.50, max_regression: 0.01}
  - {metric: map@0.5, classes: all, min: 0.80}
  - {metric: mar@100, slice: light, min: 0.50}
  - {metric: map_small, max_regression: 0.02}
