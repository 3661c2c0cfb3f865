"""From COCO's run lengths and polygons to `Masks`, with exactly the pixels that pycocotools gives."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, offsets_of, ranges, run_starts
from pytest_modeleval.tasks.detection.masks import Masks

# Of a compressed number's characters, each of which holds five bits.
_MOST_CHARACTERS = 7
# Polygons are traced on a grid this much finer than the pixels.
_FINE = 5
_POSITION_BITS = 32


class Malformed(Exception):
    """Its argument is the index of a mask that cannot be decoded."""


def refuse(faulty: Array, offsets: Ints | None = None) -> None:
    """`faulty` has an entry per mask, or else `offsets` gives each mask's entries."""
    if faulty.any():
        first = int(faulty.argmax())
        raise Malformed(first if offsets is None else int(np.searchsorted(offsets, first, "right")) - 1)


def _add_up(values: Ints, starts: Ints) -> None:
    """Running sums in place, which begin anew at each of the `starts`. The first of those is 0."""
    if len(values):
        values[starts[1:]] -= np.add.reduceat(values, starts)[:-1]
        np.cumsum(values, out=values)


def from_texts(texts: Sequence[str], pixels: Ints) -> Masks:
    """A character less 48 holds five bits of a number, lowest first; 32 says that more follow, and 16 is the sign."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    refuse(lengths == 0)
    bounds = offsets_of(lengths)
    codes = np.frombuffer("".join(texts).encode("ascii", "replace"), np.uint8) - np.uint8(48)
    refuse(codes > 63, bounds)
    refuse(codes[bounds[1:] - 1] > 31)
    last = np.flatnonzero(codes < 32)
    offsets = np.searchsorted(last, bounds)
    values = ((codes[last].view(np.int8) ^ 16) - 16).astype(np.int64)
    # The character before the very first is the very last, which ends a number too.
    longer = np.flatnonzero(codes[last - 1] > 31)
    for back in range(1, _MOST_CHARACTERS):
        places = last[longer] - back
        values[longer] = values[longer] * 32 + (codes[places] & 31)
        longer = longer[codes[places - 1] > 31]
    # A number with more characters is no length, and this makes it fail as such.
    values[longer] = -(2**40)
    # From the fourth on, a number is the difference from the length two runs earlier.
    plain = ranges(offsets[:-1], np.minimum(np.diff(offsets), 3))
    for parity in (0, 1):
        _add_up(values[parity::2], plain[plain % 2 == parity] // 2)
    return _from_lengths(values, offsets, pixels)


def from_lists(lists: Sequence[Ints], pixels: Ints) -> Masks:
    return _from_lengths(np.concatenate(lists, dtype=np.int64), offsets_of(np.array(list(map(len, lists)))), pixels)


def _from_lengths(lengths: Ints, offsets: Ints, pixels: Ints) -> Masks:
    """Each mask's runs take turns, the background first."""
    refuse(np.diff(offsets) == 0)
    refuse(lengths.view(np.uint64) >= 2**31, offsets)
    _add_up(lengths, offsets[:-1])
    last = offsets[1:] - 1
    refuse(lengths[last] != pixels)
    count, ends_in_background = np.divmod(np.diff(offsets), 2)
    return Masks.of(np.delete(lengths.astype(np.int32), last[ends_in_background == 1]).reshape(-1, 2), count)


def lengths_of(bitmap: Array) -> Ints:
    """COCO's plain counts of a mask of truth values."""
    flat = bitmap.ravel("F")
    return np.diff(run_starts(flat), prepend=np.zeros(int(flat[0]), np.intp), append=len(flat))


def from_polygons(points: Floats, corners: Ints, parts: Ints, sizes: Ints) -> Masks:
    """`corners` counts each polygon's points and `parts` each mask's polygons. `sizes` are heights and widths."""
    x, y = (_FINE * points + 0.5).astype(np.int64).T
    bounds = offsets_of(corners)
    following = np.arange(1, len(x) + 1)
    following[bounds[1:] - 1] = bounds[:-1]
    mask = np.repeat(np.arange(len(parts)), parts)
    polygon = np.repeat(np.arange(len(corners)), corners)
    edges = np.array([x, y, x[following], y[following], polygon, *sizes[mask[polygon]].T])
    is_steep = np.abs(edges[2] - x) < np.abs(edges[3] - y)
    toggles = np.concatenate([_toggles(edges[:, ~is_steep], False), _toggles(edges[:, is_steep], True)])
    toggles.sort()
    # A closed line crosses each column an even number of times, so the toggles pair up within their polygons.
    starts, ends = (toggles[parity::2] for parity in (0, 1))
    is_filled = starts < ends
    starts = starts[is_filled]
    ends = ends[is_filled]
    if len(corners) > len(parts) or not parts.all():
        shift = (mask - np.arange(len(mask)) << _POSITION_BITS)[starts >> _POSITION_BITS]
        starts, ends = _united(starts + shift, ends + shift)
    count = np.diff(np.searchsorted(starts, np.arange(len(parts) + 1) << _POSITION_BITS))
    # The cast to 32 bits leaves the positions.
    return Masks.of(np.column_stack([starts.astype(np.int32), ends.astype(np.int32)]), count)


def _toggles(edges: Ints, is_steep: bool) -> Ints:
    """Where the edges cross the middles of the pixel columns, as a polygon's number and then a position.

    pycocotools walks each edge along its longer axis from the lower end. Only the steps that cross are computed here.
    """
    x0, y0, x1, y1, polygon, height, width = edges
    is_flipped = y0 > y1 if is_steep else x0 > x1
    x0, y0, x1, y1 = np.where(is_flipped, [x1, y1, x0, y0], edges[:4])
    first = np.maximum((np.minimum(x0, x1) + 2) // _FINE, 0)
    count = np.maximum(np.minimum((np.maximum(x0, x1) - 3) // _FINE + 1, width) - first, 0)
    column = ranges(first, count)
    with np.errstate(all="ignore"):
        slope = np.repeat((x1 - x0) / (y1 - y0) if is_steep else (y1 - y0) / (x1 - x0), count)
    left = np.repeat(x0.astype(float), count)
    top = np.repeat(y0.astype(float), count)
    beyond = column * float(_FINE) + 3
    if is_steep:
        step = np.rint((beyond - 0.5 - left) / slope)
        step -= (left + slope * step + 0.5 < beyond) != (slope > 0)
        fine_row = top + step
    else:
        fine_row = top + slope * (beyond - left - (slope >= 0)) + 0.5
    height = np.repeat(height, count)
    row = np.minimum((np.maximum(fine_row, 0).astype(np.int64) + 2) // _FINE, height)
    return np.repeat(polygon << _POSITION_BITS, count) + column * height + row


def _united(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """A gap opens only where as many runs have ended as have started."""
    starts.sort(kind="stable")
    ends.sort(kind="stable")
    is_gap = np.ones(len(starts) + 1, bool)
    is_gap[1:-1] = starts[1:] >= ends[:-1]
    return starts[is_gap[:-1]], ends[is_gap[1:]]
