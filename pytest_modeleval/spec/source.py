"""Where a table comes from: the keys that a split and a model's outputs share."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from pytest_modeleval.spec.section import Name, Section, Where


def path_or_mapping(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Source(Section):
    """A file, a folder or a glob of shards."""

    path: Name | None = Field(None, description="Relative to the spec; ${NAME} reads the environment")
    format: Name | None = Field(None, description="Needed where the extension does not tell")
    encoding: Name | None = Field(None, description="Of a text file without a BOM; default UTF-8")
    header: bool | None = Field(None, description="`false` if the first row is data; the columns are then 1, 2, ...")
    sheet: Name | None = Field(None, description="The sheet of a workbook")
    where: Where = Field({}, description="Keep only the rows with these values, or with `not`, without them")
    data: Any = Field(None, description="In Python only: a table or an array in place of `path`", repr=False)

    @property
    def paths(self) -> list[str]:
        return [self.path] if self.path else []

    def relocated(self, move: Callable[[str], str]) -> Self:
        """With each of its `paths` changed."""
        return self.model_copy(update={"path": self.path and move(self.path)})


SplitSource = Annotated[Source, BeforeValidator(path_or_mapping, json_schema_input_type=str | Source)]
