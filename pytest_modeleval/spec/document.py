"""A spec as a tree of text that remembers its lines. The schema converts types, so `no` and `007` stay names."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import webencodings
import yaml

from pytest_modeleval.errors import SpecError, shown

Location = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000


@dataclass
class Document:
    name: str
    folder: Path
    tree: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def line(self, location: Location) -> int | None:
        """The line of that key, or of its nearest ancestor that was written."""
        prefixes = (location[:length] for length in range(len(location), -1, -1))
        return next((self.lines[prefix] for prefix in prefixes if prefix in self.lines), None)

    def error(self, location: Location, message: str) -> SpecError:
        return self.error_at(self.line(location), message)

    def error_at(self, line: int | None, message: str) -> SpecError:
        return SpecError(f"{self.name}{f', line {line}' if line else ''}: {message}", line)


def read_document(path: Path, name: str) -> Document:
    try:
        with path.open("rb") as file:
            return parse_document(file.read(MAX_BYTES + 1), name, path.parent)
    except OSError as error:
        raise SpecError(f"{name}: cannot be read ({error.strerror}). Check the path.") from None


def parse_document(content: bytes, name: str, folder: Path) -> Document:
    document = Document(name, folder)
    if len(content) > MAX_BYTES:
        raise document.error((), "a spec may hold at most 1 MiB. Move long class lists to a file.")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise document.error_at(line, "this is not UTF-8 text. Save the spec with the UTF-8 encoding.") from None
    except RecursionError:
        raise document.error((), f"a spec may nest at most {MAX_DEPTH} levels. Flatten it.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        advice = "Indent with spaces, and quote values that start with * or hold [ ] { } or ': '."
        raise document.error_at(mark and mark.line + 1, f"this is not valid YAML ({problem}). {advice}") from None
    if root is None:
        raise document.error((), "the spec is empty. It needs at least `dataset` with its `splits`.")
    document.lines[()] = root.start_mark.line + 1
    document.tree = _plain(root, (), document)
    return document


def from_mapping(spec: Mapping[str, Any], name: str, folder: Path) -> Document:
    """A spec built in Python, with its scalars turned into the text that YAML would hold."""
    return Document(name, folder, as_text(spec))


def as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        # A source's `data` is a table in memory, but a split may be named `data` too.
        return {
            as_text(key): item if key == "data" and not _is_source(item) else as_text(item)
            for key, item in value.items()
            if item is not None
        }
    if isinstance(value, list | tuple | range):
        return [as_text(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | os.PathLike) or getattr(value, "ndim", 1) == 0 else value


def _is_source(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "data" in value or isinstance(value.get("path"), str | os.PathLike)
    return isinstance(value, str | os.PathLike)


def _plain(node: yaml.Node, location: Location, document: Document) -> Any:
    if len(location) > MAX_DEPTH:
        raise document.error(location, f"a spec may nest at most {MAX_DEPTH} levels. Check for an alias to itself.")
    if len(document.lines) > MAX_VALUES:
        raise document.error(location, f"a spec may hold at most {MAX_VALUES:,} values, aliases expanded. Split it.")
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
    return {**mapping.pop("<<"), **mapping} if isinstance(mapping.get("<<"), dict) else mapping
