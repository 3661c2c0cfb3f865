"""Binary rows in Parquet shards, with five slices. The predictions are cut and ordered otherwise than the truth."""

import json

import duckdb

from benchmarks.harness import Case, Gate, Process

SPEC = """
task: binary
dataset: {splits: {test: truth}}
predictions: {path: scores, probabilities: p}
gates:
  - {metric: roc_auc, min: 0.7}
  - {metric: roc_auc, slice: country, min: 0.7}
"""
# Starts a cluster, runs the gate on it, and adds up the workers' peak memory, which a parent process cannot see.
ON_CLUSTER = """
import json, resource, sys
from distributed import Client, LocalCluster
from pytest_modeleval import evaluate

if __name__ == "__main__":
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": "3GB", "silence_logs": 40}
    with LocalCluster(n_workers=int(sys.argv[1]), **quiet, **options) as cluster, Client(cluster) as client:
        result = evaluate("case.eval.yaml", dask=cluster.scheduler_address)
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
    print(json.dumps({"roc_auc": result["roc_auc"], "peak": max(peaks.values())}))
"""
SHARD_ROWS = 2_500_000


class OnCluster(Process):
    """Its memory is that of the largest worker."""

    def values(self, output):
        values = json.loads(output.splitlines()[-1])
        self.peak = values.pop("peak")
        return values


def write_clicks(folder, rows):
    def chance(salt):
        return f"(hash(hash(id) // 2 + {salt}) % 1000000007 / 1000000007)"

    p = f"({chance(1)} * {chance(2)})"
    sources = {
        "truth": (f"({chance(3)} < {p})::TINYINT AS label, ['DE', 'FR', 'NO', 'PE', 'US'][1 + id % 5] AS country", 1),
        "scores": (f"{p}::FLOAT AS p", -1),
    }
    for name, (columns, step) in sources.items():
        (folder / name).mkdir()
        size = SHARD_ROWS if step == 1 else SHARD_ROWS * 3 // 4
        for start in range(0, rows, size):
            first, end = rows - 1 if step < 0 else 0, min(start + size, rows)
            ids = f"SELECT {first} + {step} * range AS id FROM range({start}, {end})"
            duckdb.sql(f"SELECT id, {columns} FROM ({ids})").write_parquet(str(folder / name / f"{start}.parquet"))
    (folder / "case.eval.yaml").write_text(SPEC)


def alone(folder, rows):
    write_clicks(folder, rows)
    return {"ours": Gate(folder)}


def on_workers(folder, rows):
    (folder / "on_cluster.py").write_text(ON_CLUSTER)
    clusters = {
        f"Dask, {count} worker{'s' * (count > 1)}": OnCluster(folder, "on_cluster.py", str(count)) for count in (1, 2)
    }
    return alone(folder, rows) | clusters


CASES = [
    Case("pytest: binary shards, five slices", alone, (1_000_000, 100_000_000)),
    Case("pytest: binary shards, five slices, and on a cluster", on_workers, (10_000_000,), tolerance=1e-9),
]
