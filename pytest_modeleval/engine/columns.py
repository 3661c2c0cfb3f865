"""Settling what the models' columns are, once the sources are open and before a task looks at them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.slices import bins_of
from pytest_modeleval.sources.class_scores import by_class
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import WHOLE_ARRAY
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.tasks.inputs import Inputs, Model


def settled(plan: Plan, inputs: Inputs, sources: Sources) -> Inputs:
    """Models that share a table still do, and one whose columns are in the split still has the split."""
    tables = {table: table for table in (inputs.split, *(model.table for model in inputs.models))}
    has_classes = bool(plan.task and plan.task.has_classes)
    specs = []
    for model in inputs.models:
        spec = model.spec
        was_bare = model.table.is_array or spec.column_name or spec.join
        key = spec.output_key
        if key and has_classes and (spread := by_class(tables[model.table], getattr(spec, key))):
            tables[model.table], pattern = spread
            spec = spec.model_copy(update={key: pattern})
        if was_bare and not (tables[model.table].is_array or model.table.id_column or model.in_split or spec.match):
            spec = spec.model_copy(update={"match": "position"})
        specs.append(spec)
    for original, table in tables.items():
        own = [spec for model, spec in zip(inputs.models, specs, strict=True) if model.table is original]
        names = names_in(*(getattr(spec, key) for spec in own for key in ("label", spec.output_key) if key))
        if any("*" in name for name in names):
            sliced = [column for column in plan.slice_columns if not bins_of(column, plan.spec.bins)]
            tables[original] = table.changed(named_by_keys=names + sliced)
    models = [
        replace(model, spec=spec, table=tables[model.table]) for model, spec in zip(inputs.models, specs, strict=True)
    ]
    patterns = names_in(*(getattr(spec, spec.output_key) for spec in specs if spec.output_key))
    inputs = replace(
        inputs, split=tables[inputs.split], models=models, output_columns=[*inputs.output_columns, *patterns]
    )
    return _with_stored_classes(plan, inputs, sources)


def _with_stored_classes(plan: Plan, inputs: Inputs, sources: Sources) -> Inputs:
    """A file's own names for its class indexes are used where a model answers with names, and for tags."""
    dataset = inputs.dataset
    column = inputs.split.find(dataset.label if isinstance(dataset.label, str) else "label")
    if not (plan.task and plan.task.has_classes and column) or dataset.classes or inputs.split.kind(column) == "text":
        return inputs
    # The answers are looked at last, since spelling out a hundred label maps takes half a minute.
    if not (names := sources.class_names(dataset.splits[plan.evaluated], column)):
        return inputs
    has_names = any(re.search(r"[^\W\d_]{2}", name) for model in inputs.models for name in _answers(model))
    has_tags = inputs.split.kind(column) == "list" and "O" in names and not inputs.options.model_fields_set
    if not (has_names or has_tags):
        return inputs
    return replace(inputs, dataset=dataset.model_copy(update={"classes": names}))


def _answers(model: Model) -> Iterator[str]:
    """A few of its decisions, and the classes that its columns are headed with."""
    table = model.table
    spec = model.spec
    for pattern in names_in(getattr(spec, spec.output_key or "label")):
        yield from (
            name for column, name in table.matching(pattern).items() if "*" in pattern and not table.is_list(column)
        )
    for column in table.named(names_in(spec.label) or ["prediction", WHOLE_ARRAY] * (not spec.output_key)):
        if table.kind(column) in ("text", "list"):
            yield from (cell for cell in table.head(column) if cell.lower() not in ("true", "false"))
