"""Print how often gates block a retrain that changed only its seed, and how often they catch a faulty one."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.retrains.training import FAULTS, MODELS, RETRAINS, TEST_ROWS, TRAINING_ROWS, examples, predictions
from benchmarks.simulation.__main__ import SIGNIFICANT, blocked

SIZES = (1000, 5000, 30_000)
RUNS = (1, 3, 5)
GATES = {
    "multiclass": [{"metric": "accuracy"}, {"metric": "recall", "classes": "all"}],
    "regression": [{"metric": "mae"}, {"metric": "mae", "slice": "part"}],
}


def trained(pool, task, family, folder):
    """A row of predictions for each seed."""
    file = folder and folder / f"{task}-{family}.npy"
    if file and file.exists():
        return np.load(file)
    outputs = np.array(list(pool.map(partial(predictions, task, family), range(RETRAINS + FAULTS))))
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, outputs)
    return outputs


def is_blocked(task, outputs, size, runs, is_faulty, trial):
    """Each trial draws its own test rows, baseline runs and candidate."""
    random = np.random.default_rng([size, trial])
    rows = random.choice(TEST_ROWS, size, replace=False)
    candidate, *baseline = random.permutation(RETRAINS)[: runs + 1]
    if is_faulty:
        candidate = RETRAINS + trial % FAULTS
    _, truth, part = examples(task)
    tables = [{"data": {"prediction": outputs[seed, rows]}} for seed in (candidate, *baseline)]
    spec = {
        "task": task,
        "dataset": {"splits": {"test": {"label": truth[TRAINING_ROWS + rows], "part": part[TRAINING_ROWS + rows]}}},
        "predictions": tables[0],
        "baseline": {"runs": tables[1:]} if runs > 1 else tables[1],
        "gates": GATES[task],
    }
    return blocked(spec, **SIGNIFICANT)


def shares(task, outputs, trials, is_faulty):
    cells = []
    for runs in RUNS:
        for size in SIZES:
            count = trials // 2 if is_faulty or runs == 1 else trials
            cells.append(np.mean([is_blocked(task, outputs, size, runs, is_faulty, trial) for trial in range(count)]))
    return " | ".join(f"{cell:.0%}" if is_faulty else f"{cell:.1%}" for cell in cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="per cell; half as many for faults and for one run")
    parser.add_argument("--keep", type=Path, help="a folder in which the trained models' predictions are kept")
    parser.add_argument("families", nargs="*", help="default: all")
    arguments = parser.parse_args()
    models = [(task, family) for task, family in MODELS if family in arguments.families or not arguments.families]
    with ProcessPoolExecutor() as pool:
        lines = {}
        for task, family in models:
            outputs = trained(pool, task, family, arguments.keep)
            for is_faulty in (False, True):
                lines[is_faulty, task, family] = pool.submit(shares, task, outputs, arguments.trials, is_faulty)
        for is_faulty, title in enumerate(("Retrains blocked", "Faults caught")):
            print(f"\n| {title} | " + " | ".join(f"{runs} x {size:,}" for runs in RUNS for size in SIZES) + " |")
            print("|---|" + "--:|" * len(RUNS) * len(SIZES))
            for task, family in models:
                print(f"| {task}, {family} | {lines[is_faulty, task, family].result()} |", flush=True)


if __name__ == "__main__":
    main()
