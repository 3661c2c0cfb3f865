"""Replay two weeks of a nightly job on synthetic data: the model decays slowly, and breaks on the last day."""

import os
import tempfile
from pathlib import Path

import numpy as np

from pytest_modeleval import evaluate

ORDERS = 4000
ACCURACIES = [*np.linspace(0.94, 0.92, 13), 0.86]

random = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    for day, accuracy in enumerate(ACCURACIES, 1):
        labels = random.random(ORDERS) < 0.3
        predictions = labels ^ (random.random(ORDERS) > accuracy)
        rows = (f"order-{day}-{row},{int(labels[row])},{int(predictions[row])}\n" for row in range(ORDERS))
        file = Path(folder, f"day-{day}.csv")
        file.write_text("id,label,prediction\n" + "".join(rows))
        os.environ["DAY_FILE"] = str(file)
        spec = Path(__file__).with_name("nightly.yaml")
        result = evaluate(spec, history=Path(folder, "history"), update_baseline=day == 1)
        print(f"Day {day}: {result.outcome}. {result.notes[0]}")
