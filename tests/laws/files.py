"""A sample as a whole project on disk: with weights or groups, a baseline, slices, gates and leaked examples."""

import csv
import json
import shutil
import unicodedata
from dataclasses import replace
from math import ceil

import pandas as pd

from pytest_modeleval.tasks import task_named
from tests.laws.samples import sample_of
from tests.laws.samples.base import Names

EXAMPLES = 90
LEAKED = 7
FORMATS = ("csv", "jsonl", "parquet")


class Project:
    """`tables` holds each source's rows, which a test may change before it asks for a `spec`."""

    def __init__(self, task, seed, names=Names()):  # noqa: B008 (it is immutable)
        self.sample = sample_of(task, seed)
        self.random = random = self.sample.random
        self.names = names
        examples = self.sample.examples(EXAMPLES)
        self.tables = self.sample.tables(examples, names)
        others = [replace(own, number=EXAMPLES + own.number, group=EXAMPLES) for own in self.sample.examples(20)]
        self.tables["train"] = self.sample.tables(others + random.sample(examples, LEAKED), names)["test"]
        self.dataset = random.choice([{}, {"weight": "w"}, {"group": "owner"}, {"weight": "w", "group": "owner"}])
        self.dataset["declared"] = random.random() < 0.5
        self.gates = self._gates()
        self.shuffle_outputs()

    def shuffle_outputs(self):
        for role in ("predictions", "baseline"):
            self.random.shuffle(self.tables[role])

    def without_checks(self):
        """Gates and leakage checks take most of the time."""
        self.gates = []
        del self.tables["train"]
        return self

    def _gates(self):
        """Some metrics of each way that tallies merge, since their noise is found in different ways."""
        kinds = {}
        for request in self.sample.requests_of_one_model():
            metric = request.metric
            if metric.overall and (metric.better or metric.column) and not metric.noise.is_extreme:
                kinds.setdefault((metric.merging, bool(metric.noise.influence)), []).append(request)
        gates = []
        for request in map(self.random.choice, kinds.values()):
            gate = {"metric": request.name, "better": "lower" if request.metric.column else None}
            sliced = {"slice": "part", "min_support": 5}
            gates.append(gate | {"max_regression": 0.01, "fail_when": "unproven"})
            gates.append(gate | sliced | {"max": 0.5, "fail_when": "unproven"})
        return gates

    def batch_rows(self, batches):
        return ceil(max(map(len, self.tables.values())) / batches)

    def spec(self, folder, file_format, shards=1):
        """Writes the files, in place of any earlier ones. Each source is cut at other rows."""
        shutil.rmtree(folder)
        sources = {}
        for role, rows in self.tables.items():
            cuts = sorted(self.random.sample(range(1, len(rows)), shards - 1))
            path = folder / role
            path.mkdir(parents=True)
            for index, (start, end) in enumerate(zip([0, *cuts], [*cuts, len(rows)], strict=True)):
                WRITERS[file_format](path / f"part-{index}.{file_format}", rows[start:end], start)
            sources[role] = {"path": str(path)}
        inspect = [{"show": "errors"}] if task_named(self.sample.task).needs_truth else []
        more = {"slices": ["part"], "gates": self.gates, "inspect": inspect}
        return self.sample.spec(sources, self.names, **self.dataset) | more


def write_untidy_csv(path, rows, first_row):
    """As a German spreadsheet saves it. A row's spelling depends on its number alone, not on the shard it is in."""
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=";")
        writer.writerow(rows[0])
        for number, row in enumerate(rows, first_row):
            writer.writerow(_untidy(column, cell, number) for column, cell in row.items())
            if number % 17 == 5:
                writer.writerow([""] * len(row))


def _untidy(column, cell, number):
    if isinstance(cell, float):
        return f"{cell:,}".removesuffix(".0").translate(str.maketrans(",.", ".,"))
    if isinstance(cell, str) and number > 40 and number % 3 == 0:
        return f" {unicodedata.normalize('NFD', cell)}\t"
    return cell


def write_jsonl(path, rows, _):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_parquet(path, rows, _):
    pd.DataFrame(rows).to_parquet(path, index=False)


WRITERS = {"csv": write_untidy_csv, "jsonl": write_jsonl, "parquet": write_parquet}
