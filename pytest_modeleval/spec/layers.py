"""Laying one file's settings over another's, with each value remembering where it was written."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_modeleval.core.files import relative_name
from pytest_modeleval.spec.document import Document, Location, Origin
from pytest_modeleval.spec.model import MODEL_ROLES

# Keys as `_shape` spells them.
_SOURCES = re.compile(r"dataset/splits/[^/]*|(predictions|baseline)(/runs(/#)?)?")
_PATHS = re.compile(
    rf"({_SOURCES.pattern})(/join(/#)?)?(/path)?|baseline/snapshot|dataset/classes|inspect/#/dictionary"
    "|options/(vocabulary|chunk_types)"
)
_ADDING_UP = (("gates",), ("slices",))
_STANDING_ALONE = {"snapshot", "history", "constant"}
_ORIGINS = {"path", "runs", "call", "data", *_STANDING_ALONE}


class Node(NamedTuple):
    """`value` is text, a table from Python, or a list or a dict of nodes."""

    value: Any
    origin: Origin
    is_leaf: bool


def _shape(location: Location) -> str:
    return "/".join("#" if isinstance(key, int) else key.replace("/", "_") for key in location)


def nodes_of(document: Document) -> Node:
    def node(value: Any, location: Location) -> Node:
        origin = document.origin(location)
        is_table = location[-1:] == ("data",) and _SOURCES.fullmatch(re.sub("/join(/#)?", "", _shape(location[:-1])))
        if isinstance(value, dict) and not is_table:
            return Node({key: node(item, (*location, key)) for key, item in value.items()}, origin, False)
        if isinstance(value, list) and not is_table:
            return Node([node(item, (*location, index)) for index, item in enumerate(value)], origin, False)
        return Node(value, origin, True)

    return node(document.tree, ())


def laid_over(base: Node, own: Node, location: Location = ()) -> Node:
    """Mappings merge, gates and slices add up, and anything else is replaced."""
    if location in _ADDING_UP and isinstance(base.value, list) and isinstance(own.value, list):
        return own._replace(value=[*base.value, *own.value])
    if _SOURCES.fullmatch(_shape(location)) and "runs" not in location[1:2]:
        base, own = (_with_path_key(node) for node in (base, own))
    if base.is_leaf or own.is_leaf or not (isinstance(base.value, dict) and isinstance(own.value, dict)):
        # An empty or misspelt `gates` must not take the inherited ones away: the schema refuses it.
        return own
    merged = dict(base.value)
    if len(location) == 1 and location[0] in MODEL_ROLES and _ORIGINS & own.value.keys():
        # A model has one origin, and a baseline without outputs takes no other keys.
        replaced = merged.keys() if _STANDING_ALONE & own.value.keys() else _ORIGINS
        merged = {key: node for key, node in merged.items() if key not in replaced}
    for key, node in own.value.items():
        merged[key] = laid_over(merged[key], node, (*location, key)) if key in merged else node
    return own._replace(value=merged)


def _with_path_key(source: Node) -> Node:
    return Node({"path": source}, source.origin, False) if isinstance(source.value, str) else source


def flattened(root: Node, document: Document, fill: Callable[[str], str]) -> Document:
    """`document` with that tree. `fill` changes each text, and then each path is made to start at its folder."""
    flat = replace(document, lines={}, inherited={})

    def plain(node: Node, location: Location) -> Any:
        if node.origin.name != document.name:
            flat.inherited[location] = node.origin
        elif node.origin.line:
            flat.lines[location] = node.origin.line
        if isinstance(node.value, str):
            text = fill(node.value)
            return _from_spec(text, node.origin, document) if _PATHS.fullmatch(_shape(location)) else text
        if node.is_leaf:
            return node.value
        if isinstance(node.value, list):
            return [plain(item, (*location, index)) for index, item in enumerate(node.value)]
        return {key: plain(item, (*location, key)) for key, item in node.value.items()}

    flat.tree = plain(root, ())
    return flat


def _from_spec(path: str, origin: Origin, document: Document) -> str:
    """The environment may make a path an address, or absolute."""
    expanded = os.path.expandvars(path)
    if origin.folder == document.folder or not path or "://" in expanded or Path(expanded).is_absolute():
        return path
    return relative_name(origin.folder / path, document.folder)
