"""Synthetic results that hold everything a report can show."""

import math
import random

from pytest_modeleval.core.figures import Alignment, Alignments, Bars, Confusion, Listing, Plot, Series
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import Check, Finding, InputFile, MetricValue, RunResult, SpecResult, worst
from pytest_modeleval.report.page import html_page
from pytest_modeleval.report.summary import markdown_summary

FLOWERS = ["daisy", "dandelion", "rose", "sunflower", "tulip"]
COUNTRIES = ["BR", "DE", "FR", "IN", "JP", "KE", "MX", "NG", "NO", "PL", "TR", "US", "VN", ""]
PRIVATE = "a private remark"
PROVENANCE = Provenance({"pytest-modeleval": "1.2.3"}, "c0ffee" * 6 + "abcd")


def summary_of(*specs, problems=()):
    return markdown_summary(RunResult(list(specs), list(problems)), PROVENANCE)


def page_of(*specs, problems=()):
    return html_page(RunResult(list(specs), list(problems)), PROVENANCE)


def gate(name, rows, limit, bound, broken="failed"):
    """On a metric where higher is better."""
    excesses = [(bound if limit == "min" else row.baseline - bound) - row.value for row in rows]
    findings = [Finding(r, limit, bound, broken if e > 0 else "passed", e) for r, e in zip(rows, excesses, strict=True)]
    for finding in findings:
        finding.interval = (
            finding.measured.interval if limit in ("min", "max") else finding.measured.difference_interval
        )
    outcome = worst(finding.outcome for finding in findings)
    return Check("gate", name, outcome, f"The message of {name}.", 7, findings=findings)


def spec_with(*checks, path="m.eval.yaml"):
    rows = [finding.measured for check in checks for finding in check.findings]
    suite = Check("suite", "suite", "passed", "Evaluated 9 rows.")
    return SpecResult(
        path, "multiclass", examples=9, metrics=rows, checks=[suite, *checks], directions={"recall": "higher"}
    )


def figures(names):
    steps = [index / 50 for index in range(51)]
    curves = [Series(role, steps, [x**power for x in steps]) for role, power in (("candidate", 0.2), ("baseline", 0.3))]
    cloud = [Series(s.role, [1e5 * x for x in steps], [40 * math.sin(99 * y) for y in s.y]) for s in curves]
    named = [Series("candidate", steps, [1 - x ** (k + 2) for x in steps], name) for k, name in enumerate(names[:3])]
    kept = range(min(len(names), 25))
    counts, before = ([[60 if i == j else i * j % step for j in kept] for i in kept] for step in (4, 3))
    words = [("the", "the"), ("cat", "cap"), ("sat", "sat"), ("", "down"), ("on", "on"), (PRIVATE, ""), (names[0], "x")]
    return [
        Confusion(names[:25], counts, list(map(sum, counts)), len(names), before),
        Plot("ROC curve", "False positive rate", "True positive rate", curves, "lines", (0, 1), (0, 1), "diagonal"),
        Plot("Residuals", "Prediction", "Residual", cloud, "points", guide="zero"),
        Plot("Curves by class", "Recall", "Precision", named),
        Bars("Errors by kind", "Share", names[:3], [0.2, None, 0.05], [0.1, 0.3, None]),
        Alignments("Worst utterances", [Alignment(names[0], words, words[:3])]),
        Listing("Newly wrong", ["id", "text", "loss"], [[name, PRIVATE, 0.5] for name in names], 7_000, marked=[0]),
    ]


def full_spec(path="flowers.eval.yaml", classes=FLOWERS, countries=COUNTRIES, failing=True):
    draw = random.Random(4)

    def row(metric, class_name=None, **slice_values):
        baseline, change = draw.uniform(0.85, 0.95), draw.uniform(-0.07, 0.04)
        value, support = baseline + change, draw.randint(30, 2000)
        intervals = (value - 0.02, value + 0.01), (change - 0.015, change + 0.015)
        return MetricValue(metric, class_name, slice_values, value, baseline, support, *intervals)

    overall = [row(name) for name in ("accuracy", "f1_macro", "roc_auc_macro")]
    precision, recall = ([row(metric, name) for name in classes] for metric in ("precision", "recall"))
    sliced = [row("accuracy", country=name) for name in countries]
    checks = [
        Check("suite", "suite", "passed", "Evaluated 3,670 rows.", 1),
        gate("accuracy", overall[:1], "min", 0.5),
        gate("recall", recall, "min", 0.86 if failing else 0.7),
        gate("accuracy[country]", sliced, "max_regression", 0.05 if failing else 0.1),
        Check("leakage", "id", "skipped", "Not checked: the ids are row numbers."),
    ]
    if failing:
        checks.append(Check("leakage", "duplicates", "failed", "2 of 3,670 equal a training row: e1, e2.", count=2))
        checks.append(Check("policy", "accuracy", "warned", "min was lowered from 0.9 to 0.5.", 5))
    return SpecResult(
        path,
        "multiclass",
        examples=3670,
        has_baseline=True,
        metrics=[*overall, *precision, *recall, *sliced],
        checks=checks,
        directions=dict.fromkeys(["accuracy", "f1_macro", "precision", "recall"], "higher"),
        headline=["accuracy", "f1_macro", "roc_auc_macro"],
        class_headline=["precision", "recall"],
        figures=figures(classes),
        notes=[f"12 predictions are for ids outside the split, such as {classes[0]}."],
        inputs=[InputFile("test", "data/test.csv", 3670, 1, 81_000), InputFile("predictions", "out/*.csv", 3682, 4)],
        fingerprint="00f1a2b3c4d5e6f7",
        sheet_names=["flowers #1/confusion.csv"],
    )


def broken_spec(path="broken.eval.yaml"):
    cause = "data/test.csv does not exist. Check the path."
    gates = [Check("gate", name, "error", f"Not judged. {cause}", 4) for name in ("accuracy", "recall")]
    return SpecResult(path, "binary", checks=[Check("suite", "suite", "error", cause, 1), *gates])


def numbered(prefix, count):
    return [f"{prefix}{index}" for index in range(count)]
