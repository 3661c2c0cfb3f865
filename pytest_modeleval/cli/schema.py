"""`modeleval schema`: the JSON Schema of a spec as editors see it, once YAML has given its scalars types."""

from typing import Any

from pydantic.json_schema import models_json_schema

from pytest_modeleval.sources.formats import FORMATS
from pytest_modeleval.spec.model import LIMITS, Spec
from pytest_modeleval.spec.section import Section
from pytest_modeleval.tasks import TASK_NAMES, task_named

Schema = dict[str, Any]

# YAML 1.1 reads 1e-3 as text, and a limit may be a percentage.
_NUMBER_AS_TEXT = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+| ?%)?$"
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")


def spec_schema() -> Schema:
    tasks = [task_named(name) for name in TASK_NAMES]
    models: list[type[Section]] = [Spec, *dict.fromkeys(task.options for task in tasks)]
    references, whole = models_json_schema([(model, "validation") for model in models])
    sections = {name: _as_written(section) for name, section in whole["$defs"].items()}
    for name in ("MainSource", "Joined", "Predictions", "Baseline"):
        del sections[name]["properties"]["data"]
        sections[name]["properties"]["format"] |= {"type": "string", "enum": list(FORMATS)}
    sections["Spec"]["properties"]["task"] |= {"type": "string", "enum": list(TASK_NAMES)}
    sections["MainSource"]["required"] = ["path"]
    sections["Joined"]["required"] = ["path"]
    sections["Gate"]["anyOf"] = [{"required": [limit]} for limit in LIMITS]
    # What a spec extends may hold these.
    del sections["Spec"]["required"], sections["Dataset"]["required"]
    whole_spec = {"required": ["dataset"], "properties": {"dataset": {"required": ["splits"]}}}
    conditions: list[Schema] = [{"if": {"required": ["extends"]}, "else": whole_spec}]
    for task in tasks:
        # Editors offer `examples` as completions, and custom metrics and other parameters stay valid.
        names = {"examples": list(dict.fromkeys(request.name for request in task.metrics.default_requests()))}
        keys = {
            "options": references[task.options, "validation"],
            "metrics": {"items": names},
            "gates": {"items": {"properties": {"metric": names}}},
        }
        conditions.append(
            {"if": {"properties": {"task": {"const": task.name}}, "required": ["task"]}, "then": {"properties": keys}}
        )
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "pytest-modeleval spec",
        **sections.pop("Spec"),
        "allOf": conditions,
        "$defs": sections,
    }


def _as_written(schema: Schema) -> Schema:
    """Names may look like numbers or booleans, and a key is left out rather than null."""
    schema = {key: value for key, value in schema.items() if key != "title" and value is not None}
    for key in _LISTS:
        if key in schema:
            schema[key] = [_as_written(choice) for choice in schema[key] if choice != {"type": "null"}]
    if len(schema.get("anyOf", ())) == 1:
        return schema.pop("anyOf")[0] | schema
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _as_written(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: _as_written(part) for name, part in schema["properties"].items()}
    if schema.get("type") == "string" and not schema.keys() & {"enum", "const"}:
        schema["type"] = ["string", "number", "boolean"]
    elif schema.get("type") == "number":
        schema |= {"type": ["number", "string"], "pattern": _NUMBER_AS_TEXT}
    return schema
