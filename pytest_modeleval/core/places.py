"""Where something stands in a user's file."""

from typing import NamedTuple

from pytest_modeleval.core.errors import shown


class Place(NamedTuple):
    """`part` is text such as `line 7` or `row 3`. `entry` counts a list's entries from 1, and is 0 for a whole cell."""

    file: str
    part: str = ""
    id: str = ""
    entry: int = 0

    def __str__(self) -> str:
        text = f"{self.file}, {self.part}" if self.part else self.file
        if self.id:
            text += f" (id {shown(self.id)})"
        return f"{text}, entry {self.entry}" if self.entry else text

    @property
    def short(self) -> str:
        """For a message that has named the file already."""
        return self.part or self.file
