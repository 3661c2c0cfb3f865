"""The names of the places on the page that a failure links to."""

import re
from hashlib import sha256

from pytest_modeleval.core.figures import Listing
from pytest_modeleval.core.results import Check, MetricValue, SpecResult

_ANCHOR = re.compile(r' id="(\w+)"')


def anchor(spec: SpecResult, *place: object) -> str:
    """A user's names are no safe part of an address, so they are hashed."""
    return "to" + sha256(ascii((spec.path, place)).encode()).hexdigest()[:10]


def anchors_in(markup: str) -> frozenset[str]:
    return frozenset(_ANCHOR.findall(markup))


def breakdown_anchor(spec: SpecResult, row: MetricValue) -> str:
    return anchor(spec, "breakdown", row.metric, *row.slice, row.class_name is None)


def links_of(spec: SpecResult, check: Check) -> list[tuple[str, str]]:
    """Each as its anchor and its words."""
    links = [(anchor(spec), "Spec")]
    if any(check.name in explanation.checks for explanation in spec.explanations):
        links.append((anchor(spec, "why"), "Why"))
    listings = [own for own in spec.figures if isinstance(own, Listing) and check.name in own.checks]
    return links + [(anchor(spec, listing.title), "Examples") for listing in listings[:1]]
