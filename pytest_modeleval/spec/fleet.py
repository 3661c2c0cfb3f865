"""From one file to its specs: `extends` brings in shared settings, and `matrix` makes a spec per combination."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path

from pytest_modeleval.core.errors import listed, shown
from pytest_modeleval.core.results import matrix_suffix
from pytest_modeleval.spec.document import VARIABLE, Document, parse_document, read_file
from pytest_modeleval.spec.layers import Node, flattened, laid_over, nodes_of
from pytest_modeleval.spec.model import Fleet
from pytest_modeleval.spec.validation import validated

MOST_SPECS = 1000
_MOST_FILES = 100

Values = dict[str, str]


def specs_in(document: Document, read: Callable[[Path], bytes] = read_file) -> list[Document]:
    """In the order written. `read` gives an extended file's content, or raises `OSError`."""
    if not isinstance(document.tree, dict) or not document.tree.keys() & Fleet.model_fields.keys():
        return [document]
    read = cache(read)
    specs = []
    # The spec's own matrix comes first, since it may choose the file to extend.
    for own in _combinations(document, {}):
        used: set[str] = set()
        root = _Extending(read, own, used).merged(document)
        for values in _combinations(flattened(root, document, str), own):
            spec = flattened(root, document, _filling(values, used))
            _refuse_unused(spec, values, used)
            tree = {key: value for key, value in spec.tree.items() if key not in Fleet.model_fields}
            specs.append(replace(spec, name=spec.name + matrix_suffix(values), tree=tree, matrix=values))
            if len(specs) > MOST_SPECS:
                raise document.error(("matrix",), f"a matrix may make at most {MOST_SPECS:,} specs. Split it.")
    names = [spec.name for spec in specs]
    if repeated := next((name for name in names if names.count(name) > 1 or "::" in name[len(document.name) :]), None):
        raise document.error(("matrix",), f"the name {repeated} is repeated, or holds `::`. Change that value.")
    return specs


def _settings(document: Document) -> Fleet:
    return validated(Fleet, {key: document.tree[key] for key in Fleet.model_fields if key in document.tree}, document)


def _combinations(document: Document, chosen: Values) -> Iterator[Values]:
    matrix = {name: values for name, values in _settings(document).matrix.items() if name not in chosen}
    if prod(map(len, matrix.values())) > MOST_SPECS:
        raise document.error(("matrix",), f"a matrix may make at most {MOST_SPECS:,} specs. Split it.")
    return (chosen | dict(zip(matrix, values, strict=True)) for values in product(*matrix.values()))


def _filling(values: Mapping[str, str], used: set[str]) -> Callable[[str], str]:
    """Any other name is left for the environment."""

    def value(variable: re.Match[str]) -> str:
        used.add(variable[1])
        return values.get(variable[1], variable[0])

    return lambda text: VARIABLE.sub(value, text)


def _refuse_unused(spec: Document, values: Values, used: set[str]) -> None:
    for name in (name for name in values if name not in used):
        raise spec.error(
            ("matrix", name),
            f"nothing uses ${{{name}}}, so its specs would all check the same. Write it in a value, as in "
            f'`where: {{{name}: "${{{name}}}"}}`, or remove it.',
        )


class _Extending:
    """A file that is reached twice counts once."""

    def __init__(self, read: Callable[[Path], bytes], values: Values, used: set[str]) -> None:
        self._read = read
        self._fill = _filling(values, used)
        self._seen: set[Path] = set()

    def merged(self, document: Document) -> Node:
        root, *layers = map(nodes_of, self._layers(document, [document]))
        for layer in layers:
            root = laid_over(root, layer)
        return root

    def _layers(self, document: Document, chain: list[Document]) -> Iterator[Document]:
        """Those that lose come first."""
        if not isinstance(document.tree, dict):
            raise document.error((), "this must be a mapping of a spec's keys to their values.")
        for written in map(self._fill, _settings(document).extends or ()):
            path = Path(os.path.normpath(document.folder / written))
            name = Path(os.path.normpath(Path(document.name.partition("::")[0]).parent / written)).as_posix()
            if path.resolve() in (link.file.resolve() for link in chain):
                circle = listed([link.name for link in chain])
                raise document.error(("extends",), f"{circle} extend each other in a circle. Remove this `extends`.")
            if path in self._seen:
                continue
            self._seen.add(path)
            if len(self._seen) > _MOST_FILES:
                raise document.error(("extends",), f"a spec may extend at most {_MOST_FILES} files. Merge some.")
            try:
                base = parse_document(self._read(path), name, path.parent)
            except OSError as error:
                advice = "It must be a local file, relative to this one."
                raise document.error(
                    ("extends",), f"{shown(written)} cannot be read ({error.strerror}). {advice}"
                ) from None
            yield from self._layers(base, [*chain, base])
        yield document
