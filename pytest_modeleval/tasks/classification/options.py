"""The options of `multiclass` and `binary`."""

from pydantic import Field

from pytest_modeleval.spec.section import Section, Texts


class MulticlassOptions(Section):
    ignore: Texts | None = Field(None, description="Drop the rows whose truth is one of these classes")


class BinaryOptions(MulticlassOptions):
    positive: str | None = Field(None, description="Needed unless labels are 0/1, -1/1 or false/true")
    threshold: float | None = Field(None, description="Positive from this probability (default 0.5) or score up")
