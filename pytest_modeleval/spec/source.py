"""Where a table comes from: the keys that a split and a model's outputs share."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from pytest_modeleval.spec.section import Name, Section, Where, as_list


def path_or_mapping(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Source(Section):
    """A file, a folder or a glob of shards."""

    path: Name | None = Field(None, description="Relative to the spec; ${NAME} reads the environment")
    format: Name | None = Field(None, description="Needed where the extension does not tell")
    encoding: Name | None = Field(None, description="Of a text file without a BOM; default UTF-8")
    header: bool | None = Field(None, description="`false` if the first row is data; the columns are then 1, 2, ...")
    sheet: Name | None = Field(None, description="The sheet of a workbook")
    records: Name | None = Field(None, description="The path to the list of records in a JSON document")
    column_name: Name | None = Field(None, alias="as", description="A name for the source's only column")
    where: Where = Field({}, description="Keep only the rows with these values, or with `not`, without them")
    data: Any = Field(None, description="In Python only: a table or an array in place of `path`", repr=False)

    @property
    def paths(self) -> list[str]:
        return [self.path] if self.path else []

    @property
    def joined(self) -> "Sequence[Joined]":
        return ()

    def relocated(self, move: Callable[[str], str]) -> Self:
        """With each of its `paths` changed."""
        return self.model_copy(update={"path": self.path and move(self.path)})


class Joined(Source):
    """A source that adds columns to another."""

    id: Name | None = Field(None, description="Its column of ids or queries, if named otherwise than the other's")


JoinedSource = Annotated[Joined, BeforeValidator(path_or_mapping, json_schema_input_type=str | Joined)]
Joins = Annotated[
    list[JoinedSource],
    Field(min_length=1),
    BeforeValidator(as_list, json_schema_input_type=JoinedSource | list[JoinedSource]),
]


class MainSource(Source):
    """A file, a folder or a glob of shards, to which others may be joined."""

    join: Joins | None = Field(None, description="Sources whose columns are added, by id or query, else by position")

    @property
    def paths(self) -> list[str]:
        return [*super().paths, *(path for other in self.joined for path in other.paths)]

    @property
    def joined(self) -> Sequence[Joined]:
        return self.join or ()

    def relocated(self, move: Callable[[str], str]) -> Self:
        join = [other.relocated(move) for other in self.joined] or None
        return super().relocated(move).model_copy(update={"join": join})


# The keys that say how a file is read.
FILE_KEYS = ("format", "encoding", "header", "sheet", "records")
# All that decide which table a path gives.
READING_KEYS = (*FILE_KEYS, "column_name", "join")


SplitSource = Annotated[MainSource, BeforeValidator(path_or_mapping, json_schema_input_type=str | MainSource)]
