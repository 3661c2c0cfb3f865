"""The registry of leakage checks, with their settings. Each is carried out by its namesake in `leakage/checks`."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, create_model, model_validator

from pytest_modeleval.spec.section import Name, Section, Severity, Share, Texts, switch_or_mapping


class LeakageCheck(Section):
    enabled: bool = Field(True, description="`false` turns the check off")
    severity: Severity = Field("fail", description="`warn` reports without blocking")

    @classmethod
    def runs_unnamed(cls, has_groups: bool) -> bool:
        return False

    @property
    def headers(self) -> list[str | None]:
        """The columns that it cannot do without."""
        return []


class RowsCheck(LeakageCheck):
    """One that finds leaked rows."""

    max_rate: Share = Field(0, description="The share of evaluated examples that may be leaked")


class DefaultCheck(RowsCheck):
    @classmethod
    def runs_unnamed(cls, has_groups: bool) -> bool:
        return True


class GroupCheck(RowsCheck):
    @classmethod
    def runs_unnamed(cls, has_groups: bool) -> bool:
        return has_groups


class FoldingCheck(RowsCheck):
    keep_case: bool = Field(False, description="`true` tells capitals from small letters")


class DuplicatesCheck(FoldingCheck, DefaultCheck):
    columns: Texts | None = Field(None, description="Default: the features that the splits share")


class ColumnCheck(RowsCheck):
    column: Name | None = Field(None, description="The column to compare")

    @model_validator(mode="after")
    def _has_column(self) -> Self:
        if self.enabled and self.column is None:
            raise ValueError("this check needs the `column` to compare, as in {column: name}.")
        return self

    @property
    def headers(self) -> list[str | None]:
        return [self.column]


class TimeCheck(ColumnCheck):
    format: Name | None = Field(None, description="A strptime pattern, for dates that could be read two ways")


class TextCheck(FoldingCheck, ColumnCheck):
    similarity: float = Field(0.8, gt=0, le=1, description="The Jaccard similarity from which texts are copies")


class ContainedCheck(ColumnCheck):
    model_config = ConfigDict(serialize_by_alias=True)

    within: Name | None = Field(None, alias="in", description="The training column to search; default `column`")
    overlap: Share = Field(
        0.8, gt=0, description="The share of a text's runs of 8 words that one training row must hold"
    )

    @property
    def headers(self) -> list[str | None]:
        return [self.column, self.within]


class EmbeddingsCheck(ColumnCheck):
    similarity: float = Field(0.99, gt=0, le=1, description="The cosine similarity from which vectors are copies")


class TargetCheck(LeakageCheck):
    max_score: float = Field(
        0.98, gt=0.5, le=1, description="The AUC or R² from which one feature gives the truth away"
    )
    columns: Texts | None = Field(None, description="Default: the features that the splits share")
    ignore: Texts | None = Field(None, description="Features that may rightly tell the truth")


CHECKS: dict[str, tuple[type[LeakageCheck], str]] = {
    "split": (DefaultCheck, "The split itself"),
    "id": (DefaultCheck, "Shared ids"),
    "duplicates": (DuplicatesCheck, "Equal rows"),
    "group": (GroupCheck, "Shared groups"),
    "time": (TimeCheck, "Rows from training's past"),
    "text": (TextCheck, "Nearly equal texts"),
    "contained": (ContainedCheck, "Texts inside a training document"),
    "files": (ColumnCheck, "Files with equal bytes"),
    "images": (ColumnCheck, "The same picture"),
    "embeddings": (EmbeddingsCheck, "Vectors that point the same way"),
    "target": (TargetCheck, "A feature that gives the truth away"),
}


def _switchable(settings: type[LeakageCheck], description: str) -> Any:
    switch = BeforeValidator(switch_or_mapping, json_schema_input_type=bool | settings)
    return Annotated[settings | None, switch], Field(None, description=description)


if TYPE_CHECKING:
    Leakage = Section
else:
    Leakage = create_model(
        "Leakage",
        __base__=Section,
        __doc__="Checks for evaluated examples that the training splits also hold.",
        **{name: _switchable(*entry) for name, entry in CHECKS.items()},
    )
