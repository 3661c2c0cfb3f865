from pathlib import Path

import pytest
import yaml

from pytest_modeleval.engine.plan import make_plan
from pytest_modeleval.policy.loosening import loosenings
from pytest_modeleval.spec.document import parse_document

SPEC = """
task: binary
dataset: {splits: {train: train.csv, extra: extra.csv, test: test.csv}}
evaluation: {split: test}
predictions: {path: new.csv, probabilities: p}
baseline: old.csv
gates: [{metric: accuracy, min: 0.9}]
"""
SPLITS = "splits: {train: train.csv, extra: extra.csv, test: test.csv}"
SIGNIFICANT = "gates: [{metric: f1, max_regression: 0, fail_when: significant}]\n"
UNPROVEN = SIGNIFICANT.replace("significant", "unproven")
BINNED = "gates: [{metric: f1, min: 0.5, slice: age}]\n"
AGGREGATE = "gates: [{metric: mean(x), max_regression: 0, better: lower}]"
RELATIVE = "gates: [{metric: f1, max_regression: 0}]\n"


def found(old, new, skipped=()):
    def plan(change):
        tree = yaml.load(SPEC, yaml.BaseLoader) | (yaml.load(change, yaml.BaseLoader) or {})
        return make_plan(parse_document(yaml.dump(tree).encode(), "m.eval.yaml", Path("/models")))

    return " | ".join(loosening.how for loosening in loosenings(plan(old), plan(new), skipped))


def gates(*bodies):
    return f"gates: [{', '.join(f'{{metric: recall, {body}}}' for body in bodies)}]"


ANY_SLICE = gates("min: 0.5, fail_when: significant, slice: '*'") + "\n"
STRICTER_THEN_LOOSER = [
    (ANY_SLICE, gates("min: 0.5, fail_when: significant"), "slice went from [*] to none"),
    (ANY_SLICE, ANY_SLICE + "explain: {columns: [age]}", "Fewer slices are judged"),
    ("leakage: {target: {max_score: 0.9}}", "leakage: {target: true}", "max_score went from 0.9 to 0.98"),
    ("leakage: {target: true}", "leakage: {target: {ignore: refund}}", "ignore went"),
    ("leakage: {target: {columns: [age, refund]}}", "leakage: {target: {columns: [age]}}", "columns went"),
    (gates("min: 0.9"), gates("min: 0.89"), "min went from 0.9 to 0.89"),
    (gates("max: 0.5"), gates("max: 0.6"), "max went"),
    (gates("min: 0.5, max: 0.9"), gates("min: 0.5"), "max went from 0.9 to none"),
    (gates("max_regression: 0"), gates("max_regression: 0.01"), "max_regression"),
    (gates("max_relative_regression: 0.1"), gates("max_relative_regression: 0.2"), "max_relative_regression"),
    (gates("min_improvement: 0.02"), gates("min_improvement: 0.01"), "min_improvement"),
    (gates("min_improvement: 0.02"), gates("max_regression: 0"), "min_improvement"),
    (gates("max_regression: 0"), gates("max_relative_regression: 0.1"), "max_regression"),
    (gates("slice: a, max_gap: 0.1"), gates("slice: a, max_gap: 0.2"), "max_gap"),
    (gates("min: 0.9, classes: all"), gates("min: 0.9, classes: [1]"), "classes went from all to [1]"),
    (gates("min: 0.9, classes: all"), gates("min: 0.9"), "classes"),
    (gates("min: 0.9, classes: [0, 1]"), gates("min: 0.9, classes: [1]"), "classes"),
    (gates("min: 0.9, slice: a"), gates("min: 0.9, where: {a: x}"), "slice"),
    (gates("min: 0.9, slice: a"), gates("min: 0.9, slice: a, min_support: 50"), "min_support went from 0 to 50"),
    (gates("min: 0.9"), gates("min: 0.9, fail_when: significant"), "fail_when"),
    (gates("min: 0.9, fail_when: unproven"), gates("min: 0.9"), "fail_when"),
    (gates("min: 0.9"), gates("min: 0.9, severity: warn"), "severity went from fail to warn"),
    (gates("min: 0.9", "min: 0.5"), gates("min: 0.5"), "min went from 0.9 to 0.5"),
    (gates("min: 0.9"), "gates: []", "(min 0.9) was removed"),
    (SIGNIFICANT, SIGNIFICANT + "confidence: 0.999", "confidence"),
    (UNPROVEN, UNPROVEN + "confidence: 0.6", "confidence"),
    ("", "training: {splits: [train]}", "extra"),
    ("", "leakage: {id: false}", "id was removed or turned off"),
    ("", "leakage: {duplicates: {max_rate: 0.1}}", "max_rate"),
    ("", "leakage: {split: {severity: warn}}", "severity"),
    ("leakage: {duplicates: {columns: [a]}}", "leakage: {duplicates: {columns: [a, b]}}", "columns"),
    ("leakage: {duplicates: true}", "leakage: {duplicates: {keep_case: true}}", "keep_case"),
    ("leakage: {text: {column: t}}", "leakage: {text: {column: t, similarity: 0.9}}", "similarity"),
    ("leakage: {text: {column: t}}", "", "text was removed"),
    (f"dataset: {{{SPLITS}, group: patient}}", "", "group was removed"),
]


@pytest.mark.parametrize(("strict", "loose", "phrase"), STRICTER_THEN_LOOSER)
def test_loosening_is_told_and_tightening_is_not(strict, loose, phrase):
    assert phrase in found(strict, loose)
    assert found(loose, strict) == ""


@pytest.mark.parametrize(
    ("one", "other", "phrase"),
    [
        (gates("min: 0.9"), gates("min: 0.9, where: {a: x}"), "where"),
        (gates("min: 0.9, where: {a: x}"), gates("min: 0.9, where: {a: [x, y]}"), "where"),
        (gates("min: 0.9, slice: a"), gates("min: 0.9, slice: b"), "slice"),
        (gates("min: 0.9"), "gates: [{metric: f1, min: 0.9}]", "removed"),
        (gates("min: 0.9"), gates("min: 0.95, severity: warn"), "loosened"),
        (AGGREGATE, AGGREGATE.replace("lower", "higher"), "better"),
        ("gates: []", f"gates: []\ndataset: {{{SPLITS}, weight: w}}", "dataset.weight"),
        ("", "options: {threshold: 0.1}", "options.threshold"),
        ("", "task: multiclass", "task"),
        ("", "predictions: {path: old.csv, probabilities: p}", "predictions went"),
        ("", "predictions: {path: new.csv, probabilities: p, header: false}", "predictions went"),
        (BINNED + "bins: {age: [18, 65]}", BINNED + "bins: {age: [40]}", "bins.age"),
        (RELATIVE, RELATIVE + "baseline: weak.csv", "another baseline"),
        (RELATIVE, RELATIVE + "baseline: {path: old.csv, probabilities: q}", "another baseline"),
        (RELATIVE, RELATIVE + "baseline: {snapshot: s.json}", "another baseline"),
        ("", f"dataset: {{{SPLITS}, weight: w}}", "dataset.weight"),
        ("", f"dataset: {{{SPLITS}, label: easy}}", "dataset.label"),
        ("", f"dataset: {{{SPLITS}, id: other}}", "dataset.id"),
        ("", f"dataset: {{{SPLITS.replace('test.csv', '{path: test.csv, where: {hard: no}}')}}}", "evaluated split"),
        ("", f"dataset: {{{SPLITS.replace('train.csv', 'small.csv')}}}", "training data: train"),
    ],
)
def test_judging_something_else_is_told_either_way(one, other, phrase):
    assert phrase in found(one, other)
    assert phrase in found(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (gates("min: 0.9", "min: 0.5, slice: a"), gates("min: 0.5, slice: a", "min: 0.90, name: floor")),
        (gates("min: 0.5, max_regression: 0"), gates("max_regression: 0", "min: 0.5")),
        (gates("min: 0.5, classes: [0, 1]"), gates("min: 0.5, classes: [1]", "min: 0.5, classes: 0")),
        (gates("min: 0.5, slice: [a, b], where: {c: [x, y]}"), gates("min: 0.5, slice: [b, a], where: {c: [y, x]}")),
        ("", "confidence: 0.999\nslices: [age]\nmetrics: [mcc]\nbins: {age: [3]}\nleakage: {id: true}"),
        ("", f"dataset: {{{SPLITS.replace('extra:', 'more:').replace('test.csv', './test.csv')}, id: id}}"),
        (RELATIVE, RELATIVE + "baseline: {path: ./old.csv}\npredictions: {path: ./new.csv, probabilities: p}"),
    ],
)
def test_another_spelling_of_the_same_bar_is_not_told(one, other):
    assert (found(one, other), found(other, one)) == ("", "")


def test_a_check_that_hides_behind_its_default_is_told():
    assert "now skipped" in found("leakage: {id: true}", "", skipped=["id"])
