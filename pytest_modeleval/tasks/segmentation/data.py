"""A model's confusion counts per image, and the metrics of those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, owners_of, ratio
from pytest_modeleval.core.errors import listed
from pytest_modeleval.metrics.decisions import Counts, decision_metrics, defined_mean, with_averages
from pytest_modeleval.metrics.registry import Metric, NoiseTraits, Registry
from pytest_modeleval.metrics.sums import Addends, Sums, Terms
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.segmentation.maps import Counted

# In place of a class, for a value that `options.ignore` names.
IGNORED = -1
_MOST_TOLD = 3


class Cells(NamedTuple):
    """The filled cells of each image's confusion matrix, by image."""

    image: Ints
    truth: Ints
    predicted: Ints
    pixels: Ints

    @classmethod
    def of(cls, images: Sequence[Counted], model: int) -> "Cells":
        own = [image.models[model] for image in images]
        return cls(owners_of(np.array([cells.shape[1] for cells in own])), *np.concatenate(own, axis=1))

    def as_classes(self, true_classes: dict[int, int], predicted_classes: dict[int, int]) -> "Cells":
        """From values to class indexes, without the pixels whose truth is ignored."""
        truth = classes_of(self.truth, true_classes)
        cells = (self.image, truth, classes_of(self.predicted, predicted_classes), self.pixels)
        return Cells(*(part[truth != IGNORED] for part in cells))


def classes_of(values: Ints, classes: dict[int, int]) -> Ints:
    distinct, codes = factorize(values)
    return np.array([classes[value] for value in distinct.tolist()], np.intp)[codes]


class _ByClass(NamedTuple):
    """The pixels of each class that the truth or the prediction of an image has."""

    image: Ints
    label: Ints
    hits: Floats
    actual: Floats
    predicted: Floats


@dataclass(frozen=True, eq=False)
class SegmentationData:
    """A pixel that is predicted as `IGNORED` is a miss of its true class, and a false alarm of none."""

    images: int
    classes: Classes
    cells: Cells

    def __len__(self) -> int:
        return self.images

    @cached_property
    def by_class(self) -> _ByClass:
        image, truth, predicted, pixels = self.cells
        given = predicted != IGNORED
        start = image * len(self.classes)
        pairs, codes = factorize(np.concatenate([start + truth, (start + predicted)[given]]))
        true_codes, predicted_codes = np.split(codes, [len(truth)])
        return _ByClass(
            *np.divmod(pairs, len(self.classes)),
            np.bincount(true_codes, pixels * (truth == predicted), len(pairs)),
            np.bincount(true_codes, pixels, len(pairs)),
            np.bincount(predicted_codes, pixels[given], len(pairs)),
        )

    def terms(self, values: Array) -> Terms:
        """From a value for each entry of `by_class`."""
        return Terms(values.astype(float), self.by_class.image, self.by_class.label, len(self.classes))

    def errors(self) -> Floats:
        """The share of each image's counted pixels that are wrong."""
        image, truth, predicted, pixels = self.cells
        wrong = np.bincount(image, pixels * (truth != predicted), self.images)
        return wrong / np.maximum(np.bincount(image, pixels, self.images), 1)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        own = self.by_class
        names = self.classes.names_at(own.label)
        return _shares(own.image, names, own.actual, own.actual, rows), _shares(
            own.image, names, own.predicted, own.actual, rows
        )

    def mistakes(self, rows: Ints) -> list[str]:
        """Each image's largest confusions."""
        image, truth, predicted, pixels = (part[np.isin(self.cells.image, rows)] for part in self.cells)
        names = np.array([*self.classes.names, "ignored"], object)
        return _shares(image, names[truth] + " as " + names[predicted], pixels * (truth != predicted), pixels, rows)

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """The true pixels by image and class; and the predicted and the right ones, of shape (images, 2, classes)."""
        refuse_numbers(outputs)
        own = self.by_class
        pixels = np.zeros((self.images, 3, len(self.classes)))
        pixels[own.image, :, own.label] = np.column_stack([own.actual, own.predicted, own.hits])
        return pixels[:, 0], pixels[:, 1:]


def _shares(image: Ints, names: Sequence[str], pixels: Array, counted: Array, rows: Ints) -> list[str]:
    """For some images, the entries with the most `pixels`, as shares of all that are `counted`."""
    told = []
    for start, end in np.searchsorted(image, np.column_stack([rows, rows + 1])).tolist():
        total = counted[start:end].sum()
        largest = (start + np.argsort(-pixels[start:end], kind="stable")).tolist()
        entries = [f"{names[at]} {100 * pixels[at] / total:.3g}%" for at in largest if pixels[at]]
        told.append(listed(entries or ["nothing"], _MOST_TOLD))
    return told


def pixel_counts(data: SegmentationData) -> Addends:
    return Addends(
        len(data), {name: data.terms(getattr(data.by_class, name)) for name in ("hits", "actual", "predicted")}
    )


def dice_by_image(data: SegmentationData) -> Addends:
    own = data.by_class
    dice = 2 * own.hits / (own.actual + own.predicted)
    return Addends(len(data), {"dice": data.terms(dice), "images": data.terms(np.ones(len(dice)))})


def _iou(counts: Counts) -> Floats:
    return ratio(counts.hits, counts.occurrences - counts.hits)


def _class_iou(sums: Sums) -> Floats:
    return _iou(Counts.of(sums))


def _metrics() -> Iterator[Metric]:
    """Dice is the F1 of pixels. IoU rests on the same pixels, so it has the same noise traits."""
    f1, f1_macro, *pooled = decision_metrics(pixel_counts, ("f1",))
    iou = with_averages(
        replace(
            f1,
            name="iou",
            summary="Pixels that both sides give the class, over those that either does",
            per_class=_class_iou,
        ),
        macro=lambda sums: defined_mean(_class_iou(sums)),
        micro=lambda sums: _iou(Counts.of(sums).pooled()),
        weighted=lambda sums: defined_mean(_class_iou(sums), sums["actual"]),
    )
    traits = [f1.noise, replace(f1_macro.noise, mean_of=_class_iou), *(metric.noise for metric in pooled)]
    yield from (replace(metric, noise=noise) for metric, noise in zip(iou, traits, strict=True))
    for metric in (
        replace(f1, summary="Twice the class's right pixels, over its true and predicted ones"),
        f1_macro,
        *pooled,
    ):
        yield replace(metric, name=metric.name.replace("f1", "dice"), summary=metric.summary.replace("f1", "dice"))
    for metric in decision_metrics(pixel_counts, ("precision", "recall")):
        yield replace(metric, summary=metric.summary.replace("examples", "pixels"))
        if metric.name == "recall_micro":
            accuracy = replace(metric, name="pixel_accuracy", summary="Share of the pixels whose class is right")
    yield replace(accuracy, undefined="every pixel is ignored")
    yield Metric(
        "image_dice",
        "Mean of each image's Dice, over the images where either side has the class",
        dice_by_image,
        per_class=lambda sums: ratio(sums["dice"], sums["images"]),
        undefined=f1.undefined,
        judges_decisions=True,
        noise=NoiseTraits(shares=lambda part, whole: ratio(part["images"], whole["images"])),
    )


METRICS = Registry(
    _metrics(),
    hints=dict.fromkeys(("miou", "mIoU", "mean_iou", "jaccard"), "Did you mean 'iou_macro'?")
    | {"accuracy": "Did you mean 'pixel_accuracy'?", "f1": "Did you mean 'dice'?"},
)
