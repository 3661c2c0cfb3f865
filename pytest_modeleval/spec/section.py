"""What the sections of a spec are made of."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

Severity = Literal["fail", "warn"]


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, Field(min_length=1)]
Texts = Annotated[list[str], Field(min_length=1), BeforeValidator(_one_or_many, json_schema_input_type=str | list[str])]
Columns = Name | list[str]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    # Building a validator takes about a millisecond, so sections that a spec does not use are never built.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


def names_in(*keys: Columns | None) -> list[str]:
    """The names and patterns under keys that each hold one, several or none."""
    return [name for key in keys if key for name in ([key] if isinstance(key, str) else key)]
