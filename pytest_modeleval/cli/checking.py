"""Holding what `modeleval init` has assumed against the data, so that it never blesses a misread or useless model."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.results import Finding, MetricValue, SpecResult, digits
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.pipeline.running import Settings, run
from pytest_modeleval.report.phrases import worsening
from pytest_modeleval.report.tables import overall_rows
from pytest_modeleval.spec.model import LOWEST_FIRST
from pytest_modeleval.tasks.custom import request_for

# With fewer examples than this, a good model may well be unable to prove itself.
_FEWEST_FOR_PROOF = 100
_NOTHING_WRITTEN = "Nothing was written, since gates at these values would protect nothing."


def refuse_useless(plan: Plan, result: SpecResult, metrics: Sequence[str], is_read_as_told: bool) -> None:
    """`metrics` are those that would be gated."""
    assert plan.task is not None
    rows = [row for name, row in overall_rows(result).items() if name in metrics and row.value is not None]
    if plan.task.has_constant:
        _refuse_no_better_than_constant(plan, rows)
    elif plan.task.has_classes:
        _refuse_one_class_everywhere(result)
    rates = [row for row in rows if request_for(plan.task, row.metric).metric.is_rate]
    if rates and all((row.value or 0) >= 1 for row in rates):
        told = f"{rates[0].metric} is {digits(rates[0].value)}"
        raise InputError(f"{told}, which is no better than answering nothing. Check the columns. {_NOTHING_WRITTEN}")
    if plan.task.has_queries and rows and not is_read_as_told:
        _refuse_upside_down(plan, rows[0])


def _refuse_no_better_than_constant(plan: Plan, rows: Sequence[MetricValue]) -> None:
    result = _against_constant(plan, [row.metric for row in rows] or ["accuracy"])
    _refuse_worse_than_chance(result)
    compared = [finding for check in result.checks for finding in check.findings]
    if compared and not any(_is_better(finding, result) for finding in compared):
        measured = (finding.measured for finding in compared)
        told = [f"{row.metric} {digits(row.value)} against {digits(row.baseline)}" for row in measured]
        raise InputError(
            f"the model is not clearly better than a constant answer: {listed(told)}. Check --label, --prediction and "
            f"--positive. {_NOTHING_WRITTEN}"
        )
    for finding in compared:
        if finding.measured.metric.startswith("roc_auc") and not _is_better(finding, result):
            raise InputError(
                f"{finding.measured.metric} is {digits(finding.measured.value)}, so the numbers rank no better than "
                f"chance. If they are not the model's, name its decision with --prediction. {_NOTHING_WRITTEN}"
            )


def _refuse_one_class_everywhere(result: SpecResult) -> None:
    values = {(row.metric, row.class_name): row.value for row in result.metrics if row.class_name and not row.slice}
    recalls = {name: value for (metric, name), value in values.items() if metric == "recall" and value is not None}
    found = [name for name, value in recalls.items() if value]
    if len(recalls) > len(found) == 1 and recalls[found[0]] == 1 and values.get(("precision", found[0]), 1) != 1:
        raise InputError(
            f"the model gives the constant answer {shown(found[0])}. Check its outputs. {_NOTHING_WRITTEN}"
        )


def _against_constant(plan: Plan, metrics: Sequence[str]) -> SpecResult:
    """The constant is the evaluated split's own, which no other can beat by luck."""
    gates = [{"metric": name, "min_improvement": "0"} for name in metrics]
    tree = plan.document.tree | {"gates": gates, "baseline": {"constant": "true"}, "explain": "false"}
    probe = make_plan(replace(plan.document, tree=tree))
    return run(replace(probe, training=[], leakage=[]), Settings())


def _refuse_worse_than_chance(result: SpecResult) -> None:
    for row in overall_rows(result).values():
        if row.metric.startswith("roc_auc") and row.value is not None and row.value < 0.5:
            raise InputError(
                f"{row.metric} is {digits(row.value)}, which is worse than chance, so the outputs may be read the "
                f"wrong way round. Check --positive, --prediction and --numbers. {_NOTHING_WRITTEN}"
            )


def _is_better(finding: Finding, result: SpecResult) -> bool:
    row = finding.measured
    if worsening(row, result.directions.get(row.metric)) >= 0:
        return False
    low, high = finding.interval or (None, None)
    is_clear = (low is not None and low > 0) or (high is not None and high < 0)
    return is_clear or row.support < _FEWEST_FOR_PROOF or finding.interval is None


def _refuse_upside_down(plan: Plan, row: MetricValue) -> None:
    model = plan.models[0]
    if (key := model.output_key) is None:
        return
    other = "distances" if key not in LOWEST_FIRST else "scores"
    turned = model.model_copy(update={key: None, other: getattr(model, key)})
    result = run(replace(plan, models=[turned], leakage=[]), Settings())
    if (value := getattr(overall_rows(result).get(row.metric), "value", None)) is not None and value > (row.value or 0):
        raise InputError(
            f"{row.metric} is {digits(row.value)} with the numbers read as {key}, but {digits(value)} the other way "
            "round. Say which they are: --numbers scores if the highest comes first, or --numbers ranks if the lowest."
        )
