"""Sentences about some rows. They keep their counts and examples apart from their words, so that they merge."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pytest_modeleval.core.errors import InputError, counted, listed
from pytest_modeleval.core.merging import Top


@dataclass(frozen=True)
class Note:
    """`text` is a template over `values`, `{count}` (a number of `noun`) and `{examples}`.

    `more` follows if the count is above 1, and may use `{others}` and `{other_examples}`, which leave out the first.
    """

    text: str
    count: int
    noun: str = "row"
    examples: Top[str] = Top(0)  # noqa: RUF009 (it is immutable)
    values: Mapping[str, str] = field(default_factory=dict)
    more: str = ""

    def merge(self, other: "Note") -> "Note":
        """`values` may tell of the first example, so they come from the note that has it."""
        examples = self.examples.merge(other.examples)
        leading = self if self.count and list(self.examples.keys[:1]) == examples.keys[:1] else other
        return replace(leading, count=self.count + other.count, examples=examples)

    def __str__(self) -> str:
        examples = self.examples.items
        limit = self.examples.limit
        return (self.text + self.more * (self.count > 1)).format(
            count=counted(self.count, self.noun),
            examples=listed(examples, limit, self.count),
            others=counted(self.count - 1, f"other {self.noun}"),
            other_examples=listed(examples[1:], limit - 1, self.count - 1),
            **self.values,
        )


class RowsError(InputError):
    """Some rows are at fault. Where the `subject`, a table and column, has one fault in two partitions, they merge."""

    def __init__(self, note: Note, subject: tuple[str, ...]) -> None:
        super().__init__(note, subject)
        self.note = note
        self.subject = subject

    def __str__(self) -> str:
        return str(self.note)
