"""Which detection finds which box, by COCO's rule and by VOC's.

A verdict is a bit per lane. COCO has a lane for each size range and IoU threshold, so one pass decides them all.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, offsets_of, order_by, run_starts
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.tasks.detection.boxes import Pairs, Truth, joined

Lanes = Array
SIZES = {"all": (0, np.inf), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}


class BoxMatches(NamedTuple):
    """The queue places of the matched detections, with the lanes where each is a hit and where it is excused."""

    places: Ints
    hit: Lanes
    excused: Lanes


def of_size(area: Floats, size: str) -> Bools:
    """Both ends count, as in pycocotools."""
    return (area >= SIZES[size][0]) & (area <= SIZES[size][1])


def rank_in_runs(ordered: Ints) -> Ints:
    starts = run_starts(ordered)
    return np.arange(len(ordered)) - np.repeat(starts, np.diff(starts, append=len(ordered)))


def match_coco(pieces: Iterator[Pairs], truth: Truth, groups: Ints, thresholds: Floats) -> BoxMatches:
    """Each detection in turn takes the free box that it overlaps most, the last of equals, and one that counts before
    one that does not. Lane `size * len(thresholds) + threshold` holds the verdicts for one of `SIZES`.
    """
    pairs = joined(pieces)
    order = _best_first(pairs, len(truth) - 1 - pairs.truth)
    place = pairs.detection[order]
    box = pairs.truth[order]
    starts = run_starts(place)
    choices = np.diff(starts, append=len(place))
    detection = np.repeat(np.arange(len(starts)), choices)

    shifts = [len(thresholds) * index for index in range(len(SIZES))]
    every = (1 << len(thresholds)) - 1
    counts = np.zeros(len(truth), np.int64)
    for size, shift in zip(SIZES, shifts, strict=True):
        counts |= (of_size(truth.area, size) & ~truth.spared) * (every << shift)
    passed = np.searchsorted(thresholds, pairs.iou[order], "right")
    lanes = ((1 << passed) - 1) * sum(1 << shift for shift in shifts)

    # A detection with a choice bids for the boxes that count first, and then for the others.
    later = np.where(np.repeat(choices > 1, choices), lanes & ~counts[box], 0)
    lanes ^= later
    again = np.flatnonzero(later)
    bids = np.concatenate([np.arange(len(lanes)), again])
    order = order_by(detection[bids], len(starts))
    bids = bids[order]
    lanes = np.concatenate([lanes, later[again]])[order]
    detection = detection[bids]
    box = box[bids]

    won = _award(detection, box, lanes, groups[box], truth.reusable)
    first_bids = run_starts(detection)
    hit, matched = (np.bitwise_or.reduceat(part, first_bids) for part in (won & counts[box], won))
    return BoxMatches(place[starts], hit, matched ^ hit)


def _award(detection: Ints, box: Ints, lanes: Lanes, group: Ints, reusable: Bools) -> Lanes:
    """The lanes that each bid wins. Groups do not compete, so turn k settles the k-th bid of all of them at once."""
    turn = rank_in_runs(group)
    order = order_by(turn, len(turn))
    detection = detection[order]
    box = box[order]
    won = lanes[order]
    settled = np.zeros(len(won), np.int64)
    taken = np.zeros(len(reusable), np.int64)
    exclusive = np.where(reusable[box], 0, -1)
    for low, high in pairwise(offsets_of(np.bincount(turn)).tolist()):
        bidder = detection[low:high]
        wanted = box[low:high]
        bid = won[low:high]
        bid &= ~(settled[bidder] | taken[wanted])
        settled[bidder] |= bid
        taken[wanted] |= bid & exclusive[low:high]
    awarded = np.empty_like(won)
    awarded[order] = won
    return awarded


def match_voc(pieces: Iterator[Pairs], truth: Truth) -> BoxMatches:
    """Each detection picks the box that it overlaps most, the first of equals, and has no second choice. One lane."""
    place, box, _ = joined(map(_favourites, pieces))
    first = np.zeros(len(box), bool)
    first[np.unique(box, return_index=True)[1]] = True
    spared = truth.spared[box]
    return BoxMatches(place, (first & ~spared).astype(np.int64), spared.astype(np.int64))


def _favourites(pairs: Pairs) -> Pairs:
    best = _best_first(pairs, pairs.truth)[run_starts(pairs.detection)]
    return Pairs(*(part[best] for part in pairs))


def _best_first(pairs: Pairs, tie_break: Ints) -> Ints:
    """The order that keeps the detections in place, and sorts each one's pairs by falling IoU."""
    order = np.arange(len(pairs.iou))
    same = pairs.detection[1:] == pairs.detection[:-1]
    if same.any():
        places = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rivals = places[order_by(tie_break[places], int(tie_break.max()) + 1)]
        rivals = rivals[descending_order(pairs.iou[rivals])]
        order[places] = rivals[order_by(pairs.detection[rivals], int(pairs.detection[-1]) + 1)]
    return order
