# Run with `python run.py`. Name it entities.eval.yaml to have pytest collect it.
task: tagging
dataset:
  splits: {test: sentences.jsonl}  # synthetic, model-labelled
  label: tags
predictions: {call: tagger:tag, batch_size: 8}
gates:
  - {metric: f1_micro, min: 0.85}
  - {metric: recall, classes: [PER, LOC], min: 0.8}
  - {metric: mean(call_seconds), max: 2}
