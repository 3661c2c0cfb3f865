# Synthetic label maps, written by make_data.py.
task: segmentation
dataset:
  splits:
    test: {path: truth, format: label-maps}
  classes: [field, pond, barn]
predictions: candidate
baseline: production
gates:
  - {metric: iou_macro, min: 0.80, max_regression: 0.01}
  - {metric: iou, classes: all, min: 0.70}
  - {metric: dice_macro, slice: folder, min: 0.85, min_support: 5}
