"""Validating a part of a document, with errors that give the line and the next step."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from pytest_modeleval.core.errors import SpecError, shown, suggestion
from pytest_modeleval.spec.document import Document, Location

Model = TypeVar("Model", bound=BaseModel)

_MOST_ERRORS = 10
# Each one that is read out of pydantic takes memory.
_MOST_READ = 20_000
_EXPECTED = {
    "float_parsing": "a number with a decimal point, such as 0.9",
    "float_type": "a number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "finite_number": "a finite number",
    "bool_parsing": "true or false",
    "string_type": "a single value",
    "string_too_short": "a value",
    "too_short": "at least one entry",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
}


def validated(model: type[Model], tree: Any, document: Document, root: Location = ()) -> Model:
    try:
        return model.model_validate(tree)
    except ValidationError as invalid:
        if (count := invalid.error_count()) > _MOST_READ:
            raise document.error(root, f"there are {count:,} mistakes. Check that this file is a spec.") from None
        # A misspelt key also makes the right one missing, and is the better thing to hear first.
        details = sorted(invalid.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    errors: dict[Location, SpecError] = {}
    for detail in details:
        # pydantic names the arms of a union among the keys.
        location = tuple(
            key
            for key in detail["loc"]
            if not (key in ("str", "str-not", "constrained-str") or str(key).startswith("list["))
        )
        if location not in errors and len(errors) < _MOST_ERRORS:
            errors[location] = document.error((*root, *location), _explained(detail, root, location, model))
    first = list(errors.values())
    raise SpecError("\n".join(map(str, first)), first[0].line)


def _explained(detail: Mapping[str, Any], root: Location, location: Location, model: type[BaseModel]) -> str:
    keys = [key for key in (*root, *location) if isinstance(key, str)]
    path = ".".join(keys) or "the spec"
    section = ".".join(keys[:-1]) or "the spec"
    value = detail["input"]
    match detail["type"]:
        case "extra_forbidden":
            valid = _keys_at(model, location[:-1])
            return f"unknown key {shown(location[-1])} in {section}. {suggestion(str(location[-1]), valid, 'keys')}"
        case "missing":
            return f"{section} lacks the key `{location[-1]}`. Add it."
        case "too_long":
            return f"{path} may have at most {detail['ctx']['max_length']:,} entries. Split the spec."
        case "value_error":
            return str(detail["ctx"]["error"])
        case "literal_error":
            choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{path} cannot be {shown(value)}. {suggestion(str(value), choices)}"
    expected = _EXPECTED.get(detail["type"]) or detail["msg"].removeprefix("Input should be ")
    return f"{path} is {shown(value) if value not in ('', [], {}) else 'empty'}. It must be {expected}."


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for key in location:
        if key in model.model_fields:
            model = _section_in(model.model_fields[str(key)].annotation) or model
    return [field.alias or key for key, field in model.model_fields.items() if key not in ("data", "enabled")]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
