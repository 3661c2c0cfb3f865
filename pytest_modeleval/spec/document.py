"""A spec as a tree of text that remembers its lines. The schema converts types, so `no` and `007` stay names."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import webencodings
import yaml

from pytest_modeleval.core.errors import SpecError, shown
from pytest_modeleval.core.results import matrix_suffix

Location = tuple[str | int, ...]

# A matrix's value, or in a path one from the environment.
VARIABLE = re.compile(r"\$\{(\w+)\}")
MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_MAX_CHARACTERS = 10_000_000
_USUAL_ADVICE = "Check the indentation, and quote values that start with * or hold [ ] { } or ': '."
_CULPRITS = {
    "```": "Remove the ``` lines that came along from Markdown.",
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here or on the line above, as web pages have. Type a plain space.",
}
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Origin(NamedTuple):
    """Where a key was written."""

    name: str
    folder: Path
    line: int | None


@dataclass
class Document:
    """`inherited` has the keys that came from a file that this one extends, and `matrix` the values put in."""

    name: str
    folder: Path
    tree: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    inherited: dict[Location, Origin] = field(default_factory=dict)
    matrix: dict[str, str] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        return self.folder / Path(self.name.removesuffix(matrix_suffix(self.matrix))).name

    def origin(self, location: Location) -> Origin:
        """Of that key, or of its nearest ancestor that was written."""
        for prefix in (location[:length] for length in range(len(location), -1, -1)):
            if prefix in self.inherited:
                return self.inherited[prefix]
            if prefix in self.lines:
                return Origin(self.name, self.folder, self.lines[prefix])
        return Origin(self.name, self.folder, None)

    def line(self, location: Location) -> int | None:
        """A line of this file: for an inherited key, that of `extends`."""
        origin = self.origin(location)
        return origin.line if origin.name == self.name else self.lines.get(("extends",))

    def error(self, location: Location, message: str) -> SpecError:
        name, _, line = self.origin(location)
        return SpecError(f"{name}{f', line {line}' if line else ''}: {message}", self.line(location))

    def error_at(self, line: int | None, message: str) -> SpecError:
        return SpecError(f"{self.name}{f', line {line}' if line else ''}: {message}", line)


def read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def read_document(path: Path, name: str) -> Document:
    try:
        return parse_document(read_file(path), name, path.parent)
    except OSError as error:
        raise SpecError(f"{name}: cannot be read ({error.strerror}). Check the path.") from None


def parse_document(content: bytes, name: str, folder: Path) -> Document:
    document = Document(name, folder)
    if len(content) > MAX_BYTES:
        raise document.error((), "a spec may hold at most 1 MiB. Move long class lists to a file.")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
        root = _composed(text, document)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise document.error_at(line, "this is not UTF-8 text. Save the spec with the UTF-8 encoding.") from None
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, document) from None
    if root is None:
        raise document.error((), "the spec is empty. It needs at least `dataset` with its `splits`.")
    document.lines[()] = root.start_mark.line + 1
    document.tree = _plain(root, (), document)
    return document


def _syntax_error(error: yaml.YAMLError, text: str, document: Document) -> SpecError:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    # A missing space after a key is noticed on the next line.
    nearby = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
    advice = next((advice for culprit, advice in _CULPRITS.items() if culprit in nearby), _USUAL_ADVICE)
    return document.error_at(mark and mark.line + 1, f"this is not valid YAML ({problem}). {advice}")


def _composed(text: str, document: Document) -> yaml.Node | None:
    """Nesting is checked first, since the C composer would overflow its stack, and so is what aliases expand to."""
    # Per open collection: its anchor, and the values and characters before it.
    opened: list[tuple[str | None, int, int]] = []
    anchored: dict[str | None, tuple[int, int]] = {}
    values = characters = 0
    for event in yaml.parse(text, Loader=_LOADER):
        line = event.start_mark.line + 1 if event.start_mark else None
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1, len(event.value)
            values = values + 1
            characters = characters + len(event.value)
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, *_ in opened):
                raise document.error_at(line, "this alias is nested in what it stands for. Remove it.")
            repeated = anchored.get(event.anchor, (0, 0))
            values = values + repeated[0]
            characters = characters + repeated[1]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            anchored[anchor] = values - values_before, characters - characters_before
        if len(opened) > MAX_DEPTH:
            raise document.error_at(line, f"a spec may nest at most {MAX_DEPTH} levels. Flatten it.")
        if values > MAX_VALUES or characters > _MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values and {_MAX_CHARACTERS:,} characters"
            raise document.error_at(line, f"a spec may hold at most {limit}, aliases expanded. Split it.")
    return yaml.compose(text, Loader=_LOADER)


def _plain(node: yaml.Node, location: Location, document: Document) -> Any:
    if len(location) > MAX_DEPTH:
        raise document.error(location, f"a spec may nest at most {MAX_DEPTH} levels, aliases expanded. Flatten it.")
    if isinstance(node, yaml.ScalarNode):
        return node.value
    children: dict[str | int, yaml.Node] = {}
    if isinstance(node, yaml.SequenceNode):
        children.update(enumerate(node.value))
        document.lines.update({(*location, index): child.start_mark.line + 1 for index, child in children.items()})
        return [_plain(child, (*location, index), document) for index, child in children.items()]
    for key, child in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise document.error_at(line, "a key must be plain text. Quote a value that starts with { or [.")
        if key.value in children:
            first = document.lines[(*location, key.value)]
            raise document.error_at(
                line, f"the key {shown(key.value)} is repeated from line {first}. Keep one of them."
            )
        children[key.value] = child
        document.lines[(*location, key.value)] = line
    mapping = {key: _plain(child, (*location, key), document) for key, child in children.items()}
    return _merged(mapping)


def _merged(mapping: dict[str | int, Any]) -> dict[str | int, Any]:
    """YAML's `<<` takes a mapping or a list of them, of which the first wins."""
    bases = mapping.get("<<", [])
    bases = bases if isinstance(bases, list) else [bases]
    if not bases or not all(isinstance(base, dict) for base in bases):
        return mapping
    del mapping["<<"]
    return {key: value for base in (*reversed(bases), mapping) for key, value in base.items()}
