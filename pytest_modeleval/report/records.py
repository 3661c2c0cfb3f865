"""The reports that programs read: results.json, metrics.csv and checks.csv."""

import json
from dataclasses import asdict
from typing import Any

from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import Check, Explanation, Finding, MetricValue, RunResult, Sheet, SpecResult

FORMAT = 1


def results_json(run: RunResult, provenance: Provenance) -> str:
    record = {
        "format": FORMAT,
        "outcome": run.outcome,
        "problems": run.problems,
        "specs": list(map(spec_record, run.specs)),
    }
    return json.dumps(record | asdict(provenance), allow_nan=False) + "\n"


def spec_record(spec: SpecResult) -> dict[str, Any]:
    return {
        "path": spec.path,
        "outcome": spec.outcome,
        "matrix": spec.matrix,
        "task": spec.task,
        "examples": spec.examples,
        "batches": spec.batches,
        "metrics": list(map(_value, spec.metrics)),
        "checks": list(map(_check, spec.checks)),
        "explanations": list(map(_explanation, spec.explanations)),
        "confidence": spec.confidence,
        "directions": spec.directions,
        "notes": [*spec.alerts, *spec.notes],
        "fingerprint": spec.fingerprint,
        "files": spec.sheet_names,
        "inputs": list(map(asdict, spec.inputs)),
    }


def _value(row: MetricValue) -> dict[str, Any]:
    record = {
        "metric": row.metric,
        "class": row.class_name,
        "slice": row.slice,
        "value": row.value,
        "baseline": row.baseline,
        "support": row.support,
    }
    lists = {key: getattr(row, key) for key in ("interval", "difference_interval", "runs", "baseline_runs")}
    record |= {key: level for key in ("interval_confidence", "difference_confidence") if (level := getattr(row, key))}
    return record | {key: list(numbers) for key, numbers in lists.items() if numbers}


def _explanation(explanation: Explanation) -> dict[str, Any]:
    row = explanation.measured
    return {
        "metric": row.metric,
        "class": row.class_name,
        "where": explanation.where,
        "support": row.support,
        "value": row.value,
        "baseline": row.baseline,
        "share": explanation.share,
        "share_of": "regression" if explanation.is_of_regression else "errors",
        "p_value": explanation.p_value,
        "checks": explanation.checks,
    }


def _check(check: Check) -> dict[str, Any]:
    record = {key: getattr(check, key) for key in ("kind", "name", "outcome", "message", "line")}
    if faults := [finding for finding in check.findings if finding.outcome != "passed"]:
        record["faults"] = list(map(_fault, faults))
    if check.unjudged:
        record["unjudged"] = check.unjudged
    return record if check.count is None else record | {"count": check.count}


def _fault(fault: Finding) -> dict[str, Any]:
    record = {key: getattr(fault, key) for key in ("limit", "bound", "excess", "p_value", "within_noise")}
    if fault.rival and fault.interval:
        kind, _ = fault.disparity
        record |= {f"{kind}_interval": list(fault.interval), f"{kind}_confidence": fault.confidence}
    return _value(fault.measured) | record | ({"rival": _value(fault.rival)} if fault.rival else {})


def metrics_sheet(run: RunResult) -> Sheet:
    header = ["spec", "metric", "class", "slice", "value", "baseline", "difference", "support"]
    header += ["low", "high", "difference_low", "difference_high"]
    return Sheet(
        "metrics.csv",
        header,
        lambda: (
            [
                *(spec.path, row.metric, row.class_name, ", ".join(f"{k}={v}" for k, v in row.slice.items())),
                *(row.value, row.baseline, row.difference, row.support),
                *(row.interval or (None, None)),
                *(row.difference_interval or (None, None)),
            ]
            for spec in run.specs
            for row in spec.metrics
        ),
    )


def checks_sheet(run: RunResult) -> Sheet:
    keys = ["kind", "name", "outcome", "count", "line", "message"]
    return Sheet(
        "checks.csv",
        ["spec", *keys],
        lambda: ([spec.path, *(getattr(check, key) for key in keys)] for spec in run.specs for check in spec.checks),
    )
