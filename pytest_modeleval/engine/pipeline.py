"""The stages of a batched evaluation, in order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import offsets_of
from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed, shown
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import InputFile
from pytest_modeleval.engine.batch import Job, Tallied, TooManyToKeep, reduce_range, tally_batch
from pytest_modeleval.engine.dealing import Feed, Origin, deal, deal_again, outline
from pytest_modeleval.engine.measurements import Key
from pytest_modeleval.engine.merged import Merged, Merger
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.runners import Call, Done, Here, Runner
from pytest_modeleval.engine.score_ranges import Reduced, Spilt, combined
from pytest_modeleval.engine.sizing import AT_ONCE, rows_per_batch, separate_sources
from pytest_modeleval.sources.matching import refuse_other_length
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.shards import refuse_other_columns
from pytest_modeleval.sources.table import folded

# Per batch and then per feed, the handles on its pieces.
Pieces = list[list[list[Any]]]
# How many times its share of the rows a batch may hold, when groups are large.
_MOST_SKEW = 4


class Pipeline:
    def __init__(self, plan: Plan, sources: Sources, runner: Runner | None) -> None:
        self._plan, self._sources, self._runner = plan, sources, runner or Here(sources.workspace)
        self._feeds: list[Feed] = []
        self._roles: dict[str, int] = {}

    def _run(self, activity: str, stage: Callable[..., Any], calls: Sequence[Call]) -> Iterator[Done]:
        with progress(activity, len(calls), "part") as advance:
            for done in self._runner.run(stage, calls):
                advance(1)
                yield done

    def measure(self, notes: list[str]) -> Merged:
        """Raises `NotApplicable` if the sources turn out to be of a kind that cannot be dealt."""
        self._outline()
        most_rows = max(feed.rows for feed in self._feeds)
        rows = rows_per_batch(self._plan, sum(feed.shards[0].width for feed in self._feeds))
        batches = ceil(most_rows / rows) if self._plan.scale.batch_rows or most_rows > AT_ONCE * rows else 1
        pieces, sizes = self._deal(batches, rows)
        if batches > 1 and sizes.max() > _MOST_SKEW * max(rows, 100_000):
            raise InputError(
                f"{self._feeds[0].name}: one id, query or group has so many rows that a batch would hold "
                f"{sizes.max():,}, more than memory allows. Check those columns for empty or constant values."
            )
        # The largest batch leads, and empty ones hold no example.
        filled = [pieces[batch] for batch in np.argsort(-sizes, kind="stable") if sizes[batch]]
        job = Job(self._plan.document, self._plan.models, self._feeds, self._roles)
        whole, range_files = self._tally(job, filled)
        self._runner.discard([piece for batch in pieces for feed in batch for piece in feed])
        self._reduce_ranges(job, whole, range_files)
        notes += whole.notes
        if unkept := {key[1]: why for key, why in whole.recorded.items() if isinstance(why, TooManyToKeep)}:
            notes.append(f"{listed(list(unkept))} cannot be computed: {next(iter(unkept.values()))}")
        if len(filled) > 1:
            notes.append(
                f"Evaluated in {len(filled):,} batches. Values are exact; curves show one batch, a random sample."
            )
        return Merged(whole, len(self._plan.models), self._feeds[0].name)

    def _outline(self) -> None:
        plan, sources = self._plan, self._sources
        split_format = sources.format_of(plan.spec.dataset.splits[plan.evaluated])
        for role, source in separate_sources(plan, sources).items():
            if role == "baseline" and "predictions" in self._roles and sources.same_rows(plan.models[0], source):
                self._roles[role] = self._roles["predictions"]
            else:
                source = source.model_copy(update={"format": sources.format_of(source, split_format)})
                origin = Origin(
                    source, plan.spec.dataset.model_copy(update={"splits": {}}), sources.folder, plan.headers
                )
                calls = [Call((origin, file)) for file in sources.addresses(source)]
                shards = [done.value for done in self._run("Counting rows", outline, calls)]
                refuse_other_columns([(shard.name, shard.columns) for shard in shards])
                self._roles[role] = len(self._feeds)
                offsets = offsets_of(np.array([shard.rows for shard in shards]))
                self._feeds.append(Feed(sources.name_of(source), origin, shards, offsets))
            feed, name = self._feeds[self._roles[role]], plan.evaluated if role == "split" else role
            sources.inputs[name] = InputFile(name, feed.name, feed.rows, len(feed.shards), sources.size_of(source))
        if not self._feeds[0].rows:
            raise InputError(f"{self._feeds[0].name} has no rows, so there is nothing to check. Export it again.")

    def _keys(self) -> tuple[list[str | None], list[str]]:
        """The column (or None, the row number) that brings each feed's rows together, and the split's columns whose
        equal values must then be brought together too: ids, so that repeats are found, and groups, the unit of noise.
        """
        plan, dataset, split = self._plan, self._plan.spec.dataset, self._feeds[0]
        own = (dataset.query or "query") if plan.spec.task == "ranking" else dataset.id or "id"
        keys: list[str | None] = [_find(split, own)] * len(self._feeds)
        models = dict(zip(("predictions", "baseline"), plan.models, strict=False))
        by_position = set()
        for role, index in list(self._roles.items())[1:]:
            model, feed = models[role], self._feeds[index]
            keys[index] = _find(feed, own if plan.spec.task == "ranking" else model.id or own)
            has_ids = _find(split, dataset.id or "id") and keys[0] and keys[index]
            by_position.add(model.match == "position" or not has_ids)
            if True in by_position and (model.where or split.origin.source.where or len(by_position) > 1):
                raise NotApplicable("it matches by position together with `where`, or with another model's ids")
            if True in by_position and (model.match == "position" or not keys[0] or feed.shards[0].is_array):
                refuse_other_length(feed.name, feed.rows, split.name, split.rows)
        later = [keys[0]] if True in by_position else []
        if dataset.group and plan.gates:
            later.append(_find(split, dataset.group))
        return [None] * len(keys) if True in by_position else keys, list(filter(None, later))

    def _deal(self, batches: int, rows: int) -> tuple[Pieces, Any]:
        keys, later = self._keys()
        pieces: Pieces = [[[] for _ in self._feeds] for _ in range(batches)]
        sizes = np.zeros(batches, int)
        for index, (feed, key) in enumerate(zip(self._feeds, keys, strict=True)):
            # Each call takes the shards that start within a few batches' worth of rows.
            firsts = [*np.unique(feed.offsets[:-1] // (4 * rows), return_index=True)[1].tolist(), len(feed.shards)]
            calls = [Call((feed, range(*firsts[at : at + 2]), key), outputs=batches) for at in range(len(firsts) - 1)]
            for done in self._run(f"Reading {feed.name}", deal, calls):
                sizes += np.array(done.value) * (index == 0)
                for batch, piece in zip(pieces, done.outputs, strict=True):
                    batch[index].append(piece)
        for key in later if batches > 1 else ():
            calls = [_call(batch, batches * len(self._feeds), self._feeds, key) for batch in pieces]
            dealt = list(self._run(f"Gathering by {shown(key)}", deal_again, calls))
            self._runner.discard([piece for call in calls for piece in call.inputs])
            sizes = np.sum([done.value for done in dealt], axis=0)
            pieces = [
                [[done.outputs[feed * batches + batch] for done in dealt] for feed in range(len(self._feeds))]
                for batch in range(batches)
            ]
        return pieces, sizes

    def _tally(self, job: Job, batches: Pieces) -> tuple[Tallied, list[Sequence[Any]]]:
        """Another round follows if the batches differ in their classes, or one has a slice that the first lacks."""
        for _ in range(3):
            try:
                merger, range_files = self._round(job, batches)
            except InputError as error:
                more = f" This was in one of {counted(len(batches), 'batch')}, so there may be more."
                raise InputError(f"{error}{more * (len(batches) > 1)}") from None
            if merger.agreed:
                return merger.finish(), range_files
            self._runner.discard([file for files in range_files for file in files])
            classes = job.classes or merger.all_classes(binary=self._plan.spec.task == "binary")
            job = replace(job, slice_keys=merger.whole.slice_keys, classes=classes)
        raise InputError("The batches do not agree on the classes. List them in `dataset.classes`.")

    def _round(self, job: Job, batches: Pieces) -> tuple[Merger, list[Sequence[Any]]]:
        """The first batch with any example leads."""
        waiting, led = list(batches), list[Done]()
        while waiting and not (led and led[-1].value.examples):
            led += self._run("Tallying", tally_batch, [_call(waiting.pop(0), len(batches), job, True)])
        lead: Tallied = led[-1].value
        edges = {key: value.edges for key, value in lead.recorded.items() if isinstance(value, Spilt)}
        following = replace(job, slice_keys=dict(lead.slice_keys), edges=edges)
        merger, range_files = Merger(lead), [led.pop().outputs]
        calls = [_call(batch, len(batches), following, False) for batch in waiting]
        for done in chain(led, self._run("Tallying", tally_batch, calls)):
            merger.add(done.value)
            range_files.append(done.outputs)
        return merger, range_files

    def _reduce_ranges(self, job: Job, whole: Tallied, range_files: list[Sequence[Any]]) -> None:
        spilt = {key: value for key, value in whole.recorded.items() if isinstance(value, Spilt)}
        users: dict[Key, list[Key]] = {key: [key] for key in spilt}
        for key, first in whole.shared.items():
            users.get(first, []).append(key)
        calls = []
        for index in range(len(range_files) if spilt else 0):
            totals = {key: np.array([s.totals[index + 1 :].sum(0), s.totals.sum(0)]) for key, s in spilt.items()}
            wanted = [(users[key], replace(value, totals=totals[key])) for key, value in spilt.items()]
            calls.append(Call((job, wanted), [files[index] for files in range_files]))
        found = [done.value for done in self._run("Ranking", reduce_range, calls)]
        for position, (key, value) in enumerate(spilt.items()):
            whole.recorded[key] = Reduced.of(value, reduce(combined, (each[position] for each in found)))


def _call(batch: list[list[Any]], outputs: int, first: Any, last: Any) -> Call:
    return Call((first, list(map(len, batch)), last), [piece for feed in batch for piece in feed], outputs)


def _find(feed: Feed, name: str) -> str | None:
    return next((column for column in feed.shards[0].used if folded(column) == folded(name)), None)
