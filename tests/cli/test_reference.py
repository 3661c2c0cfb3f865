import json
import subprocess
import sys

import pytest
import yaml
from jsonschema import Draft202012Validator

from pytest_modeleval.cli import main
from pytest_modeleval.cli.schema import spec_schema

START = "task: binary\ndataset: {splits: {test: t.csv}, classes: [0, yes, 1.5]}\n"


@pytest.fixture(scope="module")
def validator():
    schema = spec_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize(
    "rest",
    [
        "options: {positive: 1, threshold: 1e-3, ignore: -100}",
        "predictions: {path: p.csv, where: {fold: [1, 2], held_out: true}}\nbaseline: old.csv",
        "predictions: {call: 'model:predict', batch_size: 8}\nbaseline: {snapshot: b.json}",
        "gates: [{metric: my_own, min: 1, classes: [0, 1], slice: 2020}]",
        "leakage: {id: false, text: {column: 1}}",
    ],
)
def test_the_schema_takes_what_people_write(validator, rest):
    validator.validate(yaml.safe_load(START + rest))


@pytest.mark.parametrize(
    "rest",
    [
        "gate: []",
        "options: {scheme: IOB}",
        "gates: [{metric: accuracy}]",
        "gates: [{metric: accuracy, min: high}]",
        "gates: [{metric: accuracy, min: 1, severity: warning}]",
        "predictions: {data: [1]}",
        "leakage: {text: {colum: a}}",
        "confidence: 95",
    ],
)
def test_the_schema_refuses_mistakes(validator, rest):
    assert not validator.is_valid(yaml.safe_load(START + rest))


def test_every_key_is_described(capsys):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    sections = {"spec": schema, **schema["$defs"]}
    keys = [(name, *key) for name, section in sections.items() for key in section.get("properties", {}).items()]
    assert [(name, key) for name, key, entry in keys if not entry.get("description")] == []


def test_metrics_are_listed_with_their_directions(capsys):
    assert main(["metrics", "regression"]) == 0
    directions = dict(line.split()[:2] for line in capsys.readouterr().out.splitlines() if line)
    assert (directions["mae"], directions["r2"], directions["pinball@q"]) == ("lower", "higher", "lower")
    assert "accuracy" not in directions


def test_the_decorator_loads_nothing_heavy():
    code = "import sys; from pytest_modeleval import metric; print(*{'numpy', 'pydantic', 'tqdm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
