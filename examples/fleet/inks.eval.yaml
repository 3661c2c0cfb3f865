# One spec for each weight of ink, as a company might have one for each market.
extends: policy.yaml
matrix: {ink: [light, medium, heavy]}
dataset:
  splits:
    train: ../digits/train.parquet
    test: {path: ../digits/test.parquet, where: {ink: "${ink}"}}
evaluation: {split: test}
predictions: {path: ../digits/candidate.csv, probabilities: p_*}
