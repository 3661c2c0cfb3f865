"""What a task wants drawn, as plain numbers of bounded size. The report decides how it looks."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

Role = Literal["candidate", "baseline"]
ROLES: tuple[Role, Role] = ("candidate", "baseline")


@dataclass
class Series:
    role: Role
    x: list[float]
    y: list[float]
    name: str = ""


@dataclass
class Plot:
    """Lines or points over two numeric axes. A range left out fits the data."""

    title: str
    x_label: str
    y_label: str
    series: list[Series]
    marks: Literal["lines", "points"] = "lines"
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    guide: Literal["diagonal", "zero"] | None = None
    kind: Literal["plot"] = "plot"


@dataclass
class Bars:
    """One value per name, for the candidate and any baseline."""

    title: str
    value_label: str
    names: list[str]
    values: list[float | None]
    baseline: list[float | None] | None = None
    kind: Literal["bars"] = "bars"


@dataclass
class Confusion:
    """Rows are the truth. Of many classes only the most confused are kept; `class_count` counts them all."""

    classes: list[str]
    counts: list[list[float]]
    row_totals: list[float]
    class_count: int
    baseline: list[list[float]] | None = None
    title: str = "Confusion matrix"
    kind: Literal["confusion"] = "confusion"


@dataclass
class Alignment:
    """An utterance as (reference word, output word) pairs; an empty side is an insertion or a deletion."""

    id: str
    pairs: list[tuple[str, str]]
    baseline: list[tuple[str, str]] | None = None


@dataclass
class Alignments:
    title: str
    utterances: list[Alignment]
    kind: Literal["alignments"] = "alignments"


@dataclass
class Difference:
    """A text beside the one that was expected, as pairs like an `Alignment`'s."""

    pairs: list[tuple[str, str]]


ListedCell = str | float | Difference | None


@dataclass
class Listing:
    """The first rows of `total`. It may hold row content, so it appears in the HTML report only.

    `marked` holds the indexes of rows to point out. `checks` names the failed checks that these are the examples of.
    """

    title: str
    header: list[str]
    rows: list[list[ListedCell]]
    total: int
    note: str = ""
    marked: list[int] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    kind: Literal["listing"] = "listing"


@dataclass
class SmallMap:
    """`colours` has a byte per pixel, row by row."""

    caption: str
    colours: bytes


@dataclass
class MappedImage:
    id: str
    width: int
    maps: list[SmallMap]


@dataclass
class LabelMaps:
    """A pixel's colour is its class's index in `classes`, or else `OTHER` or `IGNORED`."""

    MOST_CLASSES: ClassVar = 10
    OTHER: ClassVar = 10
    IGNORED: ClassVar = 11

    title: str
    classes: list[str]
    images: list[MappedImage]
    kind: Literal["label_maps"] = "label_maps"


Figure = Plot | Bars | Confusion | Alignments | Listing | LabelMaps
