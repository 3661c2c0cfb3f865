"""What a tag means: its chunk type, and its role in the chunk."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pytest_modeleval.core.errors import shown, suggestion
from pytest_modeleval.metrics.chunks import BEGIN, END, INSIDE, SINGLE
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.section import Section, Texts
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes


class Scheme(NamedTuple):
    """`roles` are in the order of integer tags. `marks` are those that a chunk needs in strict mode."""

    name: str
    roles: tuple[int, ...]
    marks: int


PLAIN = Scheme("plain", (INSIDE,), INSIDE)
IOB = Scheme("IOB", (BEGIN, INSIDE), BEGIN)
IOE = Scheme("IOE", (INSIDE, END), END)
IOBES = Scheme("IOBES", (BEGIN, INSIDE, END, SINGLE), SINGLE)
# Those of Universal Dependencies, which cannot be chunk tags that have lost their prefix.
PARTS_OF_SPEECH = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)
SCHEMES = {
    **dict.fromkeys(["plain", "IO"], PLAIN),
    **dict.fromkeys(["IOB", "BIO", "IOB1", "IOB2"], IOB),
    **dict.fromkeys(["IOE", "IOE1", "IOE2"], IOE),
    **dict.fromkeys(["IOBES", "BIOES", "BILOU", "BILUO", "BIOUL", "BMES", "BMEOS"], IOBES),
}
PREFIXES = {INSIDE: "I", BEGIN: "B", END: "E", SINGLE: "S"}
_ROLES = {prefix: role for role, prefix in PREFIXES.items()} | {"M": INSIDE, "L": END, "U": SINGLE}
_PREFIXED = re.compile(r"(?P<role>[BIESMLU])(?:[-_](?P<type>.+))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<type>.+)-(?P<role>[BIESMLU])")
_SEVERAL = re.compile(r"[,;|\s]\s*(O\b|[BIES]-)")
_INTEGER = re.compile(r"-?\d{1,18}")
# seqeval's name for the type of a bare B or I.
_UNTYPED = "_"


def _known_scheme(name: str) -> str:
    if (known := {spelling.casefold(): spelling for spelling in SCHEMES}.get(name.casefold())) is None:
        raise ValueError(f"unknown scheme {shown(name)}. {suggestion(name, SCHEMES, 'schemes')}")
    return known


def _counted_types(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not _INTEGER.fullmatch(value):
        return [value]
    if not 0 < int(value) <= MAX_CLASSES:
        raise ValueError(f"chunk_types is {value}. Give a count from 1 to {MAX_CLASSES:,}, or the types' names.")
    return [str(index) for index in range(int(value))]


class TaggingOptions(Section):
    scheme: Annotated[str, AfterValidator(_known_scheme)] | None = Field(
        None, description="plain, IOB, IOE or IOBES; by default any B, I, E or S prefix is read"
    )
    strict: bool = Field(False, description="Count only the chunks that are well formed in the scheme")
    chunk_types: (
        Annotated[list[str], BeforeValidator(_counted_types, json_schema_input_type=int | list[str])] | None
    ) = Field(None, description="The types' names in order, or their count, for integer tags")
    ignore: Texts | None = Field(None, description="Drop the chunks of these types on both sides")

    @model_validator(mode="after")
    def _strict_has_rules(self) -> Self:
        if self.strict and self.scheme in ("IOB1", "IOE1"):
            raise ValueError(f"`strict` needs every chunk marked, which {self.scheme} does not do. Remove `strict`.")
        return self


class Tag(NamedTuple):
    """`type` is None outside any chunk."""

    type: str | None
    role: int = INSIDE


class BadTag(Exception):
    """The message follows the tag in an error."""


def are_tags(names: list[str], scheme: Scheme | None) -> bool:
    """Whether declared classes are the tags in index order, and not the chunk types."""
    return scheme is PLAIN or "O" in names or all(_PREFIXED.fullmatch(name) for name in names)


@dataclass(frozen=True)
class TagReader:
    """An integer tag indexes `tags` if they are declared, and is else decoded by the `scheme` and the `types`."""

    scheme: Scheme | None
    types: Classes | None = None
    tags: Classes | None = None

    def read(self, name: str) -> Tag:
        if _INTEGER.fullmatch(name):
            return self._from_integer(name)
        tag = self.from_text(name)
        if tag.type is not None and self.types and self.types.find(tag.type) is None:
            hint = suggestion(tag.type, self.types.names, "types")
            raise BadTag(f"whose type is not among those declared. {hint} Correct it, or declare every type.")
        return tag

    def from_text(self, name: str) -> Tag:
        if name in ("O", "o"):
            return Tag(None)
        if not name:
            raise BadTag("but every token needs a tag. Write O outside chunks.")
        parts = _PREFIXED.fullmatch(name) or _SUFFIXED.fullmatch(name)
        if self.scheme is PLAIN and not (parts and name[1:2] == "-"):
            return Tag(canonical(name))
        if parts is None or _SEVERAL.search(name):
            raise BadTag(
                "not a tag such as B-PER, I-PER or O. Correct it, or set `options.scheme: plain` for tags without a "
                "prefix. A cell holds a list, or tags with spaces between them."
            )
        role = _ROLES[parts["role"].upper()]
        if self.scheme and role not in self.scheme.roles:
            allowed = ", ".join(PREFIXES[role] for role in self.scheme.roles)
            raise BadTag(
                f"outside the {self.scheme.name} scheme, which has {allowed} and O. Correct it, or `options.scheme`."
            )
        return Tag(canonical(parts["type"] or _UNTYPED), role)

    def _from_integer(self, name: str) -> Tag:
        if self.tags:
            if (index := self.tags.find(name)) is None:
                raise BadTag(f"but `dataset.classes` has {len(self.tags)} tags, counted from 0. List every tag.")
            return self.from_text(self.tags.names[index])
        if self.scheme is None or self.types is None:
            raise BadTag(
                "an integer tag. List the tags in order in `dataset.classes`, as in [O, B-PER, I-PER], or set "
                "`options.scheme` and `options.chunk_types`."
            )
        outside = len(self.types) * len(self.scheme.roles)
        if not 0 <= int(name) <= outside:
            raise BadTag(
                f"but {self.scheme.name} tags of {len(self.types)} types run from 0 to {outside}, which is O. "
                "Correct it, or `options.chunk_types`."
            )
        chunk_type, role = divmod(int(name), len(self.scheme.roles))
        return Tag(None) if int(name) == outside else Tag(self.types.names[chunk_type], self.scheme.roles[role])
