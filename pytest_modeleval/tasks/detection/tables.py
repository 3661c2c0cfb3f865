"""Tables of boxes: which columns hold what, and the images behind them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, factorize, owners_of
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources import images as known
from pytest_modeleval.sources.identity import codes_of
from pytest_modeleval.sources.images import Annotations, Images, images_of, whole_numbers
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.spec.section import Columns, Section, Texts
from pytest_modeleval.tasks.columns import require_id

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]

IMAGE_COLUMNS = (known.IMAGE, "image", *known.FILE_NAMES, "id")
LABEL_COLUMNS = (known.LABEL, "labels", "class", "category", known.CATEGORY)
SCORE_COLUMNS = (known.SCORE, "scores", "confidence")
CROWD = "iscrowd"
DIFFICULT = "difficult"
AREA = "area"
BITMAPS = "masks"
# The columns that each `iou_type` judges in place of boxes.
OUTLINES_OF = {"bbox": (), "segm": (known.SEGMENTATION, BITMAPS), "keypoints": (known.KEYPOINTS,)}
OUTLINES = (*OUTLINES_OF["segm"], *OUTLINES_OF["keypoints"])
POSES_PER_IMAGE = 20
_LIST_COLUMNS = ("bbox", "box", "boxes")
_LAYOUTS: list[tuple[tuple[str, ...], BoxFormat | None]] = [
    (known.CORNERS, "xyxy"),
    (("x_min", "y_min", "x_max", "y_max"), "xyxy"),
    (("x1", "y1", "x2", "y2"), "xyxy"),
    (("left", "top", "right", "bottom"), "xyxy"),
    (known.CORNER_AND_SIZE, "xywh"),
    (known.CENTRE_AND_SIZE, "cxcywh"),
    (("cx", "cy", "w", "h"), "cxcywh"),
    # x and y are a corner to some tools and the centre to others.
    (("x", "y", "width", "height"), None),
    (("x", "y", "w", "h"), None),
    *(((name,), None) for name in _LIST_COLUMNS),
]
_FLAGS = {"": False, "0": False, "false": False, "no": False, "true": True, "yes": True, "difficult": True}


def _largest(limits: object) -> object:
    """pycocotools takes a list, of which only the largest limits the matching."""
    if isinstance(limits, list) and limits and all(str(limit).isdecimal() for limit in limits):
        return max(map(int, limits))
    return limits


class Options(Section):
    iou_type: Literal["bbox", "segm", "keypoints"] = Field("bbox", description="Whether to judge boxes, masks or poses")
    sigmas: list[Annotated[float, Field(gt=0, le=1)]] | None = Field(
        None, min_length=1, description="How far each keypoint may stray; default COCO's 17"
    )
    count_difficult: bool = Field(False, description="Whether boxes marked difficult must be found too")
    ignore: Texts | None = Field(None, description="Classes, such as a background, whose boxes are dropped")
    max_detections: Annotated[int, BeforeValidator(_largest)] = Field(
        100, ge=1, le=10**6, description="How many detections per image and class COCO's metrics look at; 20 poses"
    )
    box: Texts | None = Field(None, description="A table's four coordinate columns, or its one column of lists")
    box_format: BoxFormat | None = Field(None, description="What the coordinates mean, where their names do not say")
    first_category: Annotated[int, Field(ge=0, le=1)] | None = Field(
        None, description="The `category_id` of class 0 of YOLO labels, where the detections do not show it"
    )

    @model_validator(mode="before")
    @classmethod
    def _with_limit_of_poses(cls, given: Any) -> Any:
        has_poses = isinstance(given, dict) and given.get("iou_type") == "keypoints"
        return {"max_detections": POSES_PER_IMAGE} | given if has_poses else given

    @model_validator(mode="after")
    def _sigmas_need_poses(self) -> Self:
        if self.sigmas and self.iou_type != "keypoints":
            raise ValueError("`sigmas` is for `iou_type: keypoints`. Add that, or remove `sigmas`.")
        return self


@dataclass(frozen=True)
class Geometry:
    """`shape` is that of `Boxes`. The rest tells whether the coordinates, as written, may be shares of the image."""

    shape: Floats
    largest: float = 0
    has_fractions: bool = False
    centred: bool = False


def first_found(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(None, map(table.find, names)), None)


def has_boxes(table: Table, options: Options | None = None) -> bool:
    return bool(_layout(table, options)[0])


def outlines_in(table: Table) -> str:
    """The values of `iou_type` for which it has a column, in words."""
    return " or ".join(iou_type for iou_type, names in OUTLINES_OF.items() if first_found(table, names))


def named_or_usual(table: Table, named: Columns | None, usual: tuple[str, ...], key: str) -> str:
    if isinstance(named, list) and len(named) != 1:
        raise InputError(f"`{key}` names {len(named)} columns, but a box has one. Name it.")
    if named is not None:
        return table.require(named if isinstance(named, str) else named[0], f"`{key}`")
    if (column := first_found(table, usual)) is None:
        raise InputError(
            f"{table.name} has no column {shown(usual[0])}. Name the one to use with `{key}`; its columns are "
            f"{listed([*map(shown, table.columns)], 20)}."
        )
    return column


def _layout(table: Table, options: Options | None = None) -> tuple[list[str], BoxFormat | None]:
    """The coordinate columns, and their meaning if it is known. `box` may name those of one source only."""
    layouts = _LAYOUTS
    if options and options.box:
        named = tuple(options.box)
        layouts = [(named, options.box_format or dict(_LAYOUTS).get(named)), *_LAYOUTS]
    for names, meaning in layouts:
        if all(columns := [table.find(name) for name in names]):
            return list(map(str, columns)), meaning
    return [], None


def check_box_option(sources: list[Table], options: Options) -> None:
    if not options.box:
        return
    if len(options.box) not in (1, 4):
        raise InputError(f"`options.box` names {len(options.box)} columns. Name four, or one with lists of four.")
    if not any(all(map(table.find, options.box)) or not len(table) for table in sources):
        for name in options.box:
            sources[0].require(name, "`options.box`")


class BoxTable:
    """A source's boxes, whether it has a row per box or a row per image with lists. `row` gives each box's row."""

    def __init__(self, table: Table, label: str) -> None:
        self.table = table
        self.label = label
        self.nested = bool(len(table)) and table.is_list(label)
        self._lengths = self.table.explode(label)[1] if self.nested else None
        self.row = np.arange(len(table)) if self._lengths is None else owners_of(self._lengths)

    def __len__(self) -> int:
        return len(self.row)

    def holding(self, column: str) -> Table:
        """A table with that column and a row per box."""
        if self._lengths is None:
            return self.table
        entries, lengths = self.table.explode(column)
        if len(uneven := np.flatnonzero(lengths != self._lengths)):
            problem = f"a list of {lengths[uneven[0]]} for {self._lengths[uneven[0]]} labels. Give one entry per box."
            raise self.table.error(uneven, column, problem)
        return entries

    def flags(self, name: str) -> Bools:
        if not len(self) or (column := self.table.find(name)) is None:
            return np.zeros(len(self), bool)
        table = self.holding(column)
        labels = table.labels(column, allow_empty=True)
        values = [_FLAGS.get(text.lower(), text.isdecimal() or None) for text in labels.names]
        if None in values:
            odd = [name for name, value in zip(labels.names, values, strict=True) if value is None]
            raise table.error(labels.rows_with(*odd), column, "not 0 or 1. Correct it.")
        return np.array(values, bool)[labels.codes]

    def areas(self, of_boxes: Floats) -> Floats:
        if not len(self) or (column := self.table.find(AREA)) is None:
            return of_boxes
        table = self.holding(column)
        areas = table.raw_numbers([column])[:, 0]
        missing = np.flatnonzero(np.isnan(areas))
        faulty = np.union1d(np.flatnonzero((areas < 0) | np.isinf(areas)), missing[table.texts(column, missing) != ""])
        if len(faulty):
            raise table.error(faulty, column, "not a number of pixels. Correct it, or leave it empty.")
        return np.where(np.isnan(areas), of_boxes, areas)

    def geometry(self, options: Options) -> Geometry:
        if not len(self):
            return Geometry(np.zeros((5, 0)))
        columns, meaning = self._coordinates(options)
        if self.nested and len(columns) > 1:
            values = np.stack([self.holding(column).numbers(column) for column in columns]).T
        else:
            values = self.holding(columns[0]).matrix(columns)
        if values.shape[1] != 4:
            problem = "but a box is four numbers. Name four columns, or one with lists of four, in `options.box`."
            raise self.holding(columns[0]).first_error(columns[0], problem)
        shape = np.empty((5, len(self)))
        shape[:4] = values.T
        with np.errstate(over="ignore"):
            size = shape[2:4] - shape[:2] if meaning == "xyxy" else shape[2:4]
        if size.min() < 0:
            rows = np.flatnonzero((size < 0).any(0))
            axis = int(size[:, rows[0]].argmin())
            column = columns[min(2 + axis, len(columns) - 1)]
            side = ("width", "height")[axis]
            problem = f"which gives the box a negative {side}. Correct it; the coordinates are read as {meaning}."
            raise self.holding(column).error(rows, column, problem)
        largest = float(shape[:4].max())
        has_fractions = largest <= known.LARGEST_SHARE and bool((shape[:4] % 1).any())
        with np.errstate(over="ignore", invalid="ignore"):
            np.multiply(size[0], size[1], out=shape[4])
            if meaning == "cxcywh":
                shape[:2] -= size / 2
            if meaning != "xyxy":
                shape[2:4] += shape[:2]
        if not np.isfinite(shape[4].max()):
            rows = np.flatnonzero(~np.isfinite(shape[4]))
            raise self.holding(columns[-1]).error(rows, columns[-1], "too large for a box. Correct it.")
        return Geometry(shape, largest, has_fractions, meaning == "cxcywh")

    def _coordinates(self, options: Options) -> tuple[list[str], BoxFormat]:
        table = self.table
        columns, meaning = _layout(table, options)
        if not columns and (offered := outlines_in(table)):
            raise InputError(f"{table.name} has no boxes. To judge what it has, set `options.iou_type` to {offered}.")
        if not columns:
            raise InputError(
                f"{table.name} has no columns {', '.join(known.CORNERS)}. Name its coordinates in `options.box`; its "
                f"columns are {listed([*map(shown, table.columns)], 20)}."
            )
        is_coco = columns == [table.find("bbox")] and table.find(known.CATEGORY)
        is_torchvision = columns == [table.find("boxes")] and self.nested
        meaning = meaning or options.box_format or ("xywh" if is_coco else "xyxy" if is_torchvision else None)
        if meaning is None:
            raise InputError(
                f"{table.name}: {listed([*map(shown, columns)])} could be read in several ways. Set "
                "`options.box_format` to xyxy (corners), xywh (top left and size) or cxcywh (centre and size)."
            )
        return columns, meaning


def images_in(split: Table, dataset: Dataset, options: Options | None = None) -> Images:
    """A row per image, with its id."""
    images = split if isinstance(split, Images) else _images_behind(split, dataset, options)
    if dataset.id:
        return images.with_id(*(images.require(name, "`dataset.id`") for name in dataset.id))
    return images.with_id(images.annotations.key)


def _images_behind(split: Table, dataset: Dataset, options: Options | None) -> Images:
    """With the columns that are the same for all of an image's boxes. A row without a box names an image."""
    label = named_or_usual(split, dataset.label, LABEL_COLUMNS, "dataset.label")
    coordinates = _layout(split, options)[0]
    of_boxes = {label, *coordinates, *map(split.find, (CROWD, DIFFICULT, AREA, *OUTLINES))}
    others = [column for column in split.columns if column not in of_boxes]
    require_id(split, dataset)
    if split.is_list(label):
        key = split.id_column if dataset.id else first_found(split, IMAGE_COLUMNS)
        first = np.arange(len(split))
        annotations = Annotations(split, first, (), key)
    else:
        key = split.id_column if dataset.id else named_or_usual(split, None, IMAGE_COLUMNS, "dataset.id")
        assert key is not None
        image = split.labels(key).codes if (ids := whole_numbers(split, key)) is None else factorize(ids)[1]
        first = np.unique(image, return_index=True)[1]
        others = [column for column in others if column == key or _is_shared(split, column, first[image])]
        rows = with_boxes(split, label, options)
        boxes = split if len(rows) == len(split) else split.take(rows)
        annotations = Annotations(boxes, image[rows], coordinates if len(coordinates) == 4 else (), key)
    fields = {column: _cells(split, column, first, column == dataset.weight) for column in others}
    return images_of(
        split.name, split.workspace, fields or {"row": first}, lambda row: split.position(first[row]), annotations
    )


def with_boxes(table: Table, label: str, options: Options | None) -> Ints:
    """The rows that have a class, or a coordinate or an outline."""
    columns = _layout(table, options)[0] or table.named(OUTLINES)
    if not columns or table.kind(label) == "list":
        return np.arange(len(table))
    codes, spellings = table.spellings(label)
    empty = np.array([not spelling.strip() for spelling in spellings], bool)[codes]
    rows = np.flatnonzero(empty)
    for column in columns if len(rows) else ():
        empty[rows] &= np.isin(table.texts(column, rows), ("", "[]"))
    return np.flatnonzero(~empty)


def _is_shared(table: Table, column: str, first_of_image: Ints) -> bool:
    codes = codes_of(table, column)
    return np.array_equal(codes, codes[first_of_image])


def _cells(table: Table, column: str, rows: Ints, as_numbers: bool) -> Array:
    numbers = table.numbers(column) if as_numbers else whole_numbers(table, column)
    return table.texts(column, rows) if numbers is None else numbers[rows]
