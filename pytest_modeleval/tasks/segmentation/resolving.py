"""Which class each pixel value stands for, and which values are left out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.figures import LabelMaps
from pytest_modeleval.spec.section import Section, one_or_many
from pytest_modeleval.tasks.base import Schema
from pytest_modeleval.tasks.class_files import declared_classes
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes
from pytest_modeleval.tasks.inputs import Survey
from pytest_modeleval.tasks.segmentation.counting import COUNTS, MapColumn, map_columns
from pytest_modeleval.tasks.segmentation.data import IGNORED, Cells, SegmentationData
from pytest_modeleval.tasks.segmentation.gallery import gallery

_VOID = 255
_VALUE = re.compile(r"-?[0-9]{1,10}")


class Options(Section):
    ignore: Annotated[list[str], BeforeValidator(one_or_many, json_schema_input_type=str | list[str])] | None = Field(
        None, description="Values or classes whose true pixels do not count; default 255, and [] for none"
    )


@dataclass(frozen=True)
class SegmentationSchema(Schema):
    """`codings` gives the class of each value, for the truth and then each model. Only the whole sources have the
    pixels, so the `gallery` of the report is drawn from them.
    """

    codings: Sequence[dict[int, int]]
    gallery: LabelMaps


@dataclass(frozen=True, eq=False)
class _Side:
    """The values of the truth or a model, each with its image."""

    maps: MapColumn
    image: Ints
    value: Ints
    seen: frozenset[int]

    @classmethod
    def of(cls, maps: MapColumn, image: Ints, value: Ints) -> "_Side":
        return cls(maps, image, value, frozenset(np.unique(value).tolist()))

    def error(self, value: int, problem: str) -> InputError:
        return self.maps.error(int(self.image[np.argmax(self.value == value)]), f"holds the value {value}, {problem}")


def resolve_values(survey: Survey) -> SegmentationSchema:
    inputs = survey.inputs
    assert inputs.original is not None
    counts = inputs.split.stored(COUNTS).tolist()
    cells = [Cells.of(counts, model) for model in range(len(inputs.models))]
    columns = map_columns(inputs.original)
    sides = [_Side.of(columns[0], cells[0].image, cells[0].truth)]
    sides += [_Side.of(maps, own.image, own.predicted) for maps, own in zip(columns[1:], cells, strict=True)]
    declared = declared_classes(inputs.dataset, inputs.folder)
    ignored = _ignored(inputs.options, declared)
    if sides[0].seen <= ignored:
        raise InputError(
            f"every pixel of {inputs.split.name} is {listed([*map(str, sorted(sides[0].seen))])}, which is ignored. "
            "Check the maps, or set `options.ignore`."
        )
    whites = _white_masks(sides, declared, inputs.options) if _VOID in ignored else []
    survey.notes.extend(
        dict.fromkeys(f"{side.maps.table.name} holds only 0 and 255, so 255 is read as class 1." for side in whites)
    )
    labels = [
        {value: str(value) for value in side.seen - ignored} | ({_VOID: "1"} if side in whites else {})
        for side in sides
    ]
    classes = declared or _classes_seen(sides[0], labels, inputs.options)
    codings = [_coding(side, own, classes) for side, own in zip(sides, labels, strict=True)]
    classes = _with_ignored(classes, ignored, codings)
    shown_models = zip(cells[: len(inputs.runs)], codings[1:], strict=False)
    models = [
        SegmentationData(len(counts), classes, own.as_classes(codings[0], coding)) for own, coding in shown_models
    ]
    if left_out := sorted(value for value, index in codings[0].items() if index == IGNORED):
        share = 1 - models[0].cells.pixels.sum() / cells[0].pixels.sum()
        survey.notes.append(
            f"{100 * share:.3g}% of the pixels of {inputs.split.name} do not count, since their truth is "
            f"{listed([*map(str, left_out)])}. `options.ignore` sets that."
        )
    return SegmentationSchema(codings, gallery(columns, codings, models), classes=classes)


def _ignored(options: Options, declared: Classes | None) -> frozenset[int]:
    if options.ignore is None:
        is_class = declared is not None and declared.find(str(_VOID)) is not None
        return frozenset() if is_class else frozenset({_VOID})
    values = set()
    for name in options.ignore:
        if _VALUE.fullmatch(name):
            values.add(int(name))
        elif declared:
            index = declared.require(name, "`options.ignore`")
            values |= {int(value) for value, own in declared.indexes.items() if own == index}
        else:
            raise InputError(
                f"`options.ignore` lists {shown(name)}, which is no pixel value. Give a number, or [] for none, or "
                "name the classes in `dataset.classes`."
            )
    return frozenset(values)


def _white_masks(sides: Sequence[_Side], declared: Classes | None, options: Options) -> list[_Side]:
    """The sides that are two-valued masks saved in black and white, whose 255 marks the object and not the void."""
    whites = [side for side in sides if _VOID in side.seen and side.seen <= {0, _VOID}]
    has_two_classes = len(declared) == 2 if declared else all(side.seen <= {0, 1, _VOID} for side in sides)
    if has_two_classes and options.ignore is None and sides[0] not in whites:
        _refuse_mixed_masks(sides[0])
    if has_two_classes and (options.ignore is None or sides[0] not in whites):
        return whites
    if sides[0] in whites:
        raise sides[0].error(
            _VOID,
            "and the truth has no other but 0, so ignoring 255 would leave no object to find. For masks in black and "
            "white, remove `options.ignore`, declare two classes or none, and save the predictions as 0 and 1 or 255.",
        )
    return []


def _refuse_mixed_masks(truth: _Side) -> None:
    """Only an image that has both 1 and 255 shows that 255 is the void, and not another way to save the object."""
    with_void = np.unique(truth.image[truth.value == _VOID])
    with_object = np.isin(with_void, truth.image[truth.value == 1])
    black_and_white = with_void[~with_object & np.isin(with_void, truth.image[truth.value == 0])]
    if len(black_and_white) > np.count_nonzero(with_object):
        raise truth.maps.error(
            int(black_and_white[0]),
            "holds only 0 and 255, while other maps mark the object with 1. Save all the masks alike, or set "
            "`options.ignore: 255` if those pixels are not to count.",
        )


def _classes_seen(truth: _Side, labels: Sequence[dict[int, str]], options: Options) -> Classes:
    if options.ignore is None and {_VOID - 1, _VOID} <= truth.seen:
        raise truth.error(
            _VOID - 1,
            "so 255 may be a class or the white of a smoothed mask, and not the void. Save a mask with two values "
            "only; for class indexes, set `options.ignore` to 255 or to [].",
        )
    names = sorted({name for own in labels for name in own.values()}, key=int)
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"the maps hold {len(names):,} values, and the limit is {MAX_CLASSES:,} classes. Save class indexes."
        )
    return Classes(names, inferred=True)


def _with_ignored(classes: Classes, values: frozenset[int], codings: Sequence[dict[int, int]]) -> Classes:
    """Where classes are named 1, 2, 3, an ignored 0 is not the first of them."""
    indexes = {index for value in values if (index := classes.find(str(value))) is not None}
    return replace(classes, ignored=frozenset(indexes.difference(*(coding.values() for coding in codings))))


def _coding(side: _Side, labels: dict[int, str], classes: Classes) -> dict[int, int]:
    coding = classes.coding(Counter(labels.values()))
    if coding.fault:
        label, problem = coding.fault
        if label not in coding.indexes:
            problem = (
                f"which is not one of the {len(classes):,} classes of `dataset.classes`. Correct the map, declare the "
                "class, or list the value in `options.ignore`."
            )
        raise side.error(next(value for value, own in labels.items() if own == label), problem)
    return {value: coding.indexes[labels[value]] if value in labels else IGNORED for value in side.seen}
