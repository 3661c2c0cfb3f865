"""Which classes the boxes have, and which units their coordinates."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, listed, shown, suggestion
from pytest_modeleval.core.merging import Highest
from pytest_modeleval.sources.images import CATEGORY, FILE_NAMES, LARGEST_SHARE, Images
from pytest_modeleval.sources.labels import in_order
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.class_files import declared_classes
from pytest_modeleval.tasks.classes import Classes, Coding
from pytest_modeleval.tasks.detection.linking import label_column
from pytest_modeleval.tasks.detection.reading import DROPPED, BoxSchema, DetectionSchema, read_sides, spared_boxes
from pytest_modeleval.tasks.detection.yolo_truth import first_category, picture_sizes
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.objections import refuse_hidden_labels

# Boxes with a coordinate beyond this are surely in pixels.
_PIXELS = 8
_DECLARE = "List the names in the order of their numbers in `dataset.classes`."


class _Seen(NamedTuple):
    """One side's labels, and those of the boxes that count; its `Geometry`, and how far its corners reach."""

    labels: Counter[str]
    counting: Counter[str]
    largest: Highest
    has_fractions: bool
    centred: bool
    reach: Highest

    @property
    def normalised(self) -> bool:
        return self.largest.value <= LARGEST_SHARE and (self.centred or self.has_fractions)


def _sides_seen(inputs: Inputs, written: frozenset[str]) -> list[_Seen]:
    seen = []
    for index, side in enumerate(read_sides(inputs, written)):
        counts = side.image != DROPPED
        if index == 0:
            counts &= ~spared_boxes(side, inputs.options)[1]
        labels = side.labels
        geometry = side.geometry
        uses = np.bincount(labels.codes[counts], minlength=len(labels.names)).tolist()
        counting = +Counter(dict(zip(labels.names, uses, strict=True)))
        reach = Highest(float(geometry.shape[:4].max(initial=0)))
        seen.append(
            _Seen(labels.counts(), counting, Highest(geometry.largest), geometry.has_fractions, geometry.centred, reach)
        )
    return seen


def _refuse(inputs: Inputs, written: frozenset[str], index: int, name: str, problem: str) -> None:
    side = read_sides(inputs, written)[index]
    Coding({}, (name, problem)).encode(side.labels, side.boxes.holding(side.boxes.label), side.boxes.label)


def resolve_boxes(survey: Survey) -> DetectionSchema:
    inputs = survey.inputs
    images = inputs.split
    assert isinstance(images, Images)
    categories = images.annotations.categories
    declared = declared_classes(inputs.dataset, inputs.folder)
    written = declared.written if declared else frozenset()

    def refuse(side: int, label: str, problem: str) -> None:
        survey.gather(_refuse, written, side, label, problem)

    seen = survey.gather(_sides_seen, written)
    refuse_hidden_labels(images, seen[0].labels)
    # A category may also be ignored by its id.
    ignored = {
        n if n in categories.values() else categories.get(n, n) for n in map(canonical, inputs.options.ignore or ())
    }
    names = [
        _names_from_one(side.labels, categories)
        if _counts_from_one(survey, seen, index, len(declared or categories), refuse)
        else _class_names(inputs, index, side.labels, categories, declared, ignored, refuse)
        for index, side in enumerate(seen)
    ]
    classes = declared or Classes(list(dict.fromkeys(categories.values())))
    if not len(classes):
        _refuse_other_spelling(names, ignored, refuse)
        classes = Classes.seen_in(names[0].values(), [name for own in names[1:] for name in own.values()])
    if not len(classes):
        raise InputError(f"{images.name} has no boxes, so there is nothing to find. Check that it is the right source.")
    classes = _with_ignored(classes, ignored, {name for own in names for name in own.values()}, survey.notes)
    codings = [_coding(classes, side.labels, own, ignored) for side, own in zip(seen, names, strict=True)]
    sides = [BoxSchema(codings[0])]
    wanted = {codings[0].indexes.get(label) for label in seen[0].counting} | {DROPPED, None}
    for model, side, coding in zip(inputs.models, seen[1:], codings[1:], strict=True):
        fault = None
        if not {coding.indexes.get(label) for label in side.counting} & wanted - {DROPPED, None}:
            fault = "has no detections of any class that the truth has. Check that the step which writes it has run."
        sides.append(BoxSchema(coding, _is_scaled(seen[0], side, inputs, model.table.name), fault))
        if unscored := [label for label in side.counting if coding.indexes.get(label) not in wanted]:
            count = counted(sum(side.counting[label] for label in unscored), "detection")
            absent = classes.names_at(np.unique([coding.indexes[label] for label in unscored]))
            survey.notes.append(
                f"{model.table.name} has {count} of classes with no true box, unscored: {listed(absent)}."
            )
    is_voc = inputs.format.has_voc_rules
    normalised = seen[0].normalised
    sizes = picture_sizes(images) if normalised and any(side.scaled for side in sides) else None
    limit = inputs.options.max_detections
    has_poses = inputs.options.iou_type == "keypoints"
    return DetectionSchema(sides, written, normalised, is_voc, limit, has_poses, sizes, classes=classes)


Refuse = Callable[[int, str, str], None]


def _class_names(
    inputs: Inputs,
    side: int,
    labels: Iterable[str],
    categories: Mapping[str, str],
    declared: Classes | None,
    ignored: set[str],
    refuse: Refuse,
) -> dict[str, str]:
    """The class name that each label stands for. A number may be a category's id or name, or a class's index."""
    labels = in_order(labels)
    as_written = dict(zip(labels, labels, strict=True))
    if not (labels and categories):
        return as_written
    model = inputs.models[side - 1]
    strays = [label for label in labels if label not in categories and label not in ignored]
    by_id = {label: categories.get(label, label) for label in labels}
    if side == 0 or _has_category_ids(model):
        if strays:
            hint = f"Their ids are {listed(list(categories), 12)}; a model's class numbers may need mapping to them."
            refuse(side, strays[0], f"not a category of {inputs.split.name}. {hint}")
        return by_id
    counts_from_zero = model.format.is_file_per_image
    if strays or set(labels) <= set(categories.values()) or (declared and counts_from_zero):
        return as_written
    if not (declared or counts_from_zero):
        return by_id
    in_class_order = declared.names if declared else [categories[key] for key in in_order(categories)]
    by_index = {str(index): name for index, name in enumerate(in_class_order)}
    if by_index.keys() >= set(labels) and (unsure := [label for label in labels if by_index[label] != by_id[label]]):
        problem = (
            f"which is {shown(by_id[unsure[0]])} as a category's id and {shown(by_index[unsure[0]])} counted from 0. "
            + ("Write the names, or head a column of ids `category_id`." if declared else _DECLARE)
        )
        refuse(side, unsure[0], problem)
    return by_id


def _has_category_ids(model: Model) -> bool:
    return label_column(model) == model.table.find(CATEGORY)


def _counts_from_one(survey: Survey, seen: Sequence[_Seen], side: int, classes: int, refuse: Refuse) -> bool:
    """Beside class numbers from 0, exporters write category ids that count from 0 or from 1."""
    inputs = survey.inputs
    model = inputs.models[side - 1]
    labels = in_order(seen[side].labels)
    true = [int(label) for label in seen[0].labels if label.isdecimal()]
    if not (side and labels and true and inputs.format.is_file_per_image):
        return False
    if not (_has_category_ids(model) and all(map(str.isdecimal, labels))):
        return False
    if (first := inputs.options.first_category) is None:
        in_pixels = seen[0].normalised and seen[side].reach.value > _PIXELS
        has_names = bool(model.table.named(FILE_NAMES))
        first = first_category(list(map(int, labels)), true, classes or max(true) + 1, in_pixels, has_names)
    if isinstance(first, str):
        refuse(side, labels[0], first)
    elif first and "0" in labels:
        refuse(side, "0", "but `options.first_category` says that they count from 1. Remove that option.")
    elif first:
        survey.notes.append(f"The category ids of {model.table.name} are read as counting from 1: id 1 is class 0.")
    return first == 1


def _names_from_one(labels: Iterable[str], categories: Mapping[str, str]) -> dict[str, str]:
    indexes = {label: str(int(label) - 1) for label in in_order(labels)}
    return {label: categories.get(index, index) for label, index in indexes.items()}


def _refuse_other_spelling(names: Sequence[Mapping[str, str]], ignored: set[str], refuse: Refuse) -> None:
    """Class numbers on one side and names on the other would score 0 without a word."""
    true_kinds, *kinds = ({name.isdecimal() for name in own if name not in ignored} for own in names)
    for side, own_kinds in enumerate(kinds, 1):
        if true_kinds and own_kinds and not true_kinds & own_kinds:
            problem = f"but the truth has classes such as {shown(next(iter(names[0])))}. {_DECLARE}"
            refuse(side, next(name for name in names[side] if name not in ignored), problem)


def _with_ignored(classes: Classes, ignored: set[str], seen: set[str], notes: list[str]) -> Classes:
    indexes = {name: classes.find(name) for name in ignored}
    for name in sorted(name for name, index in indexes.items() if index is None and name not in seen):
        # A background class is often absent from the data, but a misspelt class must not stay in the metrics.
        if not name.isdecimal() and get_close_matches(name, classes.names, 1, 0.75):
            raise InputError(f"`options.ignore` names no class: {shown(name)}. {suggestion(name, classes.names)}")
        notes.append(f"`options.ignore` lists {shown(name)}, which no box has.")
    return replace(classes, ignored=frozenset(index for index in indexes.values() if index is not None))


def _coding(classes: Classes, labels: Counter[str], names: Mapping[str, str], ignored: set[str]) -> Coding:
    by_name = classes.coding(Counter({name: labels[label] for label, name in names.items() if name not in ignored}))
    indexes = {label: by_name.indexes.get(name, DROPPED) for label, name in names.items()}
    indexes |= {label: DROPPED for label, index in indexes.items() if index in classes.ignored}
    if by_name.fault is None:
        return Coding(indexes)
    faulty, problem = by_name.fault
    return Coding(indexes, (next(label for label, name in names.items() if name == faulty), problem))


def _is_scaled(true: _Seen, found: _Seen, inputs: Inputs, name: str) -> bool:
    """Whether a model's boxes must be brought to the truth's units. Where one side is YOLO's, they can be."""
    images = inputs.split
    assert isinstance(images, Images)
    shares, pixels = (true, found) if true.normalised else (found, true)
    if not shares.normalised or pixels.reach.value <= _PIXELS:
        return False
    has_sizes = images.picture_folder if true.normalised else images.find("width") and images.find("height")
    if not (shares.centred and has_sizes and inputs.options.iou_type == "bbox"):
        in_shares, in_pixels = (images.name, name) if true.normalised else (name, images.name)
        raise InputError(
            f"{in_shares} gives boxes as shares of the image, but {in_pixels} in pixels. Write {name} in the truth's "
            "units. Only YOLO's boxes are converted: detections by the images' width and height, and labels by the "
            "pictures beside them or in their `images` folder."
        )
    return True
