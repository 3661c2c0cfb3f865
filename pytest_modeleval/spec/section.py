"""What the sections of a spec are made of."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag

from pytest_modeleval.core.errors import shown

Severity = Literal["fail", "warn"]

_FUNCTION = re.compile(r"[\w-]+(\.[\w-]+)*(?<!\.py):\w+(\.\w+)*")


def names_function(value: Any) -> bool:
    """As module:function, or in Python by being one."""
    return callable(value) or (isinstance(value, str) and bool(_FUNCTION.fullmatch(value)))


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def switch_or_mapping(value: Any) -> Any:
    """For a section that `true` or `false` may stand for."""
    return {"enabled": value} if isinstance(value, str) else value


def is_percentage(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def _from_percentage(value: Any) -> Any:
    """Moving the decimal point keeps `7%` exactly the number that `0.07` is."""
    with suppress(ValueError):
        return float(value.rstrip("% ") + "e-2") if is_percentage(value) else value
    return value


def _numbers_only(value: Any) -> Any:
    """One message, where pydantic would give one for each form."""
    for entry in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
        try:
            finite = math.isfinite(float(entry))
        except (TypeError, ValueError):
            finite = False
        if not finite:
            raise ValueError(f"`threshold` holds {shown(entry)}. Give a number, or one per class: {{cat: 0.3}}.")
    return value


Threshold = Annotated[float | list[float] | dict[str, float], BeforeValidator(_numbers_only)]
Name = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[str], Field(min_length=1), BeforeValidator(one_or_many, json_schema_input_type=str | list[str])]
Columns = Name | list[str]
Limit = Annotated[float, BeforeValidator(_from_percentage)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_from_percentage)]
Margin = Annotated[float, Field(ge=0), BeforeValidator(_from_percentage)]


class Section(BaseModel):
    # Building a validator takes about a millisecond, so sections that a spec does not use are never built.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


class AllBut(Section):
    """Every value of a column but these."""

    values: Texts = Field(alias="not", description="The values to leave out")


Filter = list[str] | AllBut
Where = dict[
    str,
    Annotated[
        Annotated[Texts, Tag("str")] | Annotated[AllBut, Tag("str-not")],
        Discriminator(lambda value: "str-not" if isinstance(value, dict | AllBut) else "str"),
    ],
]


def names_in(*keys: Columns | None) -> list[str]:
    """The names and patterns under keys that each hold one, several or none."""
    return [name for key in keys if key for name in ([key] if isinstance(key, str) else key)]
