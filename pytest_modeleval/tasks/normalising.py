"""`options.normalize`: evening out what should not count as a difference between two texts."""

import threading
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.tokens import joined_texts, lowercased
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.core.words import composed
from pytest_modeleval.spec.section import Section, as_list, names_function
from pytest_modeleval.tasks.importing import imported
from pytest_modeleval.tasks.inputs import Inputs

_KEY = "options.normalize"
# Importing changes `sys.path`, and a worker may read several partitions at once.
_IMPORTING = threading.Lock()


def _without_punctuation(texts: list[str]) -> list[str]:
    """Punctuation is every character of a Unicode P category, as in jiwer. It is removed, not replaced by a space."""
    joined = joined_texts(texts)
    for character in map(chr, range(128)) if joined.isascii() else set(joined):
        if unicodedata.category(character).startswith("P"):
            joined = joined.replace(character, "")
    return joined.split("\0")[:-1]


_BUILT_IN: dict[str, Callable[[list[str]], list[str]]] = {"lowercase": lowercased, "punctuation": _without_punctuation}


def _known_step(step: Any) -> Any:
    if not (names_function(step) or step in list(_BUILT_IN)):
        raise ValueError(
            f"`normalize` has {shown(step)}. Write 'lowercase', 'punctuation' or module:function, such as "
            "tidy:spoken for tidy.py beside the spec."
        )
    return step


def _step_name(step: Any) -> str:
    named = step if hasattr(step, "__qualname__") else type(step)
    return step if isinstance(step, str) else f"{getattr(named, '__module__', 'builtins')}:{named.__qualname__}"


Step = Annotated[Any, AfterValidator(_known_step), PlainSerializer(_step_name), WithJsonSchema({"type": "string"})]


class NormalisingOptions(Section):
    normalize: Annotated[list[Step], BeforeValidator(as_list, json_schema_input_type=str | list[str])] = Field(
        [], description="What to even out on both sides, in order: `lowercase`, `punctuation` or module:function"
    )

    @property
    def step_names(self) -> list[str]:
        return list(map(_step_name, self.normalize))


def normalised(texts: Array, inputs: Inputs, single_spaced: bool = False) -> Array:
    """With `single_spaced`, the gaps that a step leaves where it removes something are closed."""
    if not (steps := inputs.options.normalize):
        return texts
    cells = texts.tolist()
    for step in steps:
        cells = _BUILT_IN[step](cells) if _step_name(step) in _BUILT_IN else _by_users_function(cells, step, inputs)
    if single_spaced and set(map(_step_name, steps)) != {"lowercase"}:
        cells = list(map(" ".join, map(str.split, cells)))
    return np.fromiter(map(str.strip, cells), object, len(cells))


def _by_users_function(texts: list[str], step: Any, inputs: Inputs) -> list[str]:
    """It is called once for each distinct text. A class, as Whisper's normalisers are, is first made an instance."""
    subject = f"The normaliser {_step_name(step)}"
    distinct = list(dict.fromkeys(texts))
    importing = imported(step, _KEY, inputs.folder, inputs.split.workspace, lambda why: InputError(f"`{_KEY}`: {why}"))
    with _IMPORTING, importing as named, blaming(subject, f"for `{_KEY}`"):
        results = list(map(named() if isinstance(named, type) else named, distinct))
    if others := [type(result).__name__ for result in results if not isinstance(result, str)]:
        raise InputError(f"{subject} returned {others[0]}. It must take one text and return one.")
    return list(map(dict(zip(distinct, composed(results), strict=True)).__getitem__, texts))
