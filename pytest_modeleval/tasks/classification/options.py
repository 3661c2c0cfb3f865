"""The options of `multiclass` and `binary`."""

from math import isfinite
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pytest_modeleval.spec.section import Name, Section, Texts


def _amount_or_column(value: Any) -> Any:
    try:
        amount = float(value)
    except (TypeError, ValueError):
        return value
    if amount < 0 or not isfinite(amount):
        raise ValueError(f"a cost cannot be {value}. Count a gain as the cost of the decision that misses it.")
    return amount


Cost = Annotated[float | Name, BeforeValidator(_amount_or_column)]


class Costs(Section):
    """What each outcome costs: a number, or a column of the split."""

    false_negative: Cost = Field(0.0, description="Of a positive that is missed")
    false_positive: Cost = Field(0.0, description="Of a false alarm")
    true_positive: Cost = Field(0.0, description="Of a positive that is found, such as its review")
    true_negative: Cost = Field(0.0, description="Of a negative that is left alone")

    @model_validator(mode="after")
    def _has_any(self) -> Self:
        if not any(cost for _, cost in self):
            raise ValueError("every cost is 0, so no model could fail. Give `false_negative` and `false_positive`.")
        return self

    @property
    def columns(self) -> list[str]:
        return [cost for _, cost in self if isinstance(cost, str)]


class MulticlassOptions(Section):
    ignore: Texts | None = Field(None, description="Drop the rows whose truth is one of these classes")


class BinaryOptions(MulticlassOptions):
    positive: str | None = Field(None, description="Needed unless labels are 0/1, -1/1 or false/true")
    threshold: float | None = Field(None, description="Positive from this probability (default 0.5) or score up")
    costs: Costs | None = Field(None, description="What each outcome costs, for the metric `cost`")
