"""A model's confusion counts per image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, owners_of
from pytest_modeleval.core.errors import listed
from pytest_modeleval.metrics.sums import Terms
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
        truth, predicted = (
            _shares(own.image, names, pixels, own.actual, rows) for pixels in (own.actual, own.predicted)
        )
        return truth, predicted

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
