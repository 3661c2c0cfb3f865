"""Features that give the truth away, as one that was made from it does."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Array, offsets_of
from pytest_modeleval.core.errors import NotApplicable, counted, listed, shown
from pytest_modeleval.core.results import digits
from pytest_modeleval.leakage.one_feature import Sides, category_bins, mean_auc, r_squared, range_bins
from pytest_modeleval.leakage.splits import Judge, Splits
from pytest_modeleval.sources.building import subtable
from pytest_modeleval.sources.features import Feature, chance_of, record_fields
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.leakage import TargetCheck
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.columns import select

_SAMPLED_ROWS = 50_000
_MOST_CLASSES = 200
# Without a task, a numeric truth with more values than this is a quantity.
_MOST_NUMBERED_CLASSES = 20
_KEY = "leakage.target"


def judge(splits: Splits, check: TargetCheck) -> tuple[int, str]:
    if len(splits.labels) != 1 or (splits.task and splits.task.target is None):
        raise NotApplicable("it needs a truth of one class or one number per row. Remove `target`.")
    (label,) = splits.labels
    columns = _columns(splits, check)
    tables = [_sampled(table, [label, *columns]) for table in splits.tables]
    truth, is_class = _truth(splits, tables, label)
    is_known = Sides(*(~np.isnan(side) & (side >= 0 if is_class else True) for side in truth))
    truth = _kept(truth, is_known)
    if not len(truth.training) or not len(truth.evaluated) or not np.ptp(truth.evaluated):
        raise NotApplicable(f"the truth in {shown(label)} is missing from the training splits, or does not vary.")
    scores = {}
    for column in columns:
        if feature := Feature.of(splits.evaluated, column):
            cells = _kept(_cells(feature, splits, tables), is_known)
            scores[column] = _best_score(cells, feature.kind != "text", truth, is_class)
    if not scores:
        raise NotApplicable("the splits share no feature with one value per row. Add the features, or remove `target`.")
    return _verdict(scores, "AUC" if is_class else "R²", check.max_score)


def _columns(splits: Splits, check: TargetCheck) -> list[str]:
    own = splits.evaluated

    def named(names: Sequence[str] | None, key: str) -> list[str]:
        reserved = dict.fromkeys(splits.labels, "the truth")
        return [column for name in names or () for column in select(own, name, f"{_KEY}.{key}", reserved).columns]

    shared = [
        column for column in splits.own_features if all(column in splits.features(name) for name in splits.training)
    ]
    fields = [path for column in shared for path in record_fields(own, column)]
    not_features = own.named(
        [*splits.labels, *own.id_parts, *(name for name in splits.plan.prediction_columns if name != "*")]
    )
    shared += [path for path in fields if path not in not_features and all(table.find(path) for table in splits.tables)]
    ignored = named(check.ignore, "ignore")
    return [column for column in dict.fromkeys(named(check.columns, "columns")) or shared if column not in ignored]


def _sampled(table: Table, names: Sequence[str]) -> Table:
    columns = [table.require(name, f"`{_KEY}`") for name in names]
    if len(table) <= _SAMPLED_ROWS:
        return table
    for column in columns:
        # How numbers are written is a matter of the whole column.
        table.number_format(column)
    return subtable(table, columns, np.flatnonzero(chance_of(np.arange(len(table))) < _SAMPLED_ROWS / len(table)))


def _sides(parts: Sequence[Array]) -> Sides:
    """From a part for each of `Splits.tables`."""
    return Sides(np.concatenate(parts[1:]), parts[0])


def _kept(sides: Sides, is_kept: Sides) -> Sides:
    return Sides(*(side[kept] for side, kept in zip(sides, is_kept, strict=True)))


def _codes(tables: Sequence[Table], name: str) -> tuple[Sides, list[str]]:
    """Equal labels have one code in all the tables."""
    spelt = [table.spellings(table.require(name, "")) for table in tables]
    codes, names = coded([canonical(text) for _, texts in spelt for text in texts])
    starts = offsets_of(np.array([len(texts) for _, texts in spelt]))
    return _sides([codes[start:][own] for (own, _), start in zip(spelt, starts, strict=False)]), names


def _cells(feature: Feature, splits: Splits, tables: Sequence[Table]) -> Sides:
    """Numbers if every split has them, and else codes."""
    features = [Feature.of(table, table.require(feature.column, "")) for table in splits.tables]
    if all(own and own.kind == feature.kind != "text" for own in features):
        return _sides([own.numbers(table) for own, table in zip(features, tables, strict=True) if own])
    return _codes(tables, feature.column)[0]


def _truth(splits: Splits, tables: Sequence[Table], label: str) -> tuple[Sides, bool]:
    """Numbers, or the indexes of the commonest classes with -1 for the others; and whether they are classes."""
    target = splits.task and splits.task.target
    if target != "class":
        numbers = _sides([Feature(table.require(label, ""), "number").numbers(table) for table in tables])
        if target or len(np.unique(numbers.evaluated[~np.isnan(numbers.evaluated)])) > _MOST_NUMBERED_CLASSES:
            return numbers, False
    codes, names = _codes(tables, label)
    classes = Classes.seen_in([names[code] for code in np.unique(codes.evaluated).tolist() if names[code]])
    of_name = np.array([-1 if (index := classes.find(name)) is None else index for name in names])
    sizes = np.bincount(of_name[codes.evaluated] + 1, minlength=len(classes) + 1)[1:]
    ranks = np.append(np.argsort(np.argsort(-sizes, kind="stable")), -1)
    ranks[ranks >= _MOST_CLASSES] = -1
    return Sides(*(ranks[of_name][side] for side in codes)), True


def _best_score(feature: Sides, is_ordered: bool, truth: Sides, is_class: bool) -> float:
    """A number may be a quantity or a code, so it is tried as both."""
    values = category_bins(feature)
    scores = [mean_auc(values, truth) if is_class else r_squared(values, truth)]
    if is_ordered and feature.training.dtype.kind == "f":
        ranges = range_bins(feature, truth.training if is_class else None)
        scores.append(mean_auc(ranges, truth) if is_class else r_squared(ranges, truth, feature))
    return max(scores)


def _verdict(scores: dict[str, float], metric: str, limit: float) -> tuple[int, str]:
    ranked = sorted(scores, key=lambda column: -scores[column])
    told = [f"{column} ({metric} {digits(scores[column])})" for column in ranked]
    if not (count := sum(score >= limit for score in scores.values())):
        return (
            0,
            f"None of {counted(len(scores), 'feature')} alone reaches an {metric} of {limit:g}. The best is {told[0]}.",
        )
    return count, (
        f"One feature alone gives the truth away, with an {metric} of {limit:g} or more: {listed(told[:count])}. "
        f"Remove it from the model's inputs, or list it under `{_KEY}.ignore` if it is rightly known beforehand."
    )


CHECK = Judge(judge)
