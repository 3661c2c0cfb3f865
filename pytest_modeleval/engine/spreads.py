"""The spread of a metric's values, by the way that suits it: a jackknife, a closed form or the bootstrap.

The first two are a further pass over the partitions, each unit against the totals of all the data.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize
from pytest_modeleval.engine import queries
from pytest_modeleval.engine.batch import Batch, EvidenceKey
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.queries import PerExample, Query, per_example_of
from pytest_modeleval.engine.slices import Slices
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.metrics.sums import Terms, mean, per_example
from pytest_modeleval.metrics.tally import Grouping, Tally
from pytest_modeleval.noise.jackknife import jackknife, jackknifed_examples
from pytest_modeleval.noise.ranking import WholeRanking, class_distances, closed_form, ranked_examples, strides_for
from pytest_modeleval.noise.resampling import resampled
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import InfluenceTally, Spread
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.tasks.classes import Classes

# The entries to tally over all draws, and the least and most draws: where noise decides, and where it only informs.
_DECIDING = (10_000_000, 60, 200)
_INFORMING = (1_000_000, 20, 60)
# Of more entries than this, only some partitions are resampled.
_MOST_RESAMPLED = 20_000_000
_MOST_CELLS_ONE_BY_ONE = 20_000_000

_SHARE = Request(Metric("share", "The share of the values beyond a limit", per_example, mean))


def noise_groundwork(measurements: Measurements, wanted: Wanted) -> list[Query[Any]]:
    """What a spread needs to know of all the data beside the tallies."""
    request, view, per_class = wanted
    key = EvidenceKey.of(request, per_class)
    if not request.metric.noise.influence:
        return [] if _is_of_sums(request) else [Query(queries.evidence_size, (key,))]
    slices = measurements.slices(view)
    sizes = len(measurements.inputs.split), measurements.batches
    sketches = [Query(queries.sketches_of, (key, model, slices, *sizes)) for model in range(measurements.model_count)]
    return [Query(queries.class_weights, (slices,)), *sketches]


def _is_of_sums(request: Request) -> bool:
    return request.metric.merging == "tallies" and request.metric.noise.quantile is None


@dataclass(frozen=True)
class Estimate:
    """The spread of a metric for the candidate, or if `paired`, for both models.

    Of several runs, the first stands for how the examples move the value.

    Unless it is `needed`, it gives only intervals, and may be rough or left out. With `decides`, it gets more draws.
    """

    measurements: Measurements
    wanted: Wanted
    paired: bool
    needed: bool
    decides: bool

    @property
    def _subject(self) -> tuple[EvidenceKey, int, Slices]:
        request, view, per_class = self.wanted
        return EvidenceKey.of(request, per_class), 1 + self.paired, self.measurements.slices(view)

    @property
    def _tallies(self) -> list[Tally]:
        request, view, per_class = self.wanted
        return [self.measurements.tally(request, model, view, per_class) for model in range(1 + self.paired)]

    @cached_property
    def query(self) -> Query[InfluenceTally] | None:
        """None for a metric that is resampled."""
        request, _, per_class = self.wanted
        arguments = (request.name, self.needed and bool(request.metric.noise.influence), *self._subject, per_class)
        if _is_of_sums(request):
            return Query(_influences, arguments, (request, jackknife, self._tallies))
        if request.metric.noise.influence:
            return Query(_influences, arguments, (request, closed_form, self._whole_ranking()))
        return None

    def of_examples(self, column: int) -> Callable[[Batch], Floats] | None:
        """What gives each example's own influences, as `Influences.parts`, on one class's value in the first slice.

        None for a metric that is resampled, or has too many sums for each example to be taken out of them.
        """
        request, _, per_class = self.wanted
        influences = partial(_example_influences, subject=self._subject, request=request, per_class=per_class)
        if request.metric.noise.influence:
            return partial(influences, method=partial(ranked_examples, whole=self._whole_ranking(), column=column))
        if not _is_of_sums(request):
            return None
        width = max(total.shape[-1] if total.ndim > 1 else 1 for total in self._tallies[0].values())
        if width > 1 and width * len(self.measurements.inputs.split) > _MOST_CELLS_ONE_BY_ONE:
            return None
        return partial(influences, method=partial(jackknifed_examples, totals=self._tallies, column=column))

    def _whole_ranking(self) -> WholeRanking:
        measurements = self.measurements
        request, view, _ = self.wanted
        weights, *sketches = noise_groundwork(measurements, self.wanted)
        counts = measurements.class_counts(view)
        is_thinned = not self.needed and not measurements.inputs.dataset.group
        strides = strides_for(counts) if is_thinned else np.ones(len(counts), np.int64)
        curves = None
        if measurements.batches > 1 or strides.max() > 1:
            curves = [[sketch.in_order() for sketch in measurements.get(own)] for own in sketches[: 1 + self.paired]]
        if not (self.needed and request.metric.noise.mean_of):
            return WholeRanking(curves, strides)
        values = map(request.averaged_values, self._tallies)
        return WholeRanking(curves, strides, [class_distances(own, measurements.get(weights)) for own in values])

    def spread(self) -> Spread | None:
        """None where only intervals are wanted, and resampling for them would take longer than the run itself."""
        measurements = self.measurements
        if self.query:
            return measurements.get(self.query).spread()
        request, view, per_class = self.wanted
        size = measurements.get(noise_groundwork(measurements, self.wanted)[0])
        budget, fewest, most = _DECIDING if self.decides else _INFORMING
        affordable = budget // max(size, 100 * measurements.slices(view).count)
        if affordable < fewest and not self.needed:
            return None
        draws = int(np.clip(affordable, fewest, most))
        key = resampled, request.name, view, per_class, self.paired, draws
        if key not in measurements.memo:
            parts, share = measurements.sample(Query(_gathered_parts, self._subject), size, _MOST_RESAMPLED)
            measurements.memo[key] = resampled(_sample(request, per_class, measurements.classes, *parts), draws, share)
        return measurements.memo[key]

    def beyond_limit(self, bound: float, is_upper: bool) -> tuple[Spread, Floats]:
        """For a quantile: the spread of the share of values past a `min` or a `max`, and that share per slice."""
        key, _, slices = self._subject
        queries_of_runs = [Query(_beyond, (key, run, slices, bound, is_upper)) for run in self.measurements.runs[0]]
        self.measurements.ask(queries_of_runs)
        totals = list(map(self.measurements.get, queries_of_runs))
        tally = self.measurements.get(Query(_beyond, (key, 0, slices, bound, is_upper, True), (totals[0],)))
        return tally.spread(), np.mean(list(map(mean, totals)), 0)

    def units_beyond(self, side: int, factors: Floats, offsets: Floats) -> Floats:
        """For an extreme: per slice, how many units have a value v of that model with `factor * v + offset` above 0."""
        key, _, slices = self._subject
        runs = self.measurements.runs[side]
        counts = [Query(_units_beyond, (key, run, slices, tuple(factors), tuple(offsets))) for run in runs]
        self.measurements.ask(counts)
        return np.mean(list(map(self.measurements.get, counts)), 0)


def _parts(batch: Batch, key: EvidenceKey, models: int, slices: Slices) -> tuple[Any, ...]:
    evidence = tuple(batch.evidence_within(key, model, slices) for model in range(models))
    return evidence, batch.grouping(slices), batch.table.numbers_of(), batch.groups(), batch.examples.class_support


def _gathered_parts(batch: Batch, key: EvidenceKey, models: int, slices: Slices) -> PerExample[tuple[Any, ...]]:
    return per_example_of(batch, _parts(batch, key, models, slices))


def _sample(
    request: Request,
    per_class: bool,
    classes: Classes | None,
    evidence: Sequence[Any],
    grouping: Grouping,
    numbers: Ints,
    groups: Labels | None,
    class_support: Terms | None,
) -> Sample:
    columns = len(classes or ()) if per_class else 1
    return Sample(
        request, per_class, evidence, grouping, columns, numbers, groups.codes if groups else None, class_support
    )


def _influences(
    batch: Batch,
    _name: str,
    _needed: bool,
    key: EvidenceKey,
    models: int,
    slices: Slices,
    per_class: bool,
    request: Request,
    method: Callable[[Sample, Any], InfluenceTally],
    whole: object,
) -> InfluenceTally:
    classes = batch.job.schema.classes if batch.job.schema else None
    return method(_sample(request, per_class, classes, *_parts(batch, key, models, slices)), whole)


def _example_influences(
    batch: Batch,
    subject: tuple[EvidenceKey, int, Slices],
    request: Request,
    per_class: bool,
    method: Callable[[Sample], Floats],
) -> Floats:
    classes = batch.job.schema.classes if batch.job.schema else None
    sample = _sample(request, per_class, classes, *_parts(batch, *subject))
    return method(replace(sample, groups=None)) * batch.inside(subject[2])


def _beyond(
    batch: Batch, key: EvidenceKey, model: int, slices: Slices, bound: float, is_upper: bool, *against: Any
) -> Any:
    """The tally of the values past the bound. `against` that of all the data, their influences on it."""
    _, grouping, *rest = _parts(batch, key, 0, slices)
    rows = batch.evidence(key, model)
    evidence = per_example(rows.arrays[0] > bound if is_upper else rows.arrays[0] < bound)
    if not against:
        return evidence.tally(grouping)
    return jackknife(_sample(_SHARE, False, None, [evidence], grouping, *rest), against[-1:])


def _units_beyond(
    batch: Batch, key: EvidenceKey, model: int, slices: Slices, factors: Sequence[float], offsets: Sequence[float]
) -> Ints:
    _, *rest = _parts(batch, key, 0, slices)
    sample = _sample(_SHARE, False, None, [batch.evidence(key, model)], *rest)
    index = sample.slice_index
    is_beyond = np.take(factors, index) * sample.evidence[0].arrays[0] + np.take(offsets, index) > 0
    if sample.grouping.weights is not None:
        is_beyond &= sample.grouping.weights > 0
    if sample.groups is None:
        return np.bincount(index[is_beyond], minlength=slices.count)
    units = factorize(index[is_beyond] * sample.examples + sample.groups[is_beyond])[0]
    return np.bincount(units // sample.examples, minlength=slices.count)
